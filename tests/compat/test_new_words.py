"""Words that a model has not seen: `unk_token`, growing, inferring and fine-tuning."""

import gensim.models
import numpy as np
import pytest
from builders import as_text, keyed, small_model, zipf_sentences
from gensim.utils import RULE_DEFAULT, RULE_DISCARD
from scipy.special import expit

from w2vbench import KeyedVectors, Word2Vec

UNK = "[UNK]"


def topics(random, count, names="abcd"):
    """Sentences that each keep to the 10 words of one topic, and the word 'the'."""
    return [
        [*(f"{topic}{n}" for n in random.integers(10, size=7)), "the"]
        for topic in random.choice(list(names), count)
    ]


def topic_of(wv, query):
    (topic,) = {word[0] for word, _ in wv.most_similar([query], topn=4)}
    return topic


class TestUnknownToken:
    @pytest.fixture
    def corpus(self, random):
        return [[], *zipf_sentences(random, 100), []]

    @pytest.fixture
    def model(self, corpus):
        return small_model(corpus, min_count=5, unk_token=UNK)

    @pytest.mark.parametrize("form", ["list", "file", "steps", "generator"])
    @pytest.mark.parametrize("settings", [{}, {"softmax": True}, {"hs": 1, "negative": 0}], ids=str)
    def test_it_trains_as_if_the_text_held_it(self, corpus, write, form, settings):
        settings = settings | {"min_count": 5, "unk_token": UNK}
        if form == "steps":
            model = small_model(**settings)
            model.build_vocab(corpus)
            model.train(corpus, total_examples=len(corpus), epochs=5)
        elif form == "file":
            model = small_model(corpus_file=write(as_text(corpus)), **settings)
        else:
            model = small_model(corpus if form == "list" else iter(corpus), **settings)
        replaced = [[word if word in model.wv else UNK for word in line] for line in corpus]
        assert model.wv.get_vecattr(UNK, "count") == sum(line.count(UNK) for line in replaced) > 50

        twin = small_model(**settings)
        twin.reset_from(model)
        source = {"corpus_iterable": replaced}
        if form == "file":
            source = {"corpus_file": write(as_text(replaced), "replaced.txt")}
        twin.train(**source, total_examples=model.corpus_count, epochs=5)
        np.testing.assert_array_equal(model.wv.vectors, twin.wv.vectors)

    def test_lookups_find_it_but_the_word_stays_unknown(self, model, write):
        wv = model.wv
        assert "unseen" not in wv
        np.testing.assert_array_equal(wv["unseen"], wv[UNK])
        np.testing.assert_array_equal(wv[["w1", "unseen"]], wv[["w1", UNK]])
        np.testing.assert_array_equal(model.average_wv["unseen"], model.average_wv[UNK])
        assert wv.most_similar("unseen") == wv.most_similar(UNK)
        assert wv.most_similar_batch(["unseen"]) == wv.most_similar_batch([UNK])
        pairs = write("w1 w2 1\nw1 w3 2\nw2 w3 3\nw1 unseen 4\n")
        assert wv.evaluate_word_pairs(pairs)[2] == 25
        with pytest.raises(KeyError):
            wv.set_vecattr("unseen", "count", 0)
        with pytest.raises(KeyError):
            wv.most_similar("w1", candidates=["unseen"])

    def test_it_is_saved(self, model, tmp_path):
        model.wv.save(tmp_path / "kv")
        model.wv.save_safetensors(tmp_path / "st")
        for loaded in (
            KeyedVectors.load(tmp_path / "kv"),
            KeyedVectors.load_safetensors(tmp_path / "st"),
        ):
            np.testing.assert_array_equal(loaded["unseen"], model.wv[UNK])
            assert loaded.expandos.keys() == model.wv.expandos.keys()

    @pytest.mark.parametrize("literal", [0, 1, 3])
    def test_its_count_takes_all_that_is_left_out(self, literal):
        def rule(word, count, min_count):
            return RULE_DISCARD if word == "stop" else RULE_DEFAULT

        model = small_model(min_count=2, unk_token=UNK)
        model.build_vocab([["a", "a", "b", "stop", "stop", *[UNK] * literal]], trim_rule=rule)
        assert model.wv.get_vecattr(UNK, "count") == 3 + literal
        model.build_vocab([["a", "c", "d", "d", UNK]], update=True)
        assert model.wv.get_vecattr(UNK, "count") == 5 + literal
        assert set(model.wv.index_to_key) == {"a", "d", UNK}

    def test_it_cannot_be_the_whole_vocabulary(self, corpus):
        with pytest.raises(RuntimeError, match="min_count"):
            small_model(corpus, min_count=10**6, unk_token=UNK)


