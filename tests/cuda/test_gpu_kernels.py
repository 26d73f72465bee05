"""The GPU's training kernels, against the NumPy reference and the CPU's windows."""

from dataclasses import replace

import numpy as np
import pytest
from block_reference import random_at
from kernel_inputs import RATE, make_job, make_task
from reference import Reference, SoftmaxReference, pieces, whole_windows

from w2vbench._encode import START_FLAG
from w2vbench._native import alias_table
from w2vbench._runtime.machine import kernels
from w2vbench.backends.cpu.softmax import Plan, train_batches
from w2vbench.backends.cuda import sampling, softmax
from w2vbench.backends.cuda.device_state import DeviceState
from w2vbench.backends.cuda.windows import WindowFinder
from w2vbench.training.task import Job, Softmax

pytestmark = pytest.mark.usefixtures("gpu")
contexts = pytest.mark.parametrize("skip_gram", [False, True])

GROUP = 7
LOCKS = np.array([0, 1, 0.5], np.float32)


def negatives_of(task, job, sentences):
    """Yield the negatives of each step of the reference."""
    seed, count = random_at(random_at(job.seed, 2), job.position), task.noise.negatives

    def draw(bits):
        column = (bits >> 32) * len(task.counts) >> 32
        threshold, other = task.noise.aliases[column].tolist()
        return column if bits % 2**32 < threshold else other

    for centre, (_, neighbours) in enumerate(whole_windows(sentences, task.window)):
        steps = neighbours if task.skip_gram else neighbours[:1]
        for number, group in enumerate(pieces(steps, GROUP)):
            drawn = [draw(random_at(seed + number, centre * count + k)) for k in range(count)]
            yield from [drawn] * len(group)


def some_sentences(random, words=20):
    return [random.integers(words, size=size).tolist() for size in (1, 2, 17, 1, 5, 26)]


def assert_same_changes(task, before, expected, tolerance):
    for ours, start, theirs in zip(task.weights(), before, expected, strict=True):
        largest = np.abs(theirs - start).max()
        assert largest > 0
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * largest)


def assert_samples_as_reference(task, sentences, rate=RATE, warps=1, tolerance=1e-4):
    job = replace(make_job(sentences, seed=2**64 - 3, rate=rate), position=2**33)
    reference = Reference(task, negatives_of(task, job, sentences), rate)
    reference.train(sentences)
    before = [weights.copy() for weights in task.weights()]

    (result,) = sampling.train_on_warps(task, [job], warps, GROUP, DeviceState())

    assert_same_changes(task, before, reference.weights(), tolerance)
    assert result.trained_words == sum(map(len, sentences))
    assert result.examples == reference.examples
    assert result.loss == pytest.approx(reference.loss, rel=tolerance)


@pytest.mark.parametrize("trial", range(20))
def test_words_and_windows_are_those_of_the_cpu(trial):
    random = np.random.default_rng(trial)
    task = make_task(random, window=[1, 5, 40, 2**31 - 1][trial % 4], shrink_windows=trial % 3 > 0)
    task.keep_thresholds[:12] = random.integers(2**32, size=12)
    size = int(random.integers(1, [8, 700][trial > 3]))
    ids = random.integers(35, size=size) + START_FLAG * (random.random(size) < trial % 5 / 10)
    first, last = sorted(random.choice(size + 1, 2, replace=False).tolist())
    numbers = random.integers(-1, 20, 30, np.int32) if trial % 2 else None
    job = Job(ids.astype(np.uint32), first, last, 2**40, numbers, seed=2**63 + trial)

    found = WindowFinder(task).find(job)

    listed = kernels("train").list_windows
    words, centres, spans = listed(job, task.keep_thresholds, task.window, task.shrink_windows)
    np.testing.assert_array_equal(found.words.get()[: len(words)], words)
    np.testing.assert_array_equal(np.arange(*found.bounds.get()), centres)
    np.testing.assert_array_equal(found.spans.get()[centres], spans)
    assert found.distinct.get() == len(set(words[centres]))


