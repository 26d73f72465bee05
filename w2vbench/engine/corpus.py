"""Reads a source as seldom as it can without ever training on stale ids."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, Lexicon
from w2vbench.arrays import Ids, Vocabulary
from w2vbench.engine.encoded import EncodedCorpus
from w2vbench.engine.sources import SentenceSource, Source, TextSource


@dataclass(frozen=True)
class Pass:
    """The ids of one epoch."""

    blocks: Iterable[Ids]
    word_numbers: NDArray[np.int32] | None = None
    text_size: tuple[int, int] | None = None  # sentences and words, if the source is text

    def with_stand_in(self, row: int) -> Pass:
        """Return the pass with this row for every token that is not in the vocabulary."""
        if self.word_numbers is not None:
            numbers = np.where(self.word_numbers < 0, row, self.word_numbers)
            return replace(self, word_numbers=numbers)
        stand_in = np.uint32(FIRST_WORD_ID + row)  # an unknown token has the id 0
        blocks = (ids + (ids & (START_FLAG - 1) == 0) * stand_in for ids in self.blocks)
        return replace(self, blocks=blocks)


class Corpus:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.is_text = isinstance(source, TextSource)
        self.is_one_shot = isinstance(source, SentenceSource) and isinstance(
            source.sentences, Iterator
        )
        self._user_steps = 0
        self._encoded: EncodedCorpus | None = None

    def user_code_ran(self) -> None:
        """Note that lists and arrays may have changed."""
        self._user_steps += 1

    def read(self, lexicon: Lexicon, threads: int, will_read_again: bool) -> Iterator[Ids]:
        """Read the source, and store the ids if a later pass may be able to use them."""
        self._encoded = None
        version = self.source.version(self._user_steps)
        blocks = self.source.blocks(lexicon, threads)
        if will_read_again and (self.is_text or self.is_one_shot or version is not None):
            encoded = EncodedCorpus(lexicon, version)
            yield from encoded.record(blocks)
            self._encoded = encoded
        else:
            yield from blocks

    def next_pass(self, vocabulary: Vocabulary, threads: int, is_last: bool) -> Pass:
        """Return an epoch's ids. `vocabulary` must be a new object whenever it has changed."""
        if self.is_one_shot and self._encoded is not None:
            blocks = self.source.blocks(Lexicon(vocabulary), threads)
            if first := list(islice(blocks, 1)):  # some iterators start again when asked to
                self.is_one_shot = False
                return Pass(chain(first, blocks))
        elif self.is_one_shot and not is_last:
            deque(self.read(Lexicon(), threads, True), maxlen=0)
        elif not self._is_current(vocabulary):
            if not self.is_text:
                return Pass(self.read(Lexicon(vocabulary), threads, not is_last))
            # Text is read ahead, because the learning rate follows its count of words.
            deque(self.read(Lexicon(vocabulary), threads, True), maxlen=0)
        encoded = self._encoded
        assert encoded is not None
        size = (encoded.sentences, encoded.words) if self.is_text else None
        return Pass(encoded.blocks(), encoded.word_numbers(vocabulary), size)

    def _is_current(self, vocabulary: Vocabulary) -> bool:
        version = self.source.version(self._user_steps)
        return (
            self._encoded is not None
            and version is not None
            and version == self._encoded.version
            and self._encoded.fits(vocabulary)
        )
