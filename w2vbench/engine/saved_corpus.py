"""An encoded corpus in a file of its own. docs/large-corpora.md gives the layout."""

from __future__ import annotations

import json
import os
import struct
import zlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, measure_ids, take_lines
from w2vbench.arrays import Ids
from w2vbench.backends.machine import check_workers, thread_count
from w2vbench.backports import cached_property
from w2vbench.engine.atomic import staged
from w2vbench.engine.corpus_files import (
    ENCODED_SUFFIX,
    CorpusPaths,
    find_files,
    is_encoded,
    listed_paths,
)
from w2vbench.engine.encoded import ID_BYTES, encode_text, read_ids
from w2vbench.engine.files import FilePath
from w2vbench.engine.origin import Origin, absolute
from w2vbench.engine.sources import Text, TextSource
from w2vbench.engine.token_counts import LINE_FEED, TokenCounts, line_starts

MAGIC = b"\x89w2vbench corpus\r\n\x1a\n"
VERSION = 1
HEAD = struct.Struct("<20sI40x")  # the magic and the version
TAIL = struct.Struct("<QI")  # the size and the checksum of the description
CHECKED_IDS = 1 << 18  # so many have a checksum


class EncodedCorpus:
    """A tokenised corpus, mapped from the file that `encode_corpus` wrote. It is a `corpus_file`.

    It pickles as its path. Each part of the file is checked when it is first used.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        if os.path.getsize(self.path) < HEAD.size + TAIL.size:
            raise self._damaged("it is too short")
        self._data = np.asarray(np.memmap(self.path, np.uint8, "r"))
        self._about, self.checksum = self._read_description()
        try:
            self.words: int = self._about["words"]  # there is one id for each
            self.sentences: int = self._about["sentences"]
            self._origin = Origin(**self._about["origin"])
            sizes = _section_sizes(self.words, self._about["tokens"], self._about["token_bytes"])
            _, ids, _, self._counts, checksums, self._lines, _ = np.split(
                self._data, np.cumsum(sizes)
            )
            self._ids, self._checksums = ids.view("<u4"), checksums.view("<u4")
        except (LookupError, TypeError, ValueError):
            raise self._damaged("its description lacks something") from None
        if sum(sizes) + TAIL.unpack(self._data[-TAIL.size :].data)[0] + TAIL.size != len(
            self._data
        ):
            raise self._damaged("its size is wrong")
        self._is_checked = np.zeros(len(self._checksums), bool)

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"EncodedCorpus({self.path!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EncodedCorpus) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return self.checksum

    def __reduce__(self) -> tuple[Any, ...]:
        return reopen, (self.path, self.checksum)

    @cached_property
    def tokens(self) -> TokenCounts:
        """The distinct tokens and their counts. Token n has the id n + 2."""
        tokens = TokenCounts(self._lines, self._counts.view("<i8"))
        if _checksum(tokens) != self._about["tokens_crc32"] or not tokens.is_whole():
            raise self._damaged("its tokens or counts are not as they were written")
        return tokens

    def ids(self, start: int = 0, stop: int | None = None) -> Ids:
        """Return a read-only slice of the ids. The top bit is set where a sentence starts."""
        start, stop, _ = slice(start, stop).indices(self.words)
        for part in range(start // CHECKED_IDS, -(-stop // CHECKED_IDS)):
            if not self._is_checked[part]:
                ids = self._ids[part * CHECKED_IDS : (part + 1) * CHECKED_IDS]
                highest = (ids & (START_FLAG - 1)).max() - FIRST_WORD_ID
                if (
                    zlib.crc32(ids.data) != self._checksums[part]
                    or highest >= self._about["tokens"]
                ):
                    raise self._damaged(f"the ids from word {part * CHECKED_IDS:,} on are wrong")
                self._is_checked[part] = True
        return self._ids[start:stop]

    def blocks(self) -> Iterator[Ids]:
        for start in range(0, self.words, CHECKED_IDS):
            yield self.ids(start, start + CHECKED_IDS)

    def spell(self) -> Iterator[memoryview]:
        """Yield the text in UTF-8, with a line feed before each sentence."""
        lines = self.tokens.lines
        starts = line_starts(lines)
        for ids in self.blocks():
            numbers = (ids & (START_FLAG - 1)).astype(np.int64) - FIRST_WORD_ID
            text = np.roll(take_lines(lines, starts, numbers), 1)
            text[np.flatnonzero(text == LINE_FEED)[ids < START_FLAG]] = ord(" ")
            yield text.data

    def check_source(self) -> None:
        """Raise `ValueError` if the text is still there, but is no longer what was encoded."""
        if change := self._origin.change(_folder_of(self.path)):
            raise ValueError(f"{self.path} is out of date: {change}. Encode the corpus again")

    def _read_description(self) -> tuple[dict[str, Any], int]:
        magic, version = HEAD.unpack(self._data[: HEAD.size].data)
        if magic != MAGIC:
            raise ValueError(f"{self.path} is not an encoded corpus")
        if version > VERSION:
            raise ValueError(f"{self.path}: its format version {version} needs a newer w2vbench")
        size, checksum = TAIL.unpack(self._data[-TAIL.size :].data)
        if 0 < size <= len(self._data) - HEAD.size - TAIL.size:
            text = self._data[-TAIL.size - size : -TAIL.size].data
            if zlib.crc32(text) == checksum:
                return json.loads(bytes(text)), checksum
        raise self._damaged("its end is cut off or overwritten")

    def _damaged(self, cause: str) -> ValueError:
        return ValueError(f"{self.path} is damaged: {cause}. Encode the corpus again")


def reopen(path: str, checksum: int) -> EncodedCorpus:
    corpus = EncodedCorpus(path)
    if corpus.checksum != checksum:
        raise ValueError(f"{path} is not the encoded corpus that was there when it was pickled")
    return corpus


def _folder_of(path: FilePath) -> str:
    """Making a link to a corpus does not move it."""
    return os.path.dirname(os.path.realpath(path) if os.path.islink(path) else path)


def _section_sizes(words: int, tokens: int, token_bytes: int) -> list[int]:
    """Return the bytes of the head, the ids, padding, the counts, the checksums and the tokens."""
    checksums = -(-words // CHECKED_IDS)
    return [HEAD.size, ID_BYTES * words, words % 2 * 4, 8 * tokens, 4 * checksums, token_bytes]


def _checksum(tokens: TokenCounts) -> int:
    return zlib.crc32(tokens.lines.data, zlib.crc32(tokens.counts.data))


@dataclass(frozen=True)
class EncodedSource(TextSource):
    """The text of an encoded corpus. `Corpus` takes its ids as they are, where it can."""

    encoded: EncodedCorpus = None  # type: ignore[assignment]  # the fields before it have defaults

    def _texts(self) -> Iterator[Text]:
        return ([text] for text in self.encoded.spell())

    def version(self, user_steps: int) -> Hashable:
        return self.encoded.checksum


def text_source(corpus_file: CorpusPaths, encoding: str) -> TextSource:
    """Return the source for any `corpus_file`."""
    if isinstance(corpus_file, EncodedCorpus):
        encoded = corpus_file
    elif is_encoded((files := find_files(corpus_file))[0]):
        encoded = EncodedCorpus(files[0])
    else:
        return TextSource(files, encoding)
    encoded.check_source()
    return EncodedSource((encoded.path,), encoded=encoded)


def encode_corpus(
    corpus_file: CorpusPaths, path: FilePath, *, encoding: str = "utf-8", workers: int = -1
) -> EncodedCorpus:
    """Tokenise text into the file `path`, unless that already holds this very text."""
    if not is_encoded(path):
        raise ValueError(f"the name of an encoded corpus must end in {ENCODED_SUFFIX}: {path}")
    check_workers(workers)
    paths, files = listed_paths(corpus_file), find_files(corpus_file)
    if is_encoded(files[0]):
        raise ValueError(f"{files[0]} is encoded already")
    target = Path(os.path.abspath(os.path.expanduser(path)))
    with suppress(FileNotFoundError, ValueError):
        old = EncodedCorpus(target)
        is_same = (old._origin.paths, old._origin.encoding) == (absolute(paths), encoding)
        if is_same and not old._origin.difference(list(files)):
            _ = old.tokens, old.ids()  # a damaged file is written anew
            return old
    origin = Origin.of(paths, files, _folder_of(target), encoding)
    with staged(target) as temporary, temporary.open("wb+") as file:
        _write(file, TextSource(files, encoding), origin, thread_count(workers))
        if change := origin.difference(list(files)):
            raise ValueError(f"{change} while it was being encoded")
    return EncodedCorpus(target)


def _write(file: IO[bytes], source: TextSource, origin: Origin, threads: int) -> None:
    file.write(HEAD.pack(MAGIC, VERSION))
    about: dict[str, Any] = {"words": 0, "sentences": 0}

    def take(ids: Ids) -> None:
        about["sentences"] += measure_ids(ids)[0]
        about["words"] += len(ids)
        file.write(ids.data)

    tokens, first = encode_text(source, threads, take, file), HEAD.size // ID_BYTES
    blocks = read_ids(file, first, first + about["words"], CHECKED_IDS)
    checksums = np.array([zlib.crc32(ids.data) for ids in blocks], "<u4")
    about |= {
        "tokens": len(tokens),
        "token_bytes": len(tokens.lines),
        "tokens_crc32": _checksum(tokens),
        "ids_crc32": zlib.crc32(checksums.data),  # so the description's checksum covers all
        "origin": asdict(origin),
    }
    description = json.dumps(about).encode()
    file.seek(0, os.SEEK_END)
    file.write(bytes(about["words"] % 2 * 4))
    for section in (tokens.counts.data, checksums.data, tokens.lines.data, description):
        file.write(section)
    file.write(TAIL.pack(len(description), zlib.crc32(description)))
