"""What a file's name says: whether it is local, and how it is compressed."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4")
MAX_LINKS = 40  # in a row, as in Linux


def is_local(target: object) -> bool:
    """Return whether a target is a local path, and not an open file or a URL."""
    return isinstance(target, (str, os.PathLike)) and "://" not in os.fspath(target)


def suffix_of(path: str) -> str:
    """Return the suffix in lower case, ignoring that of any compression: `.txt` for `a.txt.gz`."""
    name = Path(path.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED else name.suffix


def refuse_safetensors_name(target: object) -> None:
    """Raise `ValueError` for a name in `.safetensors`. Writers of other formats call this."""
    if isinstance(target, (str, os.PathLike)) and suffix_of(os.fsdecode(target)) == ".safetensors":
        raise ValueError(
            f"{target} would not be a safetensors file; use save_safetensors, or another suffix"
        )


def descriptor_of(path: Path) -> int | None:
    """Return the number of the open file that a name such as /dev/stdout stands for, or None."""
    for _ in range(MAX_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / os.readlink(path)
    return None


def open_any(target: Any, mode: str, compress: bool = True) -> AbstractContextManager[IO[bytes]]:
    """Open a path or a URL in a binary `mode`, compressed as its suffix says.

    An open file is used as it is, and stays open.
    """
    if hasattr(target, "read" if mode == "rb" else "write") and not isinstance(target, os.PathLike):
        return nullcontext(target)
    if is_local(target):
        if mode != "rb" and (descriptor := descriptor_of(Path(target))) is not None:
            sys.stdout.flush()
            return open(descriptor, "wb", closefd=False)  # reopening would empty a `>> log`
        # Importing smart_open takes longer than many commands do. Until it is imported, the user
        # cannot have registered another suffix with it.
        is_plain = "smart_open" not in sys.modules
        if not compress or (is_plain and not os.fspath(target).lower().endswith(COMPRESSED)):
            return open(os.path.expanduser(target), mode)
    import smart_open

    compression = "infer_from_extension" if compress else "disable"
    return smart_open.open(target, mode, compression=compression)
