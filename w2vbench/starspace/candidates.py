"""What queries are matched against: the model's labels, or a list of documents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from w2vbench._bags import token_keys
from w2vbench._runtime.caching import cached_property
from w2vbench.linalg import lengths, unit_rows
from w2vbench.search.topk import best_rows, plain_queries
from w2vbench.starspace.bags import Float32s, Indices, joined_ranges
from w2vbench.starspace.reading import ParsedData
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.space import EmbeddingTables, Side, side_totals
from w2vbench.starspace.tasks import Name
from w2vbench.starspace.tokens import Role, plain_names

# A bag's or a side's key is the sum of the hashes of its labels and its weighted words. It is the
# same in any input, whether the dictionary knows its tokens or not, and in any process.
Keys = NDArray[np.uint64]

QUERIES_PER_SEARCH = 2048
ENTRIES_PER_SEARCH = 1 << 22  # limits the queries of a search times their hits and hidden rows


def cumulative_keys(parsed: ParsedData, with_words: bool = True) -> Keys:
    """Return the cumulative sum of the bags' keys, from 0, so that differences give the keys.

    Unless `with_words` is set, the bags that hold the examples' words count as 0.
    """
    tokens, bags = parsed.tokens, parsed.examples.bags
    first = 0 if with_words else bags.starts[len(parsed.examples)]
    ids, keys = bags.ids[first:], np.zeros(len(tokens.names), np.uint64)
    is_used = np.zeros(len(keys), bool)
    is_used[ids] = True
    for role in (Role.WORD, Role.LABEL):
        chosen = is_used & (tokens.roles == role)
        keys[chosen] = token_keys(tokens.named(chosen), role)
    keys = keys[ids]
    if bags.weights is not None:
        bits = bags.weights[first:].view(np.uint32) ^ np.float32(1).view(np.uint32)
        bits = (bits ^ bits >> 16) * (tokens.roles[ids] == Role.WORD)
        keys *= 2 * bits.astype(np.uint64) + 1
    cumulative = np.concatenate([np.zeros(1, np.uint64), np.cumsum(keys)])
    return cumulative[np.maximum(bags.starts - first, 0)]


@dataclass(frozen=True, eq=False)
class Candidates:
    """The vectors that queries are ranked against, with the name of each."""

    vectors: Float32s
    names: Sequence[Name]  # labels, or the indices of documents in their list
    document_keys: Keys | None = None  # None for labels

    @classmethod
    def of_labels(cls, embeddings: EmbeddingTables, settings: Settings) -> Candidates:
        """Return all of a model's labels, as targets."""
        if not embeddings.dictionary.labels:
            raise ValueError("the model has no labels, so it needs candidates (a basedoc) to rank")
        rows = embeddings.vectors(Side.TARGET)[embeddings.dictionary.label_rows]
        return cls._of_rows(rows, embeddings.dictionary.labels, settings)

    @classmethod
    def of_tokens(cls, embeddings: EmbeddingTables, settings: Settings) -> Candidates:
        """Return all words, and all labels with their prefix, as queries."""
        dictionary = embeddings.dictionary
        names = dictionary.words + [f"{settings.label_prefix}{name}" for name in dictionary.labels]
        return cls._of_rows(embeddings.vectors(Side.QUERY)[: len(names)], names, settings)

    @classmethod
    def _of_rows(cls, rows: Float32s, names: list[Name], settings: Settings) -> Candidates:
        vectors = np.array(rows)
        if settings.similarity == "cosine":
            unit_rows(vectors, in_place=True)
        return cls(vectors, names)

    @classmethod
    def of_documents(
        cls, embeddings: EmbeddingTables, settings: Settings, parsed: ParsedData
    ) -> Candidates:
        """Embed each example as a target, unless it has no known feature."""
        raw = parsed.examples
        if raw.weights is not None:  # as in labelDoc, a document's weight scales its features
            bags = raw.bags.scaled(raw.by_bag(raw.weights))
            parsed = replace(parsed, examples=replace(raw, bags=bags))
        examples = embeddings.dictionary.encode(parsed)
        sides = examples.as_sides()
        indices = np.flatnonzero(side_totals(examples.bags.starts, sides))
        if not len(indices):
            raise ValueError(f"{parsed.source}: no candidate has a feature that the model knows")
        vectors = embeddings.embed(examples.bags, sides[indices], Side.TARGET, settings)
        return cls(vectors, indices.tolist(), side_totals(cumulative_keys(parsed), sides[indices]))

    def among(self, labels: Sequence[Name]) -> Candidates:
        """Return only these of the labels. Those that the model does not know are left out."""
        rows = np.unique(self.find(token_keys(plain_names(labels, "label"), Role.LABEL)))
        rows = rows[rows >= 0]
        if not len(rows):
            raise ValueError("no candidate is a label that the model knows")
        return Candidates(self.vectors[rows], [self.names[row] for row in rows.tolist()])

    def distinct(self) -> Candidates:
        """Return the candidates with only the first copy of each document."""
        if self.document_keys is None:
            return self
        firsts = np.sort(np.unique(self.document_keys, return_index=True)[1])
        names = [self.names[row] for row in firsts.tolist()]
        return Candidates(self.vectors[firsts], names, self.document_keys[firsts])

    def find(self, keys: Keys) -> Indices:
        """Return the first row that has each key, or -1."""
        known, rows = self._sorted_keys
        indices = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        return np.where(known[indices] == keys, rows[indices], -1)

    def best(
        self, queries: Float32s, k: int, hidden: Indices | None = None, spans: Indices | None = None
    ) -> tuple[Indices, Float32s]:
        """Return each query's best `k` rows, padded with -1, and their dot products.

        Query q skips the rows `hidden[start:stop]` for each (start, stop) in `spans[q]`.
        """
        rows, length = self._on_a_sphere
        k = min(k, len(rows))
        found, scores = np.empty((len(queries), k), np.int64), np.empty((len(queries), k), "f")
        max_hidden = 0 if spans is None else np.diff(spans).sum(axis=1).max(initial=0)
        size = min(QUERIES_PER_SEARCH, ENTRIES_PER_SEARCH // (k + int(max_hidden)) + 1)
        for start in range(0, len(queries), size):
            piece = slice(start, start + size)
            terms = np.zeros((len(queries[piece]), rows.shape[1]), np.float32)
            terms[:, :-1] = queries[piece] * length
            skipped = None if hidden is None or spans is None else _padded(hidden, spans[piece])
            searches = plain_queries(terms, skipped)
            found[piece], scores[piece] = best_rows(
                rows, searches, range(len(rows)), k, self._firsts
            )
        return found, scores

    @cached_property
    def _on_a_sphere(self) -> tuple[Float32s, float]:
        """The vectors with an extra column that gives them all the same length, and that length.

        The top-k search ranks by cosine, which for such rows is the order of the dot products.
        """
        sizes = lengths(self.vectors).astype(np.float64)
        rest = np.sqrt(sizes.max() ** 2 - sizes**2)
        return np.column_stack([self.vectors, rest.astype(np.float32)]), float(sizes.max())

    @cached_property
    def _firsts(self) -> Indices | None:
        """The row of each document's first copy, so that hiding one hides its copies too."""
        return None if self.document_keys is None else self.find(self.document_keys)

    @cached_property
    def _sorted_keys(self) -> tuple[Keys, Indices]:
        keys = self.document_keys
        if keys is None:
            keys = token_keys(list(self.names), Role.LABEL)
        return np.unique(keys, return_index=True)


def _padded(values: Indices, spans: Indices) -> Indices:
    """Return a row of the values in each query's spans, padded with -1."""
    sizes = spans[..., 1] - spans[..., 0]
    totals = sizes.sum(axis=1)
    rows = np.full((len(spans), totals.max()), -1)
    is_used = np.arange(rows.shape[1]) < totals[:, None]
    rows[is_used] = values[joined_ranges(spans[..., 0].ravel(), sizes.ravel())]
    return rows
