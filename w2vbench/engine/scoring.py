"""Scores vectors on similarity and analogy sets."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from w2vbench.arrays import Floats
from w2vbench.engine.datasets import Pair
from w2vbench.engine.rows import unit_rows
from w2vbench.engine.search import Queries, best_rows

QUESTIONS_PER_PASS = 1 << 15  # bounds the memory of a search


class Words:
    """The first rows of a model, found by the words of a data set."""

    def __init__(
        self, keys: Sequence[Any], vectors: Floats, most: int | None, case_insensitive: bool
    ) -> None:
        self.vectors = vectors
        # Lower case, because upper case would turn the German Maße into Masse.
        self._fold = str.lower if case_insensitive else str
        keys = keys[:most]
        self._spellings: list[str | None]
        try:
            self._spellings = list(map(str.lower if case_insensitive else str.__str__, keys))
        except TypeError:  # integer keys, or rows with no key
            self._spellings = [None if key is None else self._fold(str(key)) for key in keys]
        rows = reversed(range(len(keys)))
        self._first_rows = dict(zip(reversed(self._spellings), rows, strict=True))

    def rows_of(self, items: Sequence[Sequence[str]], width: int) -> NDArray[np.int64]:
        """Return the first row that has each word's spelling, or -1."""
        row_of = cache(lambda word: self._first_rows.get(self._fold(word), -1))
        rows = map(row_of, chain.from_iterable(items))
        return np.fromiter(rows, np.int64, len(items) * width).reshape(-1, width)

    def searchable(self) -> tuple[range | NDArray[np.int64], NDArray[np.int64]]:
        """Return the rows that have keys, and for every row the first of the same spelling."""
        size = len(self._spellings)
        if len(self._first_rows) == size and None not in self._first_rows:
            return range(size), np.arange(size)
        firsts = np.fromiter(map(self._first_rows.get, self._spellings), np.int64, size)
        keyless = self._first_rows.get(None)
        return range(size) if keyless is None else np.flatnonzero(firsts != keyless), firsts


class PairScore(NamedTuple):
    pearson: Any  # SciPy's results: a statistic and its p-value
    spearman: Any
    known: int
    total: int


def score_pairs(words: Words, pairs: Sequence[Pair], unknown_as_zero: bool = False) -> PairScore:
    rows = words.rows_of([pair[:2] for pair in pairs], 2)
    is_known = (rows >= 0).all(axis=1)
    first, second = (unit_rows(words.vectors[side].astype(float)) for side in rows[is_known].T)
    cosines = np.zeros(len(pairs))
    # Rounded, so that equal cosines tie however they were summed.
    cosines[is_known] = np.einsum("ij,ij->i", first, second).round(12)
    used = is_known | unknown_as_zero
    if used.sum() < 2:
        raise ValueError(f"{len(pairs) - used.sum()} of the {len(pairs)} pairs have unknown words")
    gold = np.array([pair.score for pair in pairs])[used]
    return PairScore(
        stats.pearsonr(gold, cosines[used]),
        stats.spearmanr(gold, cosines[used]),
        int(is_known.sum()),
        len(pairs),
    )


class AnalogyScore(NamedTuple):
    is_known: NDArray[np.bool_]  # for each question: the model has all four words
    is_correct: NDArray[np.bool_]


def score_analogies(
    words: Words, questions: Sequence[Sequence[str]], multiply: bool = False
) -> AnalogyScore:
    """Answer by 3CosAdd or 3CosMul. No spelling of a question's three words may be its answer."""
    rows = words.rows_of(questions, 4)
    is_known = rows.min(axis=1) >= 0
    is_correct = np.zeros(len(rows), bool)
    candidates, spellings = words.searchable()
    known = np.flatnonzero(is_known)
    for start in range(0, len(known), QUESTIONS_PER_PASS):
        asked = known[start : start + QUESTIONS_PER_PASS]
        given = np.ascontiguousarray(rows[asked][:, [1, 2, 0]])
        # Questions share few words, so each word's cosines are computed once and then added.
        distinct, members = np.unique(given, return_inverse=True)
        terms = unit_rows(words.vectors[distinct].astype(np.float32))
        queries = Queries(
            terms.astype(np.float32), members.reshape(-1, 3).astype(np.int32), given, 2, multiply
        )
        answers = best_rows(words.vectors, queries, candidates, 1, spellings)[0][:, 0]
        is_correct[asked] = (answers >= 0) & (spellings[answers] == rows[asked, 3])
    return AnalogyScore(is_known, is_correct)
