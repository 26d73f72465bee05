"""The source of sentences that are Python objects."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from w2vbench._encode import SentenceEncoder, TokenInterner
from w2vbench._runtime.arrays import Ids
from w2vbench.corpus.source import Block, IdSource

BLOCK_IDS = 1 << 17


class SentenceSource(IdSource):
    """Any iterable of sentences, each a sequence of hashable tokens."""

    _may_restart = True  # a class with `__next__` may start again in `__iter__`

    def __init__(self, sentences: Iterable[Any], on_text: Callable[[], None] | None = None) -> None:
        """Wrap the sentences. A string among them is an error, unless `on_text` is given.

        It is then read as a sentence of characters, and `on_text` is called.
        """
        self._on_text = on_text
        self._sentences: Iterable[Any] = sentences
        self.is_one_shot = isinstance(sentences, Iterator)
        self._is_plain_data = type(sentences) in (list, tuple, deque, np.ndarray, np.memmap)
        self._has_given_words = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SentenceSource) and other._sentences is self._sentences

    def read(self) -> Iterator[Block]:
        """Yield the corpus once. Raise `ValueError` if an earlier call has used it up."""
        is_used_up = self.is_one_shot and self._has_given_words
        for block in super().read():
            is_used_up, self._has_given_words = False, True
            yield block
        if is_used_up:
            raise ValueError(
                "these sentences can be read only once; "
                "a source that wraps them must set is_one_shot = True"
            )

    def _id_blocks(self, interner: TokenInterner, threads: int) -> Iterator[Ids]:
        encoder = SentenceEncoder(interner, self._sentences, self._on_text)
        while not encoder.has_ended:
            ids = encoder.encode(BLOCK_IDS)
            self._is_plain_data &= encoder.all_plain
            if len(ids):
                yield ids

    def _cache_key(self, user_code_runs: int) -> Hashable | None:
        return user_code_runs if self._is_plain_data else None
