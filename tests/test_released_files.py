"""What a released version saved must open in every later one.

Each file is put together here from plain values, as that version laid it out, and with none of
today's code for writing. So add a case for a new layout, and never change an old one. Version 1 of
the safetensors layouts and of baselines is pinned in the same way, beside their other tests.
"""

import json
import pickle
import sys
import types

import gensim.models
import numpy as np
import pytest

from w2vbench import KeyedVectors, StarSpace, Word2Vec
from w2vbench.callbacks import EarlyStopping
from w2vbench.eval.trial import Trial, run_trial


@pytest.fixture
def theirs(sentences):
    """A model of gensim's class with the attributes that ours add, which is what `save` wrote."""
    model = gensim.models.Word2Vec(sentences, vector_size=8, min_count=1, epochs=3, workers=1)
    vars(model).update(
        unk_token="the",
        encoding="latin-1",
        deterministic=True,
        softmax=True,
        tie_vectors=False,
        losses=[4.0, 3.5],
        stop_training=False,
    )
    model.wv.unk_token = "the"
    return model


def assert_whole(model, theirs):
    assert (type(model), type(model.wv)) == (Word2Vec, KeyedVectors)
    assert (model.softmax, model.deterministic, model.encoding) == (True, True, "latin-1")
    assert model.losses == [4.0, 3.5]
    np.testing.assert_array_equal(model.wv["never seen"], theirs.wv["the"])
    np.testing.assert_array_equal(model.wv.vectors, theirs.wv.vectors)
    np.testing.assert_array_equal(model.syn1neg, theirs.syn1neg)


def test_a_model_with_marked_side_files(theirs, tmp_path):
    theirs.save(str(tmp_path / "model"), sep_limit=50)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes() + b"\nw2vbench set " + b"5f" * 16)
    assert (tmp_path / "model.wv.vectors.npy").exists()
    assert_whole(Word2Vec.load(tmp_path / "model"), theirs)


def test_a_checkpoint_goes_on_with_its_early_stopping(theirs, sentences, tmp_path):
    best = [theirs.wv.vectors + 1, theirs.syn1neg + 1]
    theirs.unfinished_training = {
        "epochs_done": 2,
        "examples": 60,
        "words": 360,
        "callback 0": {"scores": [5.0, 4.0], "best_epoch": 0, "weights": best},
    }
    theirs.save(str(tmp_path / "model"))
    model, stopping = Word2Vec.load(tmp_path / "model"), EarlyStopping(lambda model: 3)
    assert model.resume(sentences, callbacks=[stopping])[1] == 360
    assert stopping.scores == [5, 4, 3]
    np.testing.assert_array_equal(model.wv.vectors, best[0])


def test_pretrained_vectors_that_await_their_corpus(theirs, sentences, tmp_path):
    marks = np.ones(len(theirs.wv), bool)
    theirs.wv.expandos |= {"count": marks * 1, "awaits_warm_up": marks, "awaits_counts": marks}
    theirs.save(str(tmp_path / "model"))
    model = Word2Vec.load(tmp_path / "model")
    model.train(sentences, epochs=1)
    assert model.wv.get_vecattr("the", "count") == 80
    assert not any(name.startswith("awaits") for name in model.wv.expandos)


class OldPickle:
    """Pickles objects under the names that their classes had, whether those still exist or not."""

    def __init__(self):
        self.modules = {}

    def object(self, name, state):
        path, _, name = name.rpartition(".")
        module = self.modules.setdefault(path, types.ModuleType(path))
        made = vars(module).setdefault(name, type(name, (), {"__module__": path}))()
        vars(made).update(state)
        return made

    def read_back(self, value):
        with pytest.MonkeyPatch.context() as patch:
            for path, module in self.modules.items():
                patch.setitem(sys.modules, path, module)
            data = pickle.dumps(value, 4)
        return pickle.loads(data)


def test_a_model_that_pickle_or_joblib_wrote(theirs):
    old = OldPickle()
    wv = old.object("w2vbench.compat.keyedvectors.KeyedVectors", vars(theirs.wv))
    model = old.object("w2vbench.compat.word2vec.Word2Vec", vars(theirs) | {"wv": wv})
    assert_whole(old.read_back(model), theirs)


def test_a_starspace_model_that_pickle_or_joblib_wrote():
    old, table = OldPickle(), np.zeros((3, 16), np.float32)
    table[:, 0] = 1, 2, 3
    tokens = {"words": ["up"], "labels": ["a", 7], "buckets": np.uint32([]), "bucket_count": 9}
    dictionary = old.object("w2vbench.starspace.dictionary.Dictionary", tokens)
    space = {"dictionary": dictionary, "dim": 1, "tables": (table,)}
    settings = {"dim": 1, "similarity": "dot"}
    state = {
        "settings": old.object("w2vbench.starspace.settings.Settings", settings),
        "_space": old.object("w2vbench.starspace.space.Space", space),
        "kinds": ["tagging"],
        "file_format": "fastText",
        "history": [],
        "_cache": {},
    }
    model = old.read_back(old.object("w2vbench.starspace.model.StarSpace", state))
    assert type(model) is StarSpace
    assert model.predict(["up"]) == [[(7, pytest.approx(3))]]


def test_a_kept_run_of_version_1(write, tmp_path):
    figures = {
        "seconds": 3.0,
        "listing_seconds": 0.0,
        "vocabulary_seconds": 1.0,
        "corpus_words": 360,
        "words_read": 1800,
        "peak_bytes": 10**8,
        "losses": [4.0],
    }
    write(json.dumps({"version": 1, "trial": {}, "measurement": figures}), "result.json")
    write("", "vectors.safetensors")
    kept = run_trial(Trial("w2vbench", "corpus_file", "gone.txt", {}), tmp_path)
    assert {name: getattr(kept, name) for name in figures} == figures
