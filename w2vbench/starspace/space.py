"""A model's embedding tables, and the vectors of queries and targets that are made from them."""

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
    """The two roles in a pair."""

    QUERY = 0
    TARGET = 1


def new_table(rows: int, dim: int) -> Float32s:
    """Return a table of zeros whose rows are aligned and padded to whole cache lines.

    A row holds `dim` values, and then Adagrad's sum of squared gradients for each `Side`.
    """
    stride = -(-(dim + len(Side)) // LINE_FLOATS) * LINE_FLOATS
    memory = np.zeros(rows * stride + LINE_FLOATS, np.float32)
    first = -memory.ctypes.data // memory.itemsize % LINE_FLOATS
    return memory[first : first + rows * stride].reshape(rows, stride)


@dataclass(frozen=True, eq=False)
class EmbeddingTables:
    """A dictionary, and tables with a row for each of its entries."""

    dictionary: Dictionary
    dim: int
    tables: tuple[Float32s, ...]  # one that both sides share, or one for each

    @classmethod
    def of(cls, dictionary: Dictionary, dim: int, values: list[Floats]) -> "EmbeddingTables":
        """Return tables that are copies of some matrices, which may include Adagrad's sums."""
        tables = tuple(new_table(len(dictionary), dim) for _ in values)
        for table, rows in zip(tables, values, strict=True):
            table[:, : rows.shape[1]] = rows
        return cls(dictionary, dim, tables)

    def table(self, side: Side) -> Float32s:
        """Return the table that a side uses."""
        return self.tables[side % len(self.tables)]

    def vectors(self, side: Side) -> Float32s:
        """Return a view of a side's table, without Adagrad's sums and the padding."""
        return self.table(side)[:, : self.dim]

    def check_finite(self) -> None:
        """Raise `FloatingPointError` if a table holds NaN or an infinity."""
        for table in self.tables:
            check_finite(float(table.max(initial=0)) - float(table.min(initial=0)))

    def grown(
        self, dictionary: Dictionary, settings: Settings, random: np.random.Generator
    ) -> "EmbeddingTables":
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
        """Return a vector for each of `sides`, which are laid out as by `Examples.as_sides`."""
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
    """Return the total of a quantity over each side's bags, given its cumulative sum by bag."""
    ends = cumulative[sides]
    return (ends[..., 1] - ends[..., 0]).sum(axis=-1, dtype=cumulative.dtype)
