"""Scores rows for a single query. On a small model, setting up is most of that work."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.machine import kernels, thread_count
from w2vbench._runtime.threads import in_background
from w2vbench.search.topk import LARGEST_PIECE, NO_EXCLUSIONS, Queries, Rows, all_scores

PRODUCTS_PER_THREAD = 200_000


def row_scores(
    vectors: Floats, terms: Floats, rows: Rows, positives: int = 1, multiply: bool = False
) -> NDArray[np.float32]:
    """Return the score of each of `rows` for one query with these terms; see `Queries`."""
    terms, search = np.ascontiguousarray(terms, np.float32), kernels("search")
    products = len(rows) * terms.size
    if (
        isinstance(rows, range)
        and vectors.dtype == terms.dtype
        and vectors.flags.c_contiguous
        and len(terms) <= search.MAX_TERMS_IN_PLACE
        and vectors.shape[1] == terms.shape[1] >= search.MIN_DIM_IN_PLACE
        and products <= LARGEST_PIECE
    ):
        threads = products // PRODUCTS_PER_THREAD
        threads = thread_count(threads) if threads > 1 else 1
        part = vectors[rows.start : rows.stop]
        return search.scores_in_place(part, terms, positives, multiply, threads, in_background)
    members = np.arange(len(terms), dtype=np.int32)[None]
    return all_scores(vectors, Queries(terms, members, NO_EXCLUSIONS, positives, multiply), rows)
