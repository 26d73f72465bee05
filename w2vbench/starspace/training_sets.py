"""Turns a task into what a trainer is given: encoded examples, and a source of negatives."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from w2vbench._bags import pair_counts
from w2vbench._native import alias_table
from w2vbench._runtime.arrays import Ids
from w2vbench.starspace.bags import Examples, Float32s, Indices, Mask, joined_ranges
from w2vbench.starspace.dictionary import Dictionary
from w2vbench.starspace.reading import ParsedData
from w2vbench.starspace.replay import with_replay
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.space import EmbeddingTables
from w2vbench.starspace.tasks import Kind
from w2vbench.starspace.tokens import Role

logger = logging.getLogger(__name__)

MAX_CHUNK_WORDS = 10_000  # a longer text is cut, so that threads can share it


@dataclass(frozen=True)
class NegativeSampler:
    """The distribution of negatives that are single rows, with its table for the alias method."""

    rows: Ids
    aliases: NDArray[np.uint32]
    weights: Float32s  # how much one draw of each counts in a softmax
    takes_all: bool  # whether a batch takes each row once, in place of random draws


@dataclass(frozen=True)
class TrainingSet:
    """A task's encoded examples, and where their negatives come from.

    The kernel trusts that the ids are rows, and that each usable example has a pair.
    """

    kind: Kind
    examples: Examples
    usable: Indices  # the examples that have a pair
    noise: NegativeSampler | None  # if None, the targets of random examples are the negatives
    weight: float = 1.0


def used_bags(kinds: Iterable[Kind], parsed_tasks: Iterable[ParsedData]) -> dict[ParsedData, Mask]:
    """Return a mask of the bags that are in some pair, for each `ParsedData`.

    Only their tokens get rows, since any other row would never be trained and would stay random.
    """
    used: dict[ParsedData, Mask] = {}
    for kind, parsed in zip(kinds, parsed_tasks, strict=True):
        examples = parsed.examples
        if kind == Kind.WORDS:
            is_used = examples.bags.sizes > 1
        else:
            has_pair = np.zeros(len(examples), bool)
            has_pair[with_pairs(kind, examples)] = True
            is_used = examples.by_bag(has_pair)
        if examples.weights is not None:
            is_used &= examples.by_bag(examples.weights > 0)
        used[parsed] = is_used | used.get(parsed, False)
    return used


def make_training_set(
    kind: Kind,
    parsed: ParsedData,
    dictionary: Dictionary,
    settings: Settings,
    weight: float = 1.0,
    old: EmbeddingTables | None = None,
) -> TrainingSet:
    """Return a task's training set. With `old`, a classifier also replays that model's labels."""
    if kind == Kind.WORDS:
        examples = _word_chunks(parsed, dictionary)
        usable = np.flatnonzero(examples.bags.sizes > 1)
    else:
        examples = dictionary.encode(parsed)
        if kind != Kind.LINK:  # a link's labels must keep their positions
            examples = examples.keeping_labels(examples.bags.sizes > 0)
        usable = with_pairs(kind, examples)
    if not len(usable):
        raise ValueError(why_no_pairs(kind, parsed))
    if kind != Kind.WORDS:
        _warn_of_skipped(kind, parsed)
    if old and kind == Kind.CLASSIFICATION and not parsed.has_documents:
        examples = with_replay(examples, usable, old, dictionary, settings)
        usable = with_pairs(kind, examples)
    noise = _negative_sampler(kind, examples, usable, dictionary, settings, parsed.has_documents)
    return TrainingSet(kind, examples, usable, noise, weight)


def _warn_of_skipped(kind: Kind, parsed: ParsedData) -> None:
    """Say how many examples, blank ones aside, lack what a pair needs."""
    raw = parsed.examples
    is_skipped = (raw.bags.sizes[: len(raw)] > 0) | (np.diff(raw.label_starts) > 0)
    total = int(is_skipped.sum())
    is_skipped[with_pairs(kind, raw)] = False
    if is_skipped.any():
        logger.warning(
            "%s: %i of %i examples are skipped, since they do not have %s; the first is number %i",
            *(parsed.source, is_skipped.sum(), total, _pair_needs(kind, parsed)),
            is_skipped.argmax() + 1,
        )


def _pair_needs(kind: Kind, parsed: ParsedData) -> str:
    label = "tab-separated document" if parsed.has_documents else "label"
    return f"words and a {label}" if kind == Kind.CLASSIFICATION else f"two {label}s"


def with_pairs(kind: Kind, examples: Examples) -> Indices:
    """Return the examples that have a pair with something on both sides."""
    has_pair, sizes = pair_counts(kind, examples.label_starts) > 0, examples.bags.sizes
    if kind == Kind.CLASSIFICATION:
        has_pair &= sizes[: len(examples)] > 0
    elif kind == Kind.LINK:
        firsts = examples.label_starts[:-1][has_pair]
        has_pair[has_pair] = (sizes[firsts] > 0) & (sizes[firsts + 1] > 0)
    return np.flatnonzero(has_pair)


def why_no_pairs(kind: Kind, parsed: ParsedData) -> str:
    """Return the error message for data in which no example gives a pair."""
    raw, source = parsed.examples, parsed.source
    if not len(raw.bags.ids):
        return f"{source}: there is no text; the input is empty"
    if kind == Kind.WORDS:
        has_pairs, needs = bool((raw.bags.sizes > 1).any()), "two words"
    elif len(raw.bags) == len(raw) and not parsed.has_documents:
        prefix = parsed.tokens.settings.label_prefix
        return (
            f"{source}: there are no labels, which start with {prefix!r}. "
            "Documents between tabs need the file format labelDoc"
        )
    else:
        has_pairs = with_pairs(kind, raw).size > 0
        needs = _pair_needs(kind, parsed)
    if has_pairs and raw.weights is not None and not raw.weights.any():
        return f"{source}: every example's weight is 0"
    if has_pairs:
        return (
            f"{source}: no example has {needs} in the model's dictionary, which leaves out "
            "tokens that are rarer than the minimum counts"
        )
    return f"{source}: no example has {needs}, which the task {kind.name.lower()!r} needs"


def _word_chunks(parsed: ParsedData, dictionary: Dictionary) -> Examples:
    """Return the words of each bag as an example, or as several if there are very many."""
    raw = parsed.examples
    words = replace(raw, bags=parsed.tokens.only(raw.bags, Role.WORD))
    bags = dictionary.encode(replace(parsed, examples=words), with_ngrams=False).bags
    pieces = -(-bags.sizes // MAX_CHUNK_WORDS)
    offsets = joined_ranges(np.zeros(len(bags), np.int64), pieces) * MAX_CHUNK_WORDS
    starts = np.append(np.repeat(bags.starts[:-1], pieces) + offsets, len(bags.ids))
    weights = raw.weights
    if weights is not None:
        weights = np.repeat(raw.by_bag(weights), pieces)
    return Examples(replace(bags, starts=starts), np.full(len(starts), len(starts) - 1), weights)


def _negative_sampler(
    kind: Kind,
    examples: Examples,
    usable: Indices,
    dictionary: Dictionary,
    settings: Settings,
    has_documents: bool,
) -> NegativeSampler | None:
    """Return the distribution of a random label, or word, of a random example.

    Return None if a target is more than one row: a document, or an article's other labels.
    """
    if kind == Kind.ARTICLE or (has_documents and kind != Kind.WORDS):
        return None
    starts = examples.bags.starts
    if kind != Kind.WORDS:
        starts = starts[examples.label_starts]
    sizes, shares = np.diff(starts), np.zeros(len(examples))
    shares[usable] = 1 / sizes[usable] / len(usable)
    chances = np.bincount(examples.bags.ids[starts[0] : starts[-1]], np.repeat(shares, sizes))
    rows: Ids = np.flatnonzero(chances).astype(np.uint32)
    chances = chances[rows]
    if len(rows) == 1 and kind != Kind.WORDS:  # a lone label would have no negative, and no loss
        rows = np.arange(dictionary.label_rows.start, dictionary.label_rows.stop, dtype=np.uint32)
        chances = np.full(len(rows), 1 / len(rows))

    is_corrected = settings.correct_sampling and settings.loss == "softmax" and kind != Kind.WORDS
    takes_all = is_corrected and len(rows) <= settings.negatives
    weights = np.ones(len(rows))
    if is_corrected and not takes_all:  # then the draws estimate the sum over all labels
        weights /= chances * settings.negatives
    return NegativeSampler(rows, alias_table(chances), weights.astype(np.float32), takes_all)
