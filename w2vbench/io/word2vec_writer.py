"""Writes word2vec text and binary files."""

from __future__ import annotations

import re
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.machine import thread_count
from w2vbench._runtime.threads import bounded_imap
from w2vbench._vector_records import write_records

VALUES_PER_BLOCK = 1 << 18

# In text, a key may hold spaces, but at its ends they could not be told from separators.
UNWRITABLE_IN_TEXT = re.compile(r"\n|^[ \t]+[^ \t]|[^ \t][ \t]+\Z")
UNWRITABLE_IN_BINARY = re.compile(r" |^\n")


def word2vec_records(
    keys: list[str], vectors: Floats, rows: NDArray[np.int64], binary: bool, gap: str = " "
) -> Generator[bytes | memoryview, None, None]:
    """Yield, in blocks, a record for each key; the vector of `keys[n]` is `vectors[rows[n]]`."""
    size = VALUES_PER_BLOCK // max(vectors.shape[1], 1) + 1

    def write(start: int) -> bytes | memoryview:
        block_keys, block_rows = keys[start : start + size], rows[start : start + size]
        _check_keys(block_keys, binary)
        result = _format(block_keys, vectors, block_rows, binary, gap)
        if isinstance(result, int):
            raise ValueError(f"the vector of {block_keys[result]!r} is not finite")
        return result

    threads = thread_count()
    with ThreadPoolExecutor(threads, "w2vbench-write") as pool:
        yield from bounded_imap(pool, write, range(0, len(keys), size), 2 * threads)


def _check_keys(keys: list[str], binary: bool) -> None:
    joined = "".join(keys)
    if " " in joined or "\t" in joined or "\n" in joined:
        unwritable = UNWRITABLE_IN_BINARY if binary else UNWRITABLE_IN_TEXT
        for key in filter(unwritable.search, keys):
            raise ValueError(
                f"the key {key!r} has white space that a word2vec {'binary' if binary else 'text'} "
                "file cannot hold; use save_safetensors"
            )


def _format(
    keys: list[str], vectors: Floats, rows: NDArray[np.int64], binary: bool, gap: str
) -> bytes | memoryview | int:
    """Return the records, or the index of one that is not finite."""
    if vectors.dtype != np.float32 or not vectors.flags.c_contiguous:
        vectors, rows = vectors[rows], np.arange(len(rows))
        if not binary and vectors.dtype != np.float32:  # each type has its own shortest digits
            if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
                return int(is_finite.argmin())
            lines = zip(
                keys, vectors.tolist() if vectors.dtype.char == "d" else vectors, strict=True
            )
            return "".join(f"{key}{gap}{gap.join(map(str, row))}\n" for key, row in lines).encode()
        with np.errstate(over="ignore"):
            vectors = np.ascontiguousarray(vectors, np.float32)
    return write_records(list(map(str.encode, keys)), vectors, rows, binary, ord(gap))
