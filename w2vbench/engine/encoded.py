"""One reading of a corpus, kept as ids."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Iterable, Iterator
from itertools import repeat
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import Lexicon, measure_ids
from w2vbench.arrays import Ids, Vocabulary

SPILL_BYTES = 4 << 20
READ_BYTES = 1 << 20


class EncodedCorpus:
    """Ids in memory or, past `SPILL_BYTES`, in a temporary file that has no name."""

    def __init__(self, lexicon: Lexicon, version: Hashable | None) -> None:
        self.lexicon = lexicon
        self.version = version  # of the source, when reading began
        self.sentences = 0
        self.words = 0
        self._numbered: tuple[Vocabulary, NDArray[np.int32]] | None = None
        self._file = SpooledTemporaryFile(SPILL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def record(self, blocks: Iterable[Ids]) -> Iterator[Ids]:
        """Store the blocks as they pass."""
        for ids in blocks:
            sentences, words = measure_ids(ids)
            self.sentences += sentences
            self.words += words
            try:
                self._file.write(ids.data)
            except OSError as error:
                raise OSError(
                    error.errno,
                    f"cannot store the encoded corpus ({error.strerror}); "
                    "set TMPDIR to a folder with room for 4 bytes a token",
                ) from error
            yield ids

    def blocks(self) -> Iterator[Ids]:
        self._file.seek(0)
        while data := self._file.read(READ_BYTES):
            yield np.frombuffer(data, np.uint32)

    def fits(self, vocabulary: Vocabulary) -> bool:
        return self.lexicon.known is None or self.lexicon.known is vocabulary

    def word_numbers(self, vocabulary: Vocabulary) -> NDArray[np.int32] | None:
        """Return each token's row in `vocabulary` or -1, or None if the ids count in rows."""
        if self.lexicon.known is not None:
            return None
        if self._numbered is None or self._numbered[0] is not vocabulary:
            tokens = self.lexicon.tokens
            rows = np.fromiter(map(vocabulary.get, tokens, repeat(-1)), np.int32, len(tokens))
            self._numbered = vocabulary, rows
        return self._numbered[1]