@contexts
class TestNegativeSampling:
    @pytest.fixture
    def many_warps(self, monkeypatch):
        monkeypatch.setattr(sampling, "DISTINCT_PER_WARP", 1)

    @pytest.mark.parametrize("dim", [17, 300])
    def test_vector_sizes(self, random, skip_gram, dim):
        task = make_task(random, dim=dim, skip_gram=skip_gram)
        assert_samples_as_reference(task, some_sentences(random))

    def test_rows_too_long_for_registers(self, many_warps, random, skip_gram):
        task = make_task(random, dim=1030, negatives=1, skip_gram=skip_gram, scale=0.5)
        assert_samples_as_reference(task, some_sentences(random), rate=0.01)
        assert_samples_as_reference(task, [list(range(20))] * 7, 1e-4, warps=3, tolerance=0.05)

    @pytest.mark.parametrize(
        "settings",
        [
            {"cbow_mean": False, "scale": 0.4},
            {"locks": LOCKS},
            {"scale": 3},  # many scores are saturated
            {"words": 2},
            {"window": 10**9},
            {"window": 1},
        ],
        ids=str,
    )
    def test_options(self, random, skip_gram, settings):
        task = make_task(random, skip_gram=skip_gram, **settings)
        assert_samples_as_reference(task, some_sentences(random, len(task.counts)), rate=0.02)

    @pytest.mark.parametrize("negatives", [10, 23])
    def test_several_tiles(self, random, skip_gram, negatives):
        # The reference takes the same steps in another order, which matters little at this rate.
        task = make_task(random, words=200, negatives=negatives, skip_gram=skip_gram, scale=0.5)
        assert_samples_as_reference(task, some_sentences(random, 200), 1e-4, tolerance=0.005)

    def test_tied_vectors(self, random, skip_gram):
        task = make_task(random, words=60, skip_gram=skip_gram, scale=2.5)
        unseen = alias_table((np.arange(60) >= 30).astype(float))  # so no row is on both sides
        task = replace(task, noise=replace(task.noise, vectors=task.input_vectors, aliases=unseen))
        assert_samples_as_reference(task, [random.permutation(30).tolist()], rate=0.01)

    def test_warps_side_by_side_lose_no_update(self, many_warps, random, skip_gram):
        task = make_task(random, skip_gram=skip_gram, scale=0.5)
        assert_samples_as_reference(task, some_sentences(random) * 8, 2e-5, 7, tolerance=0.02)

    def test_a_job_of_few_distinct_words_gets_one_warp(self, random, skip_gram):
        task = make_task(random, words=1000, skip_gram=skip_gram)
        assert_samples_as_reference(task, some_sentences(random, 10), warps=16)

    def test_the_rate_falls_along_a_job(self, random, skip_gram):
        def moves(end_rate):
            task = make_task(np.random.default_rng(1), skip_gram=skip_gram, scale=0.5)
            before = task.input_vectors.copy()
            job = replace(make_job(np.arange(20).reshape(10, 2), rate=1e-3), end_rate=end_rate)
            list(sampling.train_on_warps(task, [job], 1, GROUP, DeviceState()))
            return np.linalg.norm(task.input_vectors - before, axis=1)

        centres = np.arange(20) ^ 1  # each word is moved by the other of its sentence
        np.testing.assert_allclose(moves(0) / moves(1e-3), 1 - centres / 20, atol=0.01)


PLAN = Plan(pool=21, inputs=21, block=1, kept_blocks=0, shards=1, damping=0.1)


def softmax_task(random, tied=False, **settings):
    task = make_task(random, **settings)
    outputs = task.input_vectors if tied else task.noise.vectors
    return replace(task, noise=None, softmax=Softmax(outputs))


def train_softmax(task, job, plan=PLAN):
    (result,) = softmax.train_batches_on_gpu(task, [job], plan, DeviceState())
    return result


