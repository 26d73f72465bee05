"""Reads word2vec text and binary files, GloVe files and fastText's .vec files."""

from __future__ import annotations

import codecs
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from w2vbench import _vector_records as records
from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.machine import thread_count
from w2vbench._runtime.threads import bounded_imap
from w2vbench.io.files import (
    BOM,
    FileDecodeError,
    Readable,
    Utf8Stream,
    decode_error,
    name_of,
    open_file,
    open_text,
    unchanged,
)
from w2vbench.io.headerless import NUMBER, SAMPLED_ROWS, size_of_rows, why_not_vectors
from w2vbench.io.record_blocks import FIRST_BLOCK, Block, BlockReader, Bytes, RowStore
from w2vbench.io.signatures import refuse_other_formats

logger = logging.getLogger(__name__)

LARGEST_DIM = 1 << 24
MAX_KEY_BYTES = 1 << 24  # also the limit for the first line, which may be a whole row
MAX_VALUE_BYTES = 64  # in text, on average over a row
TOO_LONG = f"a key may have at most {MAX_KEY_BYTES:,} bytes"
GLOVE_EXTRA_KEY = "<unk>"  # GloVe's header does not count this last row
LIKELY_COMPRESSION = 4  # only a guess at how much memory to reserve
LISTED_DUPLICATES = 10
HEADER = re.compile(rb"[ \t]*(\d{1,30})[ \t]+(\d{1,30})[ \t]*")
FIRST_LINE = re.compile(rb"([ \t\r\n]*[\r\n]|)([^\r\n]*)(\r*\n|\r|)")
NOT_A_NUMBER_BYTE = re.compile(rb"[^\s!-~]")


@dataclass(frozen=True)
class ReadOptions:
    """The options of `load_word2vec_format` that say how to read a file."""

    binary: bool = False
    encoding: str = "utf-8"
    unicode_errors: str = "strict"
    limit: int | None = None
    dtype: DTypeLike = np.float32
    no_header: bool = False
    allow_numbers_in_keys: bool | None = None  # None if the caller has no such option


class Vectors(NamedTuple):
    """The keys of a file in order, each key's row, and the vectors."""

    keys: list[Any]
    rows: dict[Any, int]
    vectors: Floats


def read_word2vec(source: Readable, options: ReadOptions) -> Vectors:
    """Read a text or binary file of vectors. An error names the line or the record."""
    if options.binary and options.no_header:
        raise NotImplementedError("a binary file needs its header; no_header is for text")
    if options.limit is not None and options.limit < 0:
        raise ValueError(f"limit must not be negative, not {options.limit}")
    name, encoding = name_of(source), options.encoding
    with open_file(source) as file, unchanged(file, name):
        is_text_file = isinstance(file.read(0), str)
        if options.binary and is_text_file:
            raise TypeError(f"{name} must be opened in binary mode")
        is_like_ascii = " 0\n".encode(encoding).removeprefix(BOM.encode()) == b" 0\n"
        if options.binary or (is_like_ascii and not is_text_file):
            return _Reader(name, file, options, encoding).read()
        text = Utf8Stream(file, name, encoding, options.unicode_errors)  # such as UTF-16
        return _Reader(name, io.BufferedReader(text), options, "utf-8").read()


def read_counts(source: Readable, encoding: str, errors: str) -> dict[str, int]:
    """Read a vocabulary file: a key and its count on each line."""
    counts = {}
    with open_text(source, encoding, errors) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_KEY_BYTES), ""), 1):
            if len(line) == MAX_KEY_BYTES:
                raise ValueError(f"{name_of(source)}, line {number}: {TOO_LONG}")
            line = line.strip(" \t\n")
            key = line.rstrip("0123456789")
            if 0 < len(line) - len(key) <= 18 and key[-1:] in " \t":
                counts[key.rstrip(" \t")] = int(line[len(key) :])
            elif line:
                location = f"{name_of(source)}, line {number}"
                raise ValueError(f"{location}: a key and its count are expected")
    return counts


