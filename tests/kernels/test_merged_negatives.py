"""Skip-gram by blocks: its arithmetic, its expected gradient, and when it is chosen."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from block_reference import BlockReference
from hostile_corpora import event_log, group_score
from kernel_inputs import make_job, make_task
from scipy.special import expit

from w2vbench import Word2Vec
from w2vbench._native import alias_table
from w2vbench._runtime.machine import kernels
from w2vbench.backends.cpu.sampling import train_hogwild, train_synchronous
from w2vbench.training.approximations import (
    Approximations,
    HotRowCache,
    Merging,
    choose_approximations,
)

CACHED = dict.fromkeys(["cached_inputs", "cached_outputs"], HotRowCache(7, 3))


def skip_gram_task(random, words=60, scale=0.7, **settings):
    return make_task(random, words, scale=scale, skip_gram=True, **settings)


def merging(task, group=16, span=200, **others):
    merged = Merging(group, span, np.linspace(0.1, 0.2, len(task.counts), dtype=np.float32))
    return Approximations(**{"reuse": 2, "free_repeats": 3} | others, merging=merged)


def train(task, job, approximations):
    (result,) = train_hogwild(task, [job], approximations, 1, 1)
    return result


def assert_matches_reference(random, task, approximations, rate=0.02):
    sizes = (1, 2, 17, 1, 5, 26, 3, 40)
    sentences = [random.integers(len(task.counts), size=size).tolist() for size in sizes]
    sentences.append([3] * 9 + [4, 5] * 5)
    job = make_job(sentences, rate=rate)
    wide = task.with_tables(list(np.zeros((2, len(task.counts), 16), np.float32)))
    lister = kernels("train").Worker(wide, replace(approximations, cached_outputs=HotRowCache()))
    reference = BlockReference(task, approximations, job, lister.negatives(job, 5000).ravel())
    reference.train(sentences)
    before = task.input_vectors.copy()

    result = train(task, job, approximations)

    assert np.abs(task.input_vectors - before).max() > rate
    assert reference.scale > 0.1
    for ours, expected in zip(task.weights(), (reference.inputs, reference.outputs), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)
    assert (result.trained_words, result.examples) == (len(job.ids), reference.examples)
    assert result.loss == pytest.approx(reference.loss, rel=1e-4)


@pytest.mark.parametrize("dim", [1, 4, 5, 8, 9, 16, 17, 24, 33, 50, 64, 65, 80, 81, 100, 300])
def test_vector_sizes(simd, random, dim):
    task = skip_gram_task(random, dim=dim)
    assert_matches_reference(random, task, merging(task))


@pytest.mark.parametrize("negatives", [1, 5, 15, 70])
@pytest.mark.parametrize("window", [1, 4, 12, 2**31 - 1])
def test_negatives_and_windows(simd, random, negatives, window):
    task = skip_gram_task(random, 400, 0.5, negatives=negatives, window=window)
    assert_matches_reference(random, task, merging(task), rate=0.02 / (1 + negatives // 15))


@pytest.mark.parametrize(
    "options",
    [{"group": 1}, {"group": 3}, {"group": 7}, {"free_repeats": 0}, {"reuse": 8}, CACHED],
    ids=str,
)
def test_approximations(simd, random, options):
    task = skip_gram_task(random)
    assert_matches_reference(random, task, merging(task, **options))


def test_saturated_scores(simd, random):
    task = skip_gram_task(random, scale=2.5)
    assert_matches_reference(random, task, merging(task), rate=0.005)


def expected_changes(task, sentences):
    """Return gensim's mean change of both tables, per unit of a tiny rate, and the mean pairs."""
    inputs, outputs = (weights.astype(float) for weights in task.weights())
    pairs = np.zeros((len(inputs), len(inputs)))
    for distance in range(1, task.window + 1):
        chance = 1 - (distance - 1) / task.window * task.shrink_windows
        for sentence in sentences:
            np.add.at(pairs, (sentence[distance:], sentence[:-distance]), chance)
    pairs += pairs.T
    # A pair has no negative that is its own target.
    noise = (pairs.sum(axis=1, keepdims=True) - pairs) * task.noise.negatives * task.noise.shares()
    errors = pairs - (pairs + noise) * expit(inputs @ outputs.T)
    return errors @ outputs, errors.T @ inputs, pairs.sum()


def gradient_task(random, **settings):
    """Return a task whose last 10 columns are 0 in one table each, so its changes show exactly."""
    task = skip_gram_task(random, 40, 0.6, **settings)
    task.input_vectors[:, 0], task.noise.vectors[:, 0] = 1, -1.5
    task.input_vectors[:, 10:15] = task.noise.vectors[:, 15:] = 0
    task.input_vectors[:, 15:] += 1
    task.noise.vectors[:, 10:15] += 1
    return task


@pytest.mark.parametrize("shrink_windows", [False, True])
@pytest.mark.parametrize(("window", "negatives"), [(5, 5), (12, 9)])
def test_the_expected_gradient_is_gensims(random, shrink_windows, window, negatives):
    task = gradient_task(random, window=window, negatives=negatives, shrink_windows=shrink_windows)
    sentences = [random.integers(40, size=size) for size in random.integers(1, 30, 200)] * 150
    inputs, outputs, pairs = expected_changes(task, sentences)

    result = train(task, make_job(sentences, rate=1e-10), merging(task, span=1000))

    assert result.examples == pytest.approx(pairs, rel=0.003)
    for ours, expected in [
        (task.input_vectors[:, 10:15], inputs[:, 10:15]),
        (task.noise.vectors[:, 15:], outputs[:, 15:]),
    ]:
        assert np.linalg.norm(ours / 1e-10 - expected) < 0.02 * np.linalg.norm(expected)


