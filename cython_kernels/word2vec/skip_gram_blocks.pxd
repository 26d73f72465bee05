# Skip-gram by blocks: the context in which a few consecutive inputs predict all their neighbours.
#
# These are the pairs of `skip_gram.pxd`, grouped by their input and not by their target. That lets
# the objective merge an input's negatives. A block draws one radius, and its targets are the words
# within that distance of any of its inputs. Each pair is weighted so that it counts, on average, as
# often as it would if every word drew its own radius.
from libc.stdint cimport uint64_t

from logistic cimport next_share
from objectives cimport predict_block
from rng cimport random_at
from step_tiles cimport BLOCK_INPUTS, BLOCK_TARGETS, Block, label_targets
from thread_state cimport ThreadState, limit_repeats, prefetch_pair
from tiles cimport clear_rows
from windows cimport Span, Words, radius_at

cdef enum:
    INPUTS_AHEAD = 2 * BLOCK_INPUTS  # between asking for a row and using it


cdef inline bint train_skip_gram_blocks(
    ThreadState* thread, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Train the inputs first..stop-1. Return False on divergence."""
    cdef Words* words = &thread.words
    cdef Block block
    cdef Py_ssize_t i, end, most = min(thread.group, <Py_ssize_t>BLOCK_INPUTS)
    clear_rows(thread.spare, 1, thread.step.dim)  # a short block is filled up with this row
    while first < stop and not thread.stopped:
        end = min(first + most, stop, words.sentences[first].stop)
        block.size = distinct_words(words, first, end)
        for i in range(BLOCK_INPUTS):
            block.inputs[i] = words.rows[first + i] if i < block.size else thread.spare[0]
        for i in range(first + INPUTS_AHEAD, first + INPUTS_AHEAD + block.size):
            prefetch_pair(thread, i, i + words.reach)
        if not train_block(thread, &block, first):
            return False
        first += block.size
    return True


cdef inline Py_ssize_t distinct_words(
    const Words* words, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Return how many of the words first..stop-1 come before the first repeat."""
    cdef Py_ssize_t index, earlier
    for index in range(first + 1, stop):
        for earlier in range(first, index):
            if words.numbers[earlier] == words.numbers[index]:
                return index - first
    return stop - first


cdef inline bint train_block(ThreadState* thread, Block* block, Py_ssize_t first) noexcept nogil:
    """Train the block whose first input is at `first`, on a few of its targets at a time."""
    cdef Words* words = &thread.words
    cdef Span sentence = words.sentences[first]
    cdef Py_ssize_t count, radius = radius_at(words, first)
    cdef Py_ssize_t start = max(sentence.start, first - radius)
    cdef Py_ssize_t stop = min(sentence.stop, first + block.size + radius)
    cdef uint64_t bits = random_at(words.radius_seed, first)  # a radius uses only the high bits
    while start < stop and not thread.stopped:
        count = next_share(stop - start, BLOCK_TARGETS)
        block.targets = count = limit_repeats(thread, words.numbers + start, count, 0)
        label_targets(
            block, words.numbers + start, start - first, words.window, words.shrink_windows
        )
        thread.examples += block.all_pairs
        if block.all_pairs and not predict_block(
            &thread.objectives, &thread.step, block, words, start, thread.group, bits % BLOCK_INPUTS
        ):
            return False
        start += count
    return True
