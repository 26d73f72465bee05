"""An approximate index for the `indexer=` argument of `most_similar`."""

from typing import Any

import numpy as np

from w2vbench.arrays import Floats
from w2vbench.backends.extras import missing_extra
from w2vbench.backends.machine import thread_count
from w2vbench.backports import zip


class UsearchIndexer:
    """An HNSW index of a model's vectors as they are now; build it again after they change.

    `options` go to `usearch.index.Index`, such as `connectivity` and `expansion_search`.
    """

    def __init__(self, model: Any, **options: Any) -> None:
        try:
            from usearch.index import Index
        except ImportError as error:
            raise ImportError(missing_extra("UsearchIndexer", "usearch")) from error
        vectors = getattr(model, "wv", model)
        self.keys = list(vectors.index_to_key)
        rows = np.flatnonzero([key is not None for key in self.keys])
        self.index = Index(ndim=vectors.vector_size, **{"metric": "cos", "dtype": "f32", **options})
        if len(rows):
            self.index.add(rows, vectors.vectors[rows].astype(np.float32), threads=thread_count())

    def most_similar(self, vector: Floats, num_neighbors: int) -> list[tuple[Any, float]]:
        """Return the nearest keys and their cosines; like gensim's indexers, the query's too."""
        matches = self.index.search(np.asarray(vector, np.float32), num_neighbors)
        found = zip(matches.keys.tolist(), matches.distances.tolist(), strict=True)
        return [(self.keys[row], 1 - distance) for row, distance in found]
