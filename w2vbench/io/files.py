"""Opens the user's files, compressed or not, with errors that say where the damage is.

Every reader opens its file once. A second look could find another file, or wait for ever on a pipe.
"""

from __future__ import annotations

import codecs
import io
import lzma
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from w2vbench.io.paths import open_any
from w2vbench.io.signatures import refuse_other_formats

FilePath = str | os.PathLike[str]
Readable = FilePath | IO[Any]  # an open file is read from its position, and left open

BOM = "\ufeff"
DECODED_BYTES = 1 << 16  # at a time


class FileDecodeError(UnicodeDecodeError):
    """A file has bytes that are not text in its encoding. `str` gives only the reason."""

    def __str__(self) -> str:
        return self.args[-1]  # `reason` itself is lost on the way back from a Dask worker


def decode_error(error: UnicodeDecodeError, location: str, options: str = "") -> FileDecodeError:
    """Return an error that says where the bad bytes are, and how to pass an encoding."""
    bad = error.object[error.start : error.end]
    reason = (
        f"{location}: not {error.encoding.upper()} text (bytes {bad!r}). "
        f"Pass the file's `encoding`, such as encoding='latin-1'{options}"
    )
    return FileDecodeError(error.encoding, bad, 0, len(bad), reason)


def name_of(source: Readable) -> str:
    """Return what messages call a path or an open file."""
    if isinstance(source, (str, os.PathLike)):
        return os.fsdecode(source)
    return str(getattr(source, "name", "the open file"))


@contextmanager
def open_file(source: Readable, decompress: bool = True) -> Iterator[IO[bytes]]:
    """Open a file to read its bytes. A path's suffix says how it is compressed."""
    with open_any(source, "rb", decompress) as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if name_of(source) in str(error):
                raise
            kind = EOFError if isinstance(error, EOFError) else OSError
            raise kind(f"{name_of(source)}: cannot be read: {error}") from error


@contextmanager
def unchanged(file: IO[Any], name: str) -> Iterator[None]:
    """Raise `OSError` if the file is written to during the block, as by `cp` over it.

    What was read would be a mix of two files. A rename over the file does no such harm.
    """
    before = _size_and_time(file)
    yield
    if _size_and_time(file) != before:
        raise OSError(f"{name} was overwritten while it was being read; try again")


def _size_and_time(file: IO[Any]) -> tuple[int, int] | None:
    with suppress(OSError, AttributeError):  # not every stream has a descriptor
        if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
            return status.st_size, status.st_mtime_ns
    return None


class Utf8Stream(io.RawIOBase):
    """A file's text in UTF-8, with no BOM and with LF for every line end.

    It counts the lines as they pass, so it can name the line of a bad byte in a pipe too.
    """

    def __init__(
        self, file: IO[Any], name: str, encoding: str, errors: str, is_corpus: bool = False
    ) -> None:
        self._pieces = self._decode(file, name, encoding, errors, is_corpus)
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            text = next(filter(None, self._pieces), "")
            self._unread = memoryview(text.encode(errors="surrogatepass"))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    @staticmethod
    def _decode(
        file: IO[Any], name: str, encoding: str, errors: str, is_corpus: bool
    ) -> Iterator[str]:
        data = file.read(DECODED_BYTES)
        decoder = None  # a file that was opened as text needs none
        if not isinstance(data, str):
            refuse_other_formats(data, name, is_corpus)
            decoder = codecs.getincrementaldecoder(encoding)(errors)
        newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
        line, mark = 1, BOM
        while True:
            state = newlines.getstate()
            try:
                text = newlines.decode(data, final=not data)
            except UnicodeDecodeError as error:
                newlines.setstate(state)
                text = _before_bad_bytes(newlines, data)
                yield text.removeprefix(mark)  # the reader may stop before the damage
                raise decode_error(error, f"{name}, line {line + text.count(chr(10))}") from None
            yield text.removeprefix(mark)
            if not data:
                return
            line, mark, data = line + text.count("\n"), "", file.read(DECODED_BYTES)


def _before_bad_bytes(decoder: io.IncrementalNewlineDecoder, data: bytes) -> str:
    """Return the text that comes before the first bytes that cannot be decoded."""
    parts = []
    with suppress(UnicodeDecodeError):
        for index in range(len(data)):
            parts.append(decoder.decode(data[index : index + 1]))
    # The decoder holds a CR back until it sees whether an LF follows.
    return "".join(parts) + "\n" * (decoder.getstate()[1] & 1)


@contextmanager
def open_text(
    source: Readable, encoding: str, errors: str = "strict", is_corpus: bool = False
) -> Iterator[IO[str]]:
    """Open a text file for reading. It may have a BOM, and lines may end in LF, CRLF or CR."""
    with open_file(source) as file:
        stream = io.BufferedReader(Utf8Stream(file, name_of(source), encoding, errors, is_corpus))
        yield io.TextIOWrapper(stream, "utf-8", "surrogatepass", newline="\n")


def read_text(source: Readable, encoding: str) -> str:
    """Return a whole text file."""
    with open_text(source, encoding) as file:
        return file.read()
