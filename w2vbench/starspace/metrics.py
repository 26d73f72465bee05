"""Hits, mean rank and mean reciprocal rank."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Integers

REPORTED_HITS = (1, 10, 20, 50)


@dataclass(frozen=True, repr=False)
class Ranks:
    """The ranks of some pairs' targets, and their averages.

    Each example has a weight of 1, which is divided among its pairs. Ties count as the mean over
    all orders of the tied candidates.
    """

    above: Integers  # for each pair, the candidates that beat its target
    tied: Integers  # and those that tie with it
    shares: NDArray[np.float64]  # each pair's weight
    examples: int  # including those that could not be ranked, which count as misses

    def hits(self, k: int) -> float:
        """Return the share of targets among the best `k`."""
        return self._mean(np.clip((float(k) - self.above) / (self.tied + 1), 0, 1))

    @property
    def mrr(self) -> float:
        """The mean reciprocal rank."""
        last = self.above + self.tied + 1
        harmonic = np.append(0, np.cumsum(1 / np.arange(1, last.max() + 1)))
        return self._mean((harmonic[last] - harmonic[self.above]) / (self.tied + 1))

    @property
    def mean_rank(self) -> float:
        """The mean rank, counting from 1, of the examples that could be ranked."""
        return float(np.average(1 + self.above + self.tied / 2, weights=self.shares))

    def _mean(self, values: NDArray[np.float64]) -> float:
        return float((values * self.shares).sum() / self.examples)

    def __repr__(self) -> str:
        hits = "  ".join(f"hit@{k} {self.hits(k):.4f}" for k in REPORTED_HITS)
        return f"{hits}  mean rank {self.mean_rank:.2f}  MRR {self.mrr:.4f}"


@dataclass(frozen=True)
class Evaluation:
    """What `StarSpace.evaluate` returns: the `Ranks` by each rule, and counts of examples."""

    raw: Ranks  # among all candidates
    filtered: Ranks  # without the other true answers among the candidates
    any_label: Ranks | None  # in classification, of each example's best-ranked label
    examples: int
    unranked: int  # examples whose query or whose targets the model does not know

    def as_original(self) -> str:
        """Return the raw ranks in the two lines that the original prints, which scripts parse."""
        hits = " ".join(f"hit@{k}: {self.raw.hits(k):g}" for k in REPORTED_HITS)
        totals = f"mean ranks : {self.raw.mean_rank:g} Total examples : {self.examples}"
        return f"Evaluation Metrics : \n{hits} {totals}"

    def __str__(self) -> str:
        rows = {"raw": self.raw, "filtered": self.filtered, "any label": self.any_label}
        lines = [f"{name:<11}{ranks}" for name, ranks in rows.items() if ranks]
        count = f"{self.examples:,} examples, of which {self.unranked:,} could not be ranked"
        return "\n".join([*lines, count])
