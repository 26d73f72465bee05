"""The source of text files, which are split into tokens on several threads."""

from __future__ import annotations

import codecs
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, cycle, islice
from typing import IO

from w2vbench._encode import START_FLAG, TextEncoder, TokenInterner, cut_sentences
from w2vbench._runtime.arrays import Ids
from w2vbench._runtime.threads import bounded_imap
from w2vbench.corpus.discovery import file_stamp
from w2vbench.corpus.source import IdSource, Source
from w2vbench.io.files import BOM, FilePath, open_file, open_text
from w2vbench.io.signatures import SIGNATURE_BYTES, refuse_other_formats

Text = str | list[bytes | memoryview]  # the parts of a list are UTF-8

BLOCK_CHARACTERS = 1 << 20
MAX_TEXT_THREADS = 12  # with more, the thread that reads the file is the limit


@dataclass(frozen=True)
class TextSource(IdSource):
    """Text files of tokens between white space, as `str.split` finds it."""

    paths: tuple[FilePath, ...]
    encoding: str = "utf-8"
    lines_are_sentences: bool = True
    longest_sentence: int | None = None
    line_limit: int | None = None  # for each file
    prepare: Callable[[str], str] | None = None  # rewrites the text, in pieces of whole tokens

    _is_text = True

    def _id_blocks(self, interner: TokenInterner, threads: int) -> Iterator[Ids]:
        return chain.from_iterable(self._runs(interner, threads, lambda: False))

    @property
    def _has_uncut_lines(self) -> bool:  # type: ignore[override]
        return not self.longest_sentence

    def _shards(self, replicas: int) -> Sequence[Sequence[Source]]:
        from w2vbench.corpus.text_shards import split_text  # whose shards derive from this class

        return split_text(self, replicas)

    def _runs(
        self, interner: TokenInterner, threads: int, is_full: Callable[[], bool]
    ) -> Iterator[Iterator[Ids]]:
        texts = iter(self._texts())
        sentence = _OpenSentence(self.longest_sentence, self.longest_sentence or 0)

        def run(first: Text) -> Iterator[Text]:
            yield first
            while not is_full() and (text := next(texts, None)) is not None:
                yield text

        for first in texts:
            yield self._encode(run(first), interner, min(threads, MAX_TEXT_THREADS), sentence)

    def _encode(
        self, texts: Iterable[Text], interner: TokenInterner, threads: int, sentence: _OpenSentence
    ) -> Iterator[Ids]:
        # Encoders get blocks round-robin and finish them in order, so ids follow first appearance.
        # The extra encoder keeps the pool busy while the calling thread finishes a block.
        encoders = [TextEncoder(interner) for _ in range(threads + 1)]

        def split(work: tuple[TextEncoder, Text]) -> tuple[TextEncoder, Ids]:
            encoder, text = work
            if self.prepare:
                assert isinstance(text, str)
                text = self.prepare(text)
            return encoder, encoder.split(text, self.lines_are_sentences)

        with ThreadPoolExecutor(threads, "w2vbench-encode") as pool:
            for encoder, ids in bounded_imap(pool, split, zip(cycle(encoders), texts), threads + 1):
                try:
                    encoder.finish(ids)
                except UnicodeDecodeError:
                    deque(self._decoded_texts(), maxlen=0)  # which names the file and the line
                    raise
                sentence.advance(ids, encoder.ends_line)
                yield ids
        for encoder in encoders:
            encoder.report_counts()

    def _texts(self) -> Iterator[Text]:
        """Yield the text in pieces that end with a whole token."""
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        # A pipe is decoded here, since it cannot be read again to find the line of a bad byte.
        are_files = all(map(os.path.isfile, self.paths))
        if is_utf8 and are_files and self.prepare is None and self.line_limit is None:
            return self._utf8_texts()
        return self._decoded_texts()

    def _utf8_texts(self) -> Iterator[Text]:
        """Yield undecoded UTF-8, since decoding here would keep the encoders waiting."""
        parts: list[bytes | memoryview] = []
        size = 0
        for path in self.paths:
            with open_file(path) as file:
                parts.append(b"\n")
                piece = start_of_corpus(file.read(SIGNATURE_BYTES), path)
                while piece:
                    size += len(piece)
                    if size >= BLOCK_CHARACTERS and (cut := _last_space(piece)) >= 0:
                        yield [*parts, memoryview(piece)[:cut]]
                        parts, size = [memoryview(piece)[cut:]], len(piece) - cut
                    else:
                        parts.append(piece)
                    piece = file.read(BLOCK_CHARACTERS)
            if size >= BLOCK_CHARACTERS:
                yield parts
                parts, size = [], 0
        yield parts

    def _decoded_texts(self) -> Iterator[str]:
        for path in self.paths:
            with open_text(path, self.encoding, is_corpus=True) as file:
                pieces = _pieces(file, self.line_limit)
                held = ["\n", next(pieces, "")]
                for piece in pieces:
                    whole, *last_token = piece.rsplit(None, 1) or [""]
                    if last_token:
                        yield "".join([*held, whole])
                        held = [piece[len(whole) :]]
                    else:
                        held.append(piece)
                yield "".join(held)

    def version(self) -> Hashable | None:
        """Return the files' sizes and times of change, or None if one is not a regular file."""
        stamps = tuple(map(file_stamp, self.paths))
        return None if None in stamps else stamps


@dataclass
class _OpenSentence:
    """Carries a sentence, or the line break after it, from one block to the next."""

    longest: int | None
    length: int
    has_ended: bool = False

    def advance(self, ids: Ids, ends_line: bool) -> None:
        if self.has_ended:
            ids[:1] |= START_FLAG
        self.has_ended = ends_line or (self.has_ended and not len(ids))
        if self.longest:
            self.length = cut_sentences(ids, self.longest, self.length)


def start_of_corpus(data: bytes, path: FilePath) -> bytes:
    """Return the first bytes of a UTF-8 corpus without its BOM, or refuse another format."""
    refuse_other_formats(data, path, is_corpus=True)
    return data.removeprefix(BOM.encode())


def _last_space(piece: bytes) -> int:
    """Return the index of the last space, or else of the last other ASCII separator, or -1."""
    return next((index for space in b" \n\t\r" if (index := piece.rfind(space)) >= 0), -1)


def _pieces(file: IO[str], line_limit: int | None) -> Iterator[str]:
    if line_limit is None:
        return iter(lambda: file.read(BLOCK_CHARACTERS), "")
    lines = islice(file, line_limit)
    return iter(lambda: "".join(islice(lines, 1000)), "")