class _Reader:
    """Reads one open file: the header at construction, and the records in `read`."""

    def __init__(self, path: str, file: IO[bytes], options: ReadOptions, encoding: str):
        self.path, self.options = path, options
        self.encoding = codecs.lookup(encoding).name
        self.unit = "record" if options.binary else "line"
        self.declared: int | None = None

        head = file.read(FIRST_BLOCK)
        refuse_other_formats(head, path)
        head = head.removeprefix(BOM.encode())
        while (first := _first_line(head)).end() == len(head) and (more := file.read(len(head))):
            if len(head) > MAX_KEY_BYTES:
                self.fail(1, f"the line is longer than {MAX_KEY_BYTES:,} bytes", "line")
            head += more
        blank_lines, line, line_end = first.groups()
        self.line_end = b"\r" if line_end == b"\r" else b"\n"
        number = 1 + blank_lines.count(self.line_end)
        if not line.strip():
            raise ValueError(f"{path}: the file is empty")
        if (header := HEADER.fullmatch(line)) and not options.no_header:
            self.declared, self.dim = int(header[1]), int(header[2])
            if not 0 < self.dim <= LARGEST_DIM:
                self.fail(number, f"the vector size must be between 1 and {LARGEST_DIM:,}", "line")
            head, number = head[first.end() :], number + 1
        else:
            more = file.read(min(SAMPLED_ROWS * len(line), MAX_KEY_BYTES) + FIRST_BLOCK)
            head = head[first.start(2) :] + more
            lines = head.split(self.line_end, SAMPLED_ROWS)
            # The last is cut short, unless the file has ended.
            is_complete = len(lines) <= SAMPLED_ROWS and len(more) < FIRST_BLOCK
            self.dim = self._size_from(lines if is_complete else lines[:-1], number)
        self.head = head
        if options.binary:
            self._refuse_text()
        number, ending = (1, b"") if options.binary else (number, self.line_end)
        self.first_number = number
        self.reader = BlockReader(file, head, number, ending)

    def fail(self, number: int, cause: str, unit: str | None = None) -> NoReturn:
        raise ValueError(f"{self.path}, {unit or self.unit} {number}: {cause}")

    def _size_from(self, lines: list[bytes], number: int) -> int:
        """Return the vector size of a file that has no header, from its first lines."""
        if self.options.binary or not size_of_rows(lines[:1]):
            self._decode(lines[0], number, "line")
            expected = "" if self.options.binary else " or a key and its numbers"
            self.fail(number, f"a header of two whole numbers{expected} is expected", "line")
        dim = size_of_rows(lines)
        if cause := why_not_vectors(lines, dim, self.options.no_header):
            self.fail(number, cause, "line")
        return dim

    def _refuse_text(self) -> None:
        if self._numbers_in_first_row() >= min(self.dim, 2) and not self._looks_binary():
            raise ValueError(f"{self.path}: the file is text; load it with binary=False")

    def _numbers_in_first_row(self) -> int:
        return sum(1 for field in _first_line(self.head)[2].split()[1:] if NUMBER.fullmatch(field))

    def _looks_binary(self) -> bool:
        first_vector = self.head.partition(b" ")[2][: 4 * self.dim]
        return self._numbers_in_first_row() < 2 and bool(NOT_A_NUMBER_BYTE.search(first_vector))

    def read(self) -> Vectors:
        declared = sys.maxsize if self.declared is None else min(self.declared, sys.maxsize)
        # Text may have one more row than its header says: `GLOVE_EXTRA_KEY`.
        max_records = declared + (not self.options.binary and declared < sys.maxsize)
        wanted = min(self.options.limit or max_records, max_records)
        dtype = np.dtype(self.options.dtype)
        is_single = self.options.binary or dtype == np.float32
        store = RowStore(self.dim, "f" if is_single else "d", min(wanted, self._likely_rows()))
        keys: list[str] = []
        record_numbers = []
        threads = thread_count()
        with ThreadPoolExecutor(threads, "w2vbench-read") as pool:
            work = ((block, self._room(store, block)) for block in self._blocks(wanted))
            for block, good, with_gaps in bounded_imap(pool, self._parse, work, 2 * threads):
                keys += self._keys(block, good, with_gaps)
                record_numbers.append(block.first_number + block.table[:, 3])
                if good < len(block.table):
                    self._explain(block, good)
        if self.declared is not None:
            self._check_count(keys, min(wanted, declared), record_numbers)
        result = self._drop_duplicates(keys, store.finish(), record_numbers)
        return result._replace(vectors=self._convert(result, dtype))

    def _likely_rows(self) -> int:
        """Estimate the number of rows from the file's size, since a header may be wrong."""
        try:
            size = os.path.getsize(self.path)
        except (OSError, ValueError):
            size = 0
        row_bytes = 4 * self.dim
        if not self.options.binary:
            row_bytes = max(row_bytes, len(self.head) // (self.head.count(self.line_end) + 1))
        return size * LIKELY_COMPRESSION // row_bytes

    def _blocks(self, max_records: int) -> Iterator[Block]:
        def find(data: Bytes, size: int, max_records: int) -> tuple[NDArray[np.int64], int, int]:
            if self.options.binary:
                found = records.find_records(data, size, self.dim, max_records)
            else:
                found = records.find_lines(data, size, self.line_end[0], max_records)
            if not found[1] and size > MAX_KEY_BYTES:
                self._refuse_endless(data[:size])
            return found

        return self.reader.blocks(find, max_records)

    def _refuse_endless(self, record: Bytes) -> None:
        """Refuse the start of a record that is too long already, before it fills the memory."""
        key = record[:MAX_KEY_BYTES]
        if not ((key == ord(" ")) | (key == ord("\t"))).any():
            self.fail(self.reader.next_number, TOO_LONG)
        if len(record) > MAX_KEY_BYTES + MAX_VALUE_BYTES * self.dim:
            self.fail(self.reader.next_number, f"it is far too long for {self.dim} numbers")

    def _room(self, store: RowStore, block: Block) -> Floats:
        """Return rows for a block's records, up to the first that is too short to be right."""
        long_enough = block.table[:, 2] - block.table[:, 0] >= 2 * self.dim
        return store.take(len(long_enough) if long_enough.all() else int(long_enough.argmin()))

    def _parse(self, work: tuple[Block, Floats]) -> tuple[Block, int, list[int]]:
        """Fill the rows. Return the block, its count of good records, and which keys have gaps."""
        block, rows = work
        table = block.table[: len(rows)]
        if self.options.binary:
            return block, records.read_records(block.data, table, rows), []
        return block, *records.read_lines(block.data, table, rows)

    def _keys(self, block: Block, count: int, with_gaps: list[int]) -> list[str]:
        keys: list[str] = []
        try:
            errors = self.options.unicode_errors
            records.decode_keys(block.data, block.table[:count], self.encoding, errors, keys)
        except UnicodeDecodeError as error:
            raise self._decode_error(error, block.number(len(keys)), self.unit) from None
        for record in with_gaps:
            key = keys[record] = keys[record].strip(" \t") or keys[record]
            if not self.options.allow_numbers_in_keys:
                self._refuse_numbers_in(key, block.number(record))
        return keys

    def _refuse_numbers_in(self, key: str, number: int) -> None:
        """Raise `ValueError` for a key that seems to have taken in some of the row's values.

        A row with too many values gives such a key, and so do two rows that are run together.
        """
        later_parts = key.encode(errors="replace").split()[1:]
        numbers = [bool(NUMBER.fullmatch(part)) for part in later_parts]
        if any(numbers) and (numbers[-1] or sum(numbers) >= self.dim - 1):
            cause = f"{self.dim} numbers expected, {self.dim + sum(numbers)} found"
            if self.options.allow_numbers_in_keys is not None:
                cause += f". If {key!r:.60} is a key, pass allow_numbers_in_keys=True"
            self.fail(number, cause)

    def _decode(self, text: bytes, number: int, unit: str) -> str:
        try:
            return text.decode(self.encoding, self.options.unicode_errors)
        except UnicodeDecodeError as error:
            raise self._decode_error(error, number, unit) from None

    def _decode_error(self, error: UnicodeDecodeError, number: int, unit: str) -> Exception:
        advice = ", or unicode_errors='replace' for keys that were cut short"
        return decode_error(error, f"{self.path}, {unit} {number}", advice)

    def _explain(self, block: Block, record: int) -> NoReturn:
        """Raise the error that says why a record could not be parsed."""
        number = block.number(record)
        if self.options.binary:
            self.fail(number, "a value is not finite")
        if self.declared is not None and self._looks_binary() and not self._numbers_in_first_row():
            cause = f"{self.path}, line {number}: the file is binary; load it with binary=True"
            raise FileDecodeError(self.encoding, b"", 0, 0, cause)
        fields = block.record(record).split()[1:]
        for field in fields[-self.dim :] if len(fields) >= self.dim else []:
            text = field.decode(self.encoding, "replace")
            if not NUMBER.fullmatch(field):
                self.fail(number, f"{self.dim} numbers expected, but {text!r:.40} is not one")
            with np.errstate(over="ignore"):
                if not np.isfinite(np.array(float(field), self.options.dtype)):
                    self.fail(number, f"the value {text:.40} is not finite")
        cause = f"{self.dim} numbers expected, {len(fields)} found"
        if self.declared is None and number == self.first_number:
            cause += ". If this is a header, it must be just the number of rows and their size"
        self.fail(number, cause)

    def _check_count(
        self, keys: list[str], wanted: int, record_numbers: list[NDArray[np.int64]]
    ) -> None:
        """Raise an error if the file has more or fewer rows than its header says."""
        count, declared = len(keys), f"{self.declared} rows declared"
        surplus = f"there are more than the {declared}; limit={self.declared} reads only those"
        if count > wanted and keys[-1] != GLOVE_EXTRA_KEY:
            self.fail(record_numbers[-1][-1], surplus)
        if count < wanted:
            if self.options.binary:
                raise EOFError(f"{self.path}: truncated in record {count + 1} of {self.declared}")
            line = record_numbers[-1][-1] if record_numbers else 1
            raise EOFError(f"{self.path}: ends after line {line}; {declared}, {count} found")
        if self.options.limit and self.options.limit <= count:
            return
        if self.options.binary:
            extra = [] if self.reader.rest_is_blank() else [count + 1]
        else:
            extra = [block.number(0) for block in self._blocks(1)]
        if extra:
            self.fail(extra[0], surplus)

    def _drop_duplicates(
        self, keys: list[str], vectors: Floats, record_numbers: list[NDArray[np.int64]]
    ) -> Vectors:
        rows = dict(zip(keys, range(len(keys)), strict=True))
        if len(rows) == len(keys):
            return Vectors(keys, rows, vectors)
        first_rows = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        is_repeat = np.ones(len(keys), bool)
        is_repeat[list(first_rows.values())] = False
        repeats, all_numbers = np.flatnonzero(is_repeat), np.concatenate(record_numbers)
        listed = ", ".join(
            f"{keys[row]!r} ({self.unit} {all_numbers[row]})" for row in repeats[:LISTED_DUPLICATES]
        )
        logger.warning(
            "%s: %i duplicate keys keep their first vector: %s", self.path, len(repeats), listed
        )
        keys = list(rows)
        return Vectors(keys, dict(zip(keys, range(len(keys)), strict=True)), vectors[~is_repeat])

    def _convert(self, result: Vectors, dtype: np.dtype[Any]) -> Floats:
        with np.errstate(over="ignore"):
            vectors = result.vectors.astype(dtype, copy=False)
        if dtype.itemsize < result.vectors.itemsize and not np.isfinite(vectors).all():
            key = result.keys[int(np.isfinite(vectors).all(axis=1).argmin())]
            raise ValueError(f"{self.path}: a value of {key!r} is not finite as {dtype}")
        return vectors


def _first_line(data: bytes) -> re.Match[bytes]:
    """Match the blank lines at the start, the first other line, and that line's end."""
    match = FIRST_LINE.match(data)
    assert match is not None
    return match
