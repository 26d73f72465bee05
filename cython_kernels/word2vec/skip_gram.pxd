# Skip-gram: the context in which each neighbour predicts the centre.
from libc.stdint cimport uint32_t

from inputs cimport add_to_input, updates_in_place
from logistic cimport next_share
from objectives cimport predict_one, prefetch_next_target
from step_tiles cimport Step
from thread_state cimport ThreadState, limit_repeats, prefetch_pair, word_near
from tiles cimport clear_rows
from windows cimport Span, neighbours, swap_centre, window_around

cdef enum:
    CENTRES_AHEAD = 2  # between asking for a row and using it


cdef inline bint train_skip_gram(
    ThreadState* thread, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Train the centres first..stop-1. Return False on divergence."""
    cdef Py_ssize_t centre, index
    cdef Span window
    for centre in range(first, stop):
        prefetch_pair(thread, centre + thread.words.reach + CENTRES_AHEAD, centre + CENTRES_AHEAD)
        prefetch_next_target(&thread.objectives, word_near(thread, centre + 1))
        window = window_around(&thread.words, centre)
        thread.examples += neighbours(window)
        swap_centre(&thread.words, window, centre)
        index = window.start + 1
        while index < window.stop and not thread.stopped:
            thread.step.count = limit_repeats(
                thread, thread.words.numbers + index,
                next_share(window.stop - index, thread.group), 0,
            )
            if not train_group(thread, window, centre, index):
                return False
            index += thread.step.count
        swap_centre(&thread.words, window, centre)
    return True


cdef inline bint train_group(
    ThreadState* thread, Span window, Py_ssize_t centre, Py_ssize_t first
) noexcept nogil:
    """Train `step.count` neighbours, from `first` on, to predict the centre."""
    cdef Step* step = &thread.step
    cdef uint32_t word = thread.words.numbers[window.start]  # where `swap_centre` put the centre
    cdef bint is_in_place = updates_in_place(&thread.inputs)
    cdef Py_ssize_t i
    step.inputs = step.changes = thread.words.rows + first
    if not is_in_place:
        step.changes = thread.spare
        clear_rows(step.changes, step.count, step.dim)
    if not predict_one(&thread.objectives, step, word, thread.words.targets[centre]):
        return False
    for i in range(0 if is_in_place else step.count):
        add_to_input(&thread.inputs, &thread.words, first + i, step.changes[i])
    return True
