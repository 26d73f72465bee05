# Copies of all the rows that one job uses, for threads whose result must not depend on timing.
#
# Jobs run side by side on their drafts and leave the shared rows alone. When all have ended, each
# row takes the changes of its drafts in the order of the jobs.
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from tiles cimport merge_rows, prefetch_row

cdef enum:
    MOST_LANES = 256  # jobs that run side by side
    COPIES_AHEAD = 16  # words between asking for a row and copying it
    MERGES_AHEAD = 6  # between asking for a row and writing it


cdef struct Draft:
    uint32_t row
    uint32_t uses


cdef struct Drafts:
    float* shared
    Py_ssize_t dim, stride
    uint32_t* numbers  # of each row's draft, from 1; 0 if it has none
    Draft* drafts
    float* values
    uint32_t count


cdef inline float* draft_address(const Drafts* drafts, uint32_t row) noexcept nogil:
    return drafts.values + drafts.numbers[row] * drafts.stride


cdef inline float* use_draft(Drafts* drafts, uint32_t row) noexcept nogil:
    if not drafts.numbers[row]:
        drafts.count += 1
        drafts.numbers[row] = drafts.count
        drafts.drafts[drafts.count] = Draft(row, 0)
        memcpy(
            draft_address(drafts, row), drafts.shared + row * drafts.dim, drafts.dim * sizeof(float)
        )
        prefetch_row(drafts.values + (drafts.count + 2) * drafts.stride, drafts.dim, True)
    drafts.drafts[drafts.numbers[row]].uses += 1
    return draft_address(drafts, row)


cdef inline void draft_rows(
    Drafts* drafts, const uint32_t* rows, Py_ssize_t count, float** addresses
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t later
    for i in range(count):
        later = rows[min(i + COPIES_AHEAD, count - 1)]
        if not drafts.numbers[later]:
            prefetch_row(drafts.shared + later * drafts.dim, drafts.dim, False)
        addresses[i] = use_draft(drafts, rows[i])


cdef inline void forget_drafts(Drafts* drafts) noexcept nogil:
    cdef uint32_t number
    for number in range(1, drafts.count + 1):
        drafts.numbers[drafts.drafts[number].row] = 0
    drafts.count, drafts.drafts[0] = 0, Draft(0, 0)


cdef inline void merge_drafts(
    const Drafts* own, Drafts** lanes, Py_ssize_t lane_count, float summed_uses
) noexcept nogil:
    """Write the rows that fall to `own`, which is one of the `lanes`.

    Changes add up, as they would in one thread. But a row that each job used often has gone all
    the way to its goal in each, so the sum is scaled down, as far as 1.5 times their mean.
    From twice the mean on, the row would swing ever further past its goal.
    """
    cdef float* versions[MOST_LANES]
    cdef uint32_t number, row
    cdef Py_ssize_t i, count
    cdef float uses, scale
    for number in range(1, own.count + 1):
        row = own.drafts[min(number + MERGES_AHEAD, own.count)].row
        count = find_versions(own, lanes, lane_count, row, versions, &uses)
        for i in range(count):
            prefetch_row(versions[i], own.dim, False)
        if count:
            prefetch_row(own.shared + row * own.dim, own.dim, True)
        row = own.drafts[number].row
        count = find_versions(own, lanes, lane_count, row, versions, &uses)
        if count:
            scale = min(1, max(<float>1.5 / count, summed_uses / count / uses))
            merge_rows(versions, count, own.dim, scale, own.shared + row * own.dim)


cdef inline Py_ssize_t find_versions(
    const Drafts* own, Drafts** lanes, Py_ssize_t lane_count,
    uint32_t row, float** versions, float* uses,
) noexcept nogil:
    """List a row's drafts and add up their uses. Return how many, or 0 if another lane merges."""
    cdef Py_ssize_t lane, count = 0
    uses[0] = 0
    for lane in range(lane_count):
        versions[count] = draft_address(lanes[lane], row)
        uses[0] += lanes[lane].drafts[lanes[lane].numbers[row]].uses
        count += lanes[lane].numbers[row] != 0
    return count if versions[row % <uint32_t>count] == draft_address(own, row) else 0
