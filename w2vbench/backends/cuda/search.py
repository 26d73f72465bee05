"""Exact top-k search on the GPU."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench.backends.cuda.device import DeviceArray, Kernel, Multiplier, check_free_memory, cupy

VALUES_PER_PIECE = 1 << 25  # of the rows and their cosines together


class DeviceScanner:
    """The GPU's counterpart of `Scanner` in search.pyx. Each call copies its rows to the GPU."""

    def __init__(self, queries: Any, keep: int) -> None:
        xp, (terms, dim), (count, size) = cupy(), queries.terms.shape, queries.members.shape
        if not (0 < queries.positives <= size and len(queries.excluded) == count):
            raise ValueError("each query needs a positive term and a list of exclusions")
        if queries.biases is not None and (size != 2 or len(queries.biases) != count):
            raise ValueError("with biases, each query needs one of them and two terms")
        if ((queries.members < 0) | (queries.members >= terms)).any():
            raise IndexError("a query names a term that is not there")
        self.piece_rows = VALUES_PER_PIECE // max(terms + dim, 1) + 1
        check_free_memory(
            4 * (VALUES_PER_PIECE + terms * dim + 3 * count * keep),
            f"a search for the best {keep:,} rows of {count:,} queries",
        )
        self._multiply = Multiplier(on_tensor_cores=False)  # their rounding would reorder hits
        self._terms = _send(queries.terms, np.float32)
        self._excluded = _send(queries.excluded, np.int64)
        self._query = (
            *(_send(queries.members, np.int32), size, int(queries.positives)),
            *(bool(queries.multiply), _send(queries.biases, np.float32)),
        )
        self._scores = xp.full((count, keep), -np.inf, np.float32)
        self._positions = xp.full((count, keep), -1, np.int64)

    def write_scores(self, rows: NDArray[np.float32], scores: NDArray[np.float32]) -> None:
        """Write the first query's score of every row."""
        found = cupy().empty(len(rows), np.float32)
        Kernel("search", "write_scores").on_threads(
            len(rows), self._cosines(rows), len(rows), *self._query, found
        )
        scores[:] = found.get()

    def collect(
        self, rows: NDArray[np.float32], first: int, labels: NDArray[np.int64] | None
    ) -> None:
        """Add the best of these rows, whose positions count from `first`, to the hits."""
        count, keep = self._scores.shape
        if count and keep:
            Kernel("search", "collect").on_warps(
                count,
                *(self._cosines(rows), len(rows), *self._query, count),
                *(self._excluded, self._excluded.shape[1], _send(labels, np.int64), int(first)),
                *(self._scores, self._positions, keep),
            )

    def take_hits(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Return (queries, keep) positions and scores, best first. Unfilled positions are -1."""
        positions, scores = self._positions.get(), self._scores.get()
        order = np.lexsort((positions, -scores))
        return np.take_along_axis(positions, order, 1), np.take_along_axis(scores, order, 1)

    def _cosines(self, rows: NDArray[np.float32]) -> DeviceArray:
        units = _send(rows, np.float32)
        Kernel("search", "scale_rows").on_warps(len(rows), units, *rows.shape)
        cosines = cupy().empty((len(self._terms), len(rows)), np.float32)
        self._multiply("NT", self._terms, units, cosines)
        return cosines


def _send(array: NDArray[Any] | None, dtype: type) -> DeviceArray:
    # Copies even if the host and the GPU share memory, and blocks so that copies do not pile up.
    return None if array is None else cupy().array(array, dtype, order="C", blocking=True)
