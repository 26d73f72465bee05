"""Event logs whose token order is ordinary, but hard on batched updates.

Every log has 3,000 items in 30 planted groups, and each of its sequences stays in one group.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from w2vbench import KeyedVectors

ITEMS, GROUPS, EVENTS = 3000, 30, 10
MAX_REPEATS = 2000

Items = NDArray[np.int64]
Order = Callable[[np.random.Generator, Items], list[Items]]


def _repeats(random: np.random.Generator, count: int) -> Items:
    """Return heavy-tailed repeat counts: half are 1, and one in a hundred is over 100."""
    return np.minimum(random.pareto(1, count).astype(np.int64) + 1, MAX_REPEATS)


def _runs(random: np.random.Generator, sequences: Items) -> list[Items]:
    """Repeat each event: a a a b c c."""
    return [np.repeat(events, _repeats(random, EVENTS)) for events in sequences]


def _cycles(length: int) -> Order:
    """Return the order that repeats each `length` events in a row: a b a b c d c d c d."""

    def order(random: np.random.Generator, sequences: Items) -> list[Items]:
        return [
            np.concatenate(list(map(np.tile, cycles, _repeats(random, len(cycles)))))
            for cycles in sequences.reshape(len(sequences), -1, length)
        ]

    return order


def _bursts(random: np.random.Generator, sequences: Items) -> list[Items]:
    """Follow each sequence by a stretch of three of its events, in random order."""
    lengths = np.minimum(10 * _repeats(random, len(sequences)), MAX_REPEATS)
    return [
        np.append(events, random.choice(events[:3], lengths[number]))
        for number, events in enumerate(sequences)
    ]


def _duplicates(random: np.random.Generator, sequences: Items) -> list[Items]:
    """Repeat whole sequences."""
    return list(np.repeat(sequences, _repeats(random, len(sequences)), axis=0))


def _sorted_topics(random: np.random.Generator, sequences: Items) -> list[Items]:
    """Shuffle each sequence four times, and sort all the sequences by their group."""
    sequences = random.permuted(np.tile(sequences, (4, 1)), axis=1)
    return list(sequences[np.argsort(sequences[:, 0] % GROUPS, kind="stable")])


def _skew(random: np.random.Generator, sequences: Items) -> list[Items]:
    """Make three events in four the group's most popular item."""
    sequences = np.repeat(sequences, 8, axis=1)
    return list(np.where(random.random(sequences.shape) < 0.75, sequences % GROUPS, sequences))


ORDERS: dict[str, Order] = {
    "runs": _runs,
    "alternations": _cycles(2),
    "short cycles": _cycles(5),
    "bursts": _bursts,
    "duplicates": _duplicates,
    "sorted topics": _sorted_topics,
    "skew": _skew,
}


def event_log(order: str, seed: int, sequences: int = 2500) -> list[list[str]]:
    """Return a log in one of the `ORDERS`. Item n is in the group n % 30."""
    random = np.random.default_rng(seed)
    groups = random.integers(GROUPS, size=(sequences, 1))
    events = groups + GROUPS * random.integers(ITEMS // GROUPS, size=(sequences, EVENTS))
    return [items.astype(str).tolist() for items in ORDERS[order](random, events)]


def group_score(vectors: KeyedVectors) -> dict[str, float]:
    """Return the share of each item's 10 nearest neighbours that are in its group."""
    groups = np.array(vectors.index_to_key, int) % GROUPS
    hits = vectors.most_similar_batch(vectors.index_to_key, topn=10)
    found = np.array([[key for key, _ in neighbours] for neighbours in hits], int) % GROUPS
    return {"same group": float((found == groups[:, None]).mean())}
