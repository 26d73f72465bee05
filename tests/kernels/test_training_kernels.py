from dataclasses import replace

import numpy as np
import pytest
import textbook
from kernel_inputs import KEEP_ALL, RATE, make_job, make_task
from reference import Reference, pair_error, pair_loss
from scipy import stats

from w2vbench._native import alias_table
from w2vbench._runtime.machine import kernels
from w2vbench.backends.cpu.sampling import train_hogwild
from w2vbench.training.approximations import Approximations, HotRowCache
from w2vbench.training.task import NegativeSampling, TrainingTask

CACHED = dict.fromkeys(["cached_inputs", "cached_outputs", "cached_nodes"], HotRowCache(7, 3))
APPROXIMATIONS = {
    "none": Approximations(),
    "shared": Approximations(
        group=10, spacing=3, reuse=4, ring_size=20, top_skips=2, free_repeats=np.inf
    ),
    "few repeats": Approximations(
        group=8, spacing=3, free_repeats=-1, repeat_share=0.5, repeat_lookback=2
    ),
    "cached": Approximations(group=3, spacing=2, reuse=2, top_skips=1, free_repeats=1, **CACHED),
}


def train(task, job, approximations=APPROXIMATIONS["shared"]):
    (result,) = train_hogwild(task, [job], approximations, 1, 1)
    return result


def drawn_negatives(task, job, approximations, steps):
    rows = np.zeros((len(task.keep_thresholds), 16), np.float32)
    noise = replace(task.noise, vectors=rows.copy())
    wide = replace(task, input_vectors=rows, noise=noise, tree=None)
    approximations = replace(approximations, cached_outputs=HotRowCache())
    return kernels("train").Worker(wide, approximations).negatives(job, steps)


def assert_matches_reference(random, task, approximations):
    words = len(task.keep_thresholds)
    sentences = [random.integers(words, size=size).tolist() for size in (1, 2, 17, 1, 5, 26)]
    job = make_job(sentences)
    negatives = drawn_negatives(task, job, approximations, 2000) if task.noise else []
    repeats = approximations.free_repeats, approximations.repeat_share
    reference = Reference(
        task,
        negatives,
        RATE,
        approximations.group,
        approximations.spacing,
        approximations.top_skips,
        repeats,
        approximations.repeat_lookback,
    )
    before = task.input_vectors.copy()
    reference.train(sentences)

    result = train(task, job, approximations)

    assert np.abs(task.input_vectors - before).max() > 0.01
    for ours, expected in zip(task.weights(), reference.weights(), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)
    assert result.trained_words == len(job.ids)
    assert result.examples == reference.examples
    assert result.loss == pytest.approx(reference.loss, rel=1e-4)


@pytest.mark.parametrize("label", [0, 1])
def test_reference_gradients_match_finite_differences(random, label):
    hidden, output = random.normal(size=(2, 5))
    nudges = np.eye(5) * 1e-6
    by_hidden = [
        pair_loss(hidden + d, output, label) - pair_loss(hidden - d, output, label) for d in nudges
    ]
    by_output = [
        pair_loss(hidden, output + d, label) - pair_loss(hidden, output - d, label) for d in nudges
    ]
    error = pair_error(hidden, output, label)
    np.testing.assert_allclose(np.array(by_hidden) / 2e-6, -error * output, atol=1e-8)
    np.testing.assert_allclose(np.array(by_output) / 2e-6, -error * hidden, atol=1e-8)


@pytest.mark.parametrize("skip_gram", [False, True])
def test_a_whole_reference_pass_descends_the_gradient_of_its_loss(random, skip_gram):
    task = make_task(random, words=6, dim=3, negatives=2, hs=True, scale=0.5, skip_gram=skip_gram)
    sentences, negatives = [[0, 1, 2, 1]], [[3, 4]] * 20

    def run(rate, table=0, place=(0, 0), nudge=0.0):
        reference = Reference(task, negatives, rate, group=2, repeats=(np.inf, 0))
        reference.weights()[table][place] += nudge
        reference.train(sentences)
        return reference

    for table, (start, moved) in enumerate(zip(task.weights(), run(1e-7).weights(), strict=True)):
        # CBOW gives each of the 3 neighbours the whole gradient of their mean, as gensim does.
        scale = 3 if table == 0 and not skip_gram else 1
        for place in np.ndindex(start.shape):
            slope = (run(0, table, place, 1e-6).loss - run(0, table, place, -1e-6).loss) / 2e-6
            assert (moved[place] - float(start[place])) / 1e-7 == pytest.approx(
                -scale * slope, abs=1e-5
            )


