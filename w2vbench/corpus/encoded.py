"""An encoded corpus in a file of its own. docs/large-corpora.md gives the layout."""

from __future__ import annotations

import json
import os
import struct
import weakref
import zlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, START_FLAG, measure_ids, take_lines
from w2vbench._runtime.arrays import Ids
from w2vbench._runtime.caching import cached_property
from w2vbench._runtime.machine import check_workers, thread_count
from w2vbench.corpus.cached_ids import ID_BYTES, encode_text, read_ids
from w2vbench.corpus.discovery import (
    ENCODED_SUFFIX,
    CorpusPaths,
    file_stamp,
    find_files,
    is_encoded,
    listed_paths,
)
from w2vbench.corpus.origin import Origin, absolute
from w2vbench.corpus.text import Text, TextSource
from w2vbench.corpus.token_counts import LINE_FEED, TokenCounts, line_starts
from w2vbench.io.atomic import local_path, staged
from w2vbench.io.files import FilePath

MAGIC = b"\x89w2vbench corpus\r\n\x1a\n"
VERSION = 1
HEAD = struct.Struct("<20sI40x")  # the magic and the version
TAIL = struct.Struct("<QI")  # the size and the checksum of the description
CHECKED_IDS = 1 << 18  # the number of ids that one checksum covers


