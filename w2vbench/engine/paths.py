"""What a file's name says: whether it is local, and how it is compressed."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import IO, Any

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4")


def is_local(target: object) -> bool:
    """Tell a path from an open file or a URL."""
    return isinstance(target, (str, os.PathLike)) and "://" not in os.fspath(target)


def suffix_of(path: str) -> str:
    """Return the suffix in lower case, behind that of any compression."""
    name = Path(path.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSED else name.suffix


def open_any(target: Any, mode: str, **options: Any) -> IO[Any]:
    """Open a path, a URL or an open file, compressed as its suffix says."""
    # Importing smart_open takes longer than many a command. Until it is imported, the user cannot
    # have registered another suffix with it.
    is_plain = is_local(target) and not os.fspath(target).lower().endswith(COMPRESSED)
    if is_plain and "smart_open" not in sys.modules:
        return open(os.path.expanduser(target), mode, **options)
    import smart_open

    return smart_open.open(target, mode, **options)
