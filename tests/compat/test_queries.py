from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from builders import keyed, twins

from w2vbench import KeyedVectors, UsearchIndexer
from w2vbench.compat.keyedvectors import queries
from w2vbench.search import one_query, topk

ROWS = {
    "river": [1, 0.5, -0.25],
    "stream": [0.75, 0.5, 0],
    "stone": [-0.5, 1, 0.25],
    "café": [0.25, -1, 0.5],
}


@pytest.fixture
def vectors():
    return keyed(ROWS)


@pytest.fixture
def _in_pieces(monkeypatch, many_cores):
    monkeypatch.setattr(topk, "WORK_PER_THREAD", 100)
    monkeypatch.setattr(one_query, "PRODUCTS_PER_THREAD", 100)
    monkeypatch.setattr(queries, "QUERIES_PER_PASS", 17)


def assert_same(ours, theirs, tolerance=2e-6):
    if isinstance(theirs, (list, tuple)):
        assert type(ours) is type(theirs)
        for own, other in zip(ours, theirs, strict=True):
            assert_same(own, other, tolerance)
    elif isinstance(theirs, (str, int)):
        assert ours == theirs
    else:
        assert type(ours) is type(theirs)
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
        np.testing.assert_allclose(ours, theirs, rtol=10 * tolerance, atol=tolerance)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.usefixtures("_in_pieces")
def test_every_query_answers_as_gensim_does(simd, seed):
    random = np.random.default_rng(seed)
    count, dim = int(random.integers(30, 700)), [3, 8, 15, 16, 50, 100][seed % 6]
    ours, theirs = twins(random, count, dim)
    a, b, c, d, *others = random.choice(ours.index_to_key, 12, replace=False).tolist()
    raw = random.normal(size=dim).astype(np.float32)
    calls = [
        lambda kv: kv.most_similar(a),
        lambda kv: kv.most_similar([a, b], [c], topn=3),
        lambda kv: kv.most_similar(negative=a, topn=5),
        lambda kv: kv.most_similar([(a, 0.3), raw, 4], [(b, -2.0)]),
        lambda kv: kv.most_similar(np.stack([raw, kv[a]])),
        lambda kv: kv.most_similar(a, topn=None),
        lambda kv: kv.most_similar(a, topn=0),
        lambda kv: kv.most_similar(a, topn=10**6, restrict_vocab=20),
        lambda kv: kv.most_similar(a, clip_start=7, clip_end=-3),
        lambda kv: kv.most_similar(a, topn=None, clip_start=7, clip_end=29),
        lambda kv: kv.most_similar_cosmul([a, b], topn=4),
        lambda kv: kv.similar_by_word(a, restrict_vocab=25),
        lambda kv: kv.similar_by_vector(raw, topn=2),
        lambda kv: kv.rank(a, b),
        lambda kv: kv.closer_than(a, b),
        lambda kv: kv.doesnt_match([*others, "unknown"]),
        lambda kv: kv.rank_by_centrality(others, use_norm=False),
        lambda kv: kv.distances(a),
        lambda kv: kv.distances(raw, others),
        lambda kv: kv.cosine_similarities(raw, kv[others]),
        lambda kv: kv.similarity(a, b),
        lambda kv: kv.n_similarity([a, b], others),
        lambda kv: kv.relative_cosine_similarity(a, b),
        lambda kv: kv.most_similar_to_given(a, others),
        lambda kv: kv.get_mean_vector([a, "unknown", b, a]),
        lambda kv: kv.get_mean_vector([a, raw, "unknown", d], [1, -2, 9, 0.5], False, True),
        lambda kv: kv.get_mean_vector(["unknown"]),
        lambda kv: kv.get_vector(a, norm=True),
        lambda kv: kv.get_normed_vectors(),
        lambda kv: kv[[a, 3, a]],
        lambda kv: kv.vectors_for_all([b, "unknown", a, b]).vectors,
        lambda kv: kv.wmdistance([a, b], [c, d, a]),
    ]
    for call in calls:
        assert_same(call(ours), call(theirs))
    # Near a zero divisor, 3CosMul magnifies rounding.
    assert_same(*(kv.most_similar_cosmul([a, b], c) for kv in (ours, theirs)), tolerance=1e-3)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
