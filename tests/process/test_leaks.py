"""A service that trains, saves and loads for days must not grow."""

import ctypes
import gc
import logging
import os
import sys
import tempfile
import threading

import numpy as np
import pytest
from builders import as_text, small_model
from subjects import LABELS, SENTENCES

from w2vbench import KeyedVectors, StarSpace, Word2Vec

STRETCHES, ROUNDS, WARM_UP = 5, 40, 12
OBJECTIVES = [{"sg": 1}, {"hs": 1}, {"softmax": True}, {"deterministic": True}]


class HeapFigures(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t) for name in [*"abcd", "mapped", "e", "f", "in_use", "g", "h"]
    )


def heap_bytes():
    """Unlike the resident size this is exact, and unlike tracemalloc it sees the kernels too."""
    measure = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if measure is None:
        return 0
    measure.restype = HeapFigures
    figures = measure()
    return figures.mapped + figures.in_use


def memory():
    # This cache holds thousands of attribute names, and takes long to fill.
    getattr(sys, "_clear_internal_caches", getattr(sys, "_clear_type_cache", None))()
    gc.collect()
    return heap_bytes(), sys.getallocatedblocks()


def handles(folder):
    # The helpers that queries share stay, and there is at most one for each core.
    threads = [it.name for it in threading.enumerate() if not it.name.startswith("w2vbench_")]
    assert threading.active_count() - len(threads) <= os.cpu_count()
    return threads, len(os.listdir("/dev/fd")), sorted(folder.rglob("*"))


def word2vec_round(number):
    corpus = {"corpus_file": "corpus.txt"} if number % 3 else {"sentences": SENTENCES[:40]}
    small_model(**corpus, **OBJECTIVES[number % 4], workers=2, epochs=2).save("m", sep_limit=100)
    Word2Vec.load("m").train(SENTENCES[:40], total_examples=40, epochs=1)


def vectors_round(number):
    vectors = KeyedVectors.load("vectors")
    vectors.save_word2vec_format("v.gz", binary=number % 2)
    KeyedVectors.load_word2vec_format("v.gz", binary=number % 2).save_safetensors("v")
    loaded = KeyedVectors.load_safetensors("v")
    loaded.most_similar_batch(loaded.get_mean_vectors(SENTENCES[:5]))
    loaded.save("v.kv")


def starspace_round(number):
    model = StarSpace(dim=8, epochs=1, workers=2, buckets=1000)
    model.train(texts=SENTENCES[:40], labels=LABELS[:40]).save("s")
    StarSpace.load("s").predict(SENTENCES[:5])


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("one_round", [word2vec_round, vectors_round, starspace_round])
def test_many_rounds_leave_nothing_behind(one_round, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # So that a small corpus gets threads and a temporary file, as a large one does.
    monkeypatch.setattr("w2vbench.backends.cpu.backend.WORDS_PER_THREAD", 100)
    monkeypatch.setattr("w2vbench.backends.cpu.backend.WORDS_PER_REPLICA", 100)
    monkeypatch.setattr("w2vbench.backends.cpu.backend.SYNC_ROUNDS", 2)
    monkeypatch.setattr("w2vbench.corpus.temp_array.SPILL_BYTES", 100)
    caplog.set_level(logging.ERROR)  # or pytest would keep the warnings of every round
    (tmp_path / "corpus.txt").write_text(as_text(SENTENCES[:40]))
    small_model(SENTENCES).wv.save("vectors")

    for number in range(WARM_UP):
        one_round(number)
    before, sizes = handles(tmp_path), [memory()]
    for _ in range(STRETCHES):
        for number in range(ROUNDS):
            one_round(number)
        assert handles(tmp_path) == before  # without waiting for the garbage collector
        sizes.append(memory())
    # A leak shows in every stretch. Python's own tables and caches grow in a few.
    heap_growth, object_growth = np.diff(sizes, axis=0).min(axis=0)
    assert heap_growth < 256 * ROUNDS, sizes
    assert object_growth < ROUNDS, sizes
