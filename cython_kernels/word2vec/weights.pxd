# One thread's view of a weight matrix that all threads update without locks.
#
# Threads would keep taking the cache lines of frequent rows from each other. So each works on its
# own copy of these, and now and then folds its change into the shared row. The rows to fold are
# a random sample of those that are used, which takes less work than counting each row's uses.
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from aligned cimport allocate
from rng cimport below, random_at
from row_snapshots cimport Draft, Drafts, draft_address, draft_rows, forget_drafts, use_draft
from tiles cimport CACHE_LINE_FLOATS, Fetches, fetch_later, fold_row


cdef struct Table:
    float* shared
    Py_ssize_t dim
    uint32_t first_private  # rows first_private .. first_private + private_count - 1 have copies
    uint32_t private_count
    Py_ssize_t stride       # of the copies, in whole cache lines
    float* own
    float* base             # each row as it was when last folded
    uint32_t fold_after     # uses, on average
    Py_ssize_t uses_left    # until the next fold
    uint32_t next_folded    # a copy's number, if below private_count
    uint64_t folds
    Drafts* drafts          # unless NULL, every row is copied, and none is folded
    Fetches* fetches


cdef inline open_table(
    Table* table, list buffers, const float[:, ::1] weights,
    Py_ssize_t first_private, Py_ssize_t count, Py_ssize_t fold_after,
):
    table.shared = <float*>&weights[0, 0]
    table.dim = weights.shape[1]
    table.first_private, table.private_count = first_private, count
    table.fold_after = max(1, fold_after) if count else 1 << 30
    # An odd number of lines, or at sizes such as 1,024 all rows would compete for the same sets.
    table.stride = (table.dim + CACHE_LINE_FLOATS - 1) & -CACHE_LINE_FLOATS | CACHE_LINE_FLOATS
    table.own = <float*>allocate(buffers, count * table.stride * sizeof(float))
    table.base = <float*>allocate(buffers, count * table.stride * sizeof(float))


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


cdef inline void begin_job(Table* table) noexcept nogil:
    cdef Py_ssize_t copy, size = table.dim * sizeof(float)
    for copy in range(table.private_count):
        memcpy(table.own + copy * table.stride, shared_row(table, copy), size)
        memcpy(table.base + copy * table.stride, table.own + copy * table.stride, size)
    table.uses_left, table.next_folded = table.fold_after, table.private_count
    if table.drafts:
        forget_drafts(table.drafts)


cdef inline void end_job(Table* table) noexcept nogil:
    cdef uint32_t copy
    for copy in range(table.private_count):
        fold(table, copy)


cdef inline float* shared_row(const Table* table, Py_ssize_t copy) noexcept nogil:
    return table.shared + (table.first_private + copy) * table.dim


cdef inline void fold(Table* table, uint32_t copy) noexcept nogil:
    cdef Py_ssize_t offset = copy * table.stride
    fold_row(shared_row(table, copy), table.own + offset, table.base + offset, table.dim)


cdef inline float* row_address(const Table* table, uint32_t row) noexcept nogil:
    if table.drafts and table.drafts.numbers[row]:
        return draft_address(table.drafts, row)
    cdef uint32_t copy = row - table.first_private
    cdef float* own = table.own + copy * table.stride
    cdef float* shared = table.shared + row * table.dim
    return own if copy < table.private_count else shared


cdef inline void find_rows(
    Table* table, const uint32_t* rows, Py_ssize_t count, float** addresses
) noexcept nogil:
    """Find the addresses of rows that a job will change. It must still `note_use` of each."""
    cdef Py_ssize_t i
    if table.drafts:
        draft_rows(table.drafts, rows, count, addresses)
        return
    cdef Table fixed = table[0]
    for i in range(count):
        addresses[i] = row_address(&fixed, rows[i])


cdef inline float* use_row(Table* table, uint32_t row) noexcept nogil:
    """Return the address of a row that is about to change."""
    note_use(table, row)
    return use_draft(table.drafts, row) if table.drafts else row_address(table, row)


cdef inline void note_use(Table* table, uint32_t row) noexcept nogil:
    table.uses_left -= 1
    if not table.uses_left:
        choose_to_fold(table, row)


cdef inline void choose_to_fold(Table* table, uint32_t row) noexcept nogil:
    """Fold the row that was chosen last, whose shared lines have had time to arrive."""
    if table.next_folded < table.private_count:
        fold(table, table.next_folded)
    cdef uint32_t copy = row - table.first_private
    if copy < table.private_count:
        fetch_later(table.fetches, shared_row(table, copy))
        fetch_later(table.fetches, table.base + copy * table.stride)
    table.next_folded = copy
    table.folds += 1
    # Not a fixed gap, which in sentences of one length could miss a row every time.
    table.uses_left = 1 + below(random_at(0, table.folds), 2 * table.fold_after - 1)


cdef inline void fetch_row(const Table* table, uint32_t row) noexcept nogil:
    fetch_later(table.fetches, row_address(table, row))
