"""Stores a corpus as ids in a file, and reads and renumbers them."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from typing import IO

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, TokenInterner
from w2vbench._runtime.arrays import Ids, Token, Vocabulary
from w2vbench._runtime.threads import bounded_imap
from w2vbench.corpus import external_count
from w2vbench.corpus.source import Source
from w2vbench.corpus.token_counts import TokenCounts

ID_BYTES = 4
READ_IDS = 1 << 18


@dataclass
class CachedIds:
    """The ids from one reading of a source, with the tokens that they stand for."""

    read: Callable[[int, int], Ids]  # returns the ids between two positions
    size: int  # the number of ids
    tokens: TokenInterner | TokenCounts  # what the ids stand for
    version: Hashable | None  # of the source, when reading began
    sentences: int
    words: int
    _numbered: tuple[Vocabulary, NDArray[np.int32]] | None = None

    def blocks(self) -> Iterator[Ids]:
        """Yield all the ids, in order."""
        for start in range(0, self.size, READ_IDS):
            yield self.read(start, min(start + READ_IDS, self.size))

    def fits(self, vocabulary: Vocabulary) -> bool:
        """Return whether the ids can serve this vocabulary: they are not the rows of another."""
        known = self._known()
        return known is None or known is vocabulary

    def word_numbers(self, vocabulary: Vocabulary) -> NDArray[np.int32] | None:
        """Return each token's row in `vocabulary` or -1; or None if the ids are rows already."""
        if self._known() is not None:
            return None
        if self._numbered is None or self._numbered[0] is not vocabulary:
            if isinstance(self.tokens, TokenCounts):
                rows = self.tokens.rows_in(vocabulary)
            else:
                rows = rows_of(self.tokens.tokens, vocabulary)
            self._numbered = vocabulary, rows
        return self._numbered[1]

    def _known(self) -> Vocabulary | None:
        return self.tokens.known if isinstance(self.tokens, TokenInterner) else None


def rows_of(tokens: list[Token], vocabulary: Vocabulary) -> NDArray[np.int32]:
    """Return each token's row in `vocabulary`, or -1."""
    return np.fromiter(map(vocabulary.get, tokens, repeat(-1)), np.int32, len(tokens))


def renumbering(numbers: NDArray[np.int32]) -> Callable[[Ids], Ids]:
    """Return a function of ids that turns token n into `numbers[n]`; -1 makes it unknown."""
    words = np.where(numbers < 0, 0, numbers + FIRST_WORD_ID)
    new_ids = np.concatenate([np.arange(FIRST_WORD_ID), words]).astype(np.uint32)
    return lambda ids: np.bitwise_or(new_ids.take(ids & (START_FLAG - 1)), ids & START_FLAG)


def ids_between(file: IO[bytes], start: int, stop: int) -> Ids:
    """Return the ids between two positions in a file. A position is measured in ids, not bytes."""
    file.flush()
    wanted = (stop - start) * ID_BYTES
    if file.name is None:  # it is still in memory
        file.seek(start * ID_BYTES)
        return np.frombuffer(file.read(wanted), np.uint32)
    # Forked processes share a file's position, which pread does not use.
    return np.frombuffer(os.pread(file.fileno(), wanted, start * ID_BYTES), np.uint32)


def read_ids(file: IO[bytes], start: int, stop: int, size: int = READ_IDS) -> Iterator[Ids]:
    """Yield `ids_between` two positions, in blocks of `size`."""
    for first in range(start, stop, size):
        yield ids_between(file, first, min(first + size, stop))


def encode_text(
    source: Source, threads: int, take: Callable[[Ids], None], file: IO[bytes] | None
) -> TokenCounts:
    """Count a text in bounded memory, and pass its ids to `take`, in order, on another thread.

    If `take` appends them to `file`, they are renumbered there to match the returned tokens.
    """
    interner, spilled, size = TokenInterner(), external_count.ExternalCounter(), 0
    origin = file.tell() // ID_BYTES if file else 0

    def is_full() -> bool:
        return interner.holds_over(external_count.RUN_TOKENS)

    def renumber(span: slice, numbers: NDArray[np.int32]) -> None:
        if file:
            _renumber(file, origin + span.start, origin + span.stop, numbers)

    def store(ids: Ids) -> int:
        take(ids)
        return len(ids)

    # Storing the ids takes as long as all the other serial work, so it has its own thread.
    with ThreadPoolExecutor(1, "w2vbench-store") as pool:
        for blocks in source._runs(interner, threads, is_full):
            size += sum(bounded_imap(pool, store, blocks, max_pending=4))
            if spilled or is_full():
                spilled.add(interner, size)
    if not spilled:
        return TokenCounts.of(interner)
    interner = TokenInterner()  # frees the old one's memory
    return spilled.merge(renumber)


def _renumber(file: IO[bytes], start: int, stop: int, numbers: NDArray[np.int32]) -> None:
    renumbered = renumbering(numbers)
    for ids in read_ids(file, start, stop):
        file.seek(start * ID_BYTES)
        file.write(renumbered(ids).data)
        start += len(ids)
    file.flush()