class TestGrowing:
    @pytest.mark.parametrize("settings", [{}, {"softmax": True, "negative": 0}], ids=str)
    def test_old_weights_stay(self, sentences, settings):
        model = small_model(sentences, **settings)
        before = model.wv.vectors.copy(), model.syn1neg.copy()
        model.build_vocab([["sea", "mill"]] * 500, update=True)
        np.testing.assert_array_equal((model.wv.vectors[:12], model.syn1neg[:12]), before)
        assert model.syn1neg.shape == (13, 16)

    @pytest.mark.parametrize("added", [1, 5, 12, 100])
    def test_a_trained_tree_keeps_its_probabilities(self, sentences, added):
        def chances():
            paths = zip(model.wv.expandos["point"], model.wv.expandos["code"], strict=True)
            scores = model.syn1 @ model.wv["river"]
            return np.array([expit(scores[n] * (1 - 2.0 * turns)).prod() for n, turns in paths])

        model = small_model(sentences, hs=1, negative=0, epochs=30)
        before = chances()
        new = [[f"n{n}", "mill"] for n in range(added)] * 30
        model.build_vocab(new, update=True)
        assert chances().sum() == pytest.approx(1)
        halvings = np.log2(before / chances()[:12])
        np.testing.assert_allclose(halvings, halvings.round(), atol=1e-4)
        assert np.count_nonzero(halvings.round()) == min(added, 12)
        model.train(new, total_examples=len(new), epochs=5)
        assert model.losses[-1] < model.losses[-5]

    def test_a_key_that_is_added_by_hand_gets_a_path(self, sentences):
        model = small_model(sentences, hs=1, negative=0)
        model.wv.add_vectors(["sea"], [model.infer_word(sentences[:1])])
        assert model.score([["sea", "sea"]])[0] < -2

    def test_many_small_updates_keep_the_tree_shallow(self, sentences):
        model = small_model(sentences, hs=1, negative=0)
        for n in range(200):
            model.build_vocab([[f"n{n}"]], update=True)
        assert max(map(len, model.wv.expandos["code"])) <= 12


class TestInferring:
    @pytest.mark.parametrize("settings", [{}, {"sg": 1}, {"hs": 1, "negative": 0}], ids=str)
    def test_a_word_lands_among_those_of_its_topic(self, random, settings):
        model = small_model(topics(random, 1000), **settings)
        before = model.wv.vectors.copy()
        vector = model.infer_word([["the", "new", "c1", "the"], ["c2", "the", "new"]])
        assert (vector.dtype, vector.shape) == (np.float32, (16,))
        assert topic_of(model.wv, vector) == "c"
        assert 0.5 < np.linalg.norm(vector) / np.linalg.norm(model.wv["c3"]) < 2
        far_apart = [["b1", "new", "b2", *["unseen"] * 10, *["a1"] * 20]]
        assert topic_of(model.wv, model.infer_word(far_apart)) == "a"
        assert topic_of(model.wv, model.infer_word(far_apart, "new")) == "b"
        np.testing.assert_array_equal(model.wv.vectors, before)

    def test_contexts_that_say_nothing_are_refused(self, sentences):
        model = small_model(sentences)
        with pytest.raises(ValueError, match="no known word"):
            model.infer_word([["unseen"]])
        with pytest.raises(ValueError, match="near 'sea'"):
            model.infer_word(sentences, "sea")
        with pytest.raises(TypeError, match="list of tokens"):
            model.infer_word(["the old mill"])


