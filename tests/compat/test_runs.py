"""Losses, stopping, resuming and repeating a run."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from builders import SMALL, On, as_text, assert_same_model, small_model, zipf_sentences

from w2vbench import Word2Vec
from w2vbench.callbacks import Checkpoint, EarlyStopping

STILL = {"alpha": 1e-9, "min_alpha": 1e-9}


class TestLosses:
    @pytest.mark.parametrize("sg", [0, 1])
    def test_an_untrained_model_loses_what_a_guess_does(self, random, sg):
        corpus = random.permuted(np.tile(np.arange(512), (20, 1)), axis=1)
        for settings, guess in (
            ({"negative": 7}, 8 * np.log(2)),
            ({"hs": 1, "negative": 0}, np.log(512)),
            ({"softmax": True}, np.log(512)),
        ):
            losses = small_model(corpus, sg=sg, epochs=2, **settings, **STILL).losses
            assert losses == pytest.approx([guess] * 2, rel=0.005)

    def test_the_running_loss_adds_up_the_epochs_of_one_call(self, sentences):
        running = []
        note = On(epoch_end=lambda model: running.append(model.get_latest_training_loss()))
        model = small_model(sentences, epochs=3, compute_loss=True, callbacks=[note])
        np.testing.assert_allclose(running, np.cumsum(model.losses) * 360)
        model.train(sentences, total_examples=60, epochs=1)
        assert model.get_latest_training_loss() == pytest.approx(model.losses[3] * 360)
        model.build_vocab(sentences)
        assert model.losses == []
        assert small_model(sentences).get_latest_training_loss() == 0

    @pytest.mark.parametrize("own", [{1: 0.5}, None])
    def test_a_saved_attribute_of_that_name_is_kept(self, sentences, tmp_path, own):
        model = small_model(sentences)
        model.losses = own
        model.save(tmp_path / "m")
        model = Word2Vec.load(tmp_path / "m")
        model.train(sentences, total_examples=60, epochs=1)
        assert model.losses == own

    def test_an_epoch_with_no_example_has_no_loss(self):
        assert np.isnan(small_model([["alone"]], epochs=1).losses).all()


class TestEarlyStopping:
    def run(self, sentences, scores, **options):
        scores, seen = iter(scores), []
        stopping = EarlyStopping(lambda model: next(scores), **options)
        note = On(epoch_end=lambda m: seen.append([m.wv.vectors.copy(), m.syn1neg.copy()]))
        model = small_model(sentences, epochs=6, callbacks=[stopping, note])
        return model, stopping, seen

    @pytest.mark.parametrize(
        ("scores", "options", "epochs", "kept"),
        [
            ([1, 3, 2, 3, 9, 9], {}, 4, 1),
            ([1, 3, 2, 3, 9, 9], {"restore_best": False}, 4, 3),
            ([1, 3, 2, 3, 9, 9], {"patience": 3}, 6, 4),
            ([1, 1.1, 1.2, 9, 9, 9], {"min_delta": 0.5}, 3, 0),
            ([np.nan] * 6, {}, 2, 1),
        ],
    )
    def test_it_stops_and_keeps_the_best(self, sentences, scores, options, epochs, kept):
        model, stopping, seen = self.run(sentences, scores, **options)
        assert len(model.losses) == len(stopping.scores) == epochs
        np.testing.assert_array_equal([model.wv.vectors, model.syn1neg], seen[kept])
        model.train(sentences, total_examples=60, epochs=2)
        assert len(model.losses) == epochs + 2

    def test_by_default_it_follows_the_loss(self, sentences):
        for settings, epochs in ((STILL, 3), ({}, 10)):
            stopping = EarlyStopping(min_delta=0.05 if settings else 0)
            model = small_model(sentences * 5, epochs=10, sg=1, callbacks=[stopping], **settings)
            assert stopping.scores == [-loss for loss in model.losses]
            assert len(model.losses) == epochs


class TestCheckpoints:
    @pytest.mark.parametrize("settings", [{}, {"softmax": True}, {"hs": 1}], ids=str)
    @pytest.mark.parametrize(("every", "saved"), [(1, 3), (2, 2)])
    def test_a_resumed_run_ends_as_an_unbroken_one(
        self, sentences, tmp_path, settings, every, saved
    ):
        def fail(model):
            if len(model.losses) == 3:
                raise KeyboardInterrupt

        path, settings = tmp_path / "m", settings | {"sample": 0.01, "compute_loss": True}
        with pytest.raises(KeyboardInterrupt):
            small_model(
                sentences, callbacks=[Checkpoint(path, every), On(epoch_begin=fail)], **settings
            )
        model = Word2Vec.load(path)
        assert model.resume(sentences, callbacks=[Checkpoint(path, every)])[1] == (5 - saved) * 360
        whole = small_model(sentences, **settings)
        for finished in (model, Word2Vec.load(path)):
            assert finished.resume(sentences) == (0, 0)
            assert_same_model(finished, whole)
            assert finished.losses == whole.losses
            assert finished.get_latest_training_loss() == whole.get_latest_training_loss()
        assert os.listdir(tmp_path) == ["m"]

    @pytest.mark.parametrize("killed_after", [3, 4])
    def test_early_stopping_goes_on_where_it_was(self, sentences, tmp_path, killed_after):
        def callbacks():
            stopping = EarlyStopping(lambda model: [1, 5, 2, 1, 0, 9][len(model.losses) - 1])
            return [Checkpoint(tmp_path / "m"), stopping]

        def fail(model):
            if len(model.losses) == killed_after:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            small_model(
                sentences, epochs=6, callbacks=[On(epoch_begin=fail, train_end=fail), *callbacks()]
            )
        model = Word2Vec.load(tmp_path / "m")
        model.resume(sentences, callbacks=callbacks())
        saved = Word2Vec.load(tmp_path / "m")
        whole = small_model(sentences, epochs=6, callbacks=callbacks()[1:])
        assert len(model.losses) == 4
        assert_same_model(model, whole)
        assert_same_model(saved, whole)

    def test_a_kill_during_a_save_leaves_the_one_before(self, sentences, write, tmp_path):
        corpus, path = str(write(as_text(sentences))), str(tmp_path / "m")
        code = f"""
