"""The distinct tokens of a text and their counts, as arrays and not as Python objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import TokenInterner, take_lines
from w2vbench._runtime.arrays import Token, Vocabulary

Lines = NDArray[np.uint8]  # tokens in UTF-8, each followed by a line feed

LINE_FEED = ord("\n")
PIECE_BYTES = 4 << 20


def line_starts(lines: Lines) -> NDArray[np.int64]:
    """Return the offset at which each line starts, and then the end of the last."""
    return np.concatenate([[0], np.flatnonzero(lines == LINE_FEED) + 1])


def _strings(lines: Lines) -> list[str]:
    return lines.tobytes().decode().split("\n")[:-1]


@dataclass(frozen=True, eq=False)
class TokenCounts:
    """Tokens and their counts, in order of first appearance. The arrays may be memory maps."""

    lines: Lines = field(default_factory=lambda: np.empty(0, np.uint8))
    counts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, interner: TokenInterner) -> TokenCounts:
        return cls(np.frombuffer(interner.lines(), np.uint8), interner.counts())

    def __len__(self) -> int:
        return len(self.counts)

    def is_valid(self) -> bool:
        """Return whether there is exactly one complete line for each count."""
        if len(self.lines) and self.lines[-1] != LINE_FEED:
            return False
        return max((span.stop for span, _ in self._pieces()), default=0) == len(self)

    def items(self) -> Iterator[tuple[str, int]]:
        for span, lines in self._pieces():
            yield from zip(_strings(lines), self.counts[span].tolist(), strict=True)

    def as_dict(self) -> dict[Token, int]:
        return defaultdict(int, self.items())

    def select(self, is_wanted: NDArray[np.bool_]) -> list[Token]:
        tokens: list[Token] = []
        for span, lines in self._pieces():
            if len(numbers := np.flatnonzero(is_wanted[span])):
                tokens += _strings(take_lines(lines, line_starts(lines), numbers))
        return tokens

    def rows_in(self, vocabulary: Vocabulary) -> NDArray[np.int32]:
        """Return each token's row in `vocabulary`, or -1."""
        is_line = [isinstance(word, str) and word != "" and "\n" not in word for word in vocabulary]
        text = "\n".join([*compress(vocabulary, is_line), ""])
        interner = TokenInterner()
        interner.number_lines(text.encode(errors="surrogatepass"), add=True)
        row_by_number = np.array([*compress(vocabulary.values(), is_line), -1], np.int32)
        rows = np.empty(len(self), np.int32)
        for span, lines in self._pieces():
            rows[span] = row_by_number[interner.number_lines(lines, add=False)]
        return rows

    def _pieces(self) -> Iterator[tuple[slice, Lines]]:
        """Yield a slice of token numbers and those tokens' lines, a few megabytes at a time."""
        start = first = 0
        while start < len(self.lines):
            stop = min(start + PIECE_BYTES, len(self.lines)) - 1
            while not (is_end := self.lines[stop : stop + 4096] == LINE_FEED).any():
                stop += 4096
            lines = self.lines[start : stop + int(is_end.argmax()) + 1]
            count = int(np.count_nonzero(lines == LINE_FEED))
            yield slice(first, first + count), lines
            start, first = start + len(lines), first + count