class EncodedCorpus:
    """A tokenised corpus in the file that `encode_corpus` wrote. Pass it as `corpus_file`.

    It keeps that file open, and pickles as its path. Each part of the file is checked when it is
    first read, and again if the file has been written to since.

    Parameters
    ----------
    path : path
        The file.

    Attributes
    ----------
    words, sentences : int
        The numbers of words and of sentences in the corpus.

    Raises
    ------
    ValueError
        If the file is damaged or of another format.
    """

    def __init__(self, path: FilePath) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        self._descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)  # or a pipe would wait
        weakref.finalize(self, os.close, self._descriptor)
        size = os.fstat(self._descriptor).st_size
        if size < HEAD.size + TAIL.size:
            raise self._damaged("it is too short")
        self._about, self.checksum, description_start = self._read_description(size)
        try:
            self.words: int = self._about["words"]  # there is one id for each
            self.sentences: int = self._about["sentences"]
            self._origin = Origin(**self._about["origin"])
            sizes = _section_sizes(self.words, self._about["tokens"], self._about["token_bytes"])
            *_, self._counts, checksums, self._lines = pairwise(accumulate(sizes))
            ids_checksum = self._about["ids_crc32"]
        except (LookupError, TypeError, ValueError):
            raise self._damaged("its description lacks something") from None
        if min(sizes) < 0 or sum(sizes) != description_start:
            raise self._damaged("its size is wrong")
        self._checksums = self._read(*checksums).view("<u4")
        if zlib.crc32(self._checksums.data) != ids_checksum:
            raise self._damaged("its checksums are not as they were written")
        # For each part of the ids, the file's stamp when that part was last verified.
        self._checked: dict[int, tuple[int, ...] | None] = {}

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
        tokens = TokenCounts(self._read(*self._lines), self._read(*self._counts).view("<i8"))
        if _checksum(tokens) != self._about["tokens_crc32"] or not tokens.is_valid():
            raise self._damaged("its tokens or counts are not as they were written")
        return tokens

    def ids(self, start: int = 0, stop: int | None = None) -> Ids:
        """Return a copy of a slice of the ids.

        Parameters
        ----------
        start : int, default=0
            The position of the first word.
        stop : int, optional
            The position after the last; by default the end.

        Returns
        -------
        ndarray of uint32
            Token n of `tokens` has the id n + 2. The top bit is set where a sentence starts.
        """
        start, stop, _ = slice(start, stop).indices(self.words)
        parts = range(start // CHECKED_IDS, -(-stop // CHECKED_IDS))
        if start >= stop:
            return np.empty(0, np.uint32)
        if all(map(self._checked.get, parts)):
            ids, stamp = self._read_ids(start, stop), file_stamp(self._descriptor)
            if all(self._checked[part] == stamp for part in parts):
                return ids
        origin, stamp = parts[0] * CHECKED_IDS, file_stamp(self._descriptor)
        ids = self._read_ids(origin, min(parts.stop * CHECKED_IDS, self.words))
        for part in parts:
            self._check(part, ids[part * CHECKED_IDS - origin :][:CHECKED_IDS])
            self._checked[part] = stamp
        return ids[start - origin : stop - origin]

    def _check(self, part: int, ids: Ids) -> None:
        highest = int((ids & (START_FLAG - 1)).max()) - FIRST_WORD_ID
        if zlib.crc32(ids.data) != self._checksums[part] or highest >= self._about["tokens"]:
            raise self._damaged(f"the ids from word {part * CHECKED_IDS:,} on are wrong")

    def _read_ids(self, start: int, stop: int) -> Ids:
        return self._read(HEAD.size + start * ID_BYTES, HEAD.size + stop * ID_BYTES).view("<u4")

    def _read(self, start: int, stop: int) -> NDArray[np.uint8]:
        """Return the bytes between two offsets. Unlike a mapping, a copy cannot change later."""
        data, done = np.empty(stop - start, np.uint8), 0
        while done < len(data):
            if not (count := os.preadv(self._descriptor, [data[done:].data], start + done)):
                raise self._damaged("it has been cut short")
            done += count
        return data

    def blocks(self) -> Iterator[Ids]:
        """Yield all the ids, in order, as arrays of a bounded size."""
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

    def _read_description(self, file_size: int) -> tuple[dict[str, Any], int, int]:
        """Return the description, its checksum and its offset."""
        magic, version = HEAD.unpack(self._read(0, HEAD.size).data)
        if magic != MAGIC:
            raise ValueError(f"{self.path} is not an encoded corpus")
        if version > VERSION:
            raise ValueError(f"{self.path}: its format version {version} needs a newer w2vbench")
        end = file_size - TAIL.size
        size, checksum = TAIL.unpack(self._read(end, file_size).data)
        if 0 < size <= end - HEAD.size:
            text = self._read(end - size, end).tobytes()
            if zlib.crc32(text) == checksum:
                return json.loads(text), checksum, end - size
        raise self._damaged("its end is cut off or overwritten")

    def _damaged(self, cause: str) -> ValueError:
        return ValueError(
            f"{self.path} is damaged, or was overwritten while in use: {cause}. "
            "Encode the corpus again"
        )


def holds_encoded_corpus(path: FilePath) -> bool:
    """Return whether a file starts as an encoded corpus does, even if it is damaged."""
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def reopen(path: str, checksum: int) -> EncodedCorpus:
    """Open an encoded corpus, and raise `ValueError` unless it still has this checksum."""
    corpus = EncodedCorpus(path)
    if corpus.checksum != checksum:
        raise ValueError(f"{path} is not the encoded corpus that was there when it was pickled")
    return corpus


def _folder_of(path: FilePath) -> str:
    """Return the folder of an encoded corpus. For a link, that is the folder of its target."""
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

    _encoded_corpus: EncodedCorpus = field(kw_only=True)

    def _texts(self) -> Iterator[Text]:
        return ([text] for text in self._encoded_corpus.spell())

    def version(self) -> Hashable:
        """Return the checksum of the whole file."""
        return self._encoded_corpus.checksum


def text_source(corpus_file: CorpusPaths, encoding: str) -> TextSource:
    """Return the source for any `corpus_file`."""
    if isinstance(corpus_file, EncodedCorpus):
        encoded = corpus_file
    elif is_encoded((files := find_files(corpus_file))[0]):
        encoded = EncodedCorpus(files[0])
    else:
        return TextSource(files, encoding)
    encoded.check_source()
    return EncodedSource((encoded.path,), _encoded_corpus=encoded)


def encode_corpus(
    corpus_file: CorpusPaths, path: FilePath, *, encoding: str = "utf-8", workers: int = -1
) -> EncodedCorpus:
    """Tokenise text once, into a file on which any number of models can train.

    If `path` already holds this very text, it is left as it is.

    Parameters
    ----------
    corpus_file : path, or list of paths
        Text with one sentence a line, compressed or not; or a folder or pattern of such files.
    path : path
        Where to write. The name must end in `.w2vcorpus`.
    encoding : str, default="utf-8"
        The encoding of the text.
    workers : int, default=-1
        The number of threads, or -1 for one on each core.

    Returns
    -------
    EncodedCorpus

    Raises
    ------
    ValueError
        If the name is wrong, or the text changes while it is being read.
    """
    if not is_encoded(path):
        raise ValueError(f"the name of an encoded corpus must end in {ENCODED_SUFFIX}: {path}")
    check_workers(workers)
    paths, files = listed_paths(corpus_file), find_files(corpus_file)
    if is_encoded(files[0]):
        raise ValueError(f"{files[0]} is encoded already")
    target = Path(os.path.abspath(os.path.expanduser(path)))
    if local_path(target) is None:
        raise ValueError(f"an encoded corpus must be a regular file: {path}")
    with suppress(FileNotFoundError, ValueError):
        old = EncodedCorpus(target)
        is_same = (old._origin.paths, old._origin.encoding) == (absolute(paths), encoding)
        if is_same and not old._origin.difference(list(files)):
            _ = old.tokens, sum(map(len, old.blocks()))  # a damaged file is written anew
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
