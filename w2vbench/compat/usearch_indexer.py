"""An approximate index for the `indexer=` argument of `most_similar`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.extras import missing_extra
from w2vbench._runtime.machine import thread_count
from w2vbench.linalg import unit_rows, unit_vector

if TYPE_CHECKING:
    from gensim.models import KeyedVectors, Word2Vec


class UsearchIndexer:
    """An approximate (HNSW) index, for the `indexer` argument of `most_similar`.

    It holds the vectors as they are now, so build it again after they change. It needs the extra
    `usearch`.

    Parameters
    ----------
    model : Word2Vec or KeyedVectors
        The vectors to index.
    **options
        Passed to `usearch.index.Index`, such as `connectivity` and `expansion_search`. The index
        holds unit vectors, so the metrics "cos", "ip" and "l2sq" all find the highest cosines.
    """

    def __init__(self, model: Word2Vec | KeyedVectors, **options: Any) -> None:
        try:
            from usearch.index import Index
        except ImportError as error:
            raise ImportError(missing_extra("UsearchIndexer", "usearch")) from error
        vectors = getattr(model, "wv", model)
        self.keys = list(vectors.index_to_key)
        rows = np.flatnonzero([key is not None for key in self.keys])
        self.index = Index(ndim=vectors.vector_size, **{"metric": "cos", "dtype": "f32", **options})
        if len(rows):
            units = unit_rows(vectors.vectors[rows].astype(np.float32), in_place=True)
            self.index.add(rows, units, threads=thread_count())

    def most_similar(self, vector: Floats, num_neighbors: int) -> list[tuple[Any, float]]:
        """Return the keys that are nearest to a vector, without leaving out the query's own key.

        Parameters
        ----------
        vector : array of shape (vector_size,)
            The query.
        num_neighbors : int
            The number of results.

        Returns
        -------
        list of (key, float)
            The keys and their cosines, the highest first.
        """
        query = unit_vector(np.asarray(vector, np.float32))
        rows = self.index.search(query, num_neighbors, threads=1).keys
        if not len(rows):
            return []
        # A distance is 1 - cosine only for some metrics and types, so the cosines are computed.
        cosines = unit_rows(np.vstack(self.index.get(rows, np.float32))) @ query
        found = zip(map(self.keys.__getitem__, rows.tolist()), cosines.tolist(), strict=True)
        return sorted(found, key=lambda hit: -hit[1])
