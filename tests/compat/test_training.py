import _thread
import inspect
import io
import itertools
import os
import signal
import subprocess
import sys
import threading

import gensim.models
import numpy as np
import pytest
from builders import On, as_text, assert_same_model, small_model, zipf_sentences
from gensim.models.word2vec import LineSentence
from gensim.test.utils import datapath

from w2vbench import KeyedVectors, Word2Vec
from w2vbench._runtime import progress


def prepared(sentences, **options):
    model = small_model(**options)
    model.build_vocab(sentences)
    return model


def changed_words(model, before):
    rows = np.flatnonzero((model.wv.vectors[: len(before)] != before).any(axis=1))
    return {model.wv.index_to_key[row] for row in rows}


class Restartable:
    def __init__(self, make):
        self.make, self.passes = make, 0

    def __iter__(self):
        self.passes += 1
        return iter(self.make(self.passes))


class Rewinding(Restartable):
    """An iterator that starts again in `__iter__`."""

    def __iter__(self):
        self.sentences = super().__iter__()
        return self

    def __next__(self):
        return next(self.sentences)


@pytest.mark.parametrize(
    "name", ["__init__", "train", "build_vocab", "scan_vocab", "prepare_vocab"]
)
def test_arguments_keep_gensims_order_and_defaults(name):
    ours, theirs = (
        {
            p.name: p.default
            for p in inspect.signature(getattr(kind, name)).parameters.values()
            if p.kind is p.POSITIONAL_OR_KEYWORD
        }
        for kind in (Word2Vec, gensim.models.Word2Vec)
    )
    if name == "train":
        theirs["compute_loss"] = None  # follows the model's setting
    assert list(ours.items()) == list(theirs.items())


