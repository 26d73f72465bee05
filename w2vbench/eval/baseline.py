"""Regression checks: stores figures with their floors, and checks new figures against them."""

from __future__ import annotations

import json
import math
import platform
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from w2vbench.eval import _new, _PickledByName
from w2vbench.eval.datasets.tasks import NO_OFFSET
from w2vbench.eval.evaluation import SetScore
from w2vbench.eval.report import Report
from w2vbench.eval.trainers.runner import median_speed_up
from w2vbench.eval.trainers.trial import describe_machine
from w2vbench.io.atomic import local_path, write_file
from w2vbench.io.files import FilePath, read_text

VERSION = 1
# On an unknown platform, a speed-up may fall to this share of the lowest that is stored. It is
# lower on macOS, where BLAS runs the reference code on Apple's matrix coprocessor.
LOOSE_SHARE = 1 / 25 if sys.platform == "darwin" else 1 / 4
MIN_TOLERANCE = 0.005
COVERAGE_TOLERANCE = 0.01
FALSE_ALARMS = 0.01  # the chance that any score of a retrain falls below its floor by luck
# A score's deviation from seed to seed, as a share of its standard error over the items. On 2.8
# million words, most scores had 0.1 to 0.5, and the noisiest 0.8.
USUAL_SEED_NOISE = 0.7
USUAL_NOISE_WEIGHT = 4  # its degrees of freedom, when it is pooled with a measured deviation
# A training's speed-up may fall to this share, which is low because it comes from few runs.
SPEED_UP_SHARE = 0.7


@dataclass(frozen=True)
class Figure(_PickledByName):
    """A stored measurement, and the lowest value that passes a check."""

    value: float
    floor: float


@dataclass
class Baseline(_PickledByName):
    """Stored figures, each with the floor that a later run must reach. `baseline_of` makes one.

    Parameters
    ----------
    kind : {"vectors", "training", "w2vbench"}
        What was measured: files of vectors, a training run, or the library's own gate.
    quality : dict
        The scores, by name.
    speed : dict, optional
        The speed-ups, by platform (the processor and the versions) and then by name.
    """

    kind: str
    quality: dict[str, Figure]
    speed: dict[str, dict[str, Figure]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: FilePath) -> Baseline:
        """Read what `save` wrote.

        Parameters
        ----------
        path : path
            The JSON file.

        Returns
        -------
        Baseline

        Raises
        ------
        ValueError
            If the file is not a baseline.
        """
        text = read_text(path, "utf-8")
        try:
            stored = json.loads(text)
            if stored["version"] > VERSION:
                raise ValueError("it is from a later version of w2vbench")
            speed = {name: _figures(figures) for name, figures in stored["speed"].items()}
            baseline = cls(stored["kind"], _figures(stored["quality"]), speed)
            if not (baseline.quality or any(speed.values())):
                raise ValueError("it holds no figures")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is not a baseline from --save-baseline: {cause}") from None
        return baseline

    def save(self, path: FilePath) -> None:
        """Write the baseline as JSON.

        Parameters
        ----------
        path : path
            Where to write. If it holds a baseline, its speed-ups on other platforms are kept.

        Raises
        ------
        ValueError
            If there is no figure to store, or the file holds something else.
        """
        if not (self.quality or self.speed):
            raise ValueError(f"there is no score to store in {path}: the sets' words are unknown")
        has_content = (file := local_path(path)) and file.exists() and file.stat().st_size
        old = Baseline.load(path) if has_content else self
        speed = (old.speed if old.kind == self.kind else {}) | self.speed
        stored = {"version": VERSION, **asdict(Baseline(self.kind, self.quality, speed))}
        with write_file(path) as output:
            output.write((json.dumps(stored, indent=1, ensure_ascii=False) + "\n").encode())

    def speed_here(self) -> dict[str, Figure]:
        """Return the stored speed-ups for this platform.

        A speed-up that was stored only on other platforms gets a loose floor.
        """
        lowest: dict[str, float] = {}
        for figures in self.speed.values():
            for name, figure in figures.items():
                lowest[name] = min(figure.value, lowest.get(name, math.inf))
        loose = {name: Figure(value, value * LOOSE_SHARE) for name, value in lowest.items()}
        return loose | self.speed.get(platform_name(), {})


def _figures(stored: Mapping[str, Mapping[str, float]]) -> dict[str, Figure]:
    return {name: Figure(float(at["value"]), float(at["floor"])) for name, at in stored.items()}


def figure(value: float, floor: float) -> Figure:
    """Return a `Figure` rounded to four decimals, with the floor rounded down."""
    return Figure(round(value, 4), math.floor(floor * 10_000) / 10_000)


