"""Turns each kind of input into the `Model` that data sets score."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from w2vbench._runtime.arrays import Floats
from w2vbench.scoring.lookup import VocabLookup
from w2vbench.vector_files import VectorFile

ROWS_PER_CHECK = 1 << 14


@dataclass(frozen=True)
class Model:
    """A model's vectors by spelling, and its word frequencies."""

    words: VocabLookup
    frequencies: Floats  # each row's share of the corpus's words
    has_counts: bool  # if not, the frequencies follow Zipf's law by row

    def within(self, spellings: Container[str | None]) -> Model:
        """Return the model restricted to the words with these spellings."""
        return Model(self.words.within(spellings), self.frequencies, self.has_counts)

    def with_frequencies_of(self, other: Model) -> Model:
        """Return the model with the word frequencies of another that has the same spellings."""
        frequencies, spellings = self.frequencies.copy(), list(filter(None, self.words.spellings))
        frequencies[self.words.rows(spellings)] = other.frequencies[other.words.rows(spellings)]
        return Model(self.words, frequencies, other.has_counts)


def as_model(
    name: str, source: Any, max_rows: int | None, case_insensitive: bool, device: str = "cpu"
) -> Model:
    """Return a `Model` of a path, a `VectorFile`, or a `KeyedVectors` or `Word2Vec`."""
    if isinstance(source, (str, os.PathLike)):
        source = VectorFile(source)
    if is_file := isinstance(source, VectorFile):
        source = source.load(max_rows)
    source = getattr(source, "wv", source)
    keys, vectors, counts = source.index_to_key, source.vectors, source.expandos.get("count", ())
    del source  # for a file, this frees an index as large as the one that is built below
    size = min(len(keys), max_rows or len(keys))
    if not size:
        raise ValueError(f"{name} has no vectors")
    for start in range(0, size, ROWS_PER_CHECK):
        is_finite = np.isfinite(vectors[start : min(start + ROWS_PER_CHECK, size)]).all(axis=1)
        if not is_finite.all():
            key = keys[start + int(is_finite.argmin())]
            raise ValueError(f"{name}: the vector of {key!r} is not finite")

    counts = np.asarray(counts[:size], float)
    # Loading a word2vec file makes up counts that fall by one from row to row.
    has_counts = bool(len(counts) == size and counts.any() and (np.diff(counts) != -1).any())
    if not has_counts:
        counts = 1 / np.arange(1, size + 1)
    words = VocabLookup(_drain(keys) if is_file else keys, vectors, size, case_insensitive, device)
    return Model(words, counts / counts.sum(), has_counts)


def _drain(keys: list[Any]) -> Iterator[Any]:
    """Yield the keys and empty the list, so that millions are not held in two spellings."""
    keys.reverse()
    while keys:
        yield keys.pop()
