"""Describes the text that a corpus was encoded from, so as to tell later if it has changed."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from w2vbench.corpus.discovery import file_stamp, files_at

READ_BYTES = 1 << 20


@dataclass(frozen=True)
class Origin:
    """The text files that a corpus was encoded from. Its fields are saved as a JSON object."""

    paths: list[str]  # as the user gave them, but absolute
    folder: str  # of the encoded corpus, when it was written
    encoding: str
    files: list[dict[str, Any]]  # of each, in order: size, checksum and stamp

    @classmethod
    def of(cls, paths: list[str], files: tuple[str, ...], folder: str, encoding: str) -> Origin:
        described = [
            {"stamp": file_stamp(file), "size": os.path.getsize(file), "crc32": _checksum(file)}
            for file in files
        ]
        return cls(absolute(paths), folder, encoding, described)

    def change(self, folder: str) -> str | None:
        """Return how the text has changed, or None if it is the same or is gone.

        `folder` is where the encoded corpus is now.
        """
        # Where the two were copied or moved together, the text to look at is the copy.
        relative_paths = [os.path.relpath(path, self.folder) for path in self.paths]
        moved = [os.path.normpath(os.path.join(folder, relative)) for relative in relative_paths]
        if any(os.path.basename(relative) in (".", "..") for relative in relative_paths):
            moved = []  # a parent folder exists wherever the corpus is moved, so it proves nothing
        for paths in (moved, self.paths):
            if files := [file for path in paths for file in files_at(path)]:
                return self.difference(files)
        return None

    def difference(self, files: list[str]) -> str | None:
        """Return how these files differ from those that were encoded, or None if they do not."""
        if len(files) != len(self.files):
            return f"{', '.join(self.paths[:3])} had {len(self.files)} files, now {len(files)}"
        for file, was in zip(files, self.files, strict=True):
            if was["stamp"] and tuple(was["stamp"]) == file_stamp(file):
                continue
            if os.path.getsize(file) != was["size"] or _checksum(file) != was["crc32"]:
                return f"{file} has changed"
        return None


def absolute(paths: list[str]) -> list[str]:
    return [os.path.abspath(p if os.path.lexists(p) else os.path.expanduser(p)) for p in paths]


def _checksum(path: str) -> int:
    stamp = file_stamp(path)
    return _read_checksum(path) if stamp is None else _known_checksum(path, stamp)


@lru_cache(1 << 16)
def _known_checksum(path: str, stamp: tuple[int, ...]) -> int:
    return _read_checksum(path)


def _read_checksum(path: str) -> int:
    checksum = 0
    with open(path, "rb") as file:
        while data := file.read(READ_BYTES):
            checksum = zlib.crc32(data, checksum)
    return checksum
