"""gensim's own tests, as installed, with our two classes in place of theirs."""

import types
import unittest

import gensim.models
import pytest
from gensim.models import keyedvectors
from gensim.test import test_keyedvectors, test_word2vec

import w2vbench

MODULES = (test_keyedvectors, test_word2vec)
LEFT_OUT = {
    "TestWord2VecSentenceIterators": "tests gensim's readers alone",
    "TestWord2VecScripts": "tests a script of gensim's",
    "test_method_in_bulk": "repeats another test, for calibration by hand",
    "test_evaluate_word_analogies": "expects similarity_function to make no difference",
}


def read_with_ours(cls, binary_chunk_size, **options):
    return cls.load_word2vec_format(**options)


REPLACEMENTS = {
    id(gensim.models.KeyedVectors): w2vbench.KeyedVectors,
    id(gensim.models.Word2Vec): w2vbench.Word2Vec,
    id(keyedvectors._load_word2vec_format): read_with_ours,
}


def ours(value):
    """Return our class for gensim's, and for a module of gensim's one that holds ours."""
    if isinstance(value, types.ModuleType) and value.__name__.startswith("gensim"):
        view = types.ModuleType("view")
        view.__getattr__ = lambda name: ours(getattr(value, name))
        return view
    return REPLACEMENTS.get(id(value), value)


@pytest.fixture(autouse=True)
def _our_classes(monkeypatch):
    for module in MODULES:
        for name, value in list(vars(module).items()):
            monkeypatch.setattr(module, name, ours(value))


def test_the_tests_get_our_classes():
    assert test_keyedvectors.KeyedVectors is w2vbench.KeyedVectors
    assert test_word2vec.word2vec.Word2Vec is w2vbench.Word2Vec


def suites():
    for module in MODULES:
        for name, suite in vars(module).items():
            if isinstance(suite, type) and issubclass(suite, unittest.TestCase):
                skipped = {
                    test: unittest.skip(reason)(lambda self: None)
                    for test, reason in LEFT_OUT.items()
                    if hasattr(suite, test)
                }
                if name not in LEFT_OUT:
                    yield name, type(name, (suite,), skipped)


globals().update(suites())