def test_other_types_and_layouts(random, dtype, layout):
    ours, _ = twins(random, 200, 20, dtype)
    single = keyed(dict(zip(ours.index_to_key, ours.vectors, strict=True)))
    ours.vectors = layout(ours.vectors)
    np.testing.assert_allclose(ours.distances("w1"), single.distances("w1"), atol=2e-3)
    assert ours.most_similar("w1")[0][0] == single.most_similar("w1")[0][0]
    mean = ours.get_mean_vector(["w1", "x", "w2"])
    np.testing.assert_allclose(mean, single.get_mean_vector(["w1", "w2"]), atol=1e-3)
    ours.unit_normalize_all()
    np.testing.assert_allclose(np.linalg.norm(ours.vectors, axis=1), 1, atol=2e-3)
    assert mean.dtype == ours.vectors.dtype == ours.get_vector("w1", norm=True).dtype == dtype


@pytest.mark.usefixtures("_in_pieces")
@pytest.mark.parametrize("dim", [2, 24, 101])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"topn": 1},
        {"topn": 999},
        {"topn": None},
        {"clip_start": 90},
        {"candidates": range(5, 300, 7)},
    ],
    ids=str,
)
def test_a_batch_answers_as_a_loop_does(simd, random, dim, options):
    vectors, _ = twins(random, 333, dim)
    keys = vectors.index_to_key[::9]
    mixed = [keys[:2], vectors[keys[2]], {"positive": keys[3], "negative": [(keys[4], 0.5)]}] * 3
    for batch in (keys, random.normal(size=(20, dim)), mixed, []):
        found = vectors.most_similar_batch(batch, **options)
        for query, hits in zip(batch, found, strict=True):
            query = query if isinstance(query, dict) else {"positive": query}
            expected = vectors.most_similar(**query, **options)
            if options == {"topn": None}:
                assert_same(hits, expected)
                continue
            # Rounding may swap near ties, so scores are compared by place and by key.
            scores = vectors.most_similar(**query, topn=None)
            assert_same([score for _, score in hits], [score for _, score in expected])
            assert_same([score for _, score in hits], [float(scores[int(k[1:])]) for k, _ in hits])


def test_candidates_filter_the_result(random):
    vectors, _ = twins(random, 200, 10)
    allowed = {"w5", "w199", "w17", "w0"}
    expected = [hit for hit in vectors.most_similar("w5", topn=200) if hit[0] in allowed]
    assert_same(vectors.most_similar("w5", candidates=[*allowed, "w17"]), expected)
    assert vectors.most_similar("w5", candidates=[]) == []
    assert {key for key, _ in vectors.most_similar_cosmul("w5", candidates=allowed)} == allowed - {
        "w5"
    }
    with pytest.raises(KeyError, match="absent"):
        vectors.most_similar("w5", candidates=["absent"])


@pytest.mark.usefixtures("_in_pieces")
def test_earlier_rows_win_ties(simd):
    vectors = keyed({f"w{n}": [1.0] * 16 for n in range(1000)})
    assert [key for key, _ in vectors.most_similar("w1", topn=3)] == ["w0", "w2", "w3"]


@pytest.mark.parametrize(
    "options", [{}, {"pre_normalize": False}, {"post_normalize": True}], ids=str
)
def test_many_means_are_those_of_a_loop(random, options):
    ours, theirs = twins(random, 50, 37)
    documents = [[f"w{n}" for n in random.integers(60, size=size)] for size in range(1, 600)]
    means = ours.get_mean_vectors([*documents, [], [3]], **options)
    expected = [
        theirs.get_mean_vector(document, **options) for document in [*documents, ["x"], [3]]
    ]
    np.testing.assert_allclose(means, expected, atol=1e-5)
    assert ours.get_mean_vectors([]).shape == (0, 37)
    with pytest.raises(KeyError, match="w5"):
        ours.get_mean_vectors(documents, ignore_missing=False)
    with pytest.raises(TypeError, match="list of tokens"):
        ours.get_mean_vectors(["w1 w2"])


