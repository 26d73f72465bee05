"""Bootstrap intervals and paired tests.

A sample's items are grouped into independent units, and a resample gives each unit a weight: the
number of times that it was drawn. The weights depend only on the number of units, so two models'
resamples of the same items are paired.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from w2vbench._runtime.arrays import Floats, Integers

Item = TypeVar("Item")
Key = TypeVar("Key")

RESAMPLES = 1000
CONFIDENCE = 0.95
MIN_UNITS = 10  # below this a bootstrap interval is far too narrow, so none is given
WEIGHTS_PER_PASS = 1 << 17  # so that a pass stays in the cache


class Sample(Protocol):
    """A model's results on some items, from which a score is computed under any weights."""

    @property
    def units(self) -> int: ...

    def statistic(self, weights: Floats) -> Floats:
        """Return the score under each column of (units, resamples) weights; NaN if it has none."""


class Pearson:
    """Pearson's correlation of the gold scores with the predicted ones."""

    def __init__(self, gold: Floats, predicted: Floats) -> None:
        self.units = len(gold)
        self._is_defined = all(len(np.unique(side)) > 1 for side in (gold, predicted))
        x, y = (
            (side - side.mean()) / np.ptp(side) if self._is_defined else side
            for side in (gold, predicted)
        )
        self._moments = np.stack([x, y, x * x, y * y, x * y])

    def statistic(self, weights: Floats) -> Floats:
        if not self._is_defined:
            return np.full(weights.shape[1], np.nan)
        # Not BLAS, whose threads would keep spinning and slow down the next search.
        x, y, xx, yy, xy = np.einsum("mu,ur->mr", self._moments, weights) / self.units
        return (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))


class Spearman:
    """Spearman's rank correlation. Each resample is ranked anew, and ties share their mean rank."""

    def __init__(self, gold: Floats, predicted: Floats) -> None:
        self.units = len(gold)
        self._levels = [np.unique(side, return_inverse=True)[1] for side in (gold, predicted)]
        self._ties = [_summing(levels, np.arange(self.units)) for levels in self._levels]

    def statistic(self, weights: Floats) -> Floats:
        ranks, squares = [], []
        for levels, ties in zip(self._levels, self._ties, strict=True):
            counts = ties @ weights
            centred = np.cumsum(counts, axis=0) - (counts + self.units) / 2
            ranks.append(centred[levels])
            squares.append(np.einsum("ur,ur,ur->r", counts, centred, centred))
        return np.einsum("ur,ur,ur->r", weights, *ranks) / np.sqrt(squares[0] * squares[1])


class Mean:
    """The mean of independent values, such as 1 for each right answer."""

    def __init__(self, values: Floats | NDArray[np.bool_]) -> None:
        self.units, self._values = len(values), values.astype(float)

    def statistic(self, weights: Floats) -> Floats:
        return np.einsum("u,ur->r", self._values, weights) / self.units


class QuestionAccuracy:
    """Accuracy on questions that are each made of an example pair and an asked pair.

    Questions that share a pair are not independent, so the units are pairs, and a question has the
    product of their weights (Owen's pigeonhole bootstrap). An example that is used only once is not
    resampled.
    """

    def __init__(self, is_correct: NDArray[np.bool_], questions: Integers) -> None:
        examples, asked = questions.T
        is_shared = np.bincount(questions.ravel())[examples] > 1
        units, indices = np.unique(np.append(asked, examples[is_shared]), return_inverse=True)
        self.units = len(units)
        rows, columns = indices[: len(asked)], np.full(len(asked), self.units)
        columns[is_shared] = indices[len(asked) :]
        shape = (self.units, self.units + 1)
        self._right = _summing(rows[is_correct], columns[is_correct], shape)
        self._all = _summing(rows, columns, shape)

    def statistic(self, weights: Floats) -> Floats:
        with_ones = np.vstack([weights, np.ones(weights.shape[1])])
        right, asked = (
            np.einsum("ur,ur->r", weights, part @ with_ones) for part in (self._right, self._all)
        )
        return right / asked


