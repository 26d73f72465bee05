"""Counts which words occur together, and factorises their PMI."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.threads import one_blas_thread, parallel_for
from w2vbench.corpus.cache import EpochData
from w2vbench.training.jobs import cut_jobs
from w2vbench.training.windows import windows_of

Matrix = Any  # a scipy.sparse.csr_array

PAIRS_PER_JOB = 1 << 23
TOLERANCE = 1e-4  # relative, for the squared singular values
NEGLIGIBLE = 1e-3  # of the largest singular value; below it, squares are lost in float32 rounding


def count_pairs(
    data: EpochData,
    keep_thresholds: NDArray[np.uint32],
    window: int,
    shrink_windows: bool,
    seed: int,
) -> Matrix:
    """Return how often skip-gram would train each pair of words, on average over window sizes."""
    size = len(keep_thresholds)
    parts = [sparse.csr_array((size, size), dtype=np.float64)]
    for job in cut_jobs(data, max(PAIRS_PER_JOB // window, 1000), window, seed):
        words, centres, spans, _ = windows_of(job, keep_thresholds, window, False)
        reach = spans[:, 1] - 1 - centres
        firsts = np.repeat(centres, reach)
        distances = 1 + np.arange(len(firsts)) - np.repeat(np.cumsum(reach) - reach, reach)
        weights = (window + 1 - distances) / window if shrink_windows else np.ones(len(firsts))
        rows = words.view(np.int32)
        parts.append(
            sparse.csr_array((weights, (rows[firsts], rows[firsts + distances])), (size, size))
        )
        # Only matrices of similar size are added, or each job would copy all the earlier counts.
        while len(parts) > 1 and 2 * parts[-1].nnz > parts[-2].nnz:
            parts.append(parts.pop() + parts.pop())
    while len(parts) > 1:
        parts.append(parts.pop() + parts.pop())
    return parts[0] + parts[0].T


def shifted_ppmi(pairs: Matrix, shift: float, smoothing: float) -> Matrix:
    """Return max(log(P(c|w) / (shift * Q(c))), 0), where Q follows c's count ** smoothing."""
    totals = pairs.sum(axis=1)
    seen = totals > 0
    noise = np.zeros(len(totals))
    noise[seen] = (totals[seen] / totals.max()) ** smoothing
    ratios = np.repeat(totals * shift / (noise.sum() or 1), np.diff(pairs.indptr))
    ratios *= noise[pairs.indices]
    np.divide(pairs.data, ratios, out=ratios)
    values = np.log(np.maximum(ratios, 1, out=ratios), dtype=np.float32)
    matrix = sparse.csr_array((values, pairs.indices.copy(), pairs.indptr.copy()), pairs.shape)
    matrix.eliminate_zeros()
    return matrix


def truncated_svd(
    matrix: Matrix, rank: int, threads: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return up to `rank` left singular vectors, as columns, and their values, largest first."""
    size = matrix.shape[0]
    if size <= 4 * rank:  # too small for Lanczos iteration to pay, or to run
        dense = matrix.toarray().astype(np.float64)
        squares, vectors = np.linalg.eigh(dense @ dense.T)
    else:
        forward, backward = _row_bands(matrix, threads), _row_bands(matrix.T.tocsr(), threads)
        gram = LinearOperator(
            matrix.shape, lambda x: _multiply(forward, _multiply(backward, x)), dtype=np.float32
        )
        start = random.standard_normal(size, np.float32)
        with one_blas_thread():
            squares, vectors = eigsh(gram, rank, v0=start, tol=TOLERANCE)
    values = np.sqrt(np.maximum(squares, 0))
    best = np.argsort(-values)[:rank]
    best = best[values[best] > NEGLIGIBLE * values.max()]
    return vectors[:, best], values[best]


def _row_bands(matrix: Matrix, count: int) -> list[Matrix]:
    """Cut a matrix into bands of rows with about equal numbers of entries."""
    cuts = np.searchsorted(matrix.indptr, np.arange(1, count) * matrix.nnz / count)
    return [matrix[start:stop] for start, stop in pairwise([0, *cuts, matrix.shape[0]])]


def _multiply(bands: list[Matrix], vector: Floats) -> Floats:
    products = [vector] * len(bands)

    def multiply(_: int, band: int) -> None:
        products[band] = bands[band] @ vector

    parallel_for(range(len(bands)), multiply, range(len(bands)))
    return np.concatenate(products)
