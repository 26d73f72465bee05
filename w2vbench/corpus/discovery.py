"""Finds the files of a corpus that is given as a file, a folder, a pattern or a list of these."""

from __future__ import annotations

import errno
import glob
import os
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from w2vbench.io.files import FilePath

CorpusPaths = FilePath | Sequence[FilePath]

ENCODED_SUFFIX = ".w2vcorpus"
SYSTEM_FILES = ("thumbs.db", "desktop.ini")  # Windows hides these by other means than a dot


class CorpusNotFoundError(FileNotFoundError, TypeError):
    """No file at `corpus_file`. It is a `TypeError` too, because that is what gensim raises."""


def is_path(value: object) -> bool:
    return isinstance(value, (str, bytes, os.PathLike))


def is_encoded(path: FilePath) -> bool:
    """Return whether a path has the suffix of an encoded corpus."""
    return os.fsdecode(path).lower().endswith(ENCODED_SUFFIX)


def listed_paths(given: CorpusPaths) -> list[str]:
    """Return `corpus_file` as a list of paths, without expanding folders or patterns."""
    paths = given if isinstance(given, (list, tuple)) else [given]
    if not paths or not all(map(is_path, paths)):
        problem = "corpus_file must be a path or a list of paths"
        raise CorpusNotFoundError(errno.ENOENT, problem, f"{given!r:.60}")
    return [os.fsdecode(path) for path in paths]  # type: ignore[arg-type]


def find_files(given: CorpusPaths) -> tuple[str, ...]:
    """Return the files in the order given; those of one folder or pattern go by name."""
    files: list[str] = []
    for path in listed_paths(given):
        found = files_at(path)
        if not found:
            problem = "there is no file to read in this folder"
            if not os.path.isdir(path):
                problem = "this is not a file or a folder, and as a pattern it matches no file"
            raise CorpusNotFoundError(errno.ENOENT, problem, path)
        files += found
    if len(files) > 1 and (encoded := next(filter(is_encoded, files), None)):
        raise ValueError(f"{encoded} is an encoded corpus, which cannot be joined to other files")
    return tuple(files)


def files_at(path: str) -> list[str]:
    """Return the files that one path stands for. It is a pattern only if nothing has that name."""
    if not os.path.lexists(path):
        path = os.path.expanduser(path)
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        return list(_walk(path, ()))
    if os.path.lexists(path) or not path:
        return []
    found: list[str] = []
    for match in sorted(_matches(path), key=lambda match: PurePath(match).parts):
        if os.path.isdir(match):
            found += _walk(match, ())
        elif _is_text(match):
            found.append(match)
    return list(dict.fromkeys(found))  # `**` matches both a folder and its files


def _split_pattern(pattern: str) -> tuple[Sequence[str], Sequence[str]]:
    """Split a pattern into its leading folders that exist, which are literal, and the rest."""
    parts = PurePath(pattern).parts
    size = 0
    while size < len(parts) and os.path.isdir(os.path.join(*parts[: size + 1])):
        size += 1
    return parts[:size], parts[size:]


def _matches(pattern: str) -> list[str]:
    folder, rest = _split_pattern(pattern)
    return glob.glob(str(PurePath(*map(glob.escape, folder), *rest)), recursive=True)


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in above:
        raise OSError(errno.ELOOP, "this link leads back to a folder that holds it", folder)
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    for entry in sorted(visible, key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _walk(entry.path, (*above, real))
        elif _is_text(entry.path):
            yield entry.path


def _is_text(path: str) -> bool:
    """Return whether a file in a folder or pattern is to be read as text.

    A broken link raises an error, since its text would otherwise be missed silently.
    """
    if is_encoded(path) or os.path.basename(path).lower() in SYSTEM_FILES:
        return False
    return stat.S_ISREG(os.stat(path).st_mode)


def file_stamp(path: FilePath | int) -> tuple[int, ...] | None:
    """Return numbers that change whenever a file does, given its path or descriptor.

    Return None if it is not a regular file, or has changed too recently for a stamp to be safe.
    """
    try:
        status = os.stat(path)
    except OSError:  # such as a URL; opening it will tell
        return None
    # A second write within one tick of the file system's clock would leave the same stamp.
    tick = 0.05 if status.st_ctime_ns % 10**9 else 2
    if not stat.S_ISREG(status.st_mode) or abs(time.time() - status.st_ctime) < tick:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