def _summing(rows: Integers, columns: Integers, shape: tuple[int, int] | None = None) -> Floats:
    """Return the sparse matrix that counts how often each (row, column) is given."""
    shape = shape or (int(rows.max(initial=-1)) + 1, len(columns))
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


def value_of(sample: Sample) -> float | None:
    """Return a sample's score with every unit counted once, or None if it is not defined."""
    if not sample.units:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        value = float(sample.statistic(np.ones((sample.units, 1)))[0])
    return value if math.isfinite(value) else None


def _resamples(units: int) -> Iterator[Floats]:
    """Yield the bootstrap weights, in arrays of shape (units, some resamples)."""
    random = np.random.default_rng(0)
    size = max(WEIGHTS_PER_PASS // units, 8)
    for start in range(0, RESAMPLES, size):
        count = min(size, RESAMPLES - start)
        cells = random.integers(units, size=(units, count)) * count + np.arange(count)
        yield np.bincount(cells.ravel(), minlength=units * count).reshape(-1, count).astype(float)


@dataclass(frozen=True)
class Estimate:
    """A score of one or more training runs, which differ in their seeds, on the same items."""

    values: list[float]  # of each run; empty if the score is not defined
    resampled: Floats | None  # the runs' mean under each resample
    units: int

    @property
    def value(self) -> float | None:
        return float(np.mean(self.values)) if self.values else None

    @property
    def spread(self) -> float | None:
        return float(np.std(self.values, ddof=1)) if len(self.values) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.resampled is None:
            return None
        tail = (1 - CONFIDENCE) / 2
        low, high = np.nanquantile(self.resampled, [tail, 1 - tail]).tolist()
        if low == high and low in (0, 1):  # all wrong or all right: Clopper and Pearson's bound
            bound = tail ** (1 / self.units)
            return (bound, 1.0) if low else (0.0, 1 - bound)
        return low, high


def estimate(runs: Sequence[Sample]) -> Estimate:
    """Return the bootstrap estimate of a score, from one sample for each seed."""
    units = runs[0].units
    values = [value for value in map(value_of, runs) if value is not None]
    if len(values) < len(runs):
        return Estimate([], None, units)
    if units < MIN_UNITS:
        return Estimate(values, None, units)
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = [np.mean([run.statistic(w) for run in runs], axis=0) for w in _resamples(units)]
    resampled = np.concatenate(parts)
    return Estimate(values, np.where(np.isfinite(resampled), resampled, np.nan), units)


class Difference(NamedTuple):
    """A model's score minus its reference's, with the interval and the p-value."""

    value: float | None
    interval: tuple[float, float] | None
    p_value: float | None


def difference(model: Estimate, reference: Estimate) -> Difference:
    """Test a difference by Welch's t, on its variance over paired resamples and over seeds."""
    if model.value is None or reference.value is None:
        return Difference(None, None, None)
    value = model.value - reference.value
    if model.resampled is None or reference.resampled is None:
        return Difference(value, None, None)
    parts = [(float(np.nanvar(model.resampled - reference.resampled)), model.units - 1)]
    for side in (model, reference):
        if side.spread is not None:
            parts.append((side.spread**2 / len(side.values), len(side.values) - 1))
    variance = sum(part for part, _ in parts)
    if variance < 1e-18:  # what is left is rounding
        return Difference(value, (value, value), float(abs(value) < 1e-9))
    freedom = variance**2 / sum(part**2 / count for part, count in parts)
    margin = float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom)) * math.sqrt(variance)
    p_value = 2 * float(stats.t.sf(abs(value) / math.sqrt(variance), freedom))
    return Difference(value, (value - margin, value + margin), p_value)


def verdicts(differences: Sequence[Difference]) -> list[str]:
    """Return each difference's verdict, at a false discovery rate of 5% (Benjamini-Hochberg)."""
    p_values = [found.p_value for found in differences if found.p_value is not None]
    adjusted = iter(stats.false_discovery_control(p_values) if p_values else [])
    return [
        ("better" if (found.value or 0) > 0 else "worse")
        if found.p_value is not None and next(adjusted) < 1 - CONFIDENCE
        else "no difference shown"
        for found in differences
    ]


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return lists of the items by their keys, in order of first appearance."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
