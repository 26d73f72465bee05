# The context in which each neighbour predicts the centre.
from libc.stdint cimport uint32_t

from hierarchical_softmax cimport fetch_nodes, train_along_path
from logistic cimport next_share
from negative_sampling cimport sample_for_one
from step_tiles cimport Step
from thread_state cimport Learner, clear_rows, limit_repeats, lock_at, prepare, word_near
from tiles cimport add_row
from windows cimport Span, neighbours, swap_centre, window_around

cdef enum:
    CENTRES_AHEAD = 2  # between asking for a row and using it


cdef inline bint train_skip_gram(
    Learner* learner, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Train the centres first..stop-1. Return False on divergence."""
    cdef Py_ssize_t centre, place
    cdef Span window
    for centre in range(first, stop):
        prepare(learner, centre + learner.words.reach + CENTRES_AHEAD, centre + CENTRES_AHEAD)
        if learner.hs:
            fetch_nodes(learner.hs, word_near(learner, centre + 1))
        window = window_around(&learner.words, centre)
        learner.examples += neighbours(window)
        swap_centre(&learner.words, window, centre)
        place = window.start + 1
        while place < window.stop and not learner.stopped:
            learner.step.count = limit_repeats(
                learner, learner.words.numbers + place,
                next_share(window.stop - place, learner.group), 0,
            )
            if not train_group(learner, window, centre, place):
                return False
            place += learner.step.count
        swap_centre(&learner.words, window, centre)
    return True


cdef inline bint train_group(
    Learner* learner, Span window, Py_ssize_t centre, Py_ssize_t first
) noexcept nogil:
    cdef Step* step = &learner.step
    cdef uint32_t word = learner.words.numbers[window.start]  # where `swap_centre` put the centre
    cdef Py_ssize_t i
    cdef float lock
    step.inputs = step.moved = learner.words.rows + first
    step.carry = -1
    if learner.locks:
        step.moved = learner.spare
        clear_rows(step.moved, step.count, step.dim)
    if learner.hs and not train_along_path(learner.hs, step, word):
        return False
    if learner.ns and not sample_for_one(learner.ns, step, learner.words.targets[centre]):
        return False
    for i in range(step.count if learner.locks else 0):
        lock = lock_at(learner, first + i)
        if lock:
            add_row(step.moved[i], step.dim, lock, step.inputs[i])
    return True
