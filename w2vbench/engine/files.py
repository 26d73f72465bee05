"""Opens the user's files, compressed or not, with errors that say where the damage is."""

import lzma
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Union

from w2vbench.engine.paths import open_any

FilePath = Union[str, os.PathLike[str]]

BOM = "\ufeff"


class FileDecodeError(UnicodeDecodeError):
    """Bytes that are not text in the given encoding. The reason is the whole message."""

    def __str__(self) -> str:
        return self.args[-1]  # `reason` itself is lost on the way back from a Dask worker


def decode_error(error: UnicodeDecodeError, place: str, options: str = "") -> FileDecodeError:
    bad = error.object[error.start : error.end]
    reason = (
        f"{place}: not {error.encoding.upper()} text (bytes {bad!r}). "
        f"Pass the file's `encoding`, such as encoding='latin-1'{options}"
    )
    return FileDecodeError(error.encoding, bad, 0, len(bad), reason)


@contextmanager
def open_file(path: FilePath, mode: str, **options: Any) -> Iterator[IO[Any]]:
    """Open a file for reading; its suffix says how it is compressed."""
    with open_any(path, mode, **options) as file:
        try:
            yield file
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if str(path) in str(error):
                raise
            kind = EOFError if isinstance(error, EOFError) else OSError
            raise kind(f"{path}: cannot be read: {error}") from error


@contextmanager
def open_text(path: FilePath, encoding: str, errors: str = "strict") -> Iterator[IO[str]]:
    """Open a text file for reading. Lines may end in LF, CRLF or CR."""
    try:
        with open_file(path, "r", encoding=encoding, errors=errors) as file:
            yield file
    except UnicodeDecodeError as error:
        raise decode_error(error, f"{path}, line {_undecodable_line(path, encoding)}") from None


def read_text(path: FilePath, encoding: str) -> str:
    """Return a whole text file, less its BOM."""
    with open_text(path, encoding) as file:
        return file.read().removeprefix(BOM)


def _undecodable_line(path: FilePath, encoding: str) -> int:
    # Two error handlers give different text exactly where the bytes are bad.
    with (
        open_file(path, "r", encoding=encoding, errors="replace") as replaced,
        open_file(path, "r", encoding=encoding, errors="ignore") as ignored,
    ):
        number = 1
        while (line := replaced.readline()) and line == ignored.readline():
            number += 1
    return number