def test_the_baselines_remove_noise(random):
    task = replace(flat_task(random, scale=0.5), counts=np.ones(2000, int))
    task.input_vectors[:, 0], task.noise.vectors[:, 0] = 1, -1.8  # as if it were trained
    task.input_vectors[:, 10:15] = 0
    sentences = [random.integers(2000, size=20) for _ in range(500)]

    def variance(approximations):
        runs = [deepcopy(task) for _ in range(20)]
        for seed, run in enumerate(runs):
            train(run, make_job(sentences, seed, 1e-10), approximations)
        return np.var([run.input_vectors[:, 10:15] / 1e-10 for run in runs], axis=0).sum()

    usual = merging(task, span=1000, reuse=1)
    no_baselines = replace(usual.merging, priors=usual.merging.priors * 0)
    assert variance(usual) < 0.6 * variance(replace(usual, merging=no_baselines))


@pytest.mark.parametrize("table", [0, 1])
def test_long_vectors_shrink_the_group(random, table):
    task = skip_gram_task(random, scale=0.1)
    task.weights()[table][:] *= 200
    twin, job = deepcopy(task), make_job([random.integers(60, size=50).tolist()], rate=0.02)
    train(task, job, merging(task, max_step_gain=1))
    train(twin, job, merging(task, group=1))
    np.testing.assert_array_equal(task.weights(), twin.weights())


def test_windows_reach_across_jobs(random):
    task = skip_gram_task(random)
    job = make_job([random.integers(60, size=300).tolist()], rate=0)
    halves = [
        replace(job, last=141),
        replace(job, ids=job.ids[40:], first=101, last=260, position=141),
    ]
    assert sum(train(task, half, merging(task)).examples for half in halves) == 300 * 10 - 30


def test_one_replica_trains_as_one_thread_does(simd, random):
    task = skip_gram_task(random)
    twin, job = deepcopy(task), make_job([random.integers(60, size=80).tolist()], rate=0.02)
    job = replace(job, first=9, last=70, position=9)  # so the halos' output rows change too
    train(twin, job, merging(task))
    list(train_synchronous(task, [job], merging(task, summed_uses=1e9), 1))
    np.testing.assert_allclose(task.weights(), twin.weights(), atol=1e-5)


@pytest.mark.parametrize("table", [0, 1])
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_a_bad_weight_stops_training_and_does_not_spread(simd, random, table, bad):
    task = skip_gram_task(random)
    task.weights()[table][33, -1] = bad
    with pytest.raises(FloatingPointError):
        train(task, make_job([list(range(60))]), merging(task))
    assert sum((~(np.abs(part) < 100)).sum() for part in task.weights()) == 1


def test_many_negatives_do_not_overshoot_on_a_log_that_repeats(monkeypatch):
    sentences = event_log("short cycles", 1, 1000)

    def score():
        return group_score(Word2Vec(sentences, sg=1, negative=40, min_count=1, workers=1).wv)

    merged = score()
    monkeypatch.setattr("w2vbench.training.approximations._choose_merging", lambda *_: None)
    assert merged["same group"] > score()["same group"] - 0.02


def flat_task(random, **settings):
    task = skip_gram_task(random, 2000, dim=16, **settings)
    return replace(task, noise=replace(task.noise, aliases=alias_table(np.ones(2000))))


def with_noise(task, **changes):
    return replace(task, noise=replace(task.noise, **changes))


def test_it_is_chosen_for_usual_settings_and_shrinks_with_the_rate(random):
    task = flat_task(random)
    groups = [choose_approximations(task, 2, 10**8, rate).merging for rate in (0.001, 0.025, 0.05)]
    assert [found.group for found in groups] == [16, 16, 8]
    assert choose_approximations(task, 2, 10**5, 0.025).merging.group == 10
    assert choose_approximations(task, 2, 10**5, 0.1).merging is None
    assert choose_approximations(task, 2, 100, 0.025).merging is None


def test_it_is_not_chosen_if_few_words_make_up_the_noise(random):
    task = with_noise(flat_task(random), aliases=alias_table(np.arange(2000.0) < 50))
    assert choose_approximations(task, 2, 10**5, 0.025).merging is None


def test_a_prior_is_a_words_share_of_positives(random):
    task = replace(flat_task(random), counts=np.tile([1, 3], 1000))
    priors = choose_approximations(task, 2, 10**5, 0.025).merging.priors
    np.testing.assert_allclose(priors[:2], [0.5 / 5.5, 1.5 / 6.5], rtol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        lambda task: replace(task, skip_gram=False),
        lambda task: replace(task, locks=np.float32([0, 1])),
        lambda task: with_noise(task, vectors=task.input_vectors),
        lambda task: replace(
            task, tree=make_task(np.random.default_rng(1), 2000, 16, hs=True).tree
        ),
    ],
    ids=["CBOW", "locks", "tied", "hs too"],
)
def test_tasks_that_the_block_tile_cannot_train(random, change):
    task = change(flat_task(random))
    assert choose_approximations(task, 2, 10**5, 0.025).merging is None
    with pytest.raises(ValueError, match="cannot be merged"):
        kernels("train").Worker(task, merging(task))
