# One thread's view of a weight matrix that all threads update without locks (Hogwild).
#
# Threads would keep taking the cache lines of frequent rows from each other. So each caches its own
# copy of these hot rows, and now and then flushes its change into the shared row. The rows to flush
# are a random sample of those that are used, which takes less work than counting each row's uses.
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from aligned cimport allocate
from rng cimport below, random_at
from row_snapshots cimport (
    Snapshot, RowSnapshots, snapshot_address, snapshot_rows, forget_snapshots, use_snapshot,
)
from tiles cimport CACHE_LINE_FLOATS, PrefetchQueue, queue_prefetch, flush_row


cdef struct Table:
    float* shared
    Py_ssize_t dim
    uint32_t first_cached    # rows first_cached .. first_cached + cached_count - 1 have copies
    uint32_t cached_count
    Py_ssize_t stride        # of the copies, in whole cache lines
    float* own
    float* base              # each row as it was when last flushed
    uint32_t flush_after     # uses, on average
    Py_ssize_t uses_left     # until the next flush
    uint32_t next_flushed    # a copy's number, if below cached_count
    uint64_t flushes
    RowSnapshots* snapshots  # unless NULL, every row is copied, and none is flushed
    PrefetchQueue* prefetches


cdef inline open_table(
    Table* table, list buffers, const float[:, ::1] weights,
    Py_ssize_t first_cached, Py_ssize_t count, Py_ssize_t flush_after,
):
    table.shared = <float*>&weights[0, 0]
    table.dim = weights.shape[1]
    table.first_cached, table.cached_count = first_cached, count
    table.flush_after = max(1, flush_after) if count else 1 << 30
    # An odd number of lines, or at sizes such as 1,024 all rows would compete for the same sets.
    table.stride = (table.dim + CACHE_LINE_FLOATS - 1) & -CACHE_LINE_FLOATS | CACHE_LINE_FLOATS
    table.own = <float*>allocate(buffers, count * table.stride * sizeof(float))
    table.base = <float*>allocate(buffers, count * table.stride * sizeof(float))


cdef inline open_snapshots(Table* table, list buffers, Py_ssize_t rows):
    """Reserve a snapshot for every row. Only the part that one job fills takes memory."""
    cdef Py_ssize_t size = rows * sizeof(uint32_t)
    table.snapshots = <RowSnapshots*>allocate(buffers, sizeof(RowSnapshots))
    table.snapshots[0] = RowSnapshots(
        table.shared, table.dim, table.stride,
        <uint32_t*>memset(allocate(buffers, size), 0, size),
        <Snapshot*>allocate(buffers, (rows + 1) * sizeof(Snapshot)),
        <float*>allocate(buffers, (rows + 3) * table.stride * sizeof(float)),
        0,
    )


cdef inline void begin_job(Table* table) noexcept nogil:
    cdef Py_ssize_t copy, size = table.dim * sizeof(float)
    for copy in range(table.cached_count):
        memcpy(table.own + copy * table.stride, shared_row(table, copy), size)
        memcpy(table.base + copy * table.stride, table.own + copy * table.stride, size)
    table.uses_left, table.next_flushed = table.flush_after, table.cached_count
    if table.snapshots:
        forget_snapshots(table.snapshots)


cdef inline void end_job(Table* table) noexcept nogil:
    cdef uint32_t copy
    for copy in range(table.cached_count):
        flush(table, copy)


cdef inline float* shared_row(const Table* table, Py_ssize_t copy) noexcept nogil:
    return table.shared + (table.first_cached + copy) * table.dim


cdef inline void flush(Table* table, uint32_t copy) noexcept nogil:
    cdef Py_ssize_t offset = copy * table.stride
    flush_row(shared_row(table, copy), table.own + offset, table.base + offset, table.dim)


cdef inline float* row_address(const Table* table, uint32_t row) noexcept nogil:
    if table.snapshots and table.snapshots.numbers[row]:
        return snapshot_address(table.snapshots, row)
    cdef uint32_t copy = row - table.first_cached
    cdef float* own = table.own + copy * table.stride
    cdef float* shared = table.shared + row * table.dim
    return own if copy < table.cached_count else shared


cdef inline void find_rows(
    Table* table, const uint32_t* rows, Py_ssize_t count, float** addresses
) noexcept nogil:
    """Find the addresses of rows that a job will change. It must still `note_use` of each."""
    cdef Py_ssize_t i
    if table.snapshots:
        snapshot_rows(table.snapshots, rows, count, addresses)
        return
    cdef Table fixed = table[0]
    for i in range(count):
        addresses[i] = row_address(&fixed, rows[i])


cdef inline float* use_row(Table* table, uint32_t row) noexcept nogil:
    """Return the address of a row that is about to change."""
    note_use(table, row)
    return use_snapshot(table.snapshots, row) if table.snapshots else row_address(table, row)


cdef inline void note_use(Table* table, uint32_t row) noexcept nogil:
    table.uses_left -= 1
    if not table.uses_left:
        choose_to_flush(table, row)


cdef inline void choose_to_flush(Table* table, uint32_t row) noexcept nogil:
    """Flush the row that was chosen last, whose shared lines have had time to arrive."""
    if table.next_flushed < table.cached_count:
        flush(table, table.next_flushed)
    cdef uint32_t copy = row - table.first_cached
    if copy < table.cached_count:
        queue_prefetch(table.prefetches, shared_row(table, copy))
        queue_prefetch(table.prefetches, table.base + copy * table.stride)
    table.next_flushed = copy
    table.flushes += 1
    # Not a fixed gap, which in sentences of one length could miss a row every time.
    table.uses_left = 1 + below(random_at(0, table.flushes), 2 * table.flush_after - 1)


cdef inline void fetch_row(const Table* table, uint32_t row) noexcept nogil:
    queue_prefetch(table.prefetches, row_address(table, row))
