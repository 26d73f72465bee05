"""What each objective learns, and what a model then says about words and texts."""

import logging

import gensim.models
import numpy as np
import pytest
from builders import as_text, assert_same_model, small_model, zipf_sentences
from reference import whole_windows
from scipy.special import log_expit, log_softmax, softmax

from w2vbench import KeyedVectors, Word2Vec

OBJECTIVES = {
    "negative": {},
    "hs": {"hs": 1, "negative": 0},
    "both": {"hs": 1},
    "softmax": {"softmax": True},
    "softmax, negative 0": {"softmax": True, "negative": 0},
}


@pytest.fixture
def pairs(random):
    """Sentences of two of 6 words, and how often each word is the neighbour of each."""
    chances = random.uniform(0.3, 3, (6, 6)) * np.arange(1, 7) * np.arange(1, 7)[:, None]
    drawn = random.choice(36, 20_000, p=(chances / chances.sum()).ravel())
    counts = np.bincount(drawn, minlength=36).reshape(6, 6)
    return np.stack(np.divmod(drawn, 6), axis=1), counts + counts.T


def scores_of(model):
    """u . v, with a row for each input."""
    words = list(range(6))
    return model.wv[words] @ model.output_wv[words].T


def tree_log_chance(model, hidden, word):
    nodes, turns = (model.wv.expandos[name][word] for name in ("point", "code"))
    return log_expit((model.syn1[nodes] @ hidden) * (1 - 2.0 * turns)).sum()


def log_chances(model, sentence, by_tree):
    rows = [model.wv.key_to_index[word] for word in sentence if word in model.wv]
    for centre, words in whole_windows([rows], model.window):
        vectors = model.wv.vectors[words].astype(float)
        for hidden in vectors if model.sg or not words else [vectors.mean(axis=0)]:
            if by_tree:
                yield tree_log_chance(model, hidden, centre)
            else:
                yield log_softmax(model.syn1neg @ hidden)[centre]


@pytest.mark.parametrize(("negative", "exponent"), [(1, 1.0), (5, 0.75), (5, 0.0)])
def test_negative_sampling_factorises_the_shifted_pmi(pairs, negative, exponent):
    corpus, counts = pairs
    model = small_model(corpus, sg=1, negative=negative, ns_exponent=exponent, epochs=10)
    chances = counts / counts.sum(axis=1, keepdims=True)
    noise = counts.sum(axis=0) ** exponent
    # A draw that is the target is skipped, which matters among so few words.
    expected = np.log(chances / (negative * noise / noise.sum() * (1 - chances)))
    assert np.ptp(expected) > 1
    np.testing.assert_allclose(scores_of(model), expected, atol=0.12)


@pytest.mark.parametrize("sg", [0, 1])
def test_exact_softmax_finds_the_counted_frequencies(pairs, sg):
    corpus, counts = pairs
    model = small_model(corpus, sg=sg, softmax=True)
    chances = counts / counts.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(softmax(scores_of(model), axis=1), chances, atol=0.015)
    best = (counts * np.log(chances)).sum() / counts.sum()
    assert best - 0.001 < model.log_likelihood(corpus) <= best
    assert model.losses[-1] == pytest.approx(-best, abs=0.005)


