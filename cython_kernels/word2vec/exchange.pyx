"""Finds and adds up the changes that the replicas of a cluster make to rows of weights."""
import numpy as np

from libc.stdint cimport int64_t


def find_changes(
    const float[:, ::1] table, const int64_t[::1] rows, const float[:, ::1] before,
    const float[::1] scales,
):
    """Return where `table[rows]` differs from `before`, and each difference times its scale."""
    cdef Py_ssize_t i, d, count = 0, size = rows.shape[0], dim = table.shape[1]
    if not len(before) == len(scales) == size or before.shape[1] != dim:
        raise ValueError("the rows, their old values and the scales do not fit each other")
    cdef int64_t[::1] indices = np.empty(size, np.int64)
    cdef float[:, ::1] changes = np.empty((size, dim), np.float32)
    cdef const float* new
    cdef const float* old
    cdef float* change
    cdef float scale
    cdef int differs
    with nogil:
        for i in range(size):
            if not 0 <= rows[i] < table.shape[0]:
                raise IndexError("a row is not in the table")
            new, old, change = &table[rows[i], 0], &before[i, 0], &changes[count, 0]
            scale, differs = scales[i], 0
            for d in range(dim):
                change[d] = (new[d] - old[d]) * scale
                differs |= new[d] != old[d]
            indices[count] = i
            count += differs
    return np.asarray(indices)[:count], np.asarray(changes)[:count]


def add_rows(float[:, ::1] table, const int64_t[::1] rows, const float[:, ::1] values):
    """Do `table[rows] += values` in one pass."""
    cdef Py_ssize_t i, d, dim = table.shape[1]
    cdef const float* added
    cdef float* row
    if len(rows) != len(values) or values.shape[1] != dim:
        raise ValueError("the values do not fit the rows")
    with nogil:
        for i in range(rows.shape[0]):
            if not 0 <= rows[i] < table.shape[0]:
                raise IndexError("a row is not in the table")
            row, added = &table[rows[i], 0], &values[i, 0]
            for d in range(dim):
                row[d] += added[d]