@contexts
class TestExactSoftmax:
    @pytest.fixture(autouse=True)
    def no_tf32(self, monkeypatch):
        monkeypatch.setattr("w2vbench.backends.cuda.device.MIN_TF32_CAPABILITY", 10**6)

    @pytest.mark.parametrize(
        "settings",
        [
            {"dim": 1},
            {"dim": 130},
            {"words": 700},
            {"cbow_mean": False, "scale": 0.4},
            {"locks": LOCKS},
            {"tied": True},
            {"words": 2},
            {"window": 10**9},
        ],
        ids=str,
    )
    def test_against_the_reference(self, random, skip_gram, settings):
        task = softmax_task(random, skip_gram=skip_gram, **settings)
        sentences = some_sentences(random, len(task.counts))
        reference = SoftmaxReference(task, RATE, PLAN.pool, PLAN.damping)
        reference.train(sentences)
        before = [weights.copy() for weights in task.weights()]

        result = train_softmax(task, make_job(sentences))

        assert_same_changes(task, before, reference.weights(), 2e-4)
        assert result.trained_words == sum(map(len, sentences))
        assert result.examples == reference.examples
        assert result.loss == pytest.approx(reference.loss, rel=2e-4)

    def test_batches_and_rates_are_those_of_the_cpu(self, random, skip_gram):
        ours, cpu = (softmax_task(np.random.default_rng(1), skip_gram=skip_gram) for _ in range(2))
        job, plan = replace(make_job(some_sentences(random)), end_rate=0), replace(PLAN, inputs=5)
        before = [weights.copy() for weights in ours.weights()]
        list(train_batches(cpu, [job], plan))
        train_softmax(ours, job, plan)
        assert_same_changes(ours, before, cpu.weights(), 2e-4)

    def test_scores_whose_powers_overflow(self, random, skip_gram):
        task, sentences = softmax_task(random, skip_gram=skip_gram, scale=12), [list(range(20))]
        reference = SoftmaxReference(task, RATE, PLAN.pool, PLAN.damping)
        reference.train(sentences)
        result = train_softmax(task, make_job(sentences))
        assert result.loss == pytest.approx(reference.loss, rel=2e-4)
        assert all(np.isfinite(weights).all() for weights in task.weights())

    def test_batches_shrink_to_fit(self, random, skip_gram, monkeypatch):
        task, job = softmax_task(random, skip_gram=skip_gram), make_job([range(20)], rate=0)
        whole = train_softmax(task, job)
        monkeypatch.setattr(softmax, "MAX_SCORES", 100)
        parts = train_softmax(task, job)
        assert parts.examples == whole.examples
        assert parts.loss == pytest.approx(whole.loss, rel=2e-4)


@contexts
def test_tensor_cores_change_little(skip_gram):
    randoms = [np.random.default_rng(1) for _ in range(3)]
    ours, cpu = (softmax_task(it, words=300, dim=100, skip_gram=skip_gram) for it in randoms[:2])
    job = make_job(some_sentences(randoms[2], 300))
    before = [weights.copy() for weights in ours.weights()]
    list(train_batches(cpu, [job], PLAN))
    train_softmax(ours, job)
    assert_same_changes(ours, before, cpu.weights(), 0.01)


@contexts
@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.parametrize("table", [0, 1])
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_a_bad_weight_stops_training_and_does_not_spread(random, skip_gram, is_exact, table, bad):
    task = (softmax_task if is_exact else make_task)(random, skip_gram=skip_gram)
    task.weights()[table][3, -1] = bad
    jobs = [make_job([list(range(20))] * 4)] * 2
    if is_exact:
        results = softmax.train_batches_on_gpu(task, jobs, PLAN, DeviceState())
    else:
        results = sampling.train_on_warps(task, jobs, 2, GROUP, DeviceState())
    with pytest.raises(FloatingPointError):
        list(results)
    assert sum((~(np.abs(part) < 100)).sum() for part in task.weights()) == 1
