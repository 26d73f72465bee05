"""Tokens, ids and settings as data frames and other libraries hand them over."""

import copy
import pickle

import numpy as np
import pytest
from builders import assert_same_model, keyed, small_model, twins

from w2vbench import UsearchIndexer, Word2Vec


def test_an_arrow_list_column_trains_like_lists_and_its_model_loads(sentences, tmp_path):
    arrow = pytest.importorskip("pyarrow")
    columns = arrow.chunked_array([sentences[:7], sentences[7:]]), list(map(arrow.array, sentences))
    for column in (*columns, [list(arrow.array(sentence)) for sentence in sentences]):
        small_model(column).save(tmp_path / "m")
        assert_same_model(Word2Vec.load(tmp_path / "m"), small_model(sentences))
    with pytest.raises(TypeError, match="sentence 2 is of type NoneType"):
        small_model(arrow.array([["a"], None]))
    with pytest.raises(TypeError, match=r"sentence 1 .*missing value"):
        small_model(arrow.array([["a", None]]))


def test_scalars_of_arrays_become_plain_keys():
    model = small_model([[np.str_("a"), np.int32(3), np.array(3)]])
    assert {(key, type(key)) for key in model.wv.index_to_key} == {("a", str), (3, int)}


def test_keys_that_are_added_by_hand_are_plain_too():
    vectors, model = keyed({np.str_("a"): [1]}), small_model()
    model.build_vocab_from_freq({np.int8(3): 5})
    assert list(map(type, [*vectors.index_to_key, *model.wv.index_to_key])) == [str, int]
    for add in (
        lambda key: vectors.add_vectors([key], [[1]]),
        lambda key: vectors.add_vector(key, [1]),
        lambda key: model.build_vocab_from_freq({key: 5}),
    ):
        with pytest.raises(TypeError, match="missing value"):
            add(float("nan"))


def test_missing_values_are_refused():
    pandas = pytest.importorskip("pandas")
    padded = pandas.DataFrame([[1, 2], [3]]).to_numpy()
    for missing in (None, float("nan"), np.float32("nan"), pandas.NA, pandas.NaT):
        for corpus in ([["a"], ["b", missing]], padded):
            with pytest.raises(TypeError, match=r"sentence 2 holds .*missing value"):
                small_model(corpus)


@pytest.mark.parametrize("count", [2, 3])
def test_an_array_of_integer_keys_is_never_taken_for_a_vector(random, count):
    vectors = keyed({key: random.normal(size=3) for key in range(10, 30)})
    ids = np.arange(10, 10 + count)
    for query in (vectors.most_similar, vectors.most_similar_cosmul):
        assert query(ids) == query(ids.tolist())
        assert query([20], ids) == query([20], ids.tolist())
    assert vectors.most_similar_batch(ids[None]) == vectors.most_similar_batch([ids.tolist()])
    for call in (vectors.distances, lambda ids: vectors.most_similar([ids, 20])):
        with pytest.raises(TypeError, match="list of keys"):
            call(ids)


def test_whole_numbers_are_still_a_vector_where_they_cannot_be_keys(random):
    by_id = keyed({key: random.normal(size=3) for key in range(10, 30)})
    by_name, vector = twins(random, 20, 3)[0], np.array([10, 11, 12])
    assert by_id.similar_by_vector(vector) == by_id.most_similar(vector.astype(float))
    assert by_name.most_similar(vector)[0][0] == by_name.most_similar(vector.astype(float))[0][0]


def test_a_mistyped_device_or_client_is_refused():
    model = small_model()
    with pytest.raises(ValueError, match="'cdua'"):
        model.device = "cdua"
    assert model.device == "cpu"
    pytest.importorskip("distributed")
    with pytest.raises(TypeError, match="client"):
        model.client = "scheduler:8786"


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_of_a_gpu_model_never_trains_on_the_cpu(sentences, monkeypatch, clone):
    def no_gpu():
        raise RuntimeError("there is no GPU")

    model = small_model(sentences)
    monkeypatch.setattr("w2vbench.backends.cuda.device.check_gpu", lambda: None)
    model.device = "cuda"
    monkeypatch.setattr("w2vbench.backends.cuda.device.check_gpu", no_gpu)
    twin = clone(model)
    assert (twin.device, twin.wv.most_similar("the")) == ("cuda", model.wv.most_similar("the"))
    with pytest.raises(RuntimeError, match="no GPU"):
        twin.train(sentences, total_examples=60, epochs=1)
    twin.device = "cpu"
    assert twin.train(sentences, total_examples=60, epochs=1) == (360, 360)


@pytest.mark.parametrize(("dtype", "error"), [("f32", 1e-5), ("f16", 1e-3), ("i8", 0.03)])
@pytest.mark.parametrize("metric", ["cos", "ip", "l2sq"])
def test_an_index_reports_cosines_under_every_metric(random, metric, dtype, error):
    pytest.importorskip("usearch")
    vectors, _ = twins(random, 100, 12)
    indexer = UsearchIndexer(vectors, metric=metric, dtype=dtype, expansion_search=200)
    keys, scores = zip(*vectors.most_similar("w3", topn=6, indexer=indexer), strict=False)
    assert scores == pytest.approx([vectors.similarity("w3", key) for key in keys], abs=error)
    assert keys[:2] == ("w3", vectors.most_similar("w3")[0][0])
