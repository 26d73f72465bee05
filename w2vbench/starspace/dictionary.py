"""Gives words, labels and n-grams their rows, in that order."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, repeat

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import count_ids
from w2vbench._runtime.arrays import Ids
from w2vbench._runtime.caching import cached_property
from w2vbench.starspace.bags import Bags, Examples, Indices, Mask, joined_ranges, starts_for
from w2vbench.starspace.reading import ParsedData
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.tasks import Name
from w2vbench.starspace.tokens import Role

MAX_ROWS = (1 << 31) - 1


@dataclass(frozen=True, eq=False)
class Dictionary:
    """A model's words, labels and n-gram buckets, in the order of their rows.

    Only the buckets that occurred at least `min_ngram_count` times in training have a row.
    """

    words: list[Name] = field(default_factory=list)
    labels: list[Name] = field(default_factory=list)
    buckets: Ids = field(default_factory=lambda: np.empty(0, np.uint32))
    bucket_count: int = 0  # the number of buckets that n-grams were hashed into

    def __len__(self) -> int:
        return len(self.words) + len(self.labels) + len(self.buckets)

    @property
    def word_rows(self) -> slice:
        return slice(0, len(self.words))

    @property
    def label_rows(self) -> slice:
        return slice(len(self.words), len(self.words) + len(self.labels))

    def has_label(self, name: object) -> bool:
        """Tell whether a value, of any type, is one of the labels."""
        return isinstance(name, (str, int, np.integer)) and name in self._row_by_name[Role.LABEL]

    def extended(
        self,
        used: Mapping[ParsedData, Mask],
        with_ngrams: Collection[ParsedData],
        settings: Settings,
    ) -> "Dictionary":
        """Return a copy with the new tokens and buckets that are frequent enough.

        Only the bags that `used` marks are counted, and n-grams only in `with_ngrams`. New tokens
        follow the old ones, the most frequent first.
        """
        counts = {Role.WORD: dict[Name, int](), Role.LABEL: dict[Name, int]()}
        by_bucket = np.zeros(settings.buckets if with_ngrams else 0, np.int64)
        for parsed, is_used in used.items():
            by_token = np.zeros(len(parsed.tokens.names), np.int64)
            count_ids(parsed.examples.bags.taken(is_used).ids, by_token)
            for role, counter in counts.items():
                has_role = parsed.tokens.roles == role
                _add_counts(counter, parsed.tokens.named(has_role), by_token[has_role].tolist())
            if parsed in with_ngrams:
                count_ids(parsed.ngrams.taken(is_used).ids, by_bucket)
        is_new = by_bucket >= settings.min_ngram_count
        is_new[self.buckets[self.buckets < len(is_new)]] = False
        grown = Dictionary(
            _with_frequent(self.words, counts[Role.WORD], settings.min_count),
            _with_frequent(self.labels, counts[Role.LABEL], settings.min_label_count),
            np.concatenate([self.buckets, np.flatnonzero(is_new).astype(np.uint32)]),
            settings.buckets,
        )
        if len(grown) > MAX_ROWS:
            raise ValueError(f"a model may have {MAX_ROWS:,} rows; raise min_count")
        return grown

    def rows_in(self, grown: "Dictionary") -> Indices:
        """Return where each row is in a dictionary that `extended` made of this one."""
        firsts = 0, grown.label_rows.start, grown.label_rows.stop
        sizes = len(self.words), len(self.labels), len(self.buckets)
        return joined_ranges(np.array(firsts), np.array(sizes))

    def encode(self, parsed: ParsedData, with_ngrams: bool = True) -> Examples:
        """Return the examples with each id replaced by its row. What has no row is dropped."""
        tokens = parsed.tokens
        rows = np.full(len(tokens.names), -1, np.int32)
        for role, known in self._row_by_name.items():
            has_role = tokens.roles == role
            names = tokens.named(has_role)
            rows[has_role] = np.fromiter(map(known.get, names, repeat(-1)), np.int32)
        bags = parsed.examples.bags.translated(rows)
        if with_ngrams and len(self.buckets):
            bags = bags.with_more(self._ngram_rows(parsed, bags))
        return replace(parsed.examples, bags=bags)

    def _ngram_rows(self, parsed: ParsedData, known: Bags) -> Bags:
        last = len(self._row_by_bucket) - 1
        ngrams = replace(parsed.ngrams, ids=np.minimum(parsed.ngrams.ids, last))
        ngrams = ngrams.translated(self._row_by_bucket)
        # Drop the n-grams of bags with no known word: they have a row only by a hash collision.
        has_word, sizes = known.sizes > 0, ngrams.sizes
        if not sizes[~has_word].any():
            return ngrams
        return Bags(ngrams.taken(has_word).ids, starts_for(sizes * has_word))

    @cached_property
    def _row_by_name(self) -> dict[Role, dict[Name, int]]:
        return {
            Role.WORD: dict(zip(self.words, count())),
            Role.LABEL: dict(zip(self.labels, count(len(self.words)))),
        }

    @cached_property
    def _row_by_bucket(self) -> NDArray[np.int32]:
        """Each bucket's row, or -1. The last entry is -1, and stands for all higher buckets."""
        rows = np.full(int(self.buckets.max()) + 2, -1, np.int32)
        rows[self.buckets] = np.arange(self.label_rows.stop, len(self))
        return rows


def _add_counts(counts: dict[Name, int], names: list[Name], amounts: list[int]) -> None:
    if not counts:  # one fast update is enough, unless a name comes twice
        counts.update(zip(names, amounts, strict=True))
        if len(counts) == len(names):
            return
        counts.clear()
    for name, amount in zip(names, amounts, strict=True):
        counts[name] = counts.get(name, 0) + amount


def _with_frequent(old: list[Name], counts: dict[Name, int], min_count: int) -> list[Name]:
    amounts = np.fromiter(counts.values(), np.int64, len(counts))
    order = np.argsort(-amounts, kind="stable")[: np.count_nonzero(amounts >= max(min_count, 1))]
    frequent = list(map(list(counts).__getitem__, order.tolist()))
    return list(dict.fromkeys(old + frequent)) if old else frequent
