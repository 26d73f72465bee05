# One thread's view of a weight matrix that all threads update without locks.
#
# Threads would keep taking the cache lines of frequent rows from each other. So each works on its
# own copy of these, and now and then folds its change into the shared row.
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from aligned cimport allocate
from drafts cimport Draft, Drafts, draft_address, use_draft
from tiles cimport CACHE_LINE_FLOATS, fold_row, prefetch_row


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
    Drafts* drafts          # unless NULL, every row is copied, and none is folded


cdef inline open_table(
    Table* table, list buffers, const float[:, ::1] weights,
    Py_ssize_t first_private, Py_ssize_t count, Py_ssize_t fold_after,
):
    table.shared = <float*>&weights[0, 0]
    table.dim = weights.shape[1]
    table.first_private, table.private_count = first_private, count
    table.fold_after = max(1, min(fold_after, 255))
    table.stride = (table.dim + CACHE_LINE_FLOATS - 1) & -CACHE_LINE_FLOATS
    table.own = <float*>allocate(buffers, count * table.stride * sizeof(float))
    table.base = <float*>allocate(buffers, count * table.stride * sizeof(float))
    table.uses_left = <uint8_t*>memset(allocate(buffers, count + 1), 0, count)
    table.uses_left[count] = 255


cdef inline open_drafts(Table* table, list buffers, Py_ssize_t rows):
    """There is room for every row, but only the part that one job fills takes memory."""
    cdef Py_ssize_t size = rows * sizeof(uint32_t)
    table.drafts = <Drafts*>allocate(buffers, sizeof(Drafts))
    table.drafts[0] = Drafts(
        table.shared, table.dim, table.stride,
        <uint32_t*>memset(allocate(buffers, size), 0, size),
        <Draft*>allocate(buffers, (rows + 1) * sizeof(Draft)),
        <float*>allocate(buffers, (rows + 3) * table.stride * sizeof(float)),
        0,
    )


cdef inline float* row_address(const Table* table, uint32_t row) noexcept nogil:
    if table.drafts and table.drafts.numbers[row]:
        return draft_address(table.drafts, row)
    cdef uint32_t copy = row - table.first_private
    cdef float* own = table.own + copy * table.stride
    cdef float* shared = table.shared + row * table.dim
    return own if copy < table.private_count else shared


cdef inline float* read_row(const Table* table, uint32_t row) noexcept nogil:
    """Return the address of a row that will not be changed, and so need not be copied."""
    cdef uint32_t copy = row - table.first_private
    if copy < table.private_count and not table.uses_left[copy]:
        return table.shared + row * table.dim
    return row_address(table, row)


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


cdef inline void fetch_row(const Table* table, uint32_t row) noexcept nogil:
    # A row that is only to be copied may stay in the other cores' caches.
    prefetch_row(row_address(table, row), table.dim, not table.drafts)


cdef inline float* claim_row(Table* table, uint32_t row) noexcept nogil:
    """Return the address of a row that will soon be used, and start fetching it."""
    if not table.drafts:
        fetch_row(table, row)
    return use_row(table, row)


cdef inline float* use_row(Table* table, uint32_t row) noexcept nogil:
    if table.drafts:
        return use_draft(table.drafts, row)
    cdef uint32_t copy = row - table.first_private
    cdef float* address = row_address(table, row)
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
