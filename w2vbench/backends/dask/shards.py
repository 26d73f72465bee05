"""The tasks on a shard of the corpus: reading, counting, and mapping its ids to rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, TokenInterner, count_ids
from w2vbench._runtime.arrays import Ids, Token, Vocabulary
from w2vbench.corpus.cached_ids import renumbering, rows_of
from w2vbench.corpus.counting import Counts, Survives, pruned
from w2vbench.corpus.encoded import reopen
from w2vbench.corpus.iterable import SentenceSource
from w2vbench.corpus.source import Source

LONGEST_WHOLE_SENTENCE = 4096  # ids; a longer one may be cut between two pieces


class Shard(NamedTuple):
    """A part of the corpus as ids, with its own numbering of the tokens."""

    ids: Ids
    tokens: list[Token]


@dataclass(frozen=True)
class Numbering:
    """A vocabulary that Dask pickles whole. It would take a bare dict apart, key by key."""

    vocabulary: Vocabulary
    unk_index: int  # the row for unknown words, or -1


def read_shard(source: Source, threads: int) -> Shard:
    """Read a whole source into a shard."""
    interner = TokenInterner()
    ids = np.concatenate([np.empty(0, np.uint32), *source._id_blocks(interner, threads)])
    return Shard(ids, interner.tokens)


def read_partition(sentences: Iterable[Any]) -> Shard:
    """Read a partition of a Dask bag into a shard."""
    return read_shard(SentenceSource(sentences), 1)


def count_shard(shard: Shard) -> Counts:
    """Return the counts of a shard's tokens, sentences and words."""
    by_id = np.zeros(FIRST_WORD_ID + len(shard.tokens), np.int64)
    count_ids(shard.ids, by_id)
    counts = Counts(dict(zip(shard.tokens, by_id[FIRST_WORD_ID:].tolist(), strict=True)))
    counts.add(int(np.count_nonzero(shard.ids >= START_FLAG)), int(by_id[FIRST_WORD_ID:].sum()))
    return counts


def join_counts(*parts: Counts, max_tokens: int | None, survives: Survives | None) -> Counts:
    """Add up counts, in order of first appearance. Past `max_tokens`, forget the rarest."""
    total = Counter[Token]()
    for part in parts:
        total.update(part.by_token)
    kept: dict[Token, int] = total
    if max_tokens and len(total) > max_tokens:
        min_count = int(np.sort(np.fromiter(total.values(), np.int64))[-1 - max_tokens]) + 1
        kept = pruned(total, min_count, survives)
    return Counts(kept, sum(part.sentences for part in parts), sum(part.words for part in parts))


def shard_in_rows(shard: Shard, numbering: Numbering) -> Ids:
    """Return a shard's ids, renumbered to refer to vocabulary rows."""
    return _in_rows(shard.ids, rows_of(shard.tokens, numbering.vocabulary), numbering.unk_index)


def saved_in_rows(
    rows: NDArray[np.int32], path: str, checksum: int, span: tuple[int, int], unk_index: int
) -> Ids:
    """Return a span of an encoded corpus's ids, renumbered so that token n refers to `rows[n]`."""
    return _in_rows(reopen(path, checksum).ids(*span), rows, unk_index)


def _in_rows(ids: Ids, rows: NDArray[np.int32], unk_index: int) -> Ids:
    return renumbering(np.where(rows < 0, unk_index, rows))(ids)


def cut_piece(*shards: Ids, shares: list[tuple[float, float]]) -> Ids:
    """Return the sentences that start between two shares of each shard, joined into one array.

    The limits are shares and not positions, because a bag that Dask had to compute again may give
    other sentences.
    """
    parts = [
        ids[_sentence_at(ids, start) : _sentence_at(ids, stop)]
        for ids, (start, stop) in zip(shards, shares, strict=True)
    ]
    return np.concatenate([np.empty(0, np.uint32), *parts])


def _sentence_at(ids: Ids, share: float) -> int:
    """Return the first sentence boundary from a share of the ids on, or cut a very long one."""
    position = round(share * len(ids))
    if not position:
        return 0
    is_start = np.append(ids[position : position + LONGEST_WHOLE_SENTENCE] >= START_FLAG, False)
    if is_start.any():
        return position + int(is_start.argmax())
    return len(ids) if len(ids) - position <= LONGEST_WHOLE_SENTENCE else position