class TestNeverStale:
    @pytest.mark.parametrize(
        "change",
        [
            lambda kv, row: kv.__setitem__("stone", row),
            lambda kv, row: kv.vectors.__setitem__(2, row),
            lambda kv, row: setattr(kv, "vectors", np.stack([*kv.vectors[:2], row, kv.vectors[3]])),
            lambda kv, row: kv.add_vectors(["sea", "stone"], [-row, row], replace=True),
        ],
    )
    def test_after_a_write(self, vectors, change):
        vectors.fill_norms()
        vectors.most_similar("river")
        change(vectors, np.array([10, 5, -2.5]))
        assert vectors.most_similar("river")[0] == ("stone", pytest.approx(1))
        assert vectors.most_similar_cosmul("river")[0] == ("stone", pytest.approx(1, abs=1e-5))
        assert np.linalg.norm(vectors.get_vector("stone", norm=True)) == pytest.approx(1)

    def test_after_sorting(self, vectors):
        vectors.fill_norms()
        vectors.expandos["count"] = np.arange(4)
        vectors.sort_by_descending_frequency()
        assert vectors.index_to_key == list(ROWS)[::-1]
        assert vectors.most_similar("river")[0] == ("stream", pytest.approx(0.968364))

    def test_after_an_integer_key_arrives(self, vectors):
        np.testing.assert_array_equal(vectors[1], ROWS["stream"])
        vectors[70] = np.ones(3)
        assert 1 not in vectors


def test_a_zero_vector_is_at_right_angles_to_all(vectors):
    vectors["<pad>"] = np.zeros(3)
    expected = [("stream", 0.968364), ("<pad>", 0.0), ("stone", -0.047619), ("café", -0.285714)]
    assert_same(vectors.most_similar("river"), expected)
    assert vectors.distances("<pad>").tolist() == [1] * 5
    vectors.unit_normalize_all()
    assert not vectors.get_vector("<pad>", norm=True).any()


def test_a_row_that_is_not_finite_is_never_a_hit_and_no_query(vectors):
    vectors.vectors[1] = np.nan
    assert [key for key, _ in vectors.most_similar("river")] == ["stone", "café"]
    with pytest.raises(ValueError, match="not finite"):
        vectors.most_similar("stream")


def test_cosmul_honours_restrict_vocab_and_integer_keys():
    vectors = keyed(dict(zip([10, 20, 30, 40], ROWS.values(), strict=True)))
    assert [key for key, _ in vectors.most_similar_cosmul(40, restrict_vocab=2)] == [10, 20]


def test_a_query_of_another_size_is_refused(vectors):
    for call in (
        vectors.most_similar,
        vectors.distances,
        lambda v: vectors.most_similar_batch(v[None]),
    ):
        with pytest.raises(ValueError, match="3"):
            call(np.ones(4))


class TestAdding:
    def test_free_rows_are_no_hits(self):
        vectors = KeyedVectors(3, count=4)
        assert [
            vectors.add_vector(*item)
            for item in [("a", [1, 0, 0]), ("b", [1, 1, 0]), ("a", [0] * 3)]
        ] == [0, 1, 0]
        assert vectors.most_similar("a") == [("b", pytest.approx(0.707107))]
        assert vectors.rank("a", "b") == 1

    @pytest.mark.parametrize(
        ("keys", "weights", "extras", "cause"),
        [
            (["x", "x"], np.eye(3)[:2], None, "'x'"),
            (["x"], np.ones((1, 2)), None, "size 3"),
            (["x", "y"], np.ones((1, 3)), None, "2 vectors"),
            (["x"], np.ones((1, 3)), {"count": [1, 2]}, "extras"),
        ],
    )
    def test_an_error_changes_nothing(self, vectors, keys, weights, extras, cause):
        with pytest.raises(ValueError, match=cause):
            vectors.add_vectors(keys, weights, extras)
        assert vectors.index_to_key == list(vectors.key_to_index) == list(ROWS)
        np.testing.assert_array_equal(vectors.vectors, list(ROWS.values()))

    def test_old_keys_stay_unless_replaced_and_extras_follow(self, vectors):
        vectors.add_vectors(
            ["sea", "river"], np.ones((2, 3)), {"count": np.array([5, 6]), "tag": ["a", "b"]}
        )
        assert vectors["river"].tolist() == ROWS["river"]
        assert vectors.expandos["count"].tolist() == [0, 0, 0, 0, 5]
        vectors.add_vectors(["river"], np.ones((1, 3)), {"tag": ["longer"]}, replace=True)
        assert [vectors.get_vecattr(key, "tag") for key in ("river", "sea")] == ["longer", "a"]


def test_a_subclass_that_invents_vectors_is_asked(vectors):
    class Guessing(KeyedVectors):
        def get_vector(self, key, norm=False):
            return super().get_vector(key.lower(), norm)

    guessing = Guessing.adopt(vectors)
    assert guessing.most_similar("RIVER")[1][0] == "stream"
    np.testing.assert_array_equal(guessing[["RIVER"]], vectors[["river"]])


