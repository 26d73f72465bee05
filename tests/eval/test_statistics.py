from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from w2vbench.eval import statistics
from w2vbench.eval.statistics import (
    Difference,
    Mean,
    Pearson,
    QuestionAccuracy,
    Spearman,
    difference,
    estimate,
    verdicts,
)


@pytest.mark.parametrize(
    ("kind", "plain"), [(Spearman, stats.spearmanr), (Pearson, stats.pearsonr)]
)
def test_a_resample_scores_as_its_repeated_items(random, kind, plain):
    gold = random.integers(5, size=40).astype(float)
    predicted = (gold + random.normal(size=40)).round(1)
    weights = next(statistics._resamples(40))[:, :20]
    repeats = [np.repeat(np.arange(40), column.astype(int)) for column in weights.T]
    expected = [plain(gold[items], predicted[items])[0] for items in repeats]
    np.testing.assert_allclose(kind(gold, predicted).statistic(weights), expected)


def test_intervals_are_scipys(random):
    gold = random.normal(size=200)
    predicted = gold + random.normal(size=200)
    theirs = stats.bootstrap(
        (gold, predicted),
        lambda x, y: np.corrcoef(x, y)[0, 1],
        paired=True,
        method="percentile",
        random_state=random,
    )
    ours = estimate([Pearson(gold, predicted)]).interval
    assert ours == pytest.approx(tuple(theirs.confidence_interval), abs=0.01)


def test_analogy_intervals_hold_though_questions_share_pairs(random):
    questions = np.array(list(permutations(range(30), 2)))
    held = {"by pair": 0, "by question": 0}
    for _ in range(60):
        ease = random.normal(size=(2, 30))
        luck = random.normal(size=len(questions))
        is_correct = ease[0, questions[:, 0]] + ease[1, questions[:, 1]] + luck > 0
        samples = QuestionAccuracy(is_correct, questions), Mean(is_correct)
        for name, sample in zip(held, samples, strict=True):
            low, high = estimate([sample]).interval
            held[name] += low < 0.5 < high
    assert held["by pair"] >= 53
    assert held["by question"] < 35


def test_questions_that_share_nothing_are_independent(random):
    is_correct = random.random(300) < 0.4
    by_pair = estimate([QuestionAccuracy(is_correct, np.arange(600).reshape(-1, 2))])
    assert by_pair.interval == pytest.approx(estimate([Mean(is_correct)]).interval)


def test_small_or_uniform_samples_are_not_taken_as_sure():
    assert estimate([Mean(np.ones(9))]).interval is None
    for right in (0, 20):
        exact = stats.binomtest(right, 20).proportion_ci()
        assert estimate([Mean(np.arange(20) < right)]).interval == pytest.approx(tuple(exact))
    for kind in (Spearman, Pearson):
        assert estimate([kind(np.arange(20.0), np.full(20, 0.1))]).value is None


def test_the_paired_test_errs_as_rarely_as_it_says_and_sees_small_gains(random):
    def p_value(gain):
        gold, common, own, other = random.normal(size=(4, 150))
        better = estimate([Spearman(gold, (1 + gain) * gold + common + 0.3 * own)])
        worse = estimate([Spearman(gold, gold + common + 0.3 * other)])
        assert better.interval[0] < worse.interval[1]
        return difference(better, worse).p_value

    assert sum(p_value(0) < 0.05 for _ in range(100)) <= 10
    assert sum(p_value(0.3) < 0.05 for _ in range(20)) >= 15


def test_a_difference_within_the_spread_of_seeds_is_not_shown():
    def runs(*shares):
        return estimate([Mean(np.arange(1000) < 1000 * share) for share in shares])

    assert difference(runs(0.52), runs(0.5)).p_value < 0.001
    assert difference(runs(0.46, 0.52, 0.58), runs(0.45, 0.5, 0.55)).p_value > 0.5
    assert runs(0.4, 0.5, 0.6).spread == pytest.approx(0.1)
    assert difference(runs(0.5), runs(0.5)) == (0, (0, 0), 1)


def test_verdicts_allow_for_their_number():
    close, none = Difference(0.1, None, 0.03), Difference(0.1, None, None)
    assert verdicts([close, none]) == ["better", "no difference shown"]
    many = verdicts([Difference(-0.1, None, 1e-5), close, *[Difference(0, None, 0.9)] * 20])
    assert many[:2] == ["worse", "no difference shown"]
