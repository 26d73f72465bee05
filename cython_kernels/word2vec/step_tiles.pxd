# Declares the C tiles of a training step: CBOW's window sums, and the logistic updates.

from libc.stdint cimport int32_t, uint32_t, uint64_t

from tiles cimport PrefetchQueue

cdef extern from "window_tiles.h" nogil:
    void extend_sum(const float* before, const float* row, Py_ssize_t dim, float* after)
    void sum_between(
        const float* start, const float* stop, const float* centre, Py_ssize_t dim, float scale,
        float* sum,
    )
    void add_between(float* start, float* stop, const float* change, Py_ssize_t dim)
    void pass_sum_on(
        float* sum, float* next, const float* own, Py_ssize_t dim, float scale, float* row
    )

cdef extern from "logistic_tile.h" nogil:
    enum:
        TILE_INPUTS
        TILE_OUTPUTS
    const float DIVERGED
    ctypedef struct Likelihood:
        pass
    ctypedef struct Step:
        float** inputs
        float** changes
        float** targets
        Py_ssize_t count, dim
        float rate
        int32_t accumulate_mask
        bint learns, freezes_outputs, tied
        Likelihood likelihood
        PrefetchQueue prefetches
    void reset_likelihood(Likelihood* likelihood, double loss)
    double total_loss(const Likelihood* likelihood)
    bint logistic_tile(Step* step, float** outputs, int m, uint64_t labels, float** avoided)

cdef extern from "block_tile.h" nogil:
    enum:
        BLOCK_INPUTS
        BLOCK_TARGETS
        BLOCK_NEGATIVES
        BLOCK_OUTPUTS
    ctypedef struct Block:
        float* inputs[BLOCK_INPUTS]
        float* outputs[BLOCK_OUTPUTS]
        Py_ssize_t size, targets
        float[BLOCK_INPUTS] pairs, input_shifts
        float[BLOCK_OUTPUTS] output_shifts
        float all_pairs, excess
        float* mean_input
        float* mean_negative
    void label_targets(
        Block* block, const uint32_t* words, int32_t offset, int32_t window, bint shrinks
    )
    void label_negative(Block* block, Py_ssize_t k, int32_t word, float weight, float baseline)
    void scale_quad(const float* values, float factor, float* product)
    bint block_tile(Step* step, Block* block, Py_ssize_t first, Py_ssize_t m)
