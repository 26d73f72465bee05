"""How often training uses each row of the weights, given the counts of a text's words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from w2vbench.training.task import TrainingTask

WordCounts = NDArray[np.int64]
Amounts = NDArray[np.float64]


@dataclass(frozen=True)
class Usage:
    """Gives the expected number of times that training uses each row."""

    task: TrainingTask
    keep: Amounts  # each word's chance to survive subsampling
    noise: Amounts  # each word's expected draws as a negative, per trained word

    @classmethod
    def of(cls, task: TrainingTask) -> Usage:
        noise = np.zeros(len(task.counts))
        if task.noise is not None:
            noise = task.noise.negatives * task.noise.shares()
        return cls(task, (task.keep_thresholds + 1.0) / 2**32, noise)

    def draws(self, counts: WordCounts) -> Amounts:
        """Return each word's expected draws as a negative, in a text with these counts."""
        return self.noise * (counts * self.keep).sum()

    def of_weights(self, counts: WordCounts, draws: Amounts) -> list[Amounts]:
        """Return the uses of each row, for each of `task.weights()`."""
        trained, tree = counts * self.keep, self.task.tree
        uses = [trained]
        if self.task.noise is not None:
            uses.append(trained + draws)
        if tree is not None:
            on_paths = np.repeat(trained, np.diff(tree.paths.starts))
            uses.append(np.bincount(tree.paths.nodes, on_paths, len(trained)).astype(np.float64))
        return uses

    def stacked(self, amounts: list[Amounts]) -> Amounts:
        """Join the amounts of `task.weights()` into one for each row; tied ones are added."""
        by_table: dict[int, Amounts] = {}
        for weights, amount in zip(self.task.weights(), amounts, strict=True):
            by_table[id(weights)] = by_table.get(id(weights), 0) + amount
        return np.concatenate(list(by_table.values()))
