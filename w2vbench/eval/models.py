"""Vectors as the evaluation sees them."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from w2vbench._runtime.arrays import Floats
from w2vbench.scoring.lookup import VocabLookup
from w2vbench.vector_files import VectorFile

CHECKED_ROWS = 1 << 14  # at a time


@dataclass(frozen=True)
class Model:
    words: VocabLookup
    shares: Floats  # of the corpus, for each row
    has_counts: bool  # if not, the shares follow Zipf's law by row

    def within(self, spellings: Container[str | None]) -> Model:
        return Model(self.words.within(spellings), self.shares, self.has_counts)

    def with_shares_of(self, other: Model) -> Model:
        """Take the word frequencies of a model that has the same spellings."""
        shares, spellings = self.shares.copy(), list(filter(None, self.words.spellings))
        shares[self.words.rows(spellings)] = other.shares[other.words.rows(spellings)]
        return Model(self.words, shares, other.has_counts)


def as_model(
    name: str, source: Any, most: int | None, case_insensitive: bool, device: str = "cpu"
) -> Model:
    """Take a path, a `VectorFile`, or either library's `KeyedVectors` or `Word2Vec`."""
    if isinstance(source, (str, os.PathLike)):
        source = VectorFile(source)
    if is_own := isinstance(source, VectorFile):
        source = source.load(most)
    source = getattr(source, "wv", source)
    keys, vectors, counts = source.index_to_key, source.vectors, source.expandos.get("count", ())
    del source  # of a file, this frees an index as large as the one that is built below
    size = min(len(keys), most or len(keys))
    if not size:
        raise ValueError(f"{name} has no vectors")
    for start in range(0, size, CHECKED_ROWS):
        is_finite = np.isfinite(vectors[start : min(start + CHECKED_ROWS, size)]).all(axis=1)
        if not is_finite.all():
            key = keys[start + int(is_finite.argmin())]
            raise ValueError(f"{name}: the vector of {key!r} is not finite")

    counts = np.asarray(counts[:size], float)
    # Loading a word2vec file makes up counts that fall by one from row to row.
    has_counts = bool(len(counts) == size and counts.any() and (np.diff(counts) != -1).any())
    if not has_counts:
        counts = 1 / np.arange(1, size + 1)
    words = VocabLookup(_drain(keys) if is_own else keys, vectors, size, case_insensitive, device)
    return Model(words, counts / counts.sum(), has_counts)


def _drain(keys: list[Any]) -> Iterator[Any]:
    """Free each key once it is read, so that millions are not held in two spellings."""
    keys.reverse()
    while keys:
        yield keys.pop()
