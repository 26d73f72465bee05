"""A model's rows, and the vectors of entities that are made of them."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.machine import kernels, thread_count
from w2vbench._runtime.threads import parallel_for
from w2vbench.starspace.bags import Bags, Float32s, Indices
from w2vbench.starspace.dictionary import Dictionary
from w2vbench.starspace.settings import Settings

LINE_FLOATS = 16  # a cache line, and the widest SIMD vector
SIDES_PER_PIECE = 2048


class Side(IntEnum):
    QUERY = 0
    TARGET = 1


def new_table(rows: int, dim: int) -> Float32s:
    """Return zeroed rows of whole cache lines: `dim` values, then each side's sum for Adagrad."""
    stride = -(-(dim + len(Side)) // LINE_FLOATS) * LINE_FLOATS
    memory = np.zeros(rows * stride + LINE_FLOATS, np.float32)
    first = -memory.ctypes.data // memory.itemsize % LINE_FLOATS
    return memory[first : first + rows * stride].reshape(rows, stride)


@dataclass(frozen=True, eq=False)
class EmbeddingTables:
    dictionary: Dictionary
    dim: int
    tables: tuple[Float32s, ...]  # one that both sides share, or one for each

    @classmethod
    def of(cls, dictionary: Dictionary, dim: int, values: list[Floats]) -> "EmbeddingTables":
        """Copy in a matrix for each table, with or without the sums."""
        tables = tuple(new_table(len(dictionary), dim) for _ in values)
        for table, rows in zip(tables, values, strict=True):
            table[:, : rows.shape[1]] = rows
        return cls(dictionary, dim, tables)

    def table(self, side: Side) -> Float32s:
        return self.tables[side % len(self.tables)]

    def vectors(self, side: Side) -> Float32s:
        return self.table(side)[:, : self.dim]

    def check_finite(self) -> None:
        """Raise `FloatingPointError` if a table holds NaN or an infinity."""
        for table in self.tables:
            check_finite(float(table.max(initial=0)) - float(table.min(initial=0)))

    def grown(self, dictionary: Dictionary, settings: Settings, random: Any) -> "EmbeddingTables":
        """Return a copy for an extended dictionary. New n-grams start at 0, the rest at random."""
        old_rows, named = self.dictionary.rows_in(dictionary), dictionary.label_rows.stop
        tables = []
        for side in list(Side)[: 1 if settings.share_table else 2]:
            table = new_table(len(dictionary), self.dim)
            for start in range(0, named, SIDES_PER_PIECE):
                piece = table[start : min(start + SIDES_PER_PIECE, named), : self.dim]
                np.multiply(random.standard_normal(piece.shape, "f"), settings.init_sd, out=piece)
            table[old_rows] = self.table(side)
            tables.append(table)
        return EmbeddingTables(dictionary, self.dim, tuple(tables))

    def embed(self, bags: Bags, sides: Indices, side: Side, settings: Settings) -> Float32s:
        """Return a vector for each of the sides, which are spans of encoded bags."""
        vectors = np.empty((len(sides), self.dim), np.float32)
        sides, embed = np.ascontiguousarray(sides), kernels("starspace").embed

        def embed_piece(_: int, start: int) -> None:
            piece = slice(start, start + SIDES_PER_PIECE)
            embed(self.table(side), settings, bags, sides[piece], vectors[piece])

        starts = range(0, len(sides), SIDES_PER_PIECE)
        parallel_for(range(thread_count(settings.workers))[: len(starts) or 1], embed_piece, starts)
        return vectors


Space = EmbeddingTables  # the name in pickles of earlier versions


def check_finite(value: float) -> None:
    """Raise `FloatingPointError` if a loss or a weight shows that training has diverged."""
    if not math.isfinite(value):
        raise FloatingPointError("training has diverged; lower the rate or the weights")


def side_totals(cumulative: Any, sides: Indices) -> Any:
    """Add up a measure over each side's bags, given its running sum from bag to bag."""
    ends = cumulative[sides]
    return (ends[..., 1] - ends[..., 0]).sum(axis=-1, dtype=cumulative.dtype)
