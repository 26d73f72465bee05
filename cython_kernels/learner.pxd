# What one thread works with, and the steps that both contexts take.
from libc.stdint cimport int64_t
from libc.string cimport memset

from hierarchical_softmax cimport HierarchicalSoftmax, fetch_paths
from negative_sampling cimport NegativeSampling
from table cimport Table, claim_row, fetch_row
from tiles cimport Step, squared_length
from words cimport Words

cdef enum:
    SPARE_ROWS = 128
    ROWS_MEASURED = 32
    COPY_LEAD = 8
    LOOK_UP_LEAD = 3  # words between one look-up and the next that depends on it


cdef struct Learner:
    Words words
    Py_ssize_t inputs_claimed, targets_claimed
    int64_t examples
    Table* inputs
    HierarchicalSoftmax* hs  # either objective may be NULL
    NegativeSampling* ns
    Step step
    bint cbow_mean
    Py_ssize_t group         # inputs that share their negatives, at present
    Py_ssize_t largest_group
    double steepness         # the most that group * rate * an input's squared length may be
    Py_ssize_t spacing       # for CBOW, the distance between the centres of a group
    const float* locks       # the scale of each word's updates; NULL if all are 1
    Py_ssize_t lock_count
    float* spare[SPARE_ROWS]
    volatile bint stopped


cdef inline void claim_words(Learner* learner, Py_ssize_t stop) noexcept nogil:
    """Claim the rows that the centres before `stop` will use."""
    cdef Words* words = &learner.words
    stop = min(stop, words.count)
    cdef Py_ssize_t i, reach = min(words.sentences[stop - 1].stop, stop + words.window)
    if learner.inputs.drafts:
        fetch_for_drafts(learner, learner.inputs_claimed + COPY_LEAD, reach + COPY_LEAD)
    for i in range(learner.inputs_claimed, reach):
        words.rows[i] = claim_row(learner.inputs, words.numbers[i])
    learner.inputs_claimed = max(learner.inputs_claimed, reach)
    for i in range(learner.targets_claimed, stop):
        if learner.ns:
            claim_row(learner.ns.table, words.numbers[i])
        if learner.hs and i + LOOK_UP_LEAD < words.count:
            fetch_paths(learner.hs, words.numbers[i], words.numbers[i + LOOK_UP_LEAD])
    learner.targets_claimed = max(learner.targets_claimed, stop)


cdef inline void fetch_for_drafts(
    Learner* learner, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """A claim copies its row at once, so the row must be asked for earlier still."""
    cdef Py_ssize_t i
    for i in range(start, min(stop, learner.words.count)):
        fetch_row(learner.inputs, learner.words.numbers[i])
        if learner.ns:
            fetch_row(learner.ns.table, learner.words.numbers[i])


cdef inline void choose_group(Learner* learner, Py_ssize_t centre) noexcept nogil:
    """Shrink the group while the inputs ahead are long.

    One long input changes the scores of the others in its group, which were found before. Their
    steps then overshoot and lengthen the inputs further, until the weights blow up.
    """
    cdef Py_ssize_t place, stop = min(centre + ROWS_MEASURED, learner.words.count)
    cdef double longest = 0
    claim_words(learner, stop)
    for place in range(centre, stop):
        longest = max(longest, squared_length(learner.words.rows[place], learner.step.dim))
    learner.group = learner.largest_group
    while learner.group > 1 and learner.group * learner.step.rate * longest > learner.steepness:
        learner.group -= 1


cdef inline float lock_at(const Learner* learner, Py_ssize_t place) noexcept nogil:
    if not learner.locks:
        return 1
    return learner.locks[learner.words.numbers[place] % learner.lock_count]


cdef inline void clear_rows(float** rows, Py_ssize_t count, Py_ssize_t dim) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memset(rows[i], 0, dim * sizeof(float))
