# What one thread works with, and the windows over its words that both contexts use.
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from hierarchical_softmax cimport HierarchicalSoftmax
from negative_sampling cimport NegativeSampling
from rng cimport below, random_at
from table cimport Table, claim_row
from tiles cimport Step, squared_length

cdef enum:
    SPARE_ROWS = 128
    ROWS_MEASURED = 32


cdef struct Span:
    int32_t start
    int32_t stop


cdef struct Words:
    # The words of a job that survive subsampling.
    Py_ssize_t count
    uint32_t* numbers
    Span* sentences      # the sentence that each is in
    float** rows         # each one's input row, once it is claimed
    uint64_t* marks      # room for a mark at each
    Py_ssize_t inputs_claimed
    Py_ssize_t targets_claimed
    uint64_t radius_seed


cdef struct Learner:
    Words words
    Table inputs
    HierarchicalSoftmax* hs  # either objective may be NULL
    NegativeSampling* ns
    Step step
    Py_ssize_t window
    bint shrink_windows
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
    cdef Py_ssize_t i, reach = min(words.sentences[stop - 1].stop, stop + learner.window)
    for i in range(words.inputs_claimed, reach):
        words.rows[i] = claim_row(&learner.inputs, words.numbers[i])
    words.inputs_claimed = max(words.inputs_claimed, reach)
    if learner.ns:
        for i in range(words.targets_claimed, stop):
            claim_row(&learner.ns.table, words.numbers[i])
        words.targets_claimed = max(words.targets_claimed, stop)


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


cdef inline Span window_around(const Learner* learner, Py_ssize_t centre) noexcept nogil:
    """Return the places of the centre and its neighbours."""
    cdef Py_ssize_t radius = learner.window
    cdef Span sentence = learner.words.sentences[centre]
    if learner.shrink_windows:
        radius = 1 + below(random_at(learner.words.radius_seed, centre), radius)
    return Span(max(sentence.start, centre - radius), min(sentence.stop, centre + radius + 1))


cdef inline void swap_centre(Words* words, Span window, Py_ssize_t centre) noexcept nogil:
    """Swap the centre's row with the window's first, so that the neighbours' rows form one run."""
    words.rows[centre], words.rows[window.start] = words.rows[window.start], words.rows[centre]


cdef inline float lock_at(const Learner* learner, Py_ssize_t place) noexcept nogil:
    if not learner.locks:
        return 1
    return learner.locks[learner.words.numbers[place] % learner.lock_count]


cdef inline void clear_rows(float** rows, Py_ssize_t count, Py_ssize_t dim) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memset(rows[i], 0, dim * sizeof(float))