@pytest.mark.parametrize("skip_gram", [False, True])
@pytest.mark.parametrize("hs", [False, True], ids=["negative sampling", "hierarchical softmax"])
def test_with_no_approximation_the_kernel_is_textbook_sgd(simd, random, skip_gram, hs):
    # The order in which the neighbours to the left are trained is free, so there is only one.
    settings = {"negatives": 0 if hs else 5, "hs": hs, "skip_gram": skip_gram}
    task = make_task(random, words=12, scale=0.5, window=1 if skip_gram else 4, **settings)
    sentences = [random.integers(12, size=size).tolist() for size in (1, 2, 17, 26)]
    job = make_job(sentences)
    negatives = [] if hs else drawn_negatives(task, job, Approximations(), 200)
    expected = textbook.train(task, sentences, RATE, iter(negatives))
    assert np.abs(task.input_vectors - expected[0]).max() > 0.01

    train(task, job, Approximations())

    for ours, theirs in zip(task.weights(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("skip_gram", [False, True])
class TestAgainstReference:
    @pytest.mark.parametrize("approximations", APPROXIMATIONS)
    @pytest.mark.parametrize("dim", [1, 3, 4, 8, 15, 16, 17, 50, 57, 100, 113, 128, 225, 300])
    def test_vector_sizes(self, simd, random, skip_gram, dim, approximations):
        task = make_task(random, dim=dim, skip_gram=skip_gram)
        assert_matches_reference(random, task, APPROXIMATIONS[approximations])

    @pytest.mark.parametrize("negatives", [1, 2, 3, 4, 6, 7, 15, 70])
    @pytest.mark.parametrize("window", [1, 4, 12, 10**9])
    def test_negatives_and_windows(self, simd, random, skip_gram, negatives, window):
        task = make_task(random, 60, 21, negatives, scale=0.5, skip_gram=skip_gram, window=window)
        assert_matches_reference(random, task, APPROXIMATIONS["shared"])

    @pytest.mark.parametrize("approximations", APPROXIMATIONS)
    @pytest.mark.parametrize(
        "settings",
        [
            {"hs": True, "negatives": 0},
            {"hs": True},
            {"hs": True, "negatives": 0, "words": 3000, "dim": 35},  # paths longer than the top
            {"cbow_mean": False, "scale": 0.4},
            {"locks": np.array([0, 1, 0.5], np.float32)},
            {"locks": np.array([1, 0], np.float32), "hs": True, "negatives": 8},
            {"scale": 2.5},  # many scores saturate
            {"words": 2},
        ],
        ids=str,
    )
    def test_options(self, simd, random, skip_gram, settings, approximations):
        task = make_task(random, skip_gram=skip_gram, **settings)
        assert_matches_reference(random, task, APPROXIMATIONS[approximations])

    @pytest.mark.parametrize("approximations", APPROXIMATIONS)
    @pytest.mark.parametrize("dim", [3, 16, 21])
    @pytest.mark.parametrize("scale", [0.7, 2])  # at 2, many scores saturate
    def test_tied_vectors(self, simd, random, skip_gram, dim, scale, approximations):
        task = make_task(random, dim=dim, scale=scale, skip_gram=skip_gram)
        task = replace(task, noise=replace(task.noise, vectors=task.input_vectors))
        assert_matches_reference(random, task, APPROXIMATIONS[approximations])

    @pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
    def test_a_bad_weight_stops_training_and_does_not_spread(self, simd, random, skip_gram, bad):
        task = make_task(random, skip_gram=skip_gram)
        task.input_vectors[3, -1] = bad
        with pytest.raises(FloatingPointError):
            train(task, make_job([list(range(20))]))
        assert sum((~(np.abs(part) < 100)).sum() for part in task.weights()) == 1


class TestSampling:
    @pytest.mark.parametrize("size", [1, 2, 7, 1000])
    def test_alias_table_holds_the_distribution_exactly(self, random, size):
        weights = random.pareto(0.7, size) * (np.arange(size) % 5 != 1)
        own, other = alias_table(weights).T
        chances = own / 2**32 + np.bincount(other, 1 - own / 2**32, size)
        np.testing.assert_allclose(chances / size, weights / weights.sum(), atol=1e-9)
        assert not chances[weights == 0].any()

    @pytest.mark.parametrize("reuse", [1, 4, 16])
    def test_negatives_follow_the_distribution(self, simd, random, reuse):
        task = make_task(random, words=50)
        drawn = drawn_negatives(task, make_job([[0]]), Approximations(reuse=reuse), 200_000)
        expected = 1000 // np.arange(1, 51) + 1
        expected = expected / expected.sum() * drawn.size / reuse
        statistic = ((np.bincount(drawn.ravel()) / reuse - expected) ** 2 / expected).sum()
        assert 0.001 < stats.chi2.sf(statistic, 49) < 0.999

    def test_each_draw_is_used_as_often_as_asked_and_far_apart(self, random):
        words = 200_000  # so many that a word is seldom drawn twice
        rows = np.zeros((words, 16), np.float32)
        ones = np.ones(words, np.uint32)
        task = TrainingTask(rows, ones, ones, NegativeSampling(rows, alias_table(ones), 5))
        drawn = drawn_negatives(task, make_job([[0]]), Approximations(reuse=8, ring_size=50), 1000)
        steps = [np.flatnonzero((drawn == word).any(axis=1)) for word in drawn[400:420].ravel()]
        assert np.mean([len(uses) == 8 for uses in steps]) > 0.95
        assert min(np.diff(uses).min() for uses in steps) >= 10

    def test_subsampling_keeps_each_word_at_its_rate(self, simd, random):
        task = make_task(random, words=4)
        for word, chance in enumerate([0, 0.1, 0.6, 1]):
            task.keep_thresholds[word] = chance * KEEP_ALL
            kept = train(task, make_job([[word]] * 40_000, seed=word)).trained_words
            assert kept / 40_000 == pytest.approx(chance, abs=0.01)

    @pytest.mark.parametrize("skip_gram", [False, True])
    def test_the_radius_is_uniform(self, simd, random, skip_gram):
        """With only the centre's output row set, an input moves by how often it was a neighbour."""
        task = make_task(random, words=12, negatives=1, skip_gram=skip_gram, shrink_windows=True)
        task = replace(task, noise=replace(task.noise, aliases=alias_table(np.eye(12)[11])))
        task.input_vectors[:] = task.noise.vectors[:] = 0
        task.noise.vectors[0, 0] = 1
        train(task, make_job([list(range(8))] * 20_000, rate=1e-7))
        shares = task.input_vectors[1:8, 0] / (20_000 * 0.5e-7)
        np.testing.assert_allclose(shares, [1, 0.8, 0.6, 0.4, 0.2, 0, 0], atol=0.015)


@pytest.mark.parametrize("skip_gram", [False, True])
def test_windows_reach_across_jobs(random, skip_gram):
    """At rate 0 the loss counts the pairs, whichever job their words fall in."""
    task = make_task(random, hs=True, negatives=0, skip_gram=skip_gram)
    task.keep_thresholds[:] = KEEP_ALL // 2
    job = make_job([random.integers(20, size=300).tolist()], rate=0)
    halves = [
        replace(job, last=140),
        replace(job, ids=job.ids[40:], first=100, last=260, position=140),
    ]
    parts = [train(task, half) for half in halves]
    whole = train(task, job)
    assert sum(part.trained_words for part in parts) == whole.trained_words
    assert sum(part.loss for part in parts) == pytest.approx(whole.loss, rel=1e-5)


def test_ids_beyond_the_vocabulary_are_skipped(random):
    task, job = make_task(random), make_job([[0, 1, 2, 20, 2**30]])
    assert train(task, job).trained_words == 3
    assert (
        train(task, replace(job, word_numbers=np.array([4, -1, 99], np.int32))).trained_words == 1
    )


def beyond_its_nodes(tree):
    return replace(tree, paths=replace(tree.paths, nodes=tree.paths.nodes + 20))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda task: {"input_vectors": task.input_vectors[:5]}, "do not fit"),
        (lambda task: {"window": 0}, "window"),
        (lambda task: {"locks": np.zeros(0, np.float32)}, "empty"),
        (lambda task: {"noise": replace(task.noise, aliases=alias_table([1, 1]))}, "noise"),
        (lambda task: {"tree": beyond_its_nodes(task.tree)}, "tree"),
    ],
)
def test_a_task_that_could_crash_a_kernel_is_refused(random, change, message):
    task = make_task(random, hs=True)
    with pytest.raises(ValueError, match=message):
        replace(task, **change(task))


def test_an_unknown_simd_level_is_refused(monkeypatch):
    monkeypatch.setenv("W2VBENCH_SIMD", "mmx")
    with pytest.raises(ValueError, match=r"W2VBENCH_SIMD.*baseline"):
        kernels("train")


@pytest.mark.parametrize("dim", [4, 7, 8, 15, 16])
def test_short_rows_are_trained_in_place(simd, random, dim):
    task = make_task(random, dim=dim)

    def jobs():
        yield from [make_job([[0, 1, 2]])] * 2
        task.input_vectors[9] = 0.25  # as another thread might
        yield make_job([[0, 1, 2]])

    assert len(list(train_hogwild(task, jobs(), APPROXIMATIONS["none"], 1, 1))) == 3
    assert (task.input_vectors[9] == 0.25).all()


def test_the_level_asked_for_is_the_one_that_runs(simd):
    assert {"avx512": 16, "avx2": 8, "baseline": 4}[simd] == kernels("train").MIN_DIM
