"""Finds the words of a data set among a model's keys."""

from __future__ import annotations

import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence, Set
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.caching import cached_property
from w2vbench.backends.devices import check_device
from w2vbench.linalg import unit_rows
from w2vbench.search.topk import Rows

KEYS_PER_PASS = 1 << 14
SHOWN_KEYS = 3


def lower_case(word: str) -> str:
    """Return a word in lower case. `str.lower` alone would give the Turkish İ a second dot."""
    return word.replace("İ", "i").lower()


def turkish_lower_case(word: str) -> str:
    """Return a word in lower case by the Turkish rule, which turns I into a dotless i."""
    return lower_case(word.replace("I", "\u0131"))


class VocabLookup:
    """Finds words among the first `max_rows` keys of a model.

    A key's *spelling* is its text, in lower case if `case_insensitive`. Of keys with the same
    spelling, the first stands for all.
    """

    def __init__(
        self,
        keys: Iterable[Any],
        vectors: Floats,
        max_rows: int | None,
        case_insensitive: bool,
        device: str = "cpu",
    ) -> None:
        self.vectors = vectors
        self.device = check_device(device)  # where the vectors are searched
        # Lower case, because upper case would turn the German Maße into Masse.
        self._ignores_case = case_insensitive
        self._spellings: list[str | None] = []
        self._by_turkish: dict[str, str] = {}  # the spellings of keys that have a capital I
        unread = islice(keys, len(range(len(vectors))[:max_rows]))
        while part := list(islice(unread, KEYS_PER_PASS)):
            self._spellings += self._spell(part)
        rows = reversed(range(len(self._spellings)))
        self._first_rows = dict(zip(reversed(self._spellings), rows, strict=True))
        self._first_rows.pop(None, None)

    def _spell(self, keys: list[Any]) -> Iterable[str | None]:
        try:
            joined = "".join(keys)
        except TypeError:  # integer keys, or rows with no key
            texts = self._spell(list(map(str, keys)))
            return [None if key is None else text for key, text in zip(keys, texts, strict=True)]
        if not self._ignores_case:
            return keys
        if "I" in joined:
            self._by_turkish |= {turkish_lower_case(k): lower_case(k) for k in keys if "I" in k}
        return map(lower_case if "İ" in joined else str.lower, keys)

    def __len__(self) -> int:
        return len(self._first_rows)

    def examples(self) -> str:
        """Return the first few keys, for a message that shows how the model spells them."""
        shown = islice(filter(None, self._spellings), SHOWN_KEYS)
        return ", ".join(f"{key!r:.40}" for key in shown)

    @property
    def spellings(self) -> Set[str | None]:
        return self._first_rows.keys()

    def within(self, spellings: Container[str | None]) -> VocabLookup:
        """Return a lookup over the same rows that knows only the keys with these spellings."""
        kept = (word if word in spellings else None for word in self._spellings)
        narrowed = VocabLookup(kept, self.vectors, None, case_insensitive=False, device=self.device)
        narrowed._ignores_case, narrowed._by_turkish = self._ignores_case, self._by_turkish
        return narrowed

    def rows(self, words: Iterable[str]) -> NDArray[np.int64]:
        """Return the first row that has each word's spelling, or -1."""
        return np.fromiter(map(cache(self._row), words), np.int64)

    def rows_of(self, items: Iterable[Sequence[str]], width: int) -> NDArray[np.int64]:
        """Return the `rows` of items that have `width` words each, with shape (items, width)."""
        return self.rows(chain.from_iterable(items)).reshape(-1, width)

    def _row(self, word: str) -> int:
        found = (self._first_rows.get(spelling, -1) for spelling in self._ways_to_spell(word))
        return next((row for row in found if row >= 0), -1)

    def _ways_to_spell(self, word: str) -> Iterator[str | None]:
        """Yield the spellings that a word may have among the keys, the likeliest first."""
        yield lower_case(word) if self._ignores_case else word
        # An accent may be a character of its own, or not.
        for form in (unicodedata.normalize(name, word) for name in ("NFC", "NFD")):
            if self._ignores_case:
                turkish = turkish_lower_case(form)
                yield from (lower_case(form), turkish, self._by_turkish.get(turkish))
            else:
                yield form

    def units(self, rows: NDArray[np.int64]) -> Floats:
        """Return rows at length 1, in float64."""
        return unit_rows(self.vectors[rows].astype(float))

    @cached_property
    def labels(self) -> NDArray[np.int64]:
        """For each row, the first row with the same spelling, or -1 if it has no key."""
        size = len(self._spellings)
        if len(self) == size:
            return np.arange(size)
        firsts = (self._first_rows.get(word, -1) for word in self._spellings)
        return np.fromiter(firsts, np.int64, size)

    @cached_property
    def candidates(self) -> Rows:
        """The rows that have keys."""
        has_key = self.labels >= 0
        return range(len(has_key)) if has_key.all() else np.flatnonzero(has_key)


def all_known(rows: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return for each item, given the rows of its words, whether all its words are known."""
    return np.asarray((rows >= 0).all(axis=1))
