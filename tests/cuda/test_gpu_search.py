"""Top-k search on the GPU, against the CPU's."""

import numpy as np
import pytest
from builders import twins

from w2vbench.backends.cuda import search
from w2vbench.eval import evaluate
from w2vbench.eval.datasets.tasks import analogy_set
from w2vbench.search.topk import Queries, all_scores, best_rows, plain_queries

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(search, "VALUES_PER_PIECE", 2000)


def some_queries(random, kind, dim):
    terms = random.normal(size=(9, dim)).astype(np.float32)
    terms /= np.linalg.norm(terms, axis=1, keepdims=True)
    excluded = random.integers(-1, 150, (9, 40))
    if kind == "plain":
        return plain_queries(terms)
    members = np.array([random.permutation(9)[: 2 if kind == "gated" else 3] for _ in terms], "i")
    if kind == "gated":
        return Queries(terms, members, excluded, biases=random.normal(size=9).astype(np.float32))
    return Queries(terms, members, excluded, 2, kind == "multiplied")


@pytest.mark.parametrize("kind", ["plain", "added", "multiplied", "gated"])
@pytest.mark.parametrize(
    ("dim", "rows", "keep", "has_labels"),
    [
        (7, range(150), 1, False),
        (40, range(20, 131), 10, True),
        (33, np.arange(1, 150, 2), 99, False),
    ],
)
def test_finds_what_the_cpu_finds(random, small_pieces, kind, dim, rows, keep, has_labels):
    vectors = random.normal(size=(150, dim)).astype(np.float16 if keep > 50 else np.float32)
    vectors[21], before = 0, vectors.copy()
    queries, labels = some_queries(random, kind, dim), np.arange(150) // 2 if has_labels else None

    found, scores = best_rows(vectors, queries, rows, keep, labels, "cuda")

    expected, expected_scores = best_rows(vectors, queries, rows, keep, labels)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(scores, expected_scores, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(
        *(all_scores(vectors, queries, rows, device) for device in ("cuda", "cpu")),
        rtol=1e-4,
        atol=1e-5,
    )
    np.testing.assert_array_equal(vectors[22:], before[22:])


def test_earlier_rows_win_ties_and_nan_never_qualifies(small_pieces):
    vectors = np.tile(np.eye(20, dtype=np.float32), (15, 1))
    vectors[20, 1] = np.nan
    found, _ = best_rows(vectors, plain_queries(vectors[:1]), range(300), 6, device="cuda")
    assert found.tolist() == [[0, 40, 60, 80, 100, 120]]


@pytest.mark.parametrize(("count", "rows"), [(0, range(5)), (2, range(0))])
def test_nothing_to_search(count, rows):
    vectors = np.eye(5, dtype=np.float32)
    found, scores = best_rows(vectors, plain_queries(vectors[:count]), rows, 3, device="cuda")
    assert found.shape == scores.shape == (count, min(3, len(rows)))


def test_a_query_with_a_missing_term_is_refused():
    vectors = np.eye(5, dtype=np.float32)
    queries = plain_queries(vectors)._replace(terms=vectors[:4])
    with pytest.raises(IndexError):
        best_rows(vectors, queries, range(5), 3, device="cuda")


def test_most_similar_batch(random):
    vectors, _ = twins(random, 40, 12)
    queries = ["w1", {"positive": ["w2", "w3"], "negative": ["w4"]}]
    found, expected = (vectors.most_similar_batch(queries, device=on) for on in ("cuda", "cpu"))
    for hits, expected_hits in zip(map(dict, found), map(dict, expected), strict=True):
        assert list(hits) == list(expected_hits)
        assert hits == pytest.approx(expected_hits, abs=1e-5)


def test_analogies_score_as_on_the_cpu(random, write, monkeypatch):
    vectors, _ = twins(random, 40, 12)
    vectors.vectors[1:20:2] = vectors.vectors[:20:2] + 3 + random.normal(size=(10, 12))
    pairs = [f"w{n} w{n + 1}" for n in range(0, 20, 2)]
    path = write("\n".join([": all", *(f"{a} {b}" for a in pairs for b in pairs if a != b)]))
    expected = vectors.evaluate_word_analogies(path), evaluate({"m": vectors}, [analogy_set(path)])
    monkeypatch.setattr("w2vbench.search.topk.kernels", None)  # so the CPU cannot search

    assert vectors.evaluate_word_analogies(path, device="cuda") == expected[0]
    assert evaluate({"m": vectors}, [analogy_set(path)], device="cuda").scores == expected[1].scores
    assert 0 < expected[0][0] < 1
