"""Plans an epoch of local SGD (Stich, 2019): its rounds, and the replicas' learning rate in each.

A replica is a copy of the weights that one worker trains. All replicas are merged after each round.
`eval/cluster.py` measures the settings here.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from w2vbench.training.approximations import USUAL_RATE

WORDS_PER_REPLICA = 2_000_000  # on fewer, frequent rows would get too few steps
MAX_TUNED_REPLICAS = 8  # more replicas have more text, and follow the plan for so many
USUAL_EPOCHS = 5  # a shorter run has as many rounds in all
SHORTEST_PIECE = 20_000  # ids
LONGEST_FIRST_PIECE = 300_000
LONGEST_PIECE = 256 << 20


class Tuning(NamedTuple):
    """How a model makes up for averaging, which leaves a frequent row one replica's steps only.

    Attributes
    ----------
    lr_power : float
        A replica's learning rate is raised up to `USUAL_RATE * (replicas / 2) ** lr_power`.
    delta_rescale : float
        At 0, a replica's changes are divided by the factor by which its rate was raised. At 1 they
        are divided by less, since twice the rate does not move a row twice as far.
    max_merge_gain : float
        A change on which all replicas agree counts at most so many times. From 2 on, the weights
        would oscillate ever more widely.
    """

    lr_power: float
    delta_rescale: float
    max_merge_gain: float


SKIP_GRAM = Tuning(0.3, 0.5, 1.5)
CBOW = Tuning(0.8, 1.0, 1.2)


@dataclass(frozen=True)
class Round:
    """Replica n trains its n-th equal part of the corpus, from share `start` of that to `stop`."""

    ids: int
    replicas: int
    start: float
    stop: float
    start_rate: float
    end_rate: float
    lr_multiplier: float  # a replica learns at so many times the model's rate
    weight: float  # and its change to a rare row counts so many times
    max_merge_gain: float

    def span(self, replica: int) -> tuple[int, int]:
        return self._place(replica + self.start), self._place(replica + self.stop)

    def _place(self, parts: float) -> int:
        return round(parts / self.replicas * self.ids)

    def rate(self, done: float) -> float:
        """Return a replica's rate, given the share of its piece that is done."""
        return self.lr_multiplier * (self.start_rate + (self.end_rate - self.start_rate) * done)


def replicas_for(workers: int, words: int) -> int:
    return min(workers, 1 + words // WORDS_PER_REPLICA)


def plan_rounds(
    ids: int,
    replicas: int,
    skip_gram: bool,
    rate: Callable[[float], float],
    epochs: int,
    is_untrained: bool,
) -> list[Round]:
    """Return the rounds of one of so many epochs. `rate` takes the share of it that is done."""
    tuned, part = min(replicas, MAX_TUNED_REPLICAS), ids / replicas
    count = max(3 / 8 * tuned**2, 2) * max(USUAL_EPOCHS / epochs, 1) if replicas > 1 else 1
    piece = min(max(part / count, SHORTEST_PIECE), LONGEST_PIECE)
    cuts = _early_cuts(part, piece, 1.5 / tuned) if is_untrained and replicas > 1 else [0.0]
    start, left = cuts[-1], math.ceil((part - cuts[-1]) / piece - 1e-9) or 1
    cuts += [start + (part - start) * number / left for number in range(1, left)]

    power, delta_rescale, max_merge_gain = SKIP_GRAM if skip_gram else CBOW
    highest_rate = USUAL_RATE * (tuned / 2) ** power
    rounds = []
    for start, stop in pairwise([*(cut / part for cut in cuts), 1.0]):
        rates = rate(start), rate(stop)
        lr_multiplier = max(min(tuned, highest_rate / (max(rates) or 1)), 1)
        weight = (1 + delta_rescale * (1 - 1 / lr_multiplier)) / lr_multiplier
        rounds.append(
            Round(ids, replicas, start, stop, *rates, lr_multiplier, weight, max_merge_gain)
        )
    return rounds


def _early_cuts(part: float, piece: float, growth: float) -> list[float]:
    """Return where the first rounds of an untrained model start.

    They are short, because replicas that start from random weights would otherwise learn embedding
    spaces that are not aligned.
    """
    first = min(max(piece / 16, SHORTEST_PIECE), LONGEST_FIRST_PIECE)
    cuts = [0.0]
    while (early := max(growth * cuts[-1], first)) < piece and cuts[-1] + 2 * early <= part:
        cuts.append(cuts[-1] + early)
    return cuts
