"""Reads a stream as blocks of whole records, and collects the rows that are parsed from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from w2vbench._runtime.arrays import Floats
from w2vbench._vector_records import PADDING

FIRST_BLOCK = 1 << 16
LARGEST_BLOCK = 1 << 21

Bytes = NDArray[np.uint8]
# (data, size, max_records) -> the table of records, the bytes used, and the lines or records used
Finder = Callable[[Bytes, int, int], tuple[NDArray[np.int64], int, int]]


@dataclass(frozen=True)
class Block:
    """Some bytes of a file, with a table of the whole records in them."""

    data: Bytes
    table: NDArray[np.int64]  # for each record: start, end of key, end, line or record offset
    first_number: int  # the number of the block's first line in text, or of its first binary record

    def number(self, record: int) -> int:
        """Return a record's line number in a text file, or its record number in a binary one."""
        return self.first_number + int(self.table[record, 3])

    def record(self, record: int) -> bytes:
        return self.data[self.table[record, 0] : self.table[record, 2]].tobytes()


class BlockReader:
    """Reads a file in blocks of growing size, each cut at the end of a record."""

    def __init__(self, file: IO[bytes], head: bytes, first_number: int, ending: bytes) -> None:
        """`head` has been read from the file already, and `ending` is added after its end."""
        self.unused = np.frombuffer(head, np.uint8)
        self.next_number = first_number
        self._file = file
        self._ending = ending
        self._size = FIRST_BLOCK
        self._has_ended = False

    def blocks(self, find: Finder, max_records: int) -> Iterator[Block]:
        """Yield the next `max_records` records, or all that are left."""
        while max_records > 0:
            # Doubling keeps a record that is longer than a block from costing quadratic time.
            data, size = self._fill(max(self._size, len(self.unused)))
            self._size = min(2 * self._size, LARGEST_BLOCK)
            table, used, numbers_used = find(data, size, max_records)
            block = Block(data, table, self.next_number)
            self.unused = data[used:size]
            self.next_number += numbers_used
            max_records -= len(table)
            if len(table):
                yield block
            if self._has_ended:
                return

    def rest_is_blank(self) -> bool:
        while not self.unused.tobytes().strip():
            if self._has_ended:
                return True
            data, size = self._fill(FIRST_BLOCK)
            self.unused = data[len(self.unused) : size]
        return False

    def _fill(self, wanted: int) -> tuple[Bytes, int]:
        size = len(self.unused)
        data = np.empty(size + wanted + PADDING + 1, np.uint8)
        data[:size] = self.unused
        if not self._has_ended:
            count = self._file.readinto(data[size : size + wanted].data)  # type: ignore[attr-defined]
            size += count
            if not count:
                self._has_ended = True
                data[size : size + len(self._ending)] = list(self._ending)
                size += len(self._ending)
        data[size : size + PADDING] = 0
        return data, size


class RowStore:
    """A matrix that grows without moving, so that threads can fill its earlier rows."""

    def __init__(self, dim: int, dtype: DTypeLike, expected_rows: int) -> None:
        self.count = 0
        self._segments: list[Floats] = [np.empty((expected_rows, dim), dtype)]
        self._used = 0  # of the last segment

    def take(self, count: int) -> Floats:
        """Append `count` rows, and return them for the caller to fill."""
        last = self._segments[-1]
        if self._used + count > len(last):
            self._segments[-1] = last[: self._used]
            last = np.empty((max(count, self.count), last.shape[1]), last.dtype)
            self._segments.append(last)
            self._used = 0
        self._used += count
        self.count += count
        return last[self._used - count : self._used]

    def finish(self) -> Floats:
        """Return all rows as one array. No row from `take` may be used afterwards."""
        last = self._segments.pop()
        if self._segments:
            return np.concatenate([*self._segments, last[: self._used]])
        if self._used < len(last):
            last.resize((self._used, last.shape[1]), refcheck=False)
        return last
