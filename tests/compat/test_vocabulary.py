import copy
from functools import partial

import gensim.models
import numpy as np
import pytest
from builders import as_text, small_model, zipf_sentences
from gensim.models.word2vec import LineSentence, PathLineSentences, Text8Corpus
from gensim.utils import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP

from w2vbench import KeyedVectors, Word2Vec
from w2vbench.corpus import iterable
from w2vbench.corpus import text as text_module


@pytest.fixture(autouse=True)
def _stable_ties(monkeypatch):
    """gensim 4.3 leaves the order of equal counts to an unstable sort. Ours is that of 4.4."""
    if gensim.__version__.startswith("4.3."):
        monkeypatch.setattr(np, "argsort", partial(np.argsort, kind="stable"))


def rule(word, count, min_count):
    return {"3": RULE_KEEP, "1": RULE_DISCARD}.get(word[-1], RULE_DEFAULT)


def assert_same_vocabulary(ours, theirs):
    assert ours.wv.index_to_key == theirs.wv.index_to_key
    assert ours.wv.key_to_index == theirs.wv.key_to_index
    for name in ("corpus_count", "corpus_total_words", "effective_min_count"):
        assert getattr(ours, name) == getattr(theirs, name)
    np.testing.assert_array_equal(ours.wv.vectors, theirs.wv.vectors)
    np.testing.assert_array_equal(ours.wv.expandos["count"], theirs.wv.expandos["count"])
    np.testing.assert_allclose(ours.cum_table, theirs.cum_table, atol=1)


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("trim_rule", [None, rule])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_count": 0, "sample": 0},
        {"sample": 40, "ns_exponent": -0.5},
        {"sorted_vocab": 0, "ns_exponent": 0},
        {"max_final_vocab": 40},
        {"max_final_vocab": 10**6},
        {"max_vocab_size": 120},
        {"null_word": 1, "seed": 9, "vector_size": 7},
    ],
    ids=str,
)
def test_the_vocabulary_is_gensims(random, write, monkeypatch, options, trim_rule, from_file):
    monkeypatch.setattr(text_module, "BLOCK_CHARACTERS", 3000)
    monkeypatch.setattr(iterable, "BLOCK_IDS", 700)
    sentences = zipf_sentences(random, 500)
    corpus = {"corpus_iterable": [*sentences, []]}
    if from_file:
        corpus = {"corpus_file": str(write(as_text(sentences)))}
    ours, theirs = Word2Vec(**options), gensim.models.Word2Vec(**options)
    for model in (ours, theirs):
        model.build_vocab(**corpus, trim_rule=trim_rule, keep_raw_vocab=True)

    assert_same_vocabulary(ours, theirs)
    assert list(ours.raw_vocab.items()) == list(theirs.raw_vocab.items())
    np.testing.assert_allclose(*(m.wv.expandos["sample_int"] for m in (ours, theirs)), atol=1)


def test_a_dry_run_reports_as_gensim_does_and_changes_nothing(random):
    sentences = zipf_sentences(random, 500)
    ours, theirs = Word2Vec(), gensim.models.Word2Vec()
    for model in (ours, theirs):
        model.scan_vocab(sentences)
    options = {"dry_run": True, "min_count": 9, "sample": 0.01}
    assert ours.prepare_vocab(**options) == theirs.prepare_vocab(**options)
    assert (len(ours.wv), ours.min_count, ours.sample) == (0, 5, 1e-3)


@pytest.mark.parametrize(
    "reader",
    [
        LineSentence,
        lambda path: LineSentence(path, max_sentence_length=7, limit=150),
        lambda path: PathLineSentences(str(path.parent), limit=100),
        lambda path: Text8Corpus(path, max_sentence_length=50),
    ],
)
def test_gensims_readers_give_what_iterating_them_gives(random, write, reader):
    write(as_text(zipf_sentences(random, 200)), "other.txt")
    corpus = reader(write(as_text(zipf_sentences(random, 200))))
    native, listed = small_model(corpus), small_model(list(corpus))
    assert_same_vocabulary(native, listed)


def test_an_update_appends_as_gensim_does(random):
    first, second = zipf_sentences(random, 100, words=50), zipf_sentences(random, 300)
    ours, theirs = Word2Vec(), gensim.models.Word2Vec()
    for model in (ours, theirs):
        model.build_vocab(first)
        model.build_vocab(second, update=True)
    assert_same_vocabulary(ours, theirs)
    assert ours.syn1neg.shape == theirs.syn1neg.shape


