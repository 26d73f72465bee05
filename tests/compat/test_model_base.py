"""A model that is written outside the package, on the base that `Word2Vec` uses."""

import gensim.models
import numpy as np
import pytest
from builders import On, zipf_sentences

from w2vbench import Word2Vec
from w2vbench.callbacks import Checkpoint
from w2vbench.compat.base import EngineModel
from w2vbench.compat.registry import REPLACEMENTS

SETTINGS = {"vector_size": 16, "min_count": 1, "workers": 1, "epochs": 2}


class WholeWordFastText(EngineModel, gensim.models.FastText):
    _gensim_class = gensim.models.FastText

    def __init__(self, *args, **settings):
        self.losses = []
        with self._training_next():
            super().__init__(*args, max_n=0, bucket=0, **settings)

    def train(self, *args, **options):
        self.callbacks = ()
        return super().train(*args, **options)

    def _make_task(self):
        wv = self.wv
        return self._engine_state.tasks.read(self, wv.vectors_vocab, wv.vectors_vocab_lockf)


@pytest.fixture
def sentences(random):
    return zipf_sentences(random, 200)


def test_the_base_is_not_one_of_gensims_classes():
    assert not issubclass(EngineModel, gensim.utils.SaveLoad)


@pytest.mark.parametrize("options", [{}, {"sg": 1}, {"hs": 1, "negative": 0}], ids=str)
def test_it_trains_as_word2vec_does_from_the_same_weights(sentences, options):
    options = options | {"sorted_vocab": 0}  # gensim's order of equal counts depends on NumPy
    toy, plain = (kind(**SETTINGS, **options) for kind in (WholeWordFastText, Word2Vec))
    for model in (toy, plain):
        model.build_vocab(sentences)
    toy.wv.vectors_vocab[:] = plain.wv.vectors
    for model in (toy, plain):
        model.train(sentences, total_examples=len(sentences), epochs=2)
    assert toy.losses == plain.losses
    np.testing.assert_array_equal(toy.wv.vectors, plain.wv.vectors)


def test_it_gets_callbacks_and_saves_files_that_plain_gensim_opens(sentences, tmp_path):
    path = str(tmp_path / "toy.model")
    toy = WholeWordFastText(sentences=sentences, callbacks=[Checkpoint(path)], **SETTINGS)
    opened = gensim.models.FastText.load(path)
    assert type(opened) is gensim.models.FastText
    np.testing.assert_array_equal(opened.wv.vectors_vocab, toy.wv.vectors_vocab)


def test_once_it_is_registered_its_checkpoint_resumes(sentences, tmp_path, monkeypatch):
    monkeypatch.setitem(REPLACEMENTS, gensim.models.FastText, WholeWordFastText)
    path = str(tmp_path / "toy.model")

    def interrupt(model):
        if model.losses:
            raise KeyboardInterrupt

    callbacks = [Checkpoint(path), On(epoch_begin=interrupt)]
    with pytest.raises(KeyboardInterrupt):
        WholeWordFastText(sentences=sentences, callbacks=callbacks, **SETTINGS)
    loaded = WholeWordFastText.load(path)
    assert type(loaded) is WholeWordFastText
    loaded.resume(sentences)
    assert len(loaded.losses) == 2


def test_only_a_users_own_training_loop_is_refused(sentences):
    class OwnLoop(WholeWordFastText):
        def _do_train_job(self, *args):
            return 0, 0

    with pytest.raises(NotImplementedError, match="subclass gensim's FastText"):
        OwnLoop(sentences=sentences, **SETTINGS)
