"""Exact top-k search by cosine, which batches of queries and analogies use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.machine import kernels, thread_count
from w2vbench._runtime.threads import parallel_for
from w2vbench.backends.devices import check_device

Rows = range | NDArray[np.int64]  # the rows to search; a range has a step of 1

# Work is counted in values read, of which a thread does about 10 million in a millisecond.
WORK_PER_THREAD = 800_000
LARGEST_PIECE = 1 << 28  # the most work in one call of the kernel, so that Ctrl-C is noticed
LARGEST_COPY = 1 << 20  # the most values in a piece whose rows must be gathered or converted
TERMS_PER_READ = 8  # multiplying a value by this many terms takes as long as reading it

NO_EXCLUSIONS = np.empty((1, 0), np.int64)
_ONE_TERM = np.zeros((1, 1), np.int32)


class Queries(NamedTuple):
    """A batch of queries. Each scores a row by its cosines with some of the vectors in `terms`."""

    terms: NDArray[np.float32]  # (terms, dim); a term's length scales its cosines
    members: NDArray[np.int32]  # (queries, n): the indices of each query's terms
    excluded: NDArray[np.int64]  # (queries, any): labels of rows that it skips, filled up with -1
    positives: int = 1  # this many first members count for a row, the others against it
    multiply: bool = False  # 3CosMul in place of adding
    # (queries,): LRCos in place of both. The first of two members' cosines is multiplied by the
    # sigmoid of the second's plus the bias.
    biases: NDArray[np.float32] | None = None


def plain_queries(vectors: Floats, excluded: NDArray[np.int64] | None = None) -> Queries:
    """Return one query for each vector."""
    terms = np.ascontiguousarray(vectors, np.float32)
    if len(terms) == 1:
        return Queries(terms, _ONE_TERM, NO_EXCLUSIONS if excluded is None else excluded)
    if excluded is None:
        excluded = np.empty((len(terms), 0), np.int64)
    return Queries(terms, np.arange(len(terms), dtype=np.int32)[:, None], excluded)


def all_scores(
    vectors: Floats, query: Queries, rows: Rows, device: str = "cpu"
) -> NDArray[np.float32]:
    """Return one query's score for each of the rows."""
    scores = np.empty(len(rows), np.float32)

    def scan(scanner: Any, piece: slice) -> None:
        scanner.write_scores(_take(vectors, rows[piece]), scores[piece])

    _scan(vectors, query, rows, 0, scan, device)
    return scores


def best_rows(
    vectors: Floats,
    queries: Queries,
    rows: Rows,
    keep: int,
    labels: NDArray[np.int64] | None = None,
    device: str = "cpu",
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Return each query's `keep` best rows and their scores. Earlier rows win ties.

    If too few rows qualify, the rest are -1. A row's label is `labels[row]`, or else its number.
    """
    first = rows.start if isinstance(rows, range) else 0

    def scan(scanner: Any, piece: slice) -> None:
        part = rows[piece]
        if isinstance(part, range):
            part_labels = None if labels is None else labels[part.start : part.stop]
        else:
            part_labels = part if labels is None else labels[part]
        scanner.collect(_take(vectors, part), first + piece.start, part_labels)

    scanner, *others = _scan(vectors, queries, rows, min(keep, len(rows)), scan, device)
    for other in others:
        scanner.absorb(other)
    found, scores = scanner.take_hits()
    return found if isinstance(rows, range) else np.where(found < 0, -1, rows[found]), scores


def _scan(
    vectors: Floats,
    queries: Queries,
    rows: Rows,
    keep: int,
    scan: Callable[[Any, slice], None],
    device: str,
) -> list[Any]:
    """Call `scan(scanner, piece)` on pieces of the rows, and return the threads' scanners."""
    dim = vectors.shape[1]
    if queries.terms.shape[1] != dim:
        raise ValueError(f"a query has {queries.terms.shape[1]} values, but the vectors have {dim}")
    if device != "cpu":
        check_device(device)
        from w2vbench.backends.cuda.search import DeviceScanner

        scanner = DeviceScanner(queries, keep)
        for start in range(0, len(rows), scanner.piece_rows):
            scan(scanner, slice(start, start + scanner.piece_rows))
        return [scanner]
    row_work = max(dim, 1) * (1 + len(queries.terms) // TERMS_PER_READ) + len(queries.members)
    threads = len(rows) * row_work // WORK_PER_THREAD
    threads = thread_count(threads) if threads > 1 else 1
    size = LARGEST_PIECE // row_work
    if not (isinstance(rows, range) and vectors.dtype == np.float32 and vectors.flags.c_contiguous):
        size = min(size, LARGEST_COPY // max(dim, 1))
    if threads > 1:
        size = min(size, max(len(rows) // (4 * threads), WORK_PER_THREAD // (2 * row_work)))
    size = (size // 64 + 1) * 64  # whole blocks of the kernel

    scanner_class = kernels("search").Scanner
    scanners = [scanner_class(queries, keep) for _ in range(threads)]
    pieces = [slice(start, start + size) for start in range(0, len(rows), size)]
    if len(pieces) == 1:
        scan(scanners[0], pieces[0])
    else:
        parallel_for(scanners, scan, pieces)
    return scanners


def _take(vectors: Floats, rows: Rows) -> NDArray[np.float32]:
    part = vectors[rows.start : rows.stop] if isinstance(rows, range) else vectors[rows]
    return np.ascontiguousarray(part, np.float32)