@pytest.mark.parametrize(("size", "first", "more"), [(333, 3501, 3500), (1, 3, 4), (64, 0, 20_000)])
def test_large_tables_start_with_gensims_values(size, first, more):
    ours, theirs = KeyedVectors(size), gensim.models.KeyedVectors(size)
    for seed, count in enumerate([first, more]):
        for vectors in (ours, theirs):
            vectors.index_to_key += range(len(vectors), len(vectors) + count)
            vectors.resize_vectors(seed)
        np.testing.assert_array_equal(ours.vectors, theirs.vectors)


def test_a_generator_may_seed_new_rows():
    ours, theirs = KeyedVectors(5), gensim.models.KeyedVectors(5)
    for vectors in (ours, theirs):
        vectors.index_to_key += "abc"
        vectors.resize_vectors(np.random.default_rng(1))
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)


def test_an_update_takes_keep_rates_from_all_text(sentences):
    model, at_once = small_model(sentences, sample=1e-3), small_model(sample=1e-3)
    model.build_vocab([["river", "sea"]], update=True)
    at_once.build_vocab([*sentences, ["river", "sea"]])
    for word in ("river", "the", "sea"):
        assert model.wv.get_vecattr(word, "sample_int") == at_once.wv.get_vecattr(
            word, "sample_int"
        )


def test_an_update_leaves_new_words_unlocked_and_fits_added_vectors(sentences):
    model = small_model(sentences)
    model.wv.vectors_lockf = np.zeros(len(model.wv), np.float32)
    model.wv.add_vectors(["sea"], np.ones((1, 16)))
    model.build_vocab([["sea", "salt"]], update=True)
    before = model.wv.vectors.copy()
    model.train([["sea", "salt", "river"]] * 5, total_examples=5, epochs=1)
    assert (model.wv.vectors != before).any(axis=1).tolist() == [False] * 12 + [True] * 2


def test_integer_keys_are_not_row_numbers():
    model = small_model([[10, 20, 30]] * 20, hs=1)
    assert 1 not in model.wv
    with pytest.raises(KeyError):
        model.wv[1]
    model.build_vocab([[1, 40]] * 20, update=True)
    assert sorted(model.wv.index_to_key) == [1, 10, 20, 30, 40]


def test_noise_follows_the_counts_of_integer_keys():
    model = small_model([[2] * 16 + [0]], ns_exponent=1)
    assert np.diff(model.cum_table, prepend=0) / 2**31 == pytest.approx([16 / 17, 1 / 17])


def test_the_tree_is_a_prefix_code_and_is_gensims(random):
    sentences = zipf_sentences(random, 300)
    ours, theirs = Word2Vec(hs=1), gensim.models.Word2Vec(hs=1)
    for model in (ours, theirs):
        model.build_vocab(sentences)
    for name in ("code", "point"):
        paths = [list(map(list, model.wv.expandos[name])) for model in (ours, theirs)]
        assert paths[0] == paths[1]
    nodes = {}
    for code, points in zip(ours.wv.expandos["code"], ours.wv.expandos["point"], strict=True):
        for depth, node in enumerate(points):
            assert nodes.setdefault(tuple(code[:depth]), node) == node
    assert sorted(nodes.values()) == list(range(len(ours.wv) - 1))
    assert not nodes.keys() & set(map(tuple, ours.wv.expandos["code"]))


def test_sorting_keeps_a_model_whole(sentences):
    model = small_model(sentences, epochs=50)
    copy.copy(model)  # shares `wv`, and is gone by the time that is sorted
    model.build_vocab([["mill", "sea"]] * 200, update=True)
    before = dict(model.predict_output_word(["stone"], topn=13))
    model.wv.sort_by_descending_frequency()
    assert model.wv.index_to_key[0] == "mill"
    assert dict(model.predict_output_word(["stone"], topn=13)) == pytest.approx(before)
    table = model.cum_table
    model.make_cum_table()
    np.testing.assert_allclose(table, model.cum_table, atol=10)


def test_build_vocab_alone_only_warns(caplog):
    for corpus, cause in [
        ([], "corpus is empty"),
        ([["a"]], "min_count=5"),
        (["a b"], "plain string"),
    ]:
        Word2Vec().build_vocab(corpus)
        assert cause in caplog.text