class TestFineTuning:
    SETTINGS = (("min_count", 1), ("sample", 0), ("workers", 1))

    @pytest.fixture
    def pretrained(self, random):
        wv = small_model(topics(random, 1000)).wv
        return keyed({key: wv[key] for key in wv.index_to_key}, gensim.models.KeyedVectors)

    @pytest.fixture
    def corpus(self, random):
        return [[word.replace("a1", "new") for word in s] for s in topics(random, 400, "abc")]

    @pytest.mark.parametrize(
        "objective", [{}, {"softmax": True}, {"hs": 1, "negative": 0}], ids=str
    )
    @pytest.mark.parametrize("sg", [0, 1])
    def test_new_words_join_the_old_space(self, pretrained, corpus, objective, sg):
        before = pretrained.vectors.copy()
        model = Word2Vec.from_pretrained(
            pretrained, corpus, freeze=["b1"], sg=sg, **objective, **dict(self.SETTINGS)
        )
        assert model.wv.index_to_key == [*pretrained.index_to_key, "new"]
        assert topic_of(pretrained, model.wv["new"]) == "a"
        is_same = (model.wv.vectors[:-1] == before).all(axis=1)
        unmoved = {key for key, same in zip(pretrained.index_to_key, is_same, strict=True) if same}
        assert unmoved == {"b1", "a1", *(f"d{n}" for n in range(10))}
        assert all(topic_of(pretrained, model.wv[word]) == word[0] for word in ("a2", "b2", "c2"))
        np.testing.assert_array_equal(pretrained.vectors, before)
        assert len(model.losses) == 5

    @pytest.mark.parametrize("steps", ["train", "build_vocab", "update", "saved", "generator"])
    @pytest.mark.parametrize("hs", [0, 1])
    def test_steps_give_the_same_model(self, pretrained, corpus, tmp_path, steps, hs):
        settings = dict(self.SETTINGS, freeze=True, hs=hs)
        model = Word2Vec.from_pretrained(pretrained, **settings)
        if steps == "saved":
            model.save(tmp_path / "m")
            assert len(gensim.models.Word2Vec.load(str(tmp_path / "m")).wv) == len(pretrained)
            model = Word2Vec.load(tmp_path / "m")
        elif steps in ("build_vocab", "update"):
            model.build_vocab(corpus, update=steps == "update")
        total = model.corpus_count  # 0 unless it has been counted
        model.train(
            iter(corpus) if steps == "generator" else corpus, total_examples=total, epochs=5
        )
        whole = Word2Vec.from_pretrained(pretrained, corpus, **settings)
        np.testing.assert_array_equal(model.wv.vectors, whole.wv.vectors)
        np.testing.assert_array_equal(model.wv.vectors[:-1], pretrained.vectors)

    @pytest.mark.parametrize("update", [False, True])
    def test_frozen_rows_do_not_freeze_other_words(self, pretrained, corpus, sentences, update):
        only = pretrained.vectors_for_all(["the"] if update else pretrained.index_to_key)
        freeze = np.array(only.index_to_key)
        model = Word2Vec.from_pretrained(only, corpus, freeze=freeze, **dict(self.SETTINGS))
        model.build_vocab(sentences, update=update)
        before = model.wv["river", "mill"]
        model.train(sentences, total_examples=60, epochs=2)
        assert (model.wv["river", "mill"] != before).any(axis=1).all()

    def test_what_cannot_work_is_refused(self, pretrained):
        with pytest.raises(KeyError, match="unseen"):
            Word2Vec.from_pretrained(pretrained, freeze=["unseen"])
        with pytest.raises(TypeError, match="freeze"):
            Word2Vec.from_pretrained(pretrained, freeze="the")
        with pytest.raises(ValueError, match="vector_size"):
            Word2Vec.from_pretrained(pretrained, vector_size=5)
        with pytest.raises(ValueError, match="no pretrained"):
            Word2Vec.from_pretrained(KeyedVectors(3))
        with pytest.raises(ValueError, match="no word of the corpus"):
            Word2Vec.from_pretrained(pretrained, [["unseen"]])
