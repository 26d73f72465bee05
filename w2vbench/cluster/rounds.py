"""How often the lanes merge, and how fast they learn in between. eval/cluster.py measures both."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from w2vbench.backports import pairwise

WORDS_PER_LANE = 250_000  # fewer take less time to train than to hand out
ROUNDS_PER_LANE = {True: 1.0, False: 2.0}  # in an epoch, for skip-gram and for CBOW
USUAL_EPOCHS = 5  # a shorter run has as many rounds in all
SHORTEST_PIECE = 20_000  # ids
LONGEST_PIECE = 64 << 20
HASTE_LOSS = 0.6
GROWTH = 0.2  # the length of an early round, over that of all before it
HIGHEST_RATE = {True: 0.075, False: 0.075}


@dataclass(frozen=True)
class Round:
    """Lane n trains its n-th equal part of the corpus, from share `start` of that to `stop`."""

    ids: int
    lanes: int
    start: float
    stop: float
    start_rate: float
    end_rate: float
    haste: float  # a lane learns at so many times the model's rate

    def span(self, lane: int) -> tuple[int, int]:
        return self._place(lane + self.start), self._place(lane + self.stop)

    def _place(self, parts: float) -> int:
        return round(parts / self.lanes * self.ids)

    @property
    def weight(self) -> float:
        """Return what a lane's change to a rare row counts for.

        More than 1 / haste, because twice the rate moves a row less than twice as far.
        """
        return (1 + HASTE_LOSS * (1 - 1 / self.haste)) / self.haste

    def rate(self, done: float) -> float:
        """Return a lane's rate, given the share of its piece that is done."""
        return self.haste * (self.start_rate + (self.end_rate - self.start_rate) * done)


def lanes_for(workers: int, words: int) -> int:
    return min(workers, 1 + words // WORDS_PER_LANE)


def plan_rounds(
    ids: int,
    lanes: int,
    skip_gram: bool,
    rate: Callable[[float], float],
    epochs: int,
    is_untrained: bool,
) -> list[Round]:
    """Return the rounds of one of so many epochs. `rate` takes the share of it that is done."""
    part = ids / lanes
    count = ROUNDS_PER_LANE[skip_gram] * lanes * max(USUAL_EPOCHS / epochs, 1) if lanes > 1 else 1
    step = min(max(1 / count, SHORTEST_PIECE / part), LONGEST_PIECE / part)
    cuts = [0.0]
    # Lanes that start from noise would each settle on axes of their own, so they first merge often.
    while is_untrained and lanes > 1:
        early = max(
            GROWTH * cuts[-1], min(step / 16, 16 * SHORTEST_PIECE / part), SHORTEST_PIECE / part
        )
        if early >= step or cuts[-1] + 2 * early > 1:
            break
        cuts.append(cuts[-1] + early)
    start, left = cuts[-1], math.ceil((1 - cuts[-1]) / step - 1e-9)
    cuts += [start + (1 - start) * number / left for number in range(1, left)]
    rounds = []
    for start, stop in pairwise([*cuts, 1.0]):
        rates = rate(start), rate(stop)
        haste = max(min(lanes, HIGHEST_RATE[skip_gram] / (max(rates) or 1)), 1)
        rounds.append(Round(ids, lanes, start, stop, *rates, haste))
    return rounds
