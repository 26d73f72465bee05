# One thread's view of a weight matrix that all threads update without locks.
#
# Threads would keep taking the cache lines of frequent rows from each other. So each works on its
# own copy of these, and now and then folds its change into the shared row.
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from tiles cimport fold_row, prefetch_row


cdef struct Table:
    float* shared
    Py_ssize_t dim
    uint32_t first_private  # rows first_private .. first_private + private_count - 1 have copies
    uint32_t private_count
    uint32_t fold_after     # uses
    Py_ssize_t stride       # of the copies, in whole cache lines
    float* own
    float* base             # each row as it was when last folded
    uint8_t* uses_left      # until the next fold; 0 if the row has not been copied yet


cdef inline float* row_address(const Table* table, uint32_t row) noexcept nogil:
    cdef uint32_t copy = row - table.first_private
    cdef float* own = table.own + copy * table.stride
    cdef float* shared = table.shared + row * table.dim
    return own if copy < table.private_count else shared


cdef inline void refresh_copy(Table* table, uint32_t copy) noexcept nogil:
    cdef float* shared = table.shared + (copy + table.first_private) * table.dim
    cdef float* own = table.own + copy * table.stride
    cdef float* base = table.base + copy * table.stride
    if table.uses_left[copy]:
        fold_row(shared, own, base, table.dim)
    else:
        memcpy(own, shared, table.dim * sizeof(float))
        memcpy(base, own, table.dim * sizeof(float))
    table.uses_left[copy] = table.fold_after


cdef inline float* claim_row(Table* table, uint32_t row) noexcept nogil:
    """Return the address of a row that is about to be used, and start fetching it."""
    cdef uint32_t copy = row - table.first_private
    cdef float* address = row_address(table, row)
    prefetch_row(address, table.dim, True)
    # Shared rows count on a spare slot, which saves a branch that cannot be predicted.
    cdef bint is_private = copy < table.private_count
    copy = copy if is_private else table.private_count
    if table.uses_left[copy] <= 1:
        refresh_copy(table, copy)
    else:
        table.uses_left[copy] -= is_private
        if table.uses_left[copy] == 1:
            prefetch_row(table.shared + row * table.dim, table.dim, True)
            prefetch_row(table.base + copy * table.stride, table.dim, True)
    return address


cdef inline void release_rows(Table* table) noexcept nogil:
    """Fold every change back, and forget the copies."""
    cdef uint32_t copy
    for copy in range(table.private_count):
        if table.uses_left[copy]:
            refresh_copy(table, copy)
            table.uses_left[copy] = 0
