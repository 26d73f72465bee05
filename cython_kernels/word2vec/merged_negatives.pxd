# Negative sampling for a block of inputs, whose pairs share and merge their negatives.
#
# An input with p pairs is due p * negatives draws. It gets fewer, each with a larger weight, so the
# expected gradient is the same. That alone would add noise, which costs quality. But much of a
# negative's sigmoid is known before it is scored: it is near a *baseline* that follows from the
# word's frequency. So the pair of an input and a negative contributes only its sigmoid's difference
# from the baseline. The baseline's own share is applied with a running mean of the negatives, or of
# the inputs, in place of the other vector. This is a control variate: it removes noise, and leaves
# the expectation as it is.
from libc.stdint cimport uint32_t

from negative_sampling cimport NegativeSampling, next_slot, take_negatives
from step_tiles cimport (
    BLOCK_INPUTS, BLOCK_NEGATIVES, Block, Step, block_tile, label_negative, scale_quad,
)
from tiles cimport clear_rows, mix_row


cdef struct MergedNegatives:
    const float* priors  # for each word, the sigmoid that its frequency alone predicts
    float scale  # a word's baseline is this, from 0 to 1, times its prior
    float span   # the running means, and `scale`, average over about this many recent pairs
    float seen   # the pairs of this job so far, up to `span`
    float* mean_input
    float* mean_negative  # of each negative times its prior


cdef inline void reset_means(MergedNegatives* merged, Py_ssize_t dim) noexcept nogil:
    merged.scale = merged.seen = 0
    clear_rows(&merged.mean_input, 1, dim)
    clear_rows(&merged.mean_negative, 1, dim)


cdef inline bint sample_for_block(
    MergedNegatives* merged, NegativeSampling* ns, Step* step, Block* block, Py_ssize_t group,
    Py_ssize_t random_input,
) noexcept nogil:
    """Train a block on its targets and on negatives. Return False on divergence.

    Each negative serves about `group` pairs of a full block. One input, chosen at random, and one
    negative join the running means.
    """
    cdef Py_ssize_t stop, first = 0, dim = step.dim
    cdef float share, prior, excess = 0
    merged.seen = min(merged.seen + block.all_pairs, merged.span)
    share = min(BLOCK_INPUTS * block.pairs[random_input] / merged.seen, <float>1)
    mix_row(block.inputs[random_input], dim, share, 1 - share, merged.mean_input)

    block.mean_input, block.mean_negative = merged.mean_input, merged.mean_negative
    scale_quad(block.pairs, -step.rate * merged.scale * ns.negatives, block.input_shifts)
    cdef Py_ssize_t draws = count_draws(block, ns.negatives, group)
    cdef float weight = <float>ns.negatives / draws
    while draws:
        stop = block.targets + min(draws, <Py_ssize_t>BLOCK_NEGATIVES)
        stop = first + floor_to_four(stop - first + 3)
        draws -= stop - block.targets
        prior = add_negatives(merged, ns, step, block, stop, weight)
        # A negative joins the mean before the tile updates it, since that update would bias it.
        if not first:
            share = block.all_pairs / merged.seen
            mix_row(block.outputs[stop - 1], dim, share * prior, 1 - share, merged.mean_negative)
        if not block_tile(step, block, first, stop):
            return False
        excess += block.excess
        first = block.targets  # any further tile has only negatives
        scale_quad(block.pairs, 0, block.input_shifts)
    merged.scale = min(max(merged.scale + excess / merged.span, <float>0), <float>1)
    return True


cdef inline Py_ssize_t floor_to_four(Py_ssize_t count) noexcept nogil:
    """Round down to a multiple of 4, as a tile's number of outputs must be."""
    return count & -4


cdef inline Py_ssize_t count_draws(
    const Block* block, Py_ssize_t negatives, Py_ssize_t group
) noexcept nogil:
    """Return how many negatives a block gets: at least 1, and with its targets a multiple of 4."""
    cdef float due = block.all_pairs * negatives * BLOCK_INPUTS
    cdef Py_ssize_t draws = <Py_ssize_t>(due / (block.size * max(group, <Py_ssize_t>BLOCK_INPUTS)))
    return floor_to_four(block.targets + max(draws + 2, 4)) - block.targets


cdef inline float add_negatives(
    MergedNegatives* merged, NegativeSampling* ns, const Step* step, Block* block, Py_ssize_t stop,
    float weight,
) noexcept nogil:
    """Fill the block up to `stop` outputs with negatives, and return the last one's prior."""
    cdef Py_ssize_t k, slot = ns.cursor
    cdef uint32_t word
    cdef float prior = 0
    take_negatives(ns, stop - block.targets, NULL, block.outputs + block.targets)
    for k in range(block.targets, stop):
        word, slot = ns.ring_words[slot], next_slot(ns, slot)
        prior = merged.priors[word]
        label_negative(block, k, word, weight, merged.scale * prior)
        block.output_shifts[k] = -step.rate * block.all_pairs * weight * merged.scale * prior
    return prior
