"""Merges the changes that the replicas made to each row in a round.

After t uses, each of which closes a share c of its gap, a row has gone 1 - exp(-c t) of the way to
its goal. One machine would have made every replica's uses in turn. So a replica's change is scaled
from the way that it went to its share, by uses, of the way that all uses together would go. Changes
to a rare row then add up, and those to a frequent row are averaged.

That c is for a usual direction. In a few others a row arrives much sooner, and the sum would swing
ever further past the goal. There the replicas agree, which is how `merge` notices and cuts it
short.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._exchange import add_rows
from w2vbench._runtime.arrays import Floats
from w2vbench.backends.dask.rounds import Round
from w2vbench.backends.dask.usage import Amounts, Usage, WordCounts
from w2vbench.linalg import lengths
from w2vbench.training.task import TrainingTask

Rows = NDArray[np.float32]

SLOPE = 0.03  # of the sigmoid; below its mean, since a few directions hold most of a row's length
ROWS_MEASURED = 1024


class Change(NamedTuple):
    rows: NDArray[np.int64]  # within a block
    values: Rows  # scaled
    energies: NDArray[np.float32]  # each row's scale, times its change's squared length before that

    @classmethod
    def of(cls, rows: NDArray[np.int64], values: Rows, scales: NDArray[np.float32]) -> Change:
        return cls(rows, values, np.divide(np.square(lengths(values)), scales, dtype=np.float32))

    @classmethod
    def none(cls, block: Rows) -> Change:
        return cls(np.empty(0, np.int64), block[:0], np.empty(0, np.float32))


def merge(block: Rows, *changes: Change, max_merge_gain: float) -> Rows:
    """Return the block with the changes of all replicas."""
    total, energy = np.zeros_like(block), np.zeros(len(block), np.float32)
    for change in changes:
        add_rows(total, change.rows, change.values)
        energy[change.rows] += change.energies
    # The sum of n equal changes shrinks to `max_merge_gain` times one. Orthogonal ones stay whole.
    squares = np.square(lengths(total))
    agreed = np.flatnonzero(squares > max_merge_gain * energy)
    total[agreed] *= (max_merge_gain * energy[agreed] / squares[agreed])[:, None]
    return np.add(total, block, out=total)


def merge_scales(
    usage: Usage,
    trained: TrainingTask,
    counts: WordCounts,
    all_counts: WordCounts,
    sync_round: Round,
) -> NDArray[np.float32]:
    """Return a scale for each row, for a replica that has `trained` on so many of each word."""
    own, every = (usage.of_weights(it, usage.draws(it)) for it in (counts, all_counts))
    closed = [sync_round.rate(0.5) * SLOPE * it for it in _curvatures(trained, own)]
    gone, all_gone = (
        usage.stacked([c * t for c, t in zip(closed, uses, strict=True)]).astype(np.float32) + 1e-12
        for uses in (own, every)
    )
    return np.expm1(-all_gone * np.float32(sync_round.weight)) * (gone / all_gone) / np.expm1(-gone)


def _curvatures(task: TrainingTask, uses: list[Amounts]) -> list[float]:
    """Return, for each of `task.weights()`, the mean square of the values that one use meets."""
    inputs, *outputs = map(_mean_square, task.weights(), uses)
    as_input = sum(
        square * amounts.sum() / uses[0].sum()
        for square, amounts in zip(outputs, uses[1:], strict=True)
    )
    neighbours = task.neighbours
    is_mean = task.cbow_mean and not task.skip_gram
    as_output = inputs / neighbours if is_mean else inputs * neighbours
    return [as_input * neighbours if task.skip_gram else as_input, *[as_output] * len(outputs)]


def _mean_square(weights: Floats, uses: Amounts) -> float:
    running = np.cumsum(uses)
    rows = running.searchsorted((np.arange(ROWS_MEASURED) + 0.5) / ROWS_MEASURED * running[-1])
    return float(np.square(weights[rows]).mean())
