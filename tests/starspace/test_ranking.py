from itertools import permutations

import numpy as np
import pytest
from builders import keyed

from w2vbench.starspace import StarSpace, Task


def model_of(labels, similarity="dot", **words):
    vectors = {**words, **{f"__label__{name}": row for name, row in labels.items()}}
    return StarSpace.from_vectors(keyed(vectors), similarity=similarity)


@pytest.fixture
def ladder():
    """The word `up` ranks the labels a, b, c, d; `down` ranks them the other way."""
    return model_of({"a": [4], "b": [3], "c": [2], "d": [1]}, up=[1], down=[-1])


@pytest.mark.parametrize("similarity", ["cosine", "dot"])
@pytest.mark.parametrize("count", [5, 64, 203])
def test_ranks_and_predictions_match_numpy(
    simd, many_cores, monkeypatch, random, similarity, count
):
    monkeypatch.setattr("w2vbench.starspace.ranking.PAIRS_AT_ONCE", 50)
    monkeypatch.setattr("w2vbench.starspace.ranking.PRODUCTS_PER_PIECE", 1)
    monkeypatch.setattr("w2vbench.starspace.candidates.QUERIES_PER_SEARCH", 7)
    rows = random.normal(size=(count, 9)).astype(np.float32)
    model = model_of(dict(enumerate(rows)), similarity)
    baskets = [random.choice(count, random.integers(2, 5), replace=False) for _ in range(40)]
    named = [list(map(str, basket)) for basket in baskets]
    targets = rows / np.linalg.norm(rows, axis=1)[:, None] if similarity == "cosine" else rows
    raw, filtered = [], []
    for basket, hits in zip(baskets, model.recommend(named, 3), strict=True):
        scores = (rows[basket].sum(0) - rows[basket]) @ targets.T
        better = scores > scores[np.arange(len(basket)), basket][:, None]
        raw.append(1 + better.sum(1))
        filtered.append(raw[-1] - better[:, basket].sum(1))
        query = rows[basket].sum(0)
        query /= np.linalg.norm(query) if similarity == "cosine" else np.sqrt(len(basket))
        best = [row for row in np.argsort(-targets @ query) if row not in basket][:3]
        assert hits == [(str(row), pytest.approx(targets[row] @ query, abs=1e-4)) for row in best]

    result = model.evaluate(kind="recommendation", labels=named)
    for found, ranks in ((result.raw, raw), (result.filtered, filtered)):
        assert found.mean_rank == pytest.approx(np.mean([r.mean() for r in ranks]))
        assert found.mrr == pytest.approx(np.mean([(1 / r).mean() for r in ranks]))
        assert found.hits(3) == pytest.approx(np.mean([(r <= 3).mean() for r in ranks]))
    excluded = model.evaluate(kind="recommendation", labels=named, exclude_query=True)
    assert excluded.raw.mean_rank == result.filtered.mean_rank


def test_ties_count_as_the_mean_over_all_orders(simd):
    model = model_of({"top": [2], "a": [1], "b": [1], "c": [1]}, word=[1])
    ranks = np.array([2 + order.index("a") for order in permutations("abc")])
    found = model.evaluate(texts=["word"], labels=["a"]).raw
    expected = [0, (ranks <= 2).mean(), ranks.mean(), (1 / ranks).mean()]
    assert [found.hits(1), found.hits(2), found.mean_rank, found.mrr] == pytest.approx(expected)


def test_filters_take_away_other_true_answers(ladder):
    result = ladder.evaluate(texts=["up"], labels=[["b", "d"]])
    assert (result.raw.mean_rank, result.filtered.mean_rank) == (3, 2.5)
    assert result.any_label.mean_rank == 2
    known = Task(texts=["up", "up", "down", "up unseen"], labels=["a", "a", "b", "c"])
    assert ladder.evaluate(texts=["up"], labels=["d"], known=known).filtered.mean_rank == 3


def test_what_cannot_be_ranked_is_a_miss(ladder):
    texts, labels = ["up", "up", "unseen", "no label"], [["new", "a"], "new", "a", []]
    result = ladder.evaluate(texts=texts, labels=labels, pairs_per_example=1)
    assert (result.examples, result.unranked, result.raw.mean_rank) == (3, 2, 1)
    assert result.raw.hits(1) == pytest.approx(1 / 3)


def test_a_link_keeps_its_places_when_a_label_is_unknown(ladder):
    result = ladder.evaluate(kind="link", labels=[["a", "c", "b"], ["new", "a", "b"]])
    assert (result.unranked, result.raw.mean_rank) == (1, 3)


@pytest.mark.parametrize("listed", [[], ["two"], ["two", "two"]])
def test_a_document_does_not_compete_with_itself(listed):
    model = model_of({}, one=[1], two=[2], three=[3])
    candidates = ["one", "three", "three", "unknown", *listed]
    assert model.evaluate(texts=["one"], documents=[["two"]], candidates=candidates).raw.mrr == 0.5


def test_candidates_come_back_as_places(write):
    model = model_of({}, one=[1], two=[2], three=[3])
    texts = ["one", "", "three", "two", "three"]
    for candidates in (texts, write("\n".join(texts)), model.candidates(texts)):
        assert [n for n, _ in model.predict(["one"], 9, candidates=candidates)[0]] == [2, 4, 3, 0]
        assert [n for n, _ in model.recommend([["three"]], candidates=candidates)[0]] == [3, 0]


def test_documents_need_candidates(ladder):
    with pytest.raises(ValueError, match="basedoc"):
        ladder.evaluate(texts=["up"], documents=[["down"]])
    with pytest.raises(ValueError, match="no labels"):
        model_of({}, up=[1]).predict(["up"])
    with pytest.raises(ValueError, match="no targets"):
        ladder.evaluate(kind="words", texts=["up down"])


def test_documents_that_differ_in_weights_are_rivals(write):
    model = model_of({}, one=[1])
    found = model.evaluate(texts=["one"], documents=[[{"one": 2}]], candidates=[{"one": 3}])
    assert found.raw.mean_rank == 2
    test, base = write("one\t__weight__:2 one", "test"), write("__weight__:2 one\n__weight__:3 one")
    assert model.evaluate(test, file_format="labelDoc", candidates=base).raw.mean_rank == 2


def test_a_known_query_with_other_weights_filters_nothing(ladder):
    known = Task(texts=[{"up": 1, "down": 2}], labels=["a"])
    found = ladder.evaluate(texts=[{"up": 2, "down": 1}], labels=["b"], known=known)
    assert found.filtered.mean_rank == 2
