"""Makes a baseline from a report, and checks later reports against it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from w2vbench.eval.baseline import Baseline, Check, check, figure, platform_name
from w2vbench.eval.comparison import median_speed_up
from w2vbench.eval.evaluation import SetScore
from w2vbench.eval.report import Report
from w2vbench.eval.sets import NO_OFFSET

MIN_TOLERANCE = 0.005
COVERAGE_TOLERANCE = 0.01
FALSE_ALARMS = 0.01  # the chance that any score of a retrain falls below its floor by luck
# A score's deviation from seed to seed, as a share of its standard error over the items. On 2.8
# million words, most scores had 0.1 to 0.5, and the noisiest 0.8.
USUAL_SEED_NOISE = 0.7
USUAL_NOISE_WEIGHT = 4  # degrees of freedom that this counts for, beside a measured deviation
LONG_RUN_SHARE = 0.7  # of a speed-up from whole runs, which are few and not interleaved


def baseline_of(report: Report, tolerance: float | None = None) -> Baseline:
    """Return a baseline that holds later runs to a report's figures.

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
    speed = {name: figure(ratio, ratio * LONG_RUN_SHARE) for name, ratio in _speed_ups(report)}
    return Baseline(kind_of(report), quality, {platform_name(): speed} if speed else {})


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
        The verdict on each figure.
    """
    quality = {name: value for name, value, _ in _quality(report)}
    return check(baseline, quality, dict(_speed_ups(report)))


def kind_of(report: Report) -> str:
    return "vectors" if report.training is None else "training"


def _quality(report: Report) -> Iterator[tuple[str, float, float]]:
    """Yield names, values and tolerances. A lone file may change its name from run to run."""
    is_lone = report.training is None and len(report.evaluation.models) == 1
    scores = [
        (score, score.value)
        for score in report.evaluation.scores
        if score.scope == "covered" and score.method != NO_OFFSET and score.value is not None
    ]
    # Bonferroni's correction: the more scores there are, the further one may fall by luck.
    deviations = NormalDist().inv_cdf(1 - FALSE_ALARMS / max(len(scores), 1))
    covered = set()
    for score, value in scores:
        subject = score.set if is_lone else f"{score.model}: {score.set}"
        tolerance = max(MIN_TOLERANCE, deviations * _retrain_deviation(score))
        yield f"{subject} {score.method}", value, tolerance
        if subject not in covered:  # or a model could gain by dropping its rare words
            covered.add(subject)
            yield f"{subject} coverage", score.known / score.total, COVERAGE_TOLERANCE


def _retrain_deviation(score: SetScore) -> float:
    """Return the standard deviation of the gap between this score and that of one more seed."""
    if score.interval is None:
        error = 0.5 / math.sqrt(score.known or 1)  # the most that an accuracy can have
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