def platform_name() -> str:
    """Return the key under which speed-ups are stored: processor, SIMD level and versions."""
    python = ".".join(platform.python_version_tuple()[:2])
    return f"{{processor}}; {{simd}}; Python {python}; gensim {{gensim}}".format_map(
        describe_machine()
    )


class Reading(NamedTuple):
    """A new measurement beside its stored figure."""

    name: str
    value: float | None  # None if it was not measured
    stored: Figure

    @property
    def fell(self) -> bool:
        return self.value is None or not self.value >= self.stored.floor

    def __reduce__(self) -> tuple[Any, ...]:
        return _new, ("Reading", *self)  # a NamedTuple cannot derive from `_PickledByName`


@dataclass(frozen=True)
class Check(_PickledByName):
    """The result of a check. `fallen` has the readings that are missing or below their floors."""

    readings: list[Reading]
    note: str

    @property
    def fallen(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.fell]


def check(baseline: Baseline, quality: Mapping[str, float], speed: Mapping[str, float]) -> Check:
    """Compare scores and speed-ups, each by name, with the floors of a baseline."""

    def readings(
        stored: dict[str, Figure], now: Mapping[str, float], kind: str
    ) -> Iterator[Reading]:
        return (Reading(f"{name}{kind}", now.get(name), at) for name, at in stored.items())

    here, note = platform_name(), ""
    if here in baseline.speed:
        note = f"Speed floors are tight, since the baseline knows this platform ({here})."
    elif baseline.speed:
        note = f"Speed floors are loose, since the baseline does not know this platform ({here})."
    speeds = readings(baseline.speed_here(), speed, ": speed ratio")
    return Check([*speeds, *readings(baseline.quality, quality, "")], note)


def baseline_of(report: Report, tolerance: float | None = None) -> Baseline:
    """Return a baseline of a report's figures, to check later runs against.

    Parameters
    ----------
    report : Report
        The results of an evaluation.
    tolerance : float, optional
        How far any score may fall; by default, as far as another seed could lower it.

    Returns
    -------
    Baseline
    """
    quality = {
        name: figure(value, value - (own if tolerance is None else tolerance))
        for name, value, own in _quality(report)
    }
    speed = {name: figure(ratio, ratio * SPEED_UP_SHARE) for name, ratio in _speed_ups(report)}
    kind = "vectors" if report.training is None else "training"
    return Baseline(kind, quality, {platform_name(): speed} if speed else {})


def check_report(baseline: Baseline, report: Report) -> Check:
    """Compare a report's figures with the floors of a baseline.

    Parameters
    ----------
    baseline : Baseline
        The stored figures.
    report : Report
        The results of an evaluation.

    Returns
    -------
    Check
        It has every figure in `readings`, and those below their floors in `fallen`.
    """
    quality = {name: value for name, value, _ in _quality(report)}
    return check(baseline, quality, dict(_speed_ups(report)))


def _quality(report: Report) -> Iterator[tuple[str, float, float]]:
    """Yield the name, value and tolerance of each score and each coverage.

    The names leave out a single file of vectors, because a later run may check another file.
    """
    is_single_file = report.training is None and len(report.evaluation.models) == 1
    scores = [
        (score, score.value)
        for score in report.evaluation.scores
        if score.scope == "covered" and score.method != NO_OFFSET and score.value is not None
    ]
    # Bonferroni's correction: the more scores there are, the further one may fall by luck.
    deviations = NormalDist().inv_cdf(1 - FALSE_ALARMS / max(len(scores), 1))
    covered = set()
    for score, value in scores:
        subject = score.set if is_single_file else f"{score.model}: {score.set}"
        tolerance = max(MIN_TOLERANCE, deviations * _retrain_deviation(score))
        yield f"{subject} {score.method}", value, tolerance
        if subject not in covered:  # or a model could gain by dropping its rare words
            covered.add(subject)
            yield f"{subject} coverage", score.known / score.total, COVERAGE_TOLERANCE


def _retrain_deviation(score: SetScore) -> float:
    """Return the standard deviation of the gap between this score and that of one more seed."""
    if score.interval is None:
        error = 0.5 / math.sqrt(score.known or 1)  # the upper bound for an accuracy
    else:
        error = (score.interval[1] - score.interval[0]) / 4
    seeds = max(len(score.seeds), 1)
    usual, measured = (USUAL_SEED_NOISE * error) ** 2, (score.spread or 0) ** 2
    variance = np.average([usual, measured], weights=[USUAL_NOISE_WEIGHT, seeds - 1])
    return math.sqrt(variance * (1 + 1 / seeds))


def _speed_ups(report: Report) -> Iterator[tuple[str, float]]:
    for runs in report.training.by_trainer() if report.training else []:
        first = runs[0]
        if (ratio := median_speed_up(runs)) and first.library != "gensim":
            yield f"{first.name}, {first.source}", ratio