@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize("words", [4, 3000])
@pytest.mark.parametrize("settings", [{}, {"alpha": 0.5, "window": 20}], ids=str)
def test_exact_softmax_converges_on_any_vocabulary(random, sg, words, settings):
    def topical(count):
        sentences = zipf_sentences(random, count, words // 2, longest=12)
        return [[f"{word}.{n % 2}" for word in sentence] for n, sentence in enumerate(sentences)]

    model = small_model(topical(2000), sg=sg, softmax=True, min_count=2, **settings)
    shares = model.wv.expandos["count"] / model.wv.expandos["count"].sum()
    held_out = topical(200)
    rows = [model.wv.get_index(w) for sentence in held_out for w in sentence if w in model.wv]
    # Knowing the topic is worth log 2 over knowing the frequencies.
    assert model.log_likelihood(held_out) > np.log(shares[rows]).mean() + 0.4


@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_log_likelihood_is_the_mean_over_all_windows(random, write, many_cores, sg, objective):
    model = small_model(zipf_sentences(random, 200), sg=sg, sample=1e-2, **OBJECTIVES[objective])
    model.workers, text = 3, zipf_sentences(random, 40, words=400)
    before = model.wv.vectors.copy()
    expected = np.mean([x for s in text for x in log_chances(model, s, objective == "hs")])
    assert model.log_likelihood(text) == pytest.approx(expected, rel=1e-3)
    assert model.log_likelihood(corpus_file=write(as_text(text))) == model.log_likelihood(text)
    np.testing.assert_array_equal(model.wv.vectors, before)
    with pytest.raises(ValueError, match="no sentence"):
        model.log_likelihood([["w1", "unseen"]])


@pytest.mark.parametrize("sg", [0, 1])
class TestScore:
    @pytest.fixture
    def model(self, random, sg):
        return small_model(zipf_sentences(random, 200), sg=sg, hs=1, negative=0, epochs=2)

    def test_it_agrees_with_gensim(self, random, model, tmp_path):
        text = [*zipf_sentences(random, 30, words=400), [], ["unseen"], ["w1", "w2"], []]
        model.save(tmp_path / "m")
        theirs = gensim.models.Word2Vec.load(str(tmp_path / "m")).score(text, len(text))
        # gensim's CBOW gives a word with no neighbours the score of a zero vector.
        has_pairs = [sum(word in model.wv for word in sentence) > 1 for sentence in text]
        assert model.score(text).dtype == theirs.dtype
        # Its table of logarithms is off centre, by about 2%.
        np.testing.assert_allclose(model.score(text), np.where(has_pairs, theirs, 0), rtol=0.03)
        exact = [sum(log_chances(model, sentence, by_tree=True)) for sentence in text]
        np.testing.assert_allclose(model.score(text), exact, rtol=1e-4)
        assert len(model.score(iter(text), 7)) == 7
        assert model.score([]).shape == (0,)

    def test_a_sure_but_wrong_turn_costs_its_full_price(self, model):
        model.syn1 *= 100
        sentence = ["w1", "w7", "w2", "w30"]
        expected = sum(log_chances(model, sentence, by_tree=True))
        assert expected < -50
        assert model.score([sentence])[0] == pytest.approx(expected, rel=1e-3)

    def test_long_sentences_count_in_full(self, model, many_cores):
        model.workers, model.window, unit = 3, 1, ["w1", "w2", "w3"]
        one, two, many, again = model.score([unit, unit * 2, unit * 30_000, unit])
        assert many == pytest.approx(one + 29_999 * (two - one), rel=1e-4)
        assert again == one

    def test_a_mapped_model_is_only_read(self, model, tmp_path):
        model.save(tmp_path / "m", sep_limit=0)
        mapped = Word2Vec.load(tmp_path / "m", mmap="r")
        assert mapped.score([["w1", "w2"]]) == model.score([["w1", "w2"]])


@pytest.mark.parametrize("objective", ["negative", "softmax", "softmax, negative 0"])
class TestBothVectors:
    def test_output_and_average_vectors(self, sentences, objective):
        model = small_model(sentences, **OBJECTIVES[objective])
        outputs, average = model.output_wv, model.average_wv
        assert type(outputs) is type(average) is KeyedVectors
        row = model.wv.get_index("mill")
        np.testing.assert_array_equal(outputs["mill"], model.syn1neg[row])
        np.testing.assert_allclose(average["mill"], (outputs["mill"] + model.wv["mill"]) / 2)
        outputs.add_vectors(["sea"], np.ones((1, 16)))
        assert "sea" not in model.wv
        assert len(model.syn1neg) == len(model.wv.index_to_key) == 12

    def test_the_centre_word_is_predicted(self, sentences, objective):
        model = small_model(sentences, window=1, epochs=100, **OBJECTIVES[objective])
        predicted = model.predict_output_word(["stands", "the", "unseen"], topn=20)
        assert predicted[0][0] == "by"
        assert sum(chance for _, chance in predicted) == pytest.approx(1)
        model.syn1neg *= 1000
        assert model.predict_output_word(["stands", "the"], topn=1) == [("by", 1)]

    @pytest.mark.parametrize("sg", [0, 1])
    def test_tied_vectors_stay_one_table(self, sentences, tmp_path, objective, sg):
        model = small_model(sentences, sg=sg, tie_vectors=True, epochs=50, **OBJECTIVES[objective])
        assert model.losses[-1] < model.losses[0]
        model.save(tmp_path / "m", sep_limit=0)
        model = Word2Vec.load(tmp_path / "m")
        model.build_vocab([["sea", "mill"]] * 200, update=True)
        model.wv.sort_by_descending_frequency()
        model.train([["sea", "mill"]] * 200, total_examples=200, epochs=1)
        assert model.syn1neg is model.wv.vectors
        np.testing.assert_array_equal(model.average_wv.vectors, model.wv.vectors)


def test_settings_that_do_not_go_together_are_refused(sentences):
    with pytest.raises(ValueError, match="choose one"):
        small_model(softmax=True, hs=1)
    with pytest.raises(ValueError, match="tie_vectors"):
        small_model(hs=1, negative=0, tie_vectors=True)
    with pytest.raises(RuntimeError, match="output vectors"):
        _ = small_model(sentences, hs=1, negative=0).output_wv
    assert not hasattr(small_model(), "average_wv")
    tied = small_model(sentences, tie_vectors=True)
    tied.wv.vectors_lockf[:] = 0
    with pytest.raises(ValueError, match="frozen"):
        tied.train(sentences, total_examples=60, epochs=1)


@pytest.mark.parametrize(
    "settings",
    [
        OBJECTIVES["hs"],
        {"softmax": True, "negative": 0},
        {"tie_vectors": True},
        {"unk_token": "?", "min_count": 30},
    ],
    ids=str,
)
def test_training_goes_on_in_gensim_and_back(sentences, tmp_path, caplog, settings):
    path = str(tmp_path / "m")
    ours = small_model(sentences, **settings)
    ours.save(path)
    theirs = gensim.models.Word2Vec.load(path)
    assert type(theirs) is gensim.models.Word2Vec
    assert_same_model(theirs, ours)
    with caplog.at_level(logging.ERROR):
        theirs.train(sentences, total_examples=60, epochs=1)
    assert (theirs.wv.vectors != ours.wv.vectors).any()
    theirs.save(path)
    back = Word2Vec.load(path)
    assert_same_model(back, theirs)
    back.train(sentences, total_examples=60, epochs=1)
    assert back.losses[:5] == ours.losses
    assert len(back.losses) == 6
    assert all(getattr(back, name) == getattr(ours, name) for name in settings)


def test_a_model_that_gensim_made_has_the_new_features(sentences, tmp_path):
    gensim.models.Word2Vec(sentences, min_count=1, vector_size=8).save(str(tmp_path / "m"))
    model = Word2Vec.load(tmp_path / "m")
    assert (model.losses, model.unk_token, model.resume(sentences)) == ([], None, (0, 0))
    assert model.log_likelihood(sentences) == pytest.approx(-np.log(12), abs=0.1)


@pytest.mark.parametrize("sg", [0, 1])
def test_scoring_writes_nothing_to_weights_that_are_mapped_read_only(simd, tmp_path, sg):
    text = [["mill", "stone", "sea", "water"]] * 20
    model = Word2Vec(text, sg=sg, hs=1, negative=0, sample=0, workers=1)
    model.save(path := str(tmp_path / "model"), sep_limit=0)
    mapped = Word2Vec.load(path, mmap="r")
    assert not mapped.wv.vectors.flags.writeable
    np.testing.assert_array_equal(mapped.score(text), model.score(text))
