# The context in which each neighbour predicts the centre.
from libc.stdint cimport uint32_t

from hierarchical_softmax cimport fetch_nodes, train_along_path
from logistic cimport next_share
from negative_sampling cimport sample_for_one
from step_tiles cimport Step
from thread_state cimport ThreadState, clear_rows, limit_repeats, lock_at, prepare, word_near
from tiles cimport add_row
from windows cimport Span, neighbours, swap_centre, window_around

cdef enum:
    CENTRES_AHEAD = 2  # between asking for a row and using it


cdef inline bint train_skip_gram(
    ThreadState* thread, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Train the centres first..stop-1. Return False on divergence."""
    cdef Py_ssize_t centre, place
    cdef Span window
    for centre in range(first, stop):
        prepare(thread, centre + thread.words.reach + CENTRES_AHEAD, centre + CENTRES_AHEAD)
        if thread.hs:
            fetch_nodes(thread.hs, word_near(thread, centre + 1))
        window = window_around(&thread.words, centre)
        thread.examples += neighbours(window)
        swap_centre(&thread.words, window, centre)
        place = window.start + 1
        while place < window.stop and not thread.stopped:
            thread.step.count = limit_repeats(
                thread, thread.words.numbers + place,
                next_share(window.stop - place, thread.group), 0,
            )
            if not train_group(thread, window, centre, place):
                return False
            place += thread.step.count
        swap_centre(&thread.words, window, centre)
    return True


cdef inline bint train_group(
    ThreadState* thread, Span window, Py_ssize_t centre, Py_ssize_t first
) noexcept nogil:
    cdef Step* step = &thread.step
    cdef uint32_t word = thread.words.numbers[window.start]  # where `swap_centre` put the centre
    cdef Py_ssize_t i
    cdef float lock
    step.inputs = step.moved = thread.words.rows + first
    step.carry = -1
    if thread.locks:
        step.moved = thread.spare
        clear_rows(step.moved, step.count, step.dim)
    if thread.hs and not train_along_path(thread.hs, step, word):
        return False
    if thread.ns and not sample_for_one(thread.ns, step, thread.words.targets[centre]):
        return False
    for i in range(step.count if thread.locks else 0):
        lock = lock_at(thread, first + i)
        if lock:
            add_row(step.moved[i], step.dim, lock, step.inputs[i])
    return True
