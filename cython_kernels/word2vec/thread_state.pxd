# What one thread works with, and the steps that both contexts take.
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset

from hierarchical_softmax cimport HierarchicalSoftmax, fetch_path
from negative_sampling cimport NegativeSampling
from step_tiles cimport Step
from tiles cimport add_row, fetch_later, prefetch, squared_length
from weights cimport Table, find_rows, note_use
from windows cimport Words, fetch_place

cdef enum:
    SPARE_ROWS = 128
    ROWS_MEASURED = 32
    PLACES_AHEAD = 16
    REPEAT_SLOTS = 2048  # words that share a slot count as one, which can only shorten a batch


cdef struct Learner:
    Words words
    Py_ssize_t last          # the place after the job's last centre
    int64_t examples
    Table* inputs
    HierarchicalSoftmax* hs  # either objective may be NULL
    NegativeSampling* ns
    Step step
    bint cbow_mean
    Py_ssize_t group         # inputs that share their negatives, at present
    Py_ssize_t largest_group
    double steepness         # the most that group * rate * an input's squared length may be
    double mean_steepness    # the same for the mean of the inputs
    Py_ssize_t spacing       # for CBOW, the distance between the centres of a group
    float free_repeats       # a batch of n words may hold free_repeats + repeat_share * n
    float repeat_share       # pairs of equal words, or else none
    Py_ssize_t repeat_lookback  # for CBOW, the words before a batch that its own can repeat
    uint8_t[REPEAT_SLOTS] occurrences  # all 0 between calls of `limit_repeats`
    const float* locks       # the scale of each word's updates; NULL if all are 1
    Py_ssize_t lock_count
    float* spare[SPARE_ROWS]
    float* sums              # for CBOW, a ring of running sums, and after them a row of zeros
    Py_ssize_t sum_count     # a power of two
    volatile bint stopped


cdef inline void find_job_rows(Learner* learner, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Find the rows that the centres first..last-1 and their windows will use."""
    cdef Words* words = &learner.words
    cdef Py_ssize_t start = max(0, first - words.reach), stop = min(last + words.reach, words.count)
    learner.last = last
    find_rows(learner.inputs, words.numbers + start, stop - start, words.rows + start)
    if learner.ns:
        find_rows(learner.ns.table, words.numbers + first, last - first, words.targets + first)


cdef inline uint32_t word_near(const Learner* learner, Py_ssize_t place) noexcept nogil:
    return learner.words.numbers[min(place, learner.last - 1)]


cdef inline void prepare(
    Learner* learner, Py_ssize_t input_place, Py_ssize_t target_place
) noexcept nogil:
    """Start fetching what two words will need. Each word comes once in each role."""
    cdef Words* words = &learner.words
    input_place = min(input_place, learner.last - 1)
    target_place = min(target_place, learner.last - 1)
    fetch_place(words, input_place + PLACES_AHEAD)
    fetch_later(&learner.step.fetches, words.rows[input_place])
    note_use(learner.inputs, words.numbers[input_place])
    if learner.ns:
        fetch_later(&learner.step.fetches, words.targets[target_place])
        note_use(learner.ns.table, words.numbers[target_place])
    if learner.hs:
        prefetch(learner.hs.path_starts + words.numbers[input_place])
        fetch_path(learner.hs, words.numbers[target_place])


cdef inline void choose_group(Learner* learner, Py_ssize_t centre) noexcept nogil:
    """Shrink the group while the inputs ahead are long, or point the same way.

    Such an input changes the scores of the others in its group, which were found before. Their
    steps then overshoot and lengthen the inputs further, until the weights blow up.
    """
    cdef Py_ssize_t place, dim = learner.step.dim, stop = min(centre + ROWS_MEASURED, learner.last)
    cdef double longest = 0
    clear_rows(learner.spare, 1, dim)
    for place in range(centre, stop):
        longest = max(longest, squared_length(learner.words.rows[place], dim))
        add_row(learner.words.rows[place], dim, <float>1 / (stop - centre), learner.spare[0])
    cdef double strain = learner.step.rate * max(
        longest / learner.steepness, squared_length(learner.spare[0], dim) / learner.mean_steepness
    )
    learner.group = learner.largest_group
    while learner.group > 1 and learner.group * strain > 1:
        learner.group -= 1


cdef inline Py_ssize_t limit_repeats(
    Learner* learner, const uint32_t* numbers, Py_ssize_t wanted, Py_ssize_t before
) noexcept nogil:
    """Return how many of the `wanted` words may form one batch: at least 1.

    All the gradients of a batch come from the weights as they were before it. A word that occurs
    k times takes k steps with no feedback between them, as if its rate were k times as high. So a
    batch ends before it holds too many pairs of equal words. In a run of one word, that leaves
    plain sequential SGD. A word also pairs with the `before` words that precede the batch.
    """
    cdef uint8_t* occurrences = learner.occurrences
    cdef float free_repeats = learner.free_repeats, repeat_share = learner.repeat_share
    cdef Py_ssize_t i, slot, pairs = 0, size = 0
    for i in range(-before, 0):
        occurrences[numbers[i] % REPEAT_SLOTS] += 1
    while size < wanted:
        slot = numbers[size] % REPEAT_SLOTS
        pairs += occurrences[slot]
        if pairs and pairs > free_repeats + repeat_share * (size + 1):
            break
        occurrences[slot] += 1
        size += 1
    for i in range(-before, size):
        occurrences[numbers[i] % REPEAT_SLOTS] = 0
    return max(size, 1)


cdef inline float lock_at(const Learner* learner, Py_ssize_t place) noexcept nogil:
    if not learner.locks:
        return 1
    return learner.locks[learner.words.numbers[place] % learner.lock_count]


cdef inline void clear_rows(float** rows, Py_ssize_t count, Py_ssize_t dim) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memset(rows[i], 0, dim * sizeof(float))
