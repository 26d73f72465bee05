"""Lengths, unit vectors, means and random initial values, for rows of any float type."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench import _rows
from w2vbench._encode import FIRST_WORD_ID, START_FLAG, TokenInterner, measure_ids
from w2vbench._runtime.arrays import Floats, Ids, Token, Vocabulary
from w2vbench._runtime.machine import thread_count
from w2vbench._runtime.threads import bounded_imap, parallel_for
from w2vbench.corpus.iterable import SentenceSource

VALUES_PER_PIECE = 1 << 20
VALUES_PER_DRAW = 1 << 19  # one huge page of float32, so that threads do not share a page fault


def _by_type(kernel: Any) -> dict[str, Any]:
    """Return a fused kernel's builds by dtype, which is several times faster than its dispatch."""
    return {"f": kernel["float"], "d": kernel["double"]}


_LENGTHS, _NORMALIZE = _by_type(_rows.lengths), _by_type(_rows.normalize)
_MEANS = _by_type(_rows.means)


def _for_kernel(array: NDArray[Any]) -> Floats:
    return np.ascontiguousarray(array, "d" if array.dtype.char == "d" else "f")


def _on_threads(kernel: Callable[[Floats, Floats], None], rows: Floats, out: Floats) -> None:
    if rows.size < 2 * VALUES_PER_PIECE:
        return kernel(rows, out)
    threads = thread_count(rows.size // VALUES_PER_PIECE)
    size = -(-len(rows) // threads)
    pieces = [slice(start, start + size) for start in range(0, len(rows), size)]
    return parallel_for(range(threads), lambda _, piece: kernel(rows[piece], out[piece]), pieces)


def with_random_rows(old: Floats, shape: tuple[int, int], seed: int | np.integer[Any]) -> Floats:
    """Return `old` enlarged by small random values, which are gensim's for the same seed."""
    rows = np.empty(shape, np.float32)
    values, dim = rows.reshape(-1), shape[1]

    def fill(_: int, start: int) -> None:
        piece = values[start : start + VALUES_PER_DRAW]
        stream = np.random.PCG64(seed).advance(start // 2)  # one step gives two values
        np.random.Generator(stream).random(dtype=np.float32, out=piece)
        piece -= 0.5
        piece /= dim / 2

    first = old.size // 2 * 2 if old.shape[1] == dim else 0
    starts = range(first, rows.size, VALUES_PER_DRAW)
    parallel_for(range(thread_count(len(starts) or 1)), fill, starts)
    rows[: len(old), : old.shape[1]] = old
    return rows


def float_type(array: NDArray[Any]) -> np.dtype[Any]:
    """Return the array's dtype if it is a float type, and otherwise float64."""
    return array.dtype if array.dtype.kind == "f" else np.dtype(np.float64)


def lengths(vectors: Floats) -> Floats:
    """Return the Euclidean length of each row."""
    ready = _for_kernel(vectors)
    out = np.empty(len(ready), ready.dtype)
    _on_threads(_LENGTHS[ready.dtype.char], ready, out)
    return out.astype(float_type(vectors), copy=False)


def unit_vector(vector: Floats) -> Floats:
    """Return a copy at length 1. A zero vector stays zero."""
    unit = np.array(vector)
    return unit if _rows.normalize_one(unit) else unit_rows(unit[None])[0]


def cosine(first: Floats, second: Floats) -> np.floating[Any]:
    """Return the cosine as a scalar of the first vector's type. Equal vectors give exactly 1."""
    a, b = first.astype(np.float64), second.astype(np.float64)
    return float_type(first).type(a.dot(b) / (math.sqrt(a.dot(a) * b.dot(b)) or 1))


def unit_rows(vectors: Floats, in_place: bool = False) -> Floats:
    """Return the rows at length 1, as a copy or in place. A zero row stays zero."""
    ready = _for_kernel(vectors)
    is_copy = ready is not vectors and ready.base is None
    out = ready if in_place or is_copy else np.empty(ready.shape, ready.dtype)
    _on_threads(_NORMALIZE[ready.dtype.char], ready, out)
    if in_place and is_copy:
        vectors[:] = out
    if in_place:
        return vectors
    return out if ready is vectors else out.astype(float_type(vectors), copy=False)


def group_means(
    vectors: Floats,
    rows: NDArray[np.int64],
    ends: NDArray[np.int64],
    weights: Floats | None,
    unit_first: bool,
    out: Floats,
) -> None:
    """Write the weighted mean of each run of `rows`; run n stops before `ends[n]`.

    Rows of -1 are skipped, and a run with no others gives zeros.
    """
    if vectors.dtype.char not in "fd" or not vectors.flags.c_contiguous:
        vectors, rows = _for_kernel(vectors[rows]), np.where(rows < 0, -1, np.arange(len(rows)))
    if weights is not None:
        weights = np.ascontiguousarray(weights, vectors.dtype)
    means = out if out.dtype == vectors.dtype else np.empty(out.shape, vectors.dtype)
    _MEANS[vectors.dtype.char](vectors, rows, weights, ends, unit_first, means)
    if means is not out:
        out[:] = means


def document_means(
    vectors: Floats,
    vocabulary: Vocabulary,
    on_miss: Callable[[Token], int],
    documents: Collection[Any],
    unit_first: bool,
) -> Floats:
    """Return the mean vector of each list of keys. `on_miss` gives an unknown key's row, or -1."""
    means = np.empty((len(documents), vectors.shape[1]), float_type(vectors))
    known = vocabulary if type(vocabulary) is dict else dict(vocabulary)
    threads = thread_count()

    def blocks() -> Iterator[tuple[Ids, Floats]]:
        done = 0
        for ids in SentenceSource(documents)._id_blocks(
            TokenInterner(known, on_miss=on_miss), threads
        ):
            count = measure_ids(ids)[0]
            yield ids, means[done : done + count]
            done += count

    def average(block: tuple[Ids, Floats]) -> None:
        ids, out = block
        rows = np.maximum((ids & (START_FLAG - 1)).astype(np.int64) - FIRST_WORD_ID, -1)
        ends = np.append(np.flatnonzero(ids >= START_FLAG)[1:], len(ids))
        group_means(vectors, rows, ends, None, unit_first, out)

    with ThreadPoolExecutor(threads, "w2vbench-means") as pool:
        deque(bounded_imap(pool, average, blocks(), 2 * threads), maxlen=0)
    return means
