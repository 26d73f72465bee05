import numpy as np
import pytest
from builders import keyed
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from w2vbench.eval import Report, analogy_set, evaluate, pair_set
from w2vbench.eval.datasets.tasks import SentencePairs
from w2vbench.scoring.pair_files import Pair


@pytest.fixture
def sets(world):
    return [pair_set(world.pairs), analogy_set(world.questions)]


def verdicts(evaluation, scope="shared"):
    return {
        (found.model, found.method): found.verdict
        for found in evaluation.comparisons
        if found.scope == scope and found.method in ("Spearman", "3CosAdd")
    }


def test_verdicts(world, sets):
    models = {"first": world.vectors(0.6), "twin": world.vectors(0.6, seed=1)}
    models |= {"clean": world.vectors(0.1), "noisy": world.vectors(2)}
    expected = {"twin": "no difference shown", "clean": "better", "noisy": "worse"}
    assert verdicts(evaluate(models, sets)) == {
        (model, method): verdict
        for model, verdict in expected.items()
        for method in ("Spearman", "3CosAdd")
    }


def test_a_smaller_vocabulary_wins_nothing_on_shared_words_and_loses_on_the_full_sets(world, sets):
    lacking = {*(f"z{n}" for n in range(120)), *(f"x{n}" for n in range(0, 40, 2))}
    large, small = world.vectors(0.7), world.vectors(0.7, without=lacking)
    found = evaluate({"large": large, "small": small}, sets)

    assert found.shared_words == 60
    assert found.score("small", "q.txt").value > found.score("large", "q.txt").value
    for score in found.scores:
        if score.scope == "shared":
            own = found.score("small", score.set, score.method, task=score.task)
            assert (score.value, score.known, score.interval) == (
                own.value,
                own.known,
                own.interval,
            )
    assert set(verdicts(found).values()) == {"no difference shown"}
    assert set(verdicts(found, "full").values()) == {"worse"}
    as_gensim = small.evaluate_word_analogies(world.questions, dummy4unknown=True)[0]
    assert found.score("small", "q.txt", scope="full").value == as_gensim
    as_gensim = small.evaluate_word_pairs(world.pairs, dummy4unknown=True)[1][0]
    assert found.score("small", "p.tsv", scope="full").value == pytest.approx(as_gensim)


def test_every_format_gives_the_same_scores(world, sets, random, tmp_path):
    vectors = world.vectors(0.5)
    vectors.expandos["count"] = np.sort(random.integers(1, 10_000, len(vectors)))[::-1]
    files = {name: tmp_path / name for name in ("a.kv", "a.vec.gz", "a.bin", "a.safetensors")}
    vectors.save(files["a.kv"])
    vectors.save_word2vec_format(files["a.vec.gz"])
    vectors.save_word2vec_format(files["a.bin"], binary=True)
    vectors.save_safetensors(files["a.safetensors"])
    texts = [" ".join(random.choice(vectors.index_to_key, 5)) for _ in range(60)]
    sets.append(
        SentencePairs(
            "s", [Pair(a, b, random.random()) for a, b in zip(texts[::2], texts[1::2], strict=True)]
        )
    )

    found = evaluate({"object": vectors, **files}, sets)
    assert [model.has_counts for model in found.models] == [True, True, False, False, True]
    assert len(found.comparisons) == 4 * 12
    assert {(c.difference, c.verdict) for c in found.comparisons} == {(0, "no difference shown")}


def test_seeds_give_a_mean_and_a_spread(world, sets):
    runs = [world.vectors(0.7, seed=seed) for seed in range(3)]
    score = evaluate({"m": runs}, sets).score("m", "q.txt")
    alone = [run.evaluate_word_analogies(world.questions)[0] for run in runs]
    assert score.seeds == alone
    assert (score.value, score.spread) == pytest.approx((np.mean(alone), np.std(alone, ddof=1)))
    assert score.interval[0] < score.value < score.interval[1]


def test_the_vocabulary_and_case_options(world, sets, write):
    assert (
        evaluate({"m": world.vectors()}, sets, restrict_vocab=60).score("m", "q.txt").known == 380
    )
    assert (
        "first 60 rows of m"
        in Report(evaluate({"m": world.vectors()}, sets, restrict_vocab=60)).as_text()
    )
    upper = [pair_set(write(world.pairs.read_text().upper()))]
    for ignores_case, known in ((True, 150), (False, 0)):
        found = evaluate({"m": world.vectors()}, upper, case_insensitive=ignores_case)
        assert found.scores[0].known == known


def test_the_picture_is_of_principal_components(world, sets):
    vectors = world.vectors()
    (picture,) = evaluate({"m": vectors}, sets).pictures
    units = [vectors.get_vector(word, norm=True) for pair in picture.pairs for word in pair]
    points = np.reshape(picture.points, (16, 2))
    np.testing.assert_allclose(pdist(points), pdist(PCA(2).fit_transform(units)), atol=1e-3)


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        ({}, {}, "no model"),
        ({"m": keyed({"a": [1], "b": [np.nan]})}, {}, "m: the vector of 'b' is not finite"),
        ({"m": []}, {}, "empty"),
        ({"m": keyed({"a": [1]})}, {"restrict_vocab": 0}, "restrict_vocab"),
        ({"m": keyed({"a": [1]})}, {"references": {"m": "n"}}, "not among the models"),
    ],
)
def test_refusals(sets, models, options, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(models, sets, **options)
