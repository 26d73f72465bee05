# What one thread works with, and the steps that all contexts take.
from libc.stdint cimport uint8_t, uint32_t

from inputs cimport Inputs, find_inputs, prefetch_input
from objectives cimport Objectives, find_targets, prefetch_target
from step_tiles cimport Step
from tiles cimport add_row, clear_rows, squared_length
from windows cimport Words, prefetch_words

cdef enum:
    SPARE_ROWS = 128
    ROWS_MEASURED = 32
    WORDS_AHEAD = 16
    REPEAT_SLOTS = 2048  # words that share a slot count as one, which can only shorten a batch


cdef struct ThreadState:
    Words words
    Py_ssize_t last                    # the index after the job's last centre
    double examples                    # a block's pairs count by their weights
    Inputs inputs
    Objectives objectives
    Step step
    bint cbow_mean
    Py_ssize_t group                   # examples that share their negatives, at present
    Py_ssize_t largest_group
    double max_step_gain  # the most that group * rate * an input's squared length may be
    double max_mean_gain               # the same for the mean of the inputs
    Py_ssize_t spacing                 # for CBOW, the distance between the centres of a group
    float free_repeats                 # a batch of n words may hold this many pairs of
    float repeat_share                 # equal words: max(0, free_repeats + repeat_share * n)
    Py_ssize_t repeat_lookback         # for CBOW, the words before a batch that its own can repeat
    uint8_t[REPEAT_SLOTS] occurrences  # all 0 between calls of `limit_repeats`
    float* spare[SPARE_ROWS]
    float* sums  # for CBOW, a ring of running sums, and after them a row of zeros
    Py_ssize_t sum_count               # a power of two
    volatile bint stopped


cdef inline void find_job_rows(
    ThreadState* thread, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """Find the rows that the centres first..last-1 and their windows will use."""
    cdef Words* words = &thread.words
    cdef Py_ssize_t start = max(0, first - words.reach), stop = min(last + words.reach, words.count)
    thread.last = last
    find_inputs(&thread.inputs, words, start, stop)
    if thread.objectives.merged:  # a block's targets are its neighbours
        first, last = start, stop
    find_targets(&thread.objectives, words, first, last)


cdef inline uint32_t word_near(const ThreadState* thread, Py_ssize_t index) noexcept nogil:
    return thread.words.numbers[min(index, thread.last - 1)]


cdef inline void prefetch_pair(
    ThreadState* thread, Py_ssize_t input_index, Py_ssize_t target_index
) noexcept nogil:
    """Start fetching what two words will need. Each word comes once in each role."""
    cdef Words* words = &thread.words
    input_index = min(input_index, thread.last - 1)
    target_index = min(target_index, thread.last - 1)
    prefetch_words(words, input_index + WORDS_AHEAD)
    prefetch_input(&thread.inputs, words, input_index)
    prefetch_target(&thread.objectives, words, target_index, words.numbers[input_index])


cdef inline void choose_group(ThreadState* thread, Py_ssize_t centre) noexcept nogil:
    """Shrink the group while the inputs ahead are long, or point the same way.

    Such an input changes the scores of the others in its group, which were found before. Their
    steps then overshoot and lengthen the inputs further, until the weights blow up. A block also
    scores many outputs together, so on that path the targets are measured too.
    """
    cdef Py_ssize_t count = min(<Py_ssize_t>ROWS_MEASURED, thread.last - centre)
    cdef double overshoot = overshoot_of(thread, thread.words.rows + centre, count)
    if thread.objectives.merged:
        overshoot = max(overshoot, overshoot_of(thread, thread.words.targets + centre, count))
    thread.group = thread.largest_group
    while thread.group > 1 and thread.group * overshoot > 1:
        thread.group -= 1


cdef inline double overshoot_of(ThreadState* thread, float** rows, Py_ssize_t count) noexcept nogil:
    """Return rate * |row|^2 over its limit, for the longest row or the mean, whichever is more."""
    cdef Py_ssize_t index, dim = thread.step.dim
    cdef double longest = 0
    clear_rows(thread.spare, 1, dim)
    for index in range(count):
        longest = max(longest, squared_length(rows[index], dim))
        add_row(rows[index], dim, <float>1 / count, thread.spare[0])
    return thread.step.rate * max(
        longest / thread.max_step_gain, squared_length(thread.spare[0], dim) / thread.max_mean_gain
    )


cdef inline Py_ssize_t limit_repeats(
    ThreadState* thread, const uint32_t* numbers, Py_ssize_t wanted, Py_ssize_t before
) noexcept nogil:
    """Return how many of the `wanted` words may form one batch: at least 1.

    All the gradients of a batch come from the weights as they were before it. A word that occurs
    k times takes k steps with no feedback between them, as if its rate were k times as high. So a
    batch ends before it holds too many pairs of equal words. In a run of one word, that leaves
    plain sequential SGD. A word also pairs with the `before` words that precede the batch.
    """
    cdef uint8_t* occurrences = thread.occurrences
    cdef float free_repeats = thread.free_repeats, repeat_share = thread.repeat_share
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
