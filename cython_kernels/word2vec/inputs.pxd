# The input layer: how a word becomes an input vector, and how that vector's change is applied.
#
# Here a word is one row of the input table. Contexts read a word's vector at the address that
# `find_inputs` gives, and change it only as these functions allow. Objectives never see the table.
from libc.stdint cimport uint32_t

from step_tiles cimport pass_sum_on
from tiles cimport add_row, queue_prefetch
from weights cimport Table, find_rows, note_use
from windows cimport Words


cdef struct Inputs:
    Table* table
    const float* locks  # the scale of each word's updates; NULL if all are 1
    Py_ssize_t lock_count


cdef inline void find_inputs(
    Inputs* inputs, Words* words, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Set `words.rows` to the address of each word's input vector, from `start` to `stop`."""
    find_rows(inputs.table, words.numbers + start, stop - start, words.rows + start)


cdef inline void prefetch_input(Inputs* inputs, Words* words, Py_ssize_t index) noexcept nogil:
    """Start fetching a word's input vector, and count it as used. Call this once for each word."""
    queue_prefetch(inputs.table.prefetches, words.rows[index])
    note_use(inputs.table, words.numbers[index])


cdef inline bint updates_in_place(const Inputs* inputs) noexcept nogil:
    """Return whether a change may be added straight to `words.rows`, with no `add_to_input`."""
    return inputs.locks == NULL


cdef inline float update_scale(const Inputs* inputs, uint32_t word) noexcept nogil:
    return inputs.locks[word % inputs.lock_count] if inputs.locks else 1


cdef inline void add_to_input(
    const Inputs* inputs, const Words* words, Py_ssize_t index, const float* change
) noexcept nogil:
    """Apply a change to a word's input vector."""
    cdef float scale = update_scale(inputs, words.numbers[index])
    if scale:
        add_row(change, inputs.table.dim, scale, words.rows[index])


cdef inline void add_sum_to_input(
    const Inputs* inputs, const Words* words, Py_ssize_t index,
    float* total, const float* left_out, bint applies, float* next_total,
) noexcept nogil:
    """Apply `total - left_out` if it `applies`. In the same pass, move `total` to `next_total`."""
    pass_sum_on(
        total, next_total, left_out, inputs.table.dim,
        update_scale(inputs, words.numbers[index]) if applies else 0, words.rows[index],
    )
