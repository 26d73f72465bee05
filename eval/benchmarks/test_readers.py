"""Every reader of corpora, vectors and data sets, and the writers of vectors."""

import gzip
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from gensim.models.word2vec import LineSentence
from gensim.test.utils import datapath
from workloads import random_vectors, write_zipf_text

from w2vbench import KeyedVectors, Word2Vec
from w2vbench.scoring.analogy_files import read_analogies, read_rated_relations, read_relations
from w2vbench.scoring.pair_files import read_pairs

TOKENS, ROWS = 500_000, 20_000
FORMATS: dict[str, tuple[Any, Any]] = {
    "text": (KeyedVectors.save_word2vec_format, KeyedVectors.load_word2vec_format),
    "binary": (
        partial(KeyedVectors.save_word2vec_format, binary=True),
        partial(KeyedVectors.load_word2vec_format, binary=True),
    ),
    "gensim": (KeyedVectors.save, KeyedVectors.load),
    "safetensors": (KeyedVectors.save_safetensors, KeyedVectors.load_safetensors),
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory: pytest.TempPathFactory) -> dict[str, dict[str, Any]]:
    path = Path(write_zipf_text(tmp_path_factory.mktemp("corpus") / "a.txt", TOKENS, 20_000))
    packed = path.with_suffix(".gz")
    packed.write_bytes(gzip.compress(path.read_bytes(), 1))
    sentences = list(LineSentence(str(path)))
    return {
        "file": {"corpus_file": path},
        "gzip": {"corpus_file": packed},
        "lists": {"corpus_iterable": sentences},
        "array": {"corpus_iterable": np.array([[int(w[1:]) for w in line] for line in sentences])},
    }


@pytest.fixture(scope="module")
def vectors() -> Any:
    return random_vectors(ROWS, 100)[1]


@pytest.mark.parametrize("source", ["file", "gzip", "lists", "array"])
def test_counting(benchmark: Any, sources: dict[str, dict[str, Any]], source: str) -> None:
    assert benchmark(Word2Vec().scan_vocab, **sources[source])[0] == TOKENS


@pytest.mark.parametrize("name", FORMATS)
def test_loading(benchmark: Any, vectors: Any, tmp_path: Path, name: str) -> None:
    save, load = FORMATS[name]
    save(vectors, tmp_path / name)
    assert len(benchmark(load, tmp_path / name)) == ROWS


@pytest.mark.parametrize("name", FORMATS)
def test_saving(benchmark: Any, vectors: Any, tmp_path: Path, name: str) -> None:
    benchmark(FORMATS[name][0], vectors, tmp_path / name)
    assert (tmp_path / name).stat().st_size > vectors.vectors.nbytes


def test_pairs(benchmark: Any) -> None:
    assert len(benchmark(read_pairs, datapath("simlex999.txt"))) == 999


def test_analogies(benchmark: Any) -> None:
    assert len(benchmark(read_analogies, datapath("questions-words.txt"))) == 14


def test_relations(benchmark: Any, tmp_path: Path) -> None:
    (path := tmp_path / "a.txt").write_text("word\tsome/right/answers\n" * 2000)
    assert len(benchmark(read_relations, [path])[0].pairs) == 2000


def test_rated_relations(benchmark: Any, tmp_path: Path) -> None:
    (paradigms := tmp_path / "a.txt").write_text("1, a, KIND, Name, flower:tulip")
    (ratings := tmp_path / "GoldRatings-1a.txt").write_text(' 12.0 "tool:saw"\n' * 2000)
    assert len(benchmark(read_rated_relations, paradigms, [ratings])[0].pairs) == 2000
