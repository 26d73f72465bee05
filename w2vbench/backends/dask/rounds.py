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

WORDS_PER_REPLICA = 2_000_000  # with fewer, frequent rows would get too few steps
MAX_TUNED_REPLICAS = 8  # more replicas have more text, and use the settings for this many
USUAL_EPOCHS = 5  # a run with fewer epochs gets as many rounds in total as one with this many
SHORTEST_PIECE = 20_000  # ids
LONGEST_FIRST_PIECE = 300_000
LONGEST_PIECE = 256 << 20


class Tuning(NamedTuple):
    """Settings that offset averaging, which gives a frequent row the steps of only one replica.

    Attributes
    ----------
    lr_power : float
        A replica's learning rate is raised up to `USUAL_RATE * (replicas / 2) ** lr_power`.
    delta_rescale : float
        At 0, a replica's changes are divided by the factor by which its rate was raised. At 1 they
        are divided by less, since twice the rate does not move a row twice as far.
    max_merge_gain : float
        A change on which all replicas agree counts at most this many times. From 2 on, the weights
        would oscillate ever more widely.
    """

    lr_power: float
    delta_rescale: float
    max_merge_gain: float


SKIP_GRAM = Tuning(0.3, 0.5, 1.5)
CBOW = Tuning(0.8, 1.0, 1.2)


@dataclass(frozen=True)
class Round:
    """One round of local SGD: the text that each replica trains, and its learning rate.

    The corpus is cut into equal parts. Replica n trains part n, from the share `start` of it to the
    share `stop`.
    """

    ids: int
    replicas: int
    start: float
    stop: float
    start_rate: float
    end_rate: float
    lr_multiplier: float  # a replica's learning rate, divided by the model's
    weight: float  # the factor for a replica's change to a rare row, when changes are merged
    max_merge_gain: float

    def span(self, replica: int) -> tuple[int, int]:
        """Return the positions among all ids at which a replica's piece starts and stops."""
        return self._position(replica + self.start), self._position(replica + self.stop)

    def _position(self, parts: float) -> int:
        return round(parts / self.replicas * self.ids)

    def rate(self, done: float) -> float:
        """Return a replica's rate, given the share of its piece that is done."""
        return self.lr_multiplier * (self.start_rate + (self.end_rate - self.start_rate) * done)


def replicas_for(workers: int, words: int) -> int:
    """Return the number of replicas for a corpus of `words` words."""
    return min(workers, 1 + words // WORDS_PER_REPLICA)


def plan_rounds(
    ids: int,
    replicas: int,
    skip_gram: bool,
    rate: Callable[[float], float],
    epochs: int,
    is_untrained: bool,
) -> list[Round]:
    """Return the rounds of one epoch out of `epochs`. `rate` takes the share of it that is done."""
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
