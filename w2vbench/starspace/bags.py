"""Bags of weighted ids, and examples made of them, stored in compressed sparse row (CSR) form."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from w2vbench._bags import SIDE_PARTS, translate
from w2vbench._runtime.arrays import Ids

Indices = NDArray[np.int64]
Float32s = NDArray[np.float32]
Mask = NDArray[np.bool_]


def starts_for(sizes: ArrayLike) -> Indices:
    """Return the offsets of consecutive spans of these sizes, and then the end of the last."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def joined_ranges(firsts: Indices, sizes: Indices) -> Indices:
    """Return `range(first, first + size)` for each first and size, concatenated."""
    starts = starts_for(sizes)
    return np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])


@dataclass(frozen=True)
class Bags:
    """A sequence of bags, each of which is a list of ids with a weight for each."""

    ids: Ids
    starts: Indices  # bag n is ids[starts[n] : starts[n + 1]]
    weights: Float32s | None = None  # None if all are 1

    @classmethod
    def empty(cls, count: int) -> Bags:
        return cls(np.empty(0, np.uint32), np.zeros(count + 1, np.int64))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    @property
    def all_weights(self) -> Float32s:
        return np.ones(len(self.ids), np.float32) if self.weights is None else self.weights

    def singly(self) -> Bags:
        """Return a bag for each single id."""
        return replace(self, starts=np.arange(len(self.ids) + 1))

    def translated(self, new_ids: NDArray[np.int32]) -> Bags:
        """Replace each id by `new_ids[id]`, and drop those that become negative."""
        weights = None if self.weights is None else self.weights[(new_ids >= 0)[self.ids]]
        return Bags(*translate(self.ids, self.starts, new_ids), weights)

    def with_only(self, is_kept: Mask) -> Bags:
        """Drop the ids that a mask over all ids does not mark."""
        return self.translated(np.where(is_kept, np.arange(len(is_kept), dtype=np.int32), -1))

    def taken(self, chosen: Mask) -> Bags:
        """Return the bags that a mask over all bags marks."""
        if chosen.all():
            return self
        sizes = self.sizes
        kept = np.repeat(chosen, sizes)
        weights = None if self.weights is None else self.weights[kept]
        return Bags(self.ids[kept], starts_for(sizes[chosen]), weights)

    def scaled(self, factors: Float32s) -> Bags:
        """Multiply the weights in each bag by that bag's factor."""
        return replace(self, weights=self.all_weights * np.repeat(factors, self.sizes))

    def followed_by(self, other: Bags) -> Bags:
        """Return these bags, and then the others."""
        starts = np.concatenate([self.starts[:-1], other.starts + len(self.ids)])
        weights = None
        if self.weights is not None or other.weights is not None:
            weights = np.concatenate([self.all_weights, other.all_weights])
        return Bags(np.concatenate([self.ids, other.ids]), starts, weights)

    def with_more(self, more: Bags) -> Bags:
        """Append the ids of bag n of `more` to bag n, with weight 1."""
        sizes = np.stack([self.sizes, more.sizes], axis=1).ravel()
        is_own = np.repeat(np.tile([True, False], len(self)), sizes)
        ids = np.empty(len(is_own), np.uint32)
        ids[is_own], ids[~is_own] = self.ids, more.ids
        weights = None
        if self.weights is not None:
            weights = np.ones(len(ids), np.float32)
            weights[is_own] = self.weights
        return Bags(ids, self.starts + more.starts, weights)


@dataclass(frozen=True)
class Examples:
    """Examples, each with one bag of words and one bag for each of its labels.

    Example n has its words in bag n, and its labels in the bags from `label_starts[n]` up to
    `label_starts[n + 1]`. A label's bag holds several ids if the label is a document.
    """

    bags: Bags
    label_starts: Indices
    weights: Float32s | None = None

    @classmethod
    def of(
        cls, words: Bags, labels: Bags, label_starts: Indices, weights: Float32s | None = None
    ) -> Examples:
        """Join the bags of words and of labels. Here `label_starts` indexes `labels` alone."""
        return cls(words.followed_by(labels), label_starts + len(words), weights)

    def __len__(self) -> int:
        return len(self.label_starts) - 1

    def by_bag(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each bag the value of its example."""
        return np.concatenate([values, np.repeat(values, np.diff(self.label_starts))])

    def keeping_labels(self, is_kept: Mask) -> Examples:
        """Keep the labels that a mask over all bags marks."""
        if is_kept[len(self) :].all():
            return self
        is_kept = is_kept | (np.arange(len(is_kept)) < len(self))
        label_starts = starts_for(is_kept)[self.label_starts]
        return Examples(self.bags.taken(is_kept), label_starts, self.weights)

    def as_sides(self, with_labels: bool = True) -> Indices:
        """Return each whole example as a side, in an array of shape (examples, SIDE_PARTS, 2).

        A side is the query or the target of a pair. It is a few (start, stop) spans of bags: here
        first the words, and then the labels.
        """
        sides = np.zeros((len(self), SIDE_PARTS, 2), np.int64)
        sides[:, 0] = np.arange(len(self))[:, None] + [0, 1]
        if with_labels:
            sides[:, 1, 0], sides[:, 1, 1] = self.label_starts[:-1], self.label_starts[1:]
        return sides
