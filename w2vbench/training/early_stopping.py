"""The rule of early stopping, which `Word2Vec` and `StarSpace` share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from w2vbench._runtime.arrays import Floats


class BestEpoch:
    """Keeps each epoch's score, which is higher for a better model, and the best one's weights.

    All of that is in `state`, a dict of plain values, so that a checkpoint can hold it.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self._state = state
        self.scores: list[float] = state.setdefault("scores", [])

    @property
    def index(self) -> int | None:
        """The index of the best score, or None if there is none yet."""
        return self._state.get("best_epoch")

    @property
    def epochs_since(self) -> int:
        """The number of epochs in a row that have failed to beat the best score."""
        return len(self.scores) - (0 if self.index is None else self.index + 1)

    def record(self, score: float, weights: Sequence[Floats], min_delta: float = 0) -> None:
        """Add a score. If it beats the best by more than `min_delta`, copy any weights given."""
        best = -math.inf if self.index is None else self.scores[self.index]
        self.scores.append(score)
        if score > best + min_delta:
            self._state["best_epoch"] = len(self.scores) - 1
            if weights:
                self._state["weights"] = list(map(np.array, weights))

    def restore(self, weights: Sequence[Floats]) -> None:
        """Overwrite the weights with the best epoch's copy, if there is one, and free that copy."""
        for table, best in zip(weights, self._state.pop("weights", ()), strict=False):
            table[: len(best)] = best  # a callback may have added rows since
