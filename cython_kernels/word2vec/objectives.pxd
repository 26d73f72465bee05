# The objectives that a model trains, behind one interface. Contexts call only this file.
#
# An objective is given input vectors and the words that they should predict. It updates its own
# output weights, and adds the inputs' changes to `step.changes`. A block's inputs change in place.
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from hierarchical_softmax cimport HierarchicalSoftmax, fetch_nodes, fetch_path, train_along_path
from merged_negatives cimport MergedNegatives, reset_means, sample_for_block
from negative_sampling cimport NegativeSampling, fill_ring, sample_for_each, sample_for_one
from step_tiles cimport TILE_OUTPUTS, Block, Step
from tiles cimport clear_rows, prefetch, queue_prefetch
from weights cimport find_rows, note_use
from windows cimport Words


cdef struct Objectives:
    HierarchicalSoftmax* hs  # either may be NULL
    NegativeSampling* ns
    MergedNegatives* merged  # NULL unless `ns` is the only objective, and is trained by blocks


cdef inline void begin_objectives(Objectives* objectives, uint64_t seed) noexcept nogil:
    """Reset the objectives' state for a new job."""
    if objectives.hs:
        objectives.hs.skips_left = 0
    if objectives.ns:
        fill_ring(objectives.ns, seed)
    if objectives.merged:
        reset_means(objectives.merged, objectives.ns.table.dim)


cdef inline void find_targets(
    Objectives* objectives, Words* words, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Set `words.targets` to the address of each word's output vector, if words have one."""
    if objectives.ns:
        find_rows(objectives.ns.table, words.numbers + start, stop - start, words.targets + start)


cdef inline void prefetch_target(
    Objectives* objectives, const Words* words, Py_ssize_t index, uint32_t later_word
) noexcept nogil:
    """Start fetching what it takes to predict a word. Call this once for each word."""
    if objectives.ns:
        queue_prefetch(objectives.ns.table.prefetches, words.targets[index])
        note_use(objectives.ns.table, words.numbers[index])
    if objectives.hs:
        prefetch(objectives.hs.path_starts + later_word)
        fetch_path(objectives.hs, words.numbers[index])


cdef inline void prefetch_next_target(Objectives* objectives, uint32_t word) noexcept nogil:
    """Start fetching the rows whose addresses only arrived through `prefetch_target`."""
    if objectives.hs:
        fetch_nodes(objectives.hs, word)


cdef inline bint reads_inputs_once(const Objectives* objectives) noexcept nogil:
    """Return whether `predict_each` may write an input's change over that input."""
    return not objectives.hs and objectives.ns.negatives < TILE_OUTPUTS


cdef inline bint predict_one(
    Objectives* objectives, Step* step, uint32_t word, float* target
) noexcept nogil:
    """Train all the step's inputs to predict one word. Return False on divergence."""
    step.accumulate_mask = -1
    if objectives.hs and not train_along_path(objectives.hs, step, word):
        return False
    return not objectives.ns or sample_for_one(objectives.ns, step, target)


cdef inline bint predict_each(
    Objectives* objectives, Step* step, const uint32_t* words, float** targets, uint32_t next_word
) noexcept nogil:
    """Train each of the step's inputs to predict its own word. Return False on divergence.

    The changes are overwritten, not added to. `next_word` is the first one of the next call.
    """
    cdef float** inputs = step.inputs
    cdef float** changes = step.changes
    cdef Py_ssize_t i, count = step.count
    step.accumulate_mask = 0
    if objectives.hs:
        clear_rows(changes, count, step.dim)
        step.count, step.accumulate_mask = 1, -1
        for i in range(count):
            fetch_nodes(objectives.hs, words[i + 1] if i + 1 < count else next_word)
            step.inputs, step.changes = &inputs[i], &changes[i]
            if not train_along_path(objectives.hs, step, words[i]):
                return False
        step.inputs, step.changes, step.count = inputs, changes, count
    return not objectives.ns or not count or sample_for_each(objectives.ns, step, targets)


cdef inline bint predict_block(
    Objectives* objectives, Step* step, Block* block, const Words* words, Py_ssize_t start,
    Py_ssize_t group, Py_ssize_t random_input,
) noexcept nogil:
    """Train a labelled block to predict the words from `start` on. Return False on divergence."""
    memcpy(block.outputs, words.targets + start, block.targets * sizeof(float*))
    return sample_for_block(objectives.merged, objectives.ns, step, block, group, random_input)
