# Copies of the rows that one job uses, for synchronous (deterministic) training.
#
# Each replica trains one job on its own snapshots, and leaves the shared rows alone. When all have
# ended, each row takes the changes of its snapshots, in the order of the jobs.
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from tiles cimport merge_rows, prefetch_row

cdef enum:
    MAX_REPLICAS = 256  # jobs that run side by side
    COPIES_AHEAD = 16  # words between asking for a row and copying it
    MERGES_AHEAD = 6  # between asking for a row and writing it


cdef struct Snapshot:
    uint32_t row
    uint32_t uses


cdef struct RowSnapshots:
    float* shared
    Py_ssize_t dim, stride
    uint32_t* numbers  # of each row's snapshot, from 1; 0 if it has none
    Snapshot* snapshots
    float* values
    uint32_t count


cdef inline float* snapshot_address(const RowSnapshots* snapshots, uint32_t row) noexcept nogil:
    return snapshots.values + snapshots.numbers[row] * snapshots.stride


cdef inline float* use_snapshot(RowSnapshots* snapshots, uint32_t row) noexcept nogil:
    if not snapshots.numbers[row]:
        snapshots.count += 1
        snapshots.numbers[row] = snapshots.count
        snapshots.snapshots[snapshots.count] = Snapshot(row, 0)
        memcpy(
            snapshot_address(snapshots, row), snapshots.shared + row * snapshots.dim,
            snapshots.dim * sizeof(float)
        )
        prefetch_row(
            snapshots.values + (snapshots.count + 2) * snapshots.stride, snapshots.dim, True
        )
    snapshots.snapshots[snapshots.numbers[row]].uses += 1
    return snapshot_address(snapshots, row)


cdef inline void snapshot_rows(
    RowSnapshots* snapshots, const uint32_t* rows, Py_ssize_t count, float** addresses
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t later
    for i in range(count):
        later = rows[min(i + COPIES_AHEAD, count - 1)]
        if not snapshots.numbers[later]:
            prefetch_row(snapshots.shared + later * snapshots.dim, snapshots.dim, False)
        addresses[i] = use_snapshot(snapshots, rows[i])


cdef inline void forget_snapshots(RowSnapshots* snapshots) noexcept nogil:
    cdef uint32_t number
    for number in range(1, snapshots.count + 1):
        snapshots.numbers[snapshots.snapshots[number].row] = 0
    snapshots.count, snapshots.snapshots[0] = 0, Snapshot(0, 0)


cdef inline void merge_snapshots(
    const RowSnapshots* own, RowSnapshots** replicas, Py_ssize_t replica_count, float summed_uses
) noexcept nogil:
    """Write the rows that fall to `own`, which is one of the `replicas`.

    Changes add up, as they would in one thread. But a row that each job used often has gone all
    the way to its goal in each, so the sum is scaled down, as far as 1.5 times their mean.
    From twice the mean on, the row would swing ever further past its goal.
    """
    cdef float* versions[MAX_REPLICAS]
    cdef uint32_t number, row
    cdef Py_ssize_t i, count
    cdef float uses, scale
    for number in range(1, own.count + 1):
        row = own.snapshots[min(number + MERGES_AHEAD, own.count)].row
        count = find_versions(own, replicas, replica_count, row, versions, &uses)
        for i in range(count):
            prefetch_row(versions[i], own.dim, False)
        if count:
            prefetch_row(own.shared + row * own.dim, own.dim, True)
        row = own.snapshots[number].row
        count = find_versions(own, replicas, replica_count, row, versions, &uses)
        if count:
            scale = min(1, max(<float>1.5 / count, summed_uses / count / uses))
            merge_rows(versions, count, own.dim, scale, own.shared + row * own.dim)


cdef inline Py_ssize_t find_versions(
    const RowSnapshots* own, RowSnapshots** replicas, Py_ssize_t replica_count,
    uint32_t row, float** versions, float* uses,
) noexcept nogil:
    """List a row's snapshots and sum their uses. Return how many, or 0 if another merges them."""
    cdef Py_ssize_t replica, count = 0
    uses[0] = 0
    for replica in range(replica_count):
        versions[count] = snapshot_address(replicas[replica], row)
        uses[0] += replicas[replica].snapshots[replicas[replica].numbers[row]].uses
        count += replicas[replica].numbers[row] != 0
    return count if versions[row % <uint32_t>count] == snapshot_address(own, row) else 0
