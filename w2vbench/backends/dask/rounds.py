"""How often the lanes merge, and how fast they learn in between. eval/cluster.py measures both."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from w2vbench.training.approximations import USUAL_RATE

WORDS_PER_LANE = 2_000_000  # on fewer, frequent rows would get too few steps
MOST_TUNED_LANES = 8  # more lanes have more text, and follow the plan for so many
USUAL_EPOCHS = 5  # a shorter run has as many rounds in all
SHORTEST_PIECE = 20_000  # ids
LONGEST_FIRST_PIECE = 300_000
LONGEST_PIECE = 256 << 20


class Tuning(NamedTuple):
    # A lane learns faster than the model, or its averaged rows would get one lane's steps only.
    haste_power: float  # its rate is at most USUAL_RATE * (lanes / 2) ** haste_power
    refund: float  # of the scaling down that follows, since twice the rate does not go twice as far
    reach: float  # times a change on which all lanes agree; from 2 on, a swing would grow


SKIP_GRAM = Tuning(0.3, 0.5, 1.5)
CBOW = Tuning(0.8, 1.0, 1.2)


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
    weight: float  # and its change to a rare row counts so many times
    reach: float

    def span(self, lane: int) -> tuple[int, int]:
        return self._place(lane + self.start), self._place(lane + self.stop)

    def _place(self, parts: float) -> int:
        return round(parts / self.lanes * self.ids)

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
    tuned, part = min(lanes, MOST_TUNED_LANES), ids / lanes
    count = max(3 / 8 * tuned**2, 2) * max(USUAL_EPOCHS / epochs, 1) if lanes > 1 else 1
    piece = min(max(part / count, SHORTEST_PIECE), LONGEST_PIECE)
    cuts = _early_cuts(part, piece, 1.5 / tuned) if is_untrained and lanes > 1 else [0.0]
    start, left = cuts[-1], math.ceil((part - cuts[-1]) / piece - 1e-9) or 1
    cuts += [start + (part - start) * number / left for number in range(1, left)]

    power, refund, reach = SKIP_GRAM if skip_gram else CBOW
    highest_rate = USUAL_RATE * (tuned / 2) ** power
    rounds = []
    for start, stop in pairwise([*(cut / part for cut in cuts), 1.0]):
        rates = rate(start), rate(stop)
        haste = max(min(tuned, highest_rate / (max(rates) or 1)), 1)
        weight = (1 + refund * (1 - 1 / haste)) / haste
        rounds.append(Round(ids, lanes, start, stop, *rates, haste, weight, reach))
    return rounds


def _early_cuts(part: float, piece: float, growth: float) -> list[float]:
    """Lanes that start from noise would each settle on axes of their own, so they merge often."""
    first = min(max(piece / 16, SHORTEST_PIECE), LONGEST_FIRST_PIECE)
    cuts = [0.0]
    while (early := max(growth * cuts[-1], first)) < piece and cuts[-1] + 2 * early <= part:
        cuts.append(cuts[-1] + early)
    return cuts
