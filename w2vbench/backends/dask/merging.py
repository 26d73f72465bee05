"""Merges the changes that the replicas made to each row in a round.

Suppose that each update moves a row a share c of the way to its optimum. After t updates it has
gone 1 - exp(-c t) of the way. One machine would have made the updates of all replicas in sequence.
So a replica's change is rescaled, from the distance that its own updates cover to its share of the
distance that all updates together would cover. Changes to a rare row then add up, and those to a
frequent row are averaged.

That c holds for a typical direction. In a few others a row converges much sooner, and the sum would
overshoot by more in every round. In those directions the replicas' changes agree, so `merge`
detects them by that and shrinks the sum.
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
    """One replica's scaled changes to some rows of one block."""

    rows: NDArray[np.int64]  # indices within the block
    values: Rows  # scaled
    energies: NDArray[np.float32]  # for each row, scale * |unscaled change| ** 2

    @classmethod
    def of(cls, rows: NDArray[np.int64], values: Rows, scales: NDArray[np.float32]) -> Change:
        return cls(rows, values, np.divide(np.square(lengths(values)), scales, dtype=np.float32))

    @classmethod
    def none(cls, block: Rows) -> Change:
        return cls(np.empty(0, np.int64), block[:0], np.empty(0, np.float32))


def merge(block: Rows, *changes: Change, max_merge_gain: float) -> Rows:
    """Return a copy of the block with the changes of all replicas added."""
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
    """Return the factor for a replica's change to each row.

    `trained` has the replica's weights after the round. `counts` are the word counts of its piece
    of the corpus, and `all_counts` those of all replicas' pieces.
    """
    own, every = (usage.of_weights(it, usage.draws(it)) for it in (counts, all_counts))
    step_shares = [sync_round.rate(0.5) * SLOPE * it for it in _curvatures(trained, own)]
    gone, all_gone = (
        usage.stacked([c * t for c, t in zip(step_shares, uses, strict=True)]).astype(np.float32)
        + 1e-12
        for uses in (own, every)
    )
    return np.expm1(-all_gone * np.float32(sync_round.weight)) * (gone / all_gone) / np.expm1(-gone)


def _curvatures(task: TrainingTask, uses: list[Amounts]) -> list[float]:
    """Estimate the loss's curvature in each of `task.weights()`, without the sigmoid's slope.

    That is the mean square of the values that a row is multiplied by, summed over one use of it.
    """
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
    """Return the mean square of the weights, over a sample of rows in proportion to their uses."""
    running = np.cumsum(uses)
    rows = running.searchsorted((np.arange(ROWS_MEASURED) + 0.5) / ROWS_MEASURED * running[-1])
    return float(np.square(weights[rows]).mean())
