"""Writes files so that a kill or a full disk leaves the old ones whole."""

from __future__ import annotations

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from w2vbench.backends.threads import in_background
from w2vbench.backports import zip
from w2vbench.engine.files import FilePath
from w2vbench.engine.paths import is_local, open_any

SLOW_TO_FREE = 1 << 20  # bytes


def local_path(target: Any) -> Path | None:
    """Return the path of a regular file, old or new; None for an open file, a URL or a device."""
    if not is_local(target):
        return None
    path = Path(target).expanduser()
    return None if path.exists() and not path.is_file() else path


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path of the same name in a new folder beside `target`.

    If the block succeeds, every file written there moves beside `target`, and that one last.
    """
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: there is no folder {target.parent}")
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=_resolve(target).parent) as folder:
        main = Path(folder, target.name)
        yield main
        files = sorted(Path(folder).iterdir(), key=lambda file: file == main)
        places = [_resolve(target.parent / file.name) for file in files]
        replaces = any(map(Path.exists, places))  # else a power cut has no old file to take
        for file, place in zip(files, places, strict=True):
            if replaces:
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            if place.exists():
                shutil.copymode(place, file)
        for file, place in zip(files, places, strict=True):
            _replace(place, file)


def _replace(old: Path, new: Path) -> None:
    """A file's space is freed when it is last closed, which can take longer than writing it."""
    held = None
    with suppress(OSError):
        if old.stat().st_size >= SLOW_TO_FREE:
            held = old.open("rb")
    try:
        os.replace(new, old)
    finally:
        if held:
            in_background(held.close)


def _resolve(path: Path) -> Path:
    """Follow links, so that the file behind one is replaced and the link stays."""
    return Path(os.path.realpath(path))


@contextmanager
def write_file(target: FilePath | IO[bytes], append: bool = False) -> Iterator[IO[bytes]]:
    """Open a file for writing, compressed as its suffix says, and atomically if it is local."""
    mode = "ab" if append else "wb"
    path = local_path(target)
    if path is None:
        with open_any(target, mode) as file:
            yield file
        return
    with staged(path) as temporary:
        if append and path.exists():
            shutil.copyfile(path, temporary)
        with open_any(temporary, mode) as file:
            yield file


def write_blocks(file: IO[bytes], blocks: Iterable[bytes | memoryview]) -> None:
    """Write blocks, and let the disk start on each while the next is being made."""
    can_advise = isinstance(getattr(file, "raw", None), io.FileIO) and file.seekable()
    for block in blocks:
        size = file.write(block)
        if can_advise and sys.platform == "linux":
            # On pages that are not on disk yet, this starts the write and drops nothing.
            os.posix_fadvise(file.fileno(), file.tell() - size, size, os.POSIX_FADV_DONTNEED)
