"""Caches a source's ids between epochs, and reads the source again if it may have changed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, TokenInterner, measure_ids
from w2vbench._runtime.arrays import Ids, Vocabulary
from w2vbench.corpus.cached_ids import CachedIds, encode_text, ids_between
from w2vbench.corpus.source import Source
from w2vbench.corpus.temp_array import TempArray
from w2vbench.corpus.token_counts import TokenCounts


@dataclass(frozen=True)
class EpochData:
    """The ids of one epoch."""

    blocks: Iterable[Ids]
    word_numbers: NDArray[np.int32] | None = None  # as in `Job`
    text_size: tuple[int, int] | None = None  # sentences and words, if the source is text
    stored: object = None  # the cache that the blocks come from; the same one gives the same blocks
    read: Callable[[int, int], Ids] | None = None  # for text: the ids between two positions

    def with_unk_index(self, row: int) -> EpochData:
        """Return the data with unknown tokens mapped to this row. With -1, they stay unknown."""
        if row < 0:
            return self
        if self.word_numbers is not None:
            numbers = np.where(self.word_numbers < 0, row, self.word_numbers)
            return replace(self, word_numbers=numbers)
        unk_index = np.uint32(FIRST_WORD_ID + row)  # an unknown token has the id 0

        def filled(ids: Ids) -> Ids:
            return ids + (ids & (START_FLAG - 1) == 0) * unk_index

        read = self.read
        read_filled = read and (lambda start, stop: filled(read(start, stop)))
        return replace(self, blocks=map(filled, self.blocks), read=read_filled)


class _Recorder:
    """Writes blocks of ids to a temporary file, and returns them as `CachedIds`."""

    def __init__(self, version: Hashable | None) -> None:
        self.ids, self._version = TempArray(np.uint32), version
        self._sentences = self._words = 0

    def take(self, ids: Ids) -> tuple[int, int]:
        """Store a block, and return its numbers of sentences and words."""
        sentences, words = measure_ids(ids)
        self._sentences += sentences
        self._words += words
        self.ids.append(ids)
        return sentences, words

    def finish(self, tokens: TokenInterner | TokenCounts) -> CachedIds:
        def read(start: int, stop: int) -> Ids:  # keeps the `TempArray` alive, and its file open
            return ids_between(self.ids.file, start, stop)

        return CachedIds(read, self.ids.size, tokens, self._version, self._sentences, self._words)


class Corpus:
    """A source, and its cached ids for as long as they are known to be current."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_text = source._is_text
        self.is_one_shot = source.is_one_shot
        self._user_code_runs = 0
        self._encoded: CachedIds | None = None

    def notices_changes(self) -> bool:
        """Return whether ids that are cached now would be safe to use in a later call."""
        return self.is_text or self.source.version() is not None

    def user_code_ran(self) -> None:
        """Note that user code has run, and so may have changed a corpus of lists or arrays."""
        self._user_code_runs += 1

    def read(self, interner: TokenInterner, threads: int, will_read_again: bool) -> Iterator[Ids]:
        """Read the source, and store the ids if a later pass may be able to use them."""
        self._encoded = None
        version = self.source._cache_key(self._user_code_runs)
        blocks = self.source._id_blocks(interner, threads)
        if will_read_again and (self.is_text or self.is_one_shot or version is not None):
            recorder = _Recorder(version)
            for ids in blocks:
                recorder.take(ids)
                yield ids
            self._encoded = recorder.finish(interner)
        else:
            yield from blocks

    def count_text(
        self, threads: int, will_read_again: bool, report: Callable[[int, int], None]
    ) -> TokenCounts:
        """Count text in bounded memory. `report` is told of each block's sentences and words."""
        source, self._encoded = self.source, None
        if saved := source._encoded_corpus:
            report(saved.sentences, saved.words)
            return saved.tokens
        if not will_read_again:
            return encode_text(source, threads, lambda ids: report(*measure_ids(ids)), None)
        recorder = _Recorder(source._cache_key(self._user_code_runs))
        file = recorder.ids.file
        tokens = encode_text(source, threads, lambda ids: report(*recorder.take(ids)), file)
        self._encoded = recorder.finish(tokens)
        return tokens

    def next_pass(self, vocabulary: Vocabulary, threads: int, is_last: bool) -> EpochData:
        """Return an epoch's ids. `vocabulary` must be a new object whenever it has changed."""
        if saved := self.source._encoded_corpus:
            self._encoded = self._encoded or CachedIds(
                saved.ids, saved.words, saved.tokens, saved.checksum, saved.sentences, saved.words
            )
        elif self.is_one_shot and self._encoded is not None:
            if self.source._may_restart:
                blocks = self.source._id_blocks(TokenInterner(vocabulary), threads)
                if first := list(islice(blocks, 1)):
                    self.is_one_shot = False
                    return EpochData(chain(first, blocks))
        elif self.is_one_shot and not is_last:
            deque(self.read(TokenInterner(), threads, True), maxlen=0)
        elif not self._is_current(vocabulary):
            if not self.is_text:
                return EpochData(self.read(TokenInterner(vocabulary), threads, not is_last))
            # Text is read whole first, because the learning rate needs its number of words.
            deque(self.read(TokenInterner(vocabulary), threads, True), maxlen=0)
        encoded = self._encoded
        assert encoded is not None
        data = EpochData(encoded.blocks(), encoded.word_numbers(vocabulary), stored=encoded)
        if self.is_text:
            return replace(data, text_size=(encoded.sentences, encoded.words), read=encoded.read)
        return data

    def _is_current(self, vocabulary: Vocabulary) -> bool:
        version = self.source._cache_key(self._user_code_runs)
        return (
            self._encoded is not None
            and version is not None
            and version == self._encoded.version
            and self._encoded.fits(vocabulary)
        )