@pytest.mark.parametrize("options", [{"sg": 0}, {"sg": 1}, {"hs": 1, "negative": 0}], ids=str)
@pytest.mark.parametrize("workers", [1, 4])
def test_words_of_one_topic_end_up_together(simd, many_cores, random, options, workers):
    walks = random.integers(25, size=(4000, 20)) + 25 * random.integers(8, size=(4000, 1))
    vectors = Word2Vec(walks, vector_size=24, sample=0, workers=workers, **options).wv
    assert isinstance(vectors, KeyedVectors)
    hits = vectors.most_similar_batch(range(200), topn=24)
    assert np.mean([key // 25 == word // 25 for word in range(200) for key, _ in hits[word]]) > 0.99


class TestSources:
    @pytest.mark.parametrize(
        "convert",
        [
            np.array,
            iter,
            lambda rows: [np.array(row) for row in rows],
            lambda rows: tuple(map(tuple, rows)),
            lambda rows: (row for row in rows),
            lambda rows: Restartable(lambda _: rows),
            lambda rows: Rewinding(lambda _: rows),
        ],
    )
    @pytest.mark.parametrize("options", [{}, {"max_vocab_size": 100}], ids=str)
    def test_every_kind_trains_like_a_list(self, sentences, convert, options):
        assert_same_model(small_model(convert(sentences), **options), small_model(sentences))

    def test_a_file_trains_like_a_list(self, sentences, write):
        path = write(as_text(sentences).encode("latin-1"))
        for name in (path, str(path)):
            assert_same_model(
                small_model(corpus_file=name, encoding="latin-1"), small_model(sentences)
            )

    def test_long_corpora_train_alike_however_they_are_read(self, random):
        walks = random.integers(1000, size=(7000, 50))
        listed = small_model(walks.tolist(), epochs=2)
        assert_same_model(small_model(walks, epochs=2, callbacks=[On()]), listed)
        assert_same_model(small_model(iter(walks), epochs=2), listed)

    @pytest.mark.parametrize("workers", [1, 2, 4])
    @pytest.mark.parametrize("from_file", [False, True])
    def test_a_long_line_is_trained_whole(self, many_cores, write, workers, from_file):
        line = [f"w{n // 100}" for n in range(300_000)]
        corpus = (
            {"corpus_file": write(" ".join(line))} if from_file else {"corpus_iterable": [line]}
        )
        model = small_model(workers=workers)
        model.build_vocab(**corpus)
        before = model.wv.vectors.copy()
        assert model.train(**corpus, total_examples=1, epochs=1) == (300_000, 300_000)
        assert len(changed_words(model, before)) == 3000

    def test_a_generator_given_to_train_lasts_for_all_epochs(self, sentences):
        assert prepared(sentences).train(iter(sentences), total_examples=60, epochs=3) == (
            1080,
            1080,
        )

    def test_a_spent_generator_is_an_error(self, sentences):
        stream = iter(sentences)
        with pytest.raises(ValueError, match="60 sentences expected, none read"):
            prepared(stream).train(stream, total_examples=60, epochs=2)

    def test_windows_stop_at_sentence_ends(self):
        model = prepared([["a", "b", "c"]])
        model.syn1neg[:] = 0.1
        before = model.wv.vectors.copy()
        model.train([["a", "b"], ["c"], ["c", "unknown"], []] * 9, total_examples=36, epochs=1)
        assert changed_words(model, before) == {"a", "b"}


class TestNothingStale:
    @pytest.mark.parametrize("kind", [Restartable, Rewinding])
    def test_an_iterable_is_read_for_each_epoch(self, kind):
        model = prepared([["a", "b"]])
        corpus = kind(lambda passes: [["a", "b"]] * passes)
        assert model.train(corpus, total_examples=3, epochs=3) == (12, 12)

    def test_so_are_sentences_that_are_objects(self):
        class Growing(Restartable):
            def __len__(self):
                return 2

        corpus = [Growing(lambda passes: ["a"] * passes)]
        assert prepared([["a"]]).train(corpus, total_examples=1, epochs=3) == (6, 6)

    def test_a_list_changed_between_calls_or_by_a_callback(self):
        corpus = [["a", "b"]]
        model = prepared(corpus)
        corpus[0].append("a")
        grow = On(epoch_end=lambda model: corpus[0].append("b"))
        assert model.train(corpus, total_examples=1, epochs=3, callbacks=[grow]) == (12, 12)

    def test_a_file_changed_between_calls_or_by_a_callback(self, write):
        path = write("a b")
        model = small_model()
        model.build_vocab(corpus_file=path)
        write("a x")
        rewrite = On(epoch_end=lambda model: write("x x"))
        assert model.train(corpus_file=path, total_words=2, epochs=2, callbacks=[rewrite]) == (1, 4)

    def test_a_vocabulary_grown_by_a_callback(self, write):
        grow = On(epoch_end=lambda model: model.build_vocab([["x"]], update=True))
        for corpus in ({"corpus_file": write("a x")}, {"corpus_iterable": iter([["a", "x"]])}):
            assert prepared([["a"]]).train(**corpus, total_words=2, epochs=2, callbacks=[grow]) == (
                3,
                4,
            )

    def test_a_noise_table_set_by_hand(self, sentences):
        model = small_model(sentences)
        model.cum_table[:] = np.where(np.arange(12) >= 5, 2**31 - 1, 0)
        before = model.syn1neg.copy()
        model.train([["the", "the"]] * 50, total_examples=50, epochs=1)
        assert np.flatnonzero((model.syn1neg != before).any(axis=1)).tolist() == [0, 5]


class TestArguments:
    def test_a_seed_gives_the_same_bits_in_every_process(self):
        code = (
            "import w2vbench; from gensim.test.utils import common_texts as s; "
            "print(w2vbench.Word2Vec(s * 99, sg=1, workers=1).wv.vectors.tobytes().hex())"
        )
        outputs = {
            subprocess.check_output(
                [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}
            )
            for n in "12"
        }
        assert len(outputs) == 1

    @pytest.mark.parametrize(
        "change",
        [
            *({"seed": 2}, {"seed": None}, {"sg": 1}, {"window": 2}, {"negative": 3}, {"hs": 1}),
            *({"alpha": 0.1}, {"min_alpha": 0.01}, {"sample": 0.01}, {"ns_exponent": 0}),
            *({"cbow_mean": 0}, {"shrink_windows": False}, {"batch_words": 50}, {"epochs": 2}),
        ],
        ids=str,
    )
    def test_each_setting_has_an_effect(self, sentences, change):
        usual, changed = small_model(sentences), small_model(sentences, **change)
        assert np.abs(usual.wv.vectors - changed.wv.vectors).max() > 1e-4

    @pytest.mark.parametrize("total", [{"total_examples": 120}, {"total_words": 720}])
    def test_the_rate_falls_with_the_share_of_the_total(self, sentences, total):
        model = prepared(sentences)
        model.train(sentences, **total, epochs=1, start_alpha=0.1, end_alpha=0.02)
        assert (model.alpha, model.min_alpha) == (0.1, 0.02)
        assert model.min_alpha_yet_reached == pytest.approx(0.06)

    def test_the_rate_falls_within_one_long_line_of_a_file(self, write):
        shares = []

        class Watched(Word2Vec):
            def _get_next_alpha(self, epoch_progress, cur_epoch):
                shares.append(epoch_progress)
                return 0.0

        model = Watched(corpus_file=write("a b " * 262_144), workers=1, epochs=1)
        assert shares[-4:] == [0.25, 0.5, 0.75, 1]
        assert not model.syn1neg.any()

    def test_callbacks_come_in_order_on_this_thread_and_see_current_weights(self, sentences):
        seen = []
        events = ["train_begin", "epoch_begin", "epoch_end", "train_end"]

        def note(event):
            return lambda m: seen.append((event, threading.get_ident(), m.wv.most_similar("river")))

        model = small_model(
            sentences, epochs=2, vector_size=3, callbacks=[On(**{e: note(e) for e in events})]
        )
        assert [event for event, _, _ in seen] == [events[0], *events[1:3] * 2, events[3]]
        assert {thread for _, thread, _ in seen} == {threading.get_ident()}
        assert seen[0][2] != seen[2][2] != seen[4][2] == model.wv.most_similar("river")

    @pytest.mark.parametrize("sg", [0, 1])
    @pytest.mark.parametrize("workers", [1, 3])
    def test_the_loss_is_gensims_and_counts_every_thread(self, many_cores, sentences, sg, workers):
        options = {"sg": sg, "alpha": 1e-9, "min_alpha": 1e-9, "compute_loss": True, "epochs": 1}
        model = prepared(sentences, workers=workers, **options)
        model.train(sentences * 100, total_examples=6000, epochs=2)
        # A tenth as much for gensim, whose float32 sum drifts as it grows.
        theirs = gensim.models.Word2Vec(sentences * 20, min_count=1, sample=0, workers=1, **options)
        assert model.get_latest_training_loss() == pytest.approx(
            10 * theirs.running_training_loss, rel=0.02
        )

    @pytest.mark.parametrize("layout", [np.asfortranarray, np.float64])
    def test_weights_in_another_layout_are_trained_too(self, sentences, layout):
        model = prepared(sentences)
        model.wv.vectors = layout(model.wv.vectors)
        model.train(sentences, total_examples=60, epochs=5)
        assert_same_model(model, small_model(sentences))

    def test_reset_from_gives_a_model_that_trains(self, sentences):
        model = small_model()
        model.reset_from(small_model(sentences))
        model.train(sentences, total_examples=model.corpus_count, epochs=5)
        assert isinstance(model.wv, KeyedVectors)
        assert_same_model(model, small_model(sentences))

    @pytest.mark.parametrize("options", [{}, {"hs": 1, "negative": 0}], ids=str)
    def test_a_vocabulary_of_one_word(self, options):
        model = prepared([["a"]], **options)
        assert model.train([["a"] * 9], total_examples=1, epochs=1) == (9, 9)

    def test_all_cores(self, sentences):
        assert small_model(sentences, workers=-1).syn1neg.any()

    @pytest.mark.parametrize("is_terminal", [False, True])
    def test_a_progress_bar_shows_only_on_a_terminal(self, sentences, monkeypatch, is_terminal):
        screen = type("Screen", (io.StringIO,), {"isatty": lambda self: is_terminal})()
        monkeypatch.setattr(sys, "stderr", screen)
        monkeypatch.setattr(progress, "BAR_DELAY", 0)
        small_model(sentences)
        assert ("training" in screen.getvalue()) == is_terminal


class TestErrors:
    @pytest.mark.parametrize(
        ("options", "kind", "cause"),
        [
            ({"sentences": []}, RuntimeError, "corpus is empty"),
            ({"sentences": [[]]}, RuntimeError, "corpus is empty"),
            ({"min_count": 1000}, RuntimeError, "no word reaches min_count=1000"),
            ({"sentences": ["the river"]}, TypeError, "sentence 1 .* list of tokens"),
            ({"sentences": [["a"], 5]}, TypeError, "sentence 2 .* list of tokens"),
            ({"sentences": "corpus.txt"}, TypeError, "corpus_file"),
            ({"sentences": None, "corpus_file": "absent.txt"}, FileNotFoundError, "absent.txt"),
            ({"sentences": None, "corpus_file": "absent.txt"}, TypeError, "not a file"),
            ({"vector_size": 0}, ValueError, "vector_size"),
            ({"vector_size": -3}, ValueError, "vector_size"),
            ({"window": 0}, ValueError, "window"),
            ({"negative": -1}, ValueError, "negative"),
            ({"negative": 10**9}, ValueError, "negative"),
            ({"negative": 0}, ValueError, "negative"),
            ({"workers": 0}, ValueError, "workers"),
            ({"epochs": 0}, ValueError, "epochs"),
            ({"batch_words": 0}, ValueError, "batch_words"),
            ({"sample": -1}, ValueError, "sample"),
            ({"alpha": -1}, ValueError, "alpha"),
            ({"alpha": np.nan}, ValueError, "alpha"),
            ({"alpha": 1e30}, FloatingPointError, "diverged.*alpha"),
        ],
        ids=str,
    )
    def test_bad_input_is_named(self, sentences, options, kind, cause):
        with pytest.raises(kind, match=cause):
            small_model(**{"sentences": sentences} | options)

    @pytest.mark.parametrize(
        ("corpus", "kind", "cause"),
        [
            ([], ValueError, "corpus is empty"),
            (["the river"], TypeError, "list of tokens"),
            ([["the"], ["the", ["mill"]]], TypeError, r"sentence 2 holds \['mill'\]"),
        ],
    )
    def test_train_names_a_bad_corpus(self, sentences, corpus, kind, cause):
        with pytest.raises(kind, match=cause):
            prepared(sentences).train(corpus, total_examples=2, epochs=1)

    def test_weights_that_are_not_finite_or_not_writable(self, sentences):
        model = prepared(sentences)
        model.wv.vectors[0, 0] = np.nan
        with pytest.raises(FloatingPointError, match="not finite"):
            model.train(sentences, total_examples=60, epochs=1)
        model.wv.vectors.flags.writeable = False
        with pytest.raises(ValueError, match="writable"):
            model.train(sentences, total_examples=60, epochs=1)

    def test_an_overridden_hook_is_refused(self, sentences):
        custom = type("Custom", (Word2Vec,), {"_do_train_job": lambda *args: (0, 0)})
        with pytest.raises(NotImplementedError, match="_do_train_job"):
            custom(sentences)

    def test_an_overridden_scan_is_used(self, sentences):
        class Custom(Word2Vec):
            def _scan_vocab(self, sentences, progress_per, trim_rule):
                return super()._scan_vocab([s[:1] for s in sentences], progress_per, trim_rule)

        assert Custom(sentences).wv.index_to_key == ["the", "a"]

    def test_errors_of_a_corpus_or_callback_reach_the_caller(self, many_cores, random):
        sentences = zipf_sentences(random, 30_000)
        model, threads = prepared(sentences, workers=3), threading.active_count()
        failing = Restartable(lambda _: itertools.chain(sentences, (1 / 0 for _ in "x")))
        with pytest.raises(ZeroDivisionError):
            model.train(failing, total_examples=30_000, epochs=1)
        with pytest.raises(ZeroDivisionError):
            model.train(
                sentences, total_words=1, epochs=1, callbacks=[On(epoch_end=lambda m: 1 / 0)]
            )
        assert threading.active_count() == threads

    @pytest.mark.parametrize("sg", [0, 1])
    def test_ctrl_c_stops_in_the_middle_of_a_job(self, request, sg):
        """The job would take many minutes, so its last word is untouched only if it was stopped."""
        line = [n % 50 for n in range(100_000)] + ["last"]
        model = prepared([line], sg=sg, vector_size=4000, window=20, negative=3000, alpha=1e-4)
        before = model.wv.vectors.copy()
        # A process that a script started in the background ignores the signal.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
        threading.Timer(1, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            model.train([line], total_examples=1, epochs=1)
        assert "last" not in changed_words(model, before)
        assert model.syn1neg.any()


def test_cbow_does_not_blow_up_where_gensim_does_not():
    """Frequent words grow long here, and centres that are scored together would then overshoot."""
    news = list(LineSentence(datapath("lee_background.cor")))
    options = {"sample": 0, "window": 20, "epochs": 60, "workers": 1}
    ours, theirs = (
        np.linalg.norm(kind(news, **options).wv.vectors, axis=1).max()
        for kind in (Word2Vec, gensim.models.Word2Vec)
    )
    assert ours < 1.3 * theirs


def test_cbow_keeps_topics_apart_in_a_stretch_of_few_words(random):
    """The vocabulary is large enough for whole groups, but these inputs all point the same way."""
    lines = 10 * random.integers(20, size=(20_000, 1)) + random.integers(10, size=(20_000, 20))
    lengths = []
    for kind in (Word2Vec, gensim.models.Word2Vec):
        model = kind(workers=1, min_alpha=0.025)
        model.build_vocab_from_freq({str(word): 5 for word in range(50_000)})
        model.train(lines.astype(str).tolist(), total_examples=len(lines), epochs=1)
        lengths.append(np.linalg.norm(model.wv.vectors, axis=1).max())
    assert lengths[0] < 1.3 * lengths[1]


def test_a_counted_corpus_trains_alike_whether_or_not_its_words_are_given(random):
    """Its long first sentences alone would suggest a corpus of millions of words."""
    lines = random.integers(300, size=(14, 10_000)).tolist() + [[1, 2]] * 1000
    vectors = []
    for total_words in (None, 142_000):
        model = Word2Vec(vector_size=16, hs=1, negative=0, workers=1)
        model.build_vocab(lines)
        model.train(lines, total_examples=len(lines), total_words=total_words, epochs=1)
        vectors.append(model.wv.vectors)
    np.testing.assert_array_equal(*vectors)
