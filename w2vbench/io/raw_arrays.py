"""Reads arrays of plain numbers from a file that is already open."""

from __future__ import annotations

import io
import math
import os
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

BYTES_PER_READ = 1 << 24  # bounds the buffer that a compressed or remote file is read through


def read_array(
    file: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...], mmap: Any = None
) -> NDArray[Any]:
    """Return the array that starts at the file's position, mapped in the mode `mmap` or read in."""
    start, size = file.tell(), math.prod(shape) * dtype.itemsize
    if not 0 <= size <= file.seek(0, os.SEEK_END) - start:
        raise ValueError("the file is cut short")
    is_on_disk = isinstance(getattr(file, "raw", file), io.FileIO)
    if mmap and not is_on_disk:
        raise OSError("only a plain file on disk can be opened with mmap")
    if mmap and size:
        return np.memmap(file, dtype, mmap, start, shape)
    array = np.empty(shape, dtype)
    memory, done = array.reshape(-1).view(np.uint8), 0
    file.seek(start)
    while done < size:
        if not (count := file.readinto(memory[done : done + BYTES_PER_READ].data)):  # type: ignore[attr-defined]
            raise ValueError("the file is cut short")
        done += count
    return array


def read_npy(file: IO[bytes], mmap: Any = None) -> NDArray[Any]:
    """Return the array in an open .npy file. `numpy.load` can map one only by opening its path."""
    formats: Any = np.lib.format
    is_first_version = formats.read_magic(file) == (1, 0)
    header = formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0
    shape, is_fortran, dtype = header(file)
    if dtype.hasobject:
        raise ValueError("it holds pickled objects")
    if is_fortran:
        return read_array(file, dtype, shape[::-1], mmap).T
    return read_array(file, dtype, shape, mmap)
