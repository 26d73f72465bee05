"""Cuts text files into shards that workers can read on their own."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import IO

from w2vbench.corpus.text import BLOCK_CHARACTERS, Text, TextSource, start_of_corpus
from w2vbench.io.paths import COMPRESSED, is_local

SHARD_BYTES = 64 << 20
LONGEST_WHOLE_LINE = 1 << 16  # bytes; a longer one may be shared between two shards


@dataclass(frozen=True)
class TextShard(TextSource):
    """A worker's part of a text: some whole files, or a span of bytes of one file."""

    sizes: tuple[int | None, ...] = ()  # of the files, as the client saw them
    span: tuple[int, int] | None = None

    def _texts(self) -> Iterator[Text]:
        for path, size in zip(self.paths, self.sizes, strict=True):
            if size is not None and (found := os.path.getsize(path)) != size:
                raise ValueError(
                    f"{path} has {found:,} bytes on a worker, but had {size:,} on the client"
                )
        return super()._texts() if self.span is None else self._spanned_texts(*self.span)

    def _spanned_texts(self, first: int, last: int) -> Iterator[Text]:
        with open(self.paths[0], "rb") as file:
            for start, stop in pairwise(_cuts(file, first, last, BLOCK_CHARACTERS)):
                text = os.pread(file.fileno(), stop - start, start)
                yield [text] if start else [b"\n", start_of_corpus(text, self.paths[0])]


def split_text(source: TextSource, replicas: int) -> list[list[TextShard]]:
    """Return each replica's shards, which in that order make up the whole text."""
    paths = [os.path.abspath(path) if is_local(path) else path for path in source.paths]
    sizes = [os.path.getsize(path) if is_local(path) else None for path in paths]
    total = max(sum(size or SHARD_BYTES * (size is None) for size in sizes), 1)
    wanted = -(-total // (replicas * -(-total // (replicas * SHARD_BYTES))))
    blank = TextShard(**vars(source))
    shards: list[list[TextShard]] = [[] for _ in range(replicas)]
    assigned = start = held = 0

    def assign(shard: TextShard, size: int) -> None:
        nonlocal assigned
        shards[min((assigned + size // 2) * replicas // total, replicas - 1)].append(shard)
        assigned += size

    def assign_files(stop: int) -> None:
        nonlocal start, held
        if start < stop:
            files = slice(start, stop)
            assign(replace(blank, paths=tuple(paths[files]), sizes=tuple(sizes[files])), held)
        start, held = stop, 0

    for number, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        if size is not None and size > wanted and _can_be_cut(source, str(path)):
            assign_files(number)
            with open(path, "rb") as file:
                for span in pairwise(_cuts(file, 0, size, wanted)):
                    assign(
                        replace(blank, paths=(path,), sizes=(size,), span=span), span[1] - span[0]
                    )
            start += 1
        elif (held := held + (SHARD_BYTES if size is None else size)) >= wanted:
            assign_files(number + 1)
    assign_files(len(paths))
    return shards


def _can_be_cut(source: TextSource, path: str) -> bool:
    return (
        codecs.lookup(source.encoding).name == "utf-8"
        and source.lines_are_sentences
        and source.line_limit is None
        and source.prepare is None
        and not path.lower().endswith(COMPRESSED)
    )


def _cuts(file: IO[bytes], start: int, stop: int, size: int) -> list[int]:
    """Return `start`, an offset about every `size` bytes at which text can be cut, and `stop`."""
    cuts = {start, stop}
    for offset in range(start + size, stop, size):
        ahead = os.pread(file.fileno(), min(LONGEST_WHOLE_LINE, stop - offset), offset)
        if (cut := next(_breaks(ahead), None)) is not None:
            cuts.add(offset + cut)
    return sorted(cuts)


def _breaks(text: bytes) -> Iterator[int]:
    """Yield the offsets at which text can be cut: first the ends of lines, then those of tokens.

    A line break so stays with the text that follows it.
    """
    yield from (found.start() for found in re.finditer(rb"[\r\n]", text))
    for found in re.finditer(rb"[ \t]", text):
        before = text[max(found.start() - 4, 0) : found.start()].decode(errors="ignore")
        if before[-1:].strip():
            yield found.start()