def test_a_usearch_index_finds_the_exact_neighbours(random):
    pytest.importorskip("usearch")
    vectors, _ = twins(random, 100, 12)
    indexer = UsearchIndexer(vectors, expansion_search=200)
    assert_same(
        vectors.most_similar("w3", topn=6, indexer=indexer),
        vectors.similar_by_vector(vectors["w3"], 6),
    )


def hard_rows(kind, random, count, dim):
    rows = random.normal(size=(count, dim))
    if kind == "close":  # closer than 8-bit codes can tell apart
        rows[count // 2 :] = rows[0] + rows[count // 2 :] / 300
    elif kind == "spiky":  # beyond the codes' range
        rows[np.arange(count), random.integers(3, size=count)] *= 40
    elif kind == "scaled":
        rows *= 10.0 ** random.integers(-12, 12, (count, 1))
    elif kind == "flat":  # every value rounds the same way, and the products are at their largest
        rows = np.sign(rows + 1.5)
    rows[5] = 0
    return rows.astype(np.float32)


@pytest.mark.parametrize("kind", ["plain", "close", "spiky", "scaled", "flat"])
@pytest.mark.parametrize("dim", [16, 33, 300])
def test_a_large_batch_misses_no_hit(simd, random, kind, dim):
    rows = hard_rows(kind, random, 3001, dim)
    terms = np.concatenate([rows[:40], rows[-21:] * np.float32(-3)])
    lengths = np.linalg.norm(rows.astype(float), axis=1, keepdims=True)
    exact = terms.astype(float) @ (rows / np.maximum(lengths, 1e-30)).T
    rows[7, 1], exact[:, 7] = np.nan, -np.inf
    found, scores = topk.best_rows(rows, topk.plain_queries(terms), range(len(rows)), 5)
    sizes = np.maximum(np.linalg.norm(terms.astype(float), axis=1, keepdims=True), 1e-30)
    best = -np.sort(-exact)[:, :5] / sizes
    np.testing.assert_allclose(scores / sizes, best, atol=3e-6)
    np.testing.assert_allclose(np.take_along_axis(exact, found, 1) / sizes, best, atol=3e-6)


def test_equal_rows_tie_wherever_they_are(simd, random):
    rows = random.normal(size=(2003, 20)).astype(np.float32)
    places = [3, 700, 1500, 2002]
    rows[places] = rows[3]
    vectors = keyed({f"w{n}": row for n, row in enumerate(rows)})
    near = rows[3] + random.normal(size=(40, 20)).astype(np.float32) / 10
    for hits in (*vectors.most_similar_batch(near, 4), vectors.most_similar(near[0], topn=4)):
        assert hits == [(f"w{n}", hits[0][1]) for n in places]


@pytest.mark.parametrize("count", [1, 3, 17, 64, 65, 67, 130])
def test_the_last_rows_of_a_block_are_scored(simd, random, count):
    ours, theirs = twins(random, count, 19)
    assert_same(ours.most_similar("w0", topn=None), theirs.most_similar("w0", topn=None))


@pytest.mark.usefixtures("_in_pieces")
def test_threads_that_query_at_once_get_their_own_answers(random):
    vectors, _ = twins(random, 5000, 32)
    keys = vectors.index_to_key[:20]
    expected = list(map(vectors.most_similar, keys))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(vectors.most_similar, keys * 15)) == expected * 15


def test_lengths_in_pieces(random, monkeypatch, many_cores):
    monkeypatch.setattr("w2vbench.linalg.VALUES_PER_PIECE", 50)
    ours, theirs = twins(random, 101, 7)
    assert_same(ours.get_normed_vectors(), theirs.get_normed_vectors())
    ours.fill_norms()
    assert_same(ours.norms, theirs.norms)


@pytest.mark.parametrize("topn", [200, 300, 1000])
def test_long_lists_of_hits_are_in_order(random, topn):
    rows = random.integers(-1, 2, (700, 16)).astype(np.float32)  # with many ties
    rows[9], rows[10] = np.nan, 0
    vectors = keyed({f"w{n}": row for n, row in enumerate(rows)})
    scores = vectors.most_similar("w0", topn=None)
    order = [n for n in np.argsort(-scores, kind="stable") if n not in (0, 9)]
    assert vectors.most_similar("w0", topn=topn) == [(f"w{n}", scores[n]) for n in order[:topn]]
