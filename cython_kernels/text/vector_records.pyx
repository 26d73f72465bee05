"""Finds, reads and writes the records of word2vec files: a key and its numbers."""
import numpy as np

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_Decode
from cython cimport floating
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcpy

from decimals cimport FLOAT_ROOM, read_float, write_float

cdef enum:
    READ_AHEAD = 16

PADDING = READ_AHEAD  # bytes that must follow the last text record

# The columns of a table of records. All but NUMBER are offsets into a block of the file.
cdef enum:
    START, KEY_END, END, NUMBER, COLUMNS  # NUMBER is the line's or record's index in the block


cdef inline bint is_gap(uint8_t byte) noexcept nogil:
    return (byte == b" ") | (byte == b"\t")


def find_lines(const uint8_t[::1] block, Py_ssize_t size, uint8_t line_end, Py_ssize_t most):
    """Find up to `most` whole lines that are not blank in `block[:size]`.

    Return their table, the bytes used and the lines used.
    """
    cdef Py_ssize_t end, count = 0, start = 0, lines = 0
    cdef const uint8_t* found
    cdef int64_t[:, ::1] table = np.empty((64, COLUMNS), np.int64)
    size = min(size, len(block))
    while count < most and start < size:
        found = <const uint8_t*>memchr(&block[start], line_end, size - start)
        if not found:
            break
        end = found - &block[0]
        while end > start and (is_gap(block[end - 1]) or block[end - 1] == b"\r"):
            end -= 1
        if end > start:
            if count == table.shape[0]:
                table = np.concatenate([table, table])
            table[count, START], table[count, END], table[count, NUMBER] = start, end, lines
            count += 1
        start = found + 1 - &block[0]
        lines += 1
    return np.asarray(table)[:count], start, lines