import os, signal
from w2vbench import Word2Vec
from w2vbench.callbacks import Checkpoint
os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)
Word2Vec(corpus_file={corpus!r}, callbacks=[Checkpoint({path!r})], **{SMALL})
"""
        assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
        model = Word2Vec.load(path)
        assert len(model.losses) == 1
        model.resume(corpus_file=corpus)
        assert_same_model(model, small_model(corpus_file=corpus))

    def test_what_cannot_work_is_refused_before_training(self, sentences, tmp_path):
        with pytest.raises(OSError, match="folder"):
            Checkpoint(tmp_path / "missing" / "m")
        with pytest.raises(ValueError, match="every"):
            Checkpoint(tmp_path / "m", every=0)
        with pytest.raises(ValueError, match="patience"):
            EarlyStopping(patience=0)
        with pytest.raises(RuntimeError, match="no training to resume"):
            small_model().resume(sentences)


@pytest.mark.parametrize("sg", [0, 1])
@pytest.mark.parametrize(
    "settings",
    [{}, {"hs": 1}, {"tie_vectors": True}, {"softmax": True}],
    ids=str,
)
def test_deterministic_threads_give_the_same_bits_on_any_cores(random, monkeypatch, sg, settings):
    monkeypatch.setattr("w2vbench.backends.cpu.softmax.PRODUCTS_PER_SHARD", 1)
    monkeypatch.setattr("w2vbench.backends.cpu.backend.WORDS_PER_REPLICA", 10_000)
    corpus = zipf_sentences(random, 2000, words=400)

    def train(cores, workers=3):
        monkeypatch.setattr("w2vbench._runtime.machine.usable_cores", lambda: cores)
        return small_model(corpus, sg=sg, epochs=1, workers=workers, deterministic=True, **settings)

    first, alone = train(4), train(4, workers=1)
    for other in (train(4), train(2), train(1)):
        assert_same_model(first, other)
        assert first.losses == other.losses
    assert (first.wv.vectors != alone.wv.vectors).any()
    assert first.losses == pytest.approx(alone.losses, rel=0.1)


def test_many_deterministic_workers_do_not_overshoot_on_a_small_vocabulary(random):
    steps = random.choice([-1, 1], (52_000, 40))
    walks = (random.integers(200, size=(52_000, 1)) + steps.cumsum(axis=1)) % 200
    one, many = (
        Word2Vec(walks, vector_size=32, epochs=1, workers=workers, deterministic=True)
        for workers in (1, 8)
    )
    assert many.log_likelihood(walks[:100]) > one.log_likelihood(walks[:100]) - 0.2
    assert many.losses[0] < 2 * one.losses[0]
