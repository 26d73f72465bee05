from dataclasses import replace

import numpy as np
import pytest
from kernel_inputs import RATE, make_job, make_task
from reference import SoftmaxReference

from w2vbench.backends.cpu.softmax import Plan, train_batches
from w2vbench.training.task import Softmax

PLANS = {
    "one block": Plan(pool=100, inputs=100, block=100, kept_blocks=1, shards=1, damping=0.1),
    "shards": Plan(pool=20, inputs=20, block=3, kept_blocks=100, shards=3, damping=0.1),
    "found twice": Plan(pool=7, inputs=7, block=6, kept_blocks=1, shards=2, damping=1),
    "plain steps": Plan(pool=1, inputs=1, block=8, kept_blocks=0, shards=1, damping=0),
}


def softmax_task(random, tied=False, **settings):
    task = make_task(random, **settings)
    outputs = task.input_vectors if tied else task.noise.vectors
    return replace(task, noise=None, softmax=Softmax(outputs))


def some_sentences(random, task):
    return [random.integers(len(task.counts), size=size).tolist() for size in (1, 2, 17, 1, 5, 26)]


def assert_matches_reference(random, task, plan):
    sentences = some_sentences(random, task)
    reference = SoftmaxReference(task, RATE, plan.pool, plan.damping)
    reference.train(sentences)
    before = task.input_vectors.copy()

    (result,) = train_batches(task, [make_job(sentences)], plan)

    assert np.abs(task.input_vectors - before).max() > 0.01
    for ours, expected in zip(task.weights(), reference.weights(), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)
    assert result.trained_words == sum(map(len, sentences))
    assert result.examples == reference.examples
    assert result.loss == pytest.approx(reference.loss, rel=1e-4)


@pytest.mark.parametrize("skip_gram", [False, True])
class TestAgainstReference:
    @pytest.mark.parametrize("plan", PLANS)
    @pytest.mark.parametrize("dim", [1, 8, 17, 130])
    def test_vector_sizes(self, simd, many_cores, random, skip_gram, dim, plan):
        task = softmax_task(random, dim=dim, skip_gram=skip_gram)
        assert_matches_reference(random, task, PLANS[plan])

    @pytest.mark.parametrize(
        "settings",
        [
            {"cbow_mean": False, "scale": 0.4},
            {"locks": np.array([0, 1, 0.5], np.float32)},
            {"tied": True},
            {"tied": True, "dim": 3},
            {"scale": 12},  # exp(score) would overflow
            {"words": 2},
            {"window": 10**9},
        ],
        ids=str,
    )
    def test_options(self, simd, random, skip_gram, settings):
        task = softmax_task(random, skip_gram=skip_gram, **settings)
        assert_matches_reference(random, task, PLANS["shards"])

    @pytest.mark.parametrize("table", [0, 1])
    @pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
    def test_a_bad_weight_stops_training_and_does_not_spread(
        self, simd, random, skip_gram, bad, table
    ):
        task = softmax_task(random, skip_gram=skip_gram)
        task.weights()[table][3, -1] = bad
        with pytest.raises(FloatingPointError):
            list(train_batches(task, [make_job([list(range(20))])], PLANS["shards"]))
        assert sum((~(np.abs(part) < 100)).sum() for part in task.weights()) == 1

    def test_a_pool_of_several_batches_trains_every_example_once(self, random, skip_gram):
        task = softmax_task(random, skip_gram=skip_gram)
        job = make_job(some_sentences(random, task), rate=0)
        (whole,) = train_batches(task, [job], PLANS["one block"])
        (parts,) = train_batches(task, [job], replace(PLANS["one block"], inputs=3))
        assert parts.examples == whole.examples
        assert parts.loss == pytest.approx(whole.loss, rel=1e-5)

    def test_the_reference_descends_the_gradient_of_its_loss(self, random, skip_gram):
        task = softmax_task(random, words=6, dim=3, skip_gram=skip_gram)

        def run(rate, table=0, place=(0, 0), nudge=0.0):
            reference = SoftmaxReference(task, rate, pool=4, damping=0)
            reference.weights()[table][place] += nudge
            reference.train([[0, 1, 2, 1]])
            return reference

        for table, (start, moved) in enumerate(zip(task.weights(), run(1).weights(), strict=True)):
            scale = 3 if table == 0 and not skip_gram else 1  # CBOW's gradient is not divided
            for place in np.ndindex(start.shape):
                slope = (run(0, table, place, 1e-6).loss - run(0, table, place, -1e-6).loss) / 2e-6
                assert moved[place] - start[place] == pytest.approx(-scale * slope, abs=1e-5)