def find_records(const uint8_t[::1] block, Py_ssize_t size, Py_ssize_t dim, Py_ssize_t most):
    """Like `find_lines`, for binary records: a key, a space and `dim` raw floats."""
    cdef Py_ssize_t key_end, count = 0, start = 0
    cdef const uint8_t* found
    size = min(size, len(block))
    if not 0 < dim <= size:
        return np.empty((0, COLUMNS), np.int64), 0, 0
    cdef int64_t[:, ::1] table = np.empty((size // (4 * dim + 1) + 1, COLUMNS), np.int64)
    while count < most and start < size:
        found = <const uint8_t*>memchr(&block[start], b" ", size - start)
        if not found or found + 1 + 4 * dim - &block[0] > size:
            break
        key_end = found - &block[0]
        while block[start] == b"\n":
            start += 1
        table[count, START], table[count, KEY_END], table[count, NUMBER] = start, key_end, count
        start = table[count, END] = key_end + 1 + 4 * dim
        count += 1
    return np.asarray(table)[:count], start, count


cdef inline bint read_numbers(
    const uint8_t* text, const uint8_t* end, floating* row, Py_ssize_t dim
) noexcept nogil:
    """Return whether text..end is exactly `dim` numbers, each after a gap."""
    cdef Py_ssize_t d
    for d in range(dim):
        if text >= end or not is_gap(text[0]):
            return False
        text += 1
        while is_gap(text[0]):
            text += 1
        text = read_float(text, row + d)
        if not text:
            return False
    return text == end


cdef inline const uint8_t* before_fields(
    const uint8_t* start, const uint8_t* end, Py_ssize_t fields
) noexcept nogil:
    """Return the last byte of the gap before the last `fields` fields, or NULL."""
    cdef Py_ssize_t _
    for _ in range(fields):
        while end > start and is_gap(end[-1]):
            end -= 1
        while end > start and not is_gap(end[-1]):
            end -= 1
    return end - 1 if end > start else NULL


def read_lines(const uint8_t[::1] block, int64_t[:, ::1] table, floating[:, ::1] out):
    """Parse the numbers of each line into `out`, and write its KEY_END to the table.

    Return how many lines were read before a bad one, and the indices of the lines whose key
    contains a space or tab.
    """
    cdef Py_ssize_t i = 0, dim = out.shape[1]
    cdef const uint8_t* start
    cdef const uint8_t* end
    cdef const uint8_t* key_end
    cdef uint8_t[::1] has_gap = np.zeros(len(table) + 1, np.uint8)
    check_table(table, len(block) - READ_AHEAD, len(out))
    with nogil:
        while i < table.shape[0]:
            key_end = start = &block[table[i, START]]
            end = &block[table[i, END]]
            while key_end < end and not is_gap(key_end[0]):
                key_end += 1
            if key_end == start or not read_numbers(key_end, end, &out[i, 0], dim):
                key_end = before_fields(start, end, dim)
                if not key_end or not read_numbers(key_end, end, &out[i, 0], dim):
                    break
                has_gap[i] = True
            table[i, KEY_END] = key_end - &block[0]
            i += 1
    return i, np.flatnonzero(has_gap).tolist()


def read_records(const uint8_t[::1] block, const int64_t[:, ::1] table, float[:, ::1] out):
    """Copy the floats of binary records. Return how many came before one that is not finite."""
    cdef Py_ssize_t i = 0, size = 4 * out.shape[1]
    check_table(table, len(block), len(out))
    with nogil:
        while i < table.shape[0] and table[i, END] - size >= table[i, START]:
            memcpy(&out[i, 0], &block[table[i, END] - size], size)
            if not all_finite(&out[i, 0], out.shape[1]):
                break
            i += 1
    return i


cdef check_table(const int64_t[:, ::1] table, Py_ssize_t size, Py_ssize_t rows):
    cdef Py_ssize_t i
    if table.shape[1] != COLUMNS or table.shape[0] != rows:
        raise ValueError("the table does not fit the rows")
    for i in range(rows):
        if not 0 <= table[i, START] <= table[i, END] <= size:
            raise ValueError("the table does not fit the block")


cdef inline bint all_finite(const float* row, Py_ssize_t dim) noexcept nogil:
    cdef Py_ssize_t d
    cdef uint32_t bits, carries = 0
    for d in range(dim):
        memcpy(&bits, row + d, 4)
        carries |= (bits & 0x7F800000) + 0x00800000  # only the largest exponent reaches the top bit
    return not carries >> 31


def decode_keys(
    const uint8_t[::1] block, const int64_t[:, ::1] table, str encoding, str errors, list keys
):
    """Decode the keys and append them to `keys`. After an error, its length locates the bad key."""
    cdef bytes encoding_name = encoding.encode(), handler = errors.encode()
    cdef Py_ssize_t i, start, end
    for i in range(table.shape[0]):
        start, end = table[i, START], table[i, KEY_END]
        if not 0 <= start <= end <= len(block):
            raise ValueError("the table does not fit the block")
        keys.append(PyUnicode_Decode(<char*>&block[start], end - start, encoding_name, handler))


def write_records(
    list keys, const float[:, ::1] vectors, const int64_t[::1] rows, bint binary, char gap
):
    """Return the records of the encoded `keys` and their `rows`, with `gap` between text fields.

    If a row is not finite, return its index in `rows` instead.
    """
    cdef bytes joined = b"".join(keys)
    cdef const char* key = joined
    cdef const int64_t[::1] sizes = np.fromiter(map(len, keys), np.int64, len(rows))
    cdef Py_ssize_t i, d, dim = vectors.shape[1]
    cdef Py_ssize_t room = dim * (4 if binary else 20) + 2
    result = PyBytes_FromStringAndSize(NULL, len(joined) + len(rows) * room + FLOAT_ROOM)
    cdef char* start = PyBytes_AS_STRING(result)
    cdef char* out = start
    cdef char* end
    cdef const float* row
    with nogil:
        for i in range(rows.shape[0]):
            if not 0 <= rows[i] < vectors.shape[0]:
                raise IndexError("a key's row is beyond the vectors")
            row = &vectors[rows[i], 0]
            if not all_finite(row, dim):
                with gil:
                    return i
            memcpy(out, key, sizes[i])
            key += sizes[i]
            out += sizes[i]
            if binary:
                out[0] = b" "
                memcpy(out + 1, row, 4 * dim)
                out += 1 + 4 * dim
                continue
            for d in range(dim):
                out[0] = gap
                end = write_float(row[d], out + 1)
                out = end if end else write_with_numpy(row[d], out + 1)
            out[0] = b"\n"
            out += 1
    return memoryview(result)[:out - start]


cdef char* write_with_numpy(float number, char* out) except NULL with gil:
    cdef bytes text = str(np.float32(number)).encode()[:19]
    memcpy(out, <const char*>text, len(text))
    return out + len(text)
