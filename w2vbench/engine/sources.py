"""Where sentences come from. Each source turns into blocks of ids, and knows when it may change."""

from __future__ import annotations

import os
import stat
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice
from typing import IO, Any, Protocol

import numpy as np

from w2vbench._encode import Lexicon, SentenceEncoder, TextEncoder, cut_sentences
from w2vbench.arrays import Ids
from w2vbench.backends.threads import ordered_map
from w2vbench.engine.files import BOM, FilePath, open_text

BLOCK_CHARACTERS = 1 << 20
BLOCK_IDS = 1 << 17
MAX_TEXT_THREADS = 4  # with more, the thread that reads the file is the limit


class Source(Protocol):
    def blocks(self, lexicon: Lexicon, threads: int) -> Iterator[Ids]:
        """Read the sentences once."""

    def version(self, user_steps: int) -> Hashable | None:
        """Return a value that stays equal only while the sentences do, or None if none is known.

        `user_steps` changes whenever the user's own code may have run.
        """


@dataclass(frozen=True)
class TextSource:
    """Text files of tokens between white space, as `str.split` finds it."""

    paths: tuple[FilePath, ...]
    encoding: str = "utf-8"
    lines_are_sentences: bool = True
    longest_sentence: int | None = None
    line_limit: int | None = None  # for each file
    prepare: Callable[[str], str] | None = None  # rewrites the text, in pieces of whole tokens

    def blocks(self, lexicon: Lexicon, threads: int) -> Iterator[Ids]:
        # Encoders take turns, so each meets its blocks in order, and ids follow first appearance.
        # One more than there are threads keeps those busy while this one finishes a block.
        threads = min(threads, MAX_TEXT_THREADS)
        encoders = [TextEncoder(lexicon) for _ in range(threads + 1)]

        def split(work: tuple[TextEncoder, str]) -> tuple[TextEncoder, Ids]:
            encoder, text = work
            if self.prepare:
                text = self.prepare(text)
            return encoder, encoder.split(text, self.lines_are_sentences)

        length = self.longest_sentence or 0
        with ThreadPoolExecutor(threads, "w2vbench-encode") as pool:
            work = zip(cycle(encoders), self._texts())
            for encoder, ids in ordered_map(pool, split, work, ahead=len(encoders)):
                encoder.finish(ids)
                if self.longest_sentence:
                    length = cut_sentences(ids, self.longest_sentence, length)
                yield ids

    def _texts(self) -> Iterator[str]:
        """Yield the text in pieces that end with a whole token."""
        for path in self.paths:
            with open_text(path, self.encoding) as file:
                pieces = _pieces(file, self.line_limit)
                held = ["\n", next(pieces, "").removeprefix(BOM)]
                for piece in pieces:
                    whole, *last_token = piece.rsplit(None, 1) or [""]
                    if last_token:
                        yield "".join([*held, whole])
                        held = [piece[len(whole) :]]
                    else:
                        held.append(piece)
                yield "".join(held)

    def version(self, user_steps: int) -> Hashable | None:
        stamps = tuple(map(_file_stamp, self.paths))
        return None if None in stamps else stamps


def _pieces(file: IO[str], line_limit: int | None) -> Iterator[str]:
    if line_limit is None:
        return iter(lambda: file.read(BLOCK_CHARACTERS), "")
    lines = islice(file, line_limit)
    return iter(lambda: "".join(islice(lines, 1000)), "")


def _file_stamp(path: FilePath) -> Hashable | None:
    try:
        status = os.stat(path)
    except OSError:  # such as a URL; opening it will tell
        return None
    # A second write within one tick of the file system's clock would leave the same stamp.
    tick = 0.05 if status.st_ctime_ns % 10**9 else 2
    if not stat.S_ISREG(status.st_mode) or abs(time.time() - status.st_ctime) < tick:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class SentenceSource:
    """Any iterable of sentences, each a sequence of hashable tokens."""

    def __init__(self, sentences: Iterable[Any], on_text: Callable[[], None] | None = None) -> None:
        """With `on_text`, which is then called, a string is taken as a sentence of characters."""
        self._on_text = on_text
        self.sentences = sentences
        self._is_plain_data = type(sentences) in (list, tuple, deque, np.ndarray, np.memmap)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SentenceSource) and other.sentences is self.sentences

    def blocks(self, lexicon: Lexicon, threads: int) -> Iterator[Ids]:
        encoder = SentenceEncoder(lexicon, self.sentences, self._on_text)
        while not encoder.has_ended:
            ids = encoder.encode(BLOCK_IDS)
            self._is_plain_data &= encoder.all_plain
            if len(ids):
                yield ids

    def version(self, user_steps: int) -> Hashable | None:
        return user_steps if self._is_plain_data else None
