/* One step of weighted logistic regression between a block of four input rows and many output rows.

   The inputs stay in registers while the outputs stream past, so each output is read twice and
   written once for four pairs. `logistic_tile.h` does the reverse, for few outputs. */
#pragma once

#include "logistic_tile.h"

#define BLOCK_INPUTS 4 /* one quad of scores for each output */
#define BLOCK_TARGETS 16 /* the most targets in one tile */
/* The most negatives in one tile, apart from up to 3 that make its outputs a multiple of 4. They are all scored
   before any update, so with 12 the inputs overshoot on logs in which events repeat. */
#define BLOCK_NEGATIVES 8
#define BLOCK_OUTPUTS (BLOCK_TARGETS + BLOCK_NEGATIVES + 3)
#define SCORED_OUTPUTS (LANES == 16 ? 4 : 2)
#define BLOCK_COLUMNS (LANES == 16 ? 4 : 2) /* vectors of each input held at once; one more at a row's end */

typedef float quad __attribute__((vector_size(4 * BLOCK_INPUTS), aligned(4)));
typedef int32_t iquad __attribute__((vector_size(4 * BLOCK_INPUTS)));

/* The first `targets` outputs are targets, and the rest are negatives. Input i and output k count as
   weights[k][i] examples, whose labels add up to labels[k][i]. With
       G[k][i] = rate * (labels[k][i] - weights[k][i] * sigmoid(inputs[i] . outputs[k])),
   a tile does for each output in turn, and with it each input in turn,
       inputs[i] += G[k][i] * outputs[k],    outputs[k] += G[k][i] * inputs[i].
   It also adds input_shifts[i] * mean_negative to each input, and output_shifts[k] * mean_input to each
   negative. The inputs must be distinct rows, and none may be an output. */
typedef struct {
    float weights[BLOCK_OUTPUTS][BLOCK_INPUTS], labels[BLOCK_OUTPUTS][BLOCK_INPUTS];
    float *inputs[BLOCK_INPUTS], *outputs[BLOCK_OUTPUTS];
    int32_t words[BLOCK_TARGETS];         /* the targets' words, padded with -1 */
    ptrdiff_t size, targets;              /* inputs from `size` on are a row of zeros, with no pairs */
    float pairs[BLOCK_INPUTS], all_pairs; /* the sums of the targets' labels */
    float *mean_input, *mean_negative;
    float input_shifts[BLOCK_INPUTS], output_shifts[BLOCK_OUTPUTS];
    float excess;                         /* a result: the negatives' weighted sigmoids, less their labels */
} Block;

/* Sets the weights and labels of the targets, which are consecutive words from `offset` after the first input,
   and their sums. Each is the chance that a window reaches from the input to the target, given that it
   reaches there from the nearest input. */
INLINE void label_targets(Block *block, const uint32_t *words, int32_t offset, int32_t window, int shrinks) {
    const iquad inputs = {0, 1, 2, 3};
    int32_t size = block->size;
    quad sums = {0};
    memset(block->words, -1, sizeof block->words);
    ROLLED for (ptrdiff_t k = 0; k < block->targets; k++, offset++) {
        iquad apart = inputs - offset, distance = (apart ^ (apart < 0)) - (apart < 0);
        int32_t nearest = offset < 0 ? -offset : offset < size ? 1 : offset - size + 1;
        quad chance = (__builtin_convertvector(window - distance, quad) + 1) / (window - nearest + 1.f);
        if (!shrinks) chance = (quad){1, 1, 1, 1};
        chance = (quad)((iquad)chance & (distance > 0) & (distance <= window) & (inputs < size));
        *(quad *)block->weights[k] = *(quad *)block->labels[k] = chance, sums += chance;
        block->words[k] = words[k];
    }
    *(quad *)block->pairs = sums, block->all_pairs = sums[0] + sums[1] + (sums[2] + sums[3]);
}

/* Makes output k a negative, which counts `weight` times for each pair and has `baseline` as its label.
   As in gensim, it does not count for a pair whose target is the same word. */
INLINE void label_negative(Block *block, ptrdiff_t k, int32_t word, float weight, float baseline) {
    quad pairs = *(quad *)block->pairs;
    *(quad *)block->labels[k] = pairs * (weight * baseline);
    ivec differs = EVERY_LANE;
    UNROLL for (int t = 0; t < BLOCK_TARGETS; t += LANES) differs &= load_integers(block->words + t) != word;
    if (__builtin_expect(!all_lanes(differs), 0))
        for (ptrdiff_t t = 0; t < block->targets; t++)
            if (block->words[t] == word) pairs -= *(quad *)block->labels[t];
    *(quad *)block->weights[k] = pairs * weight;
}

/* product = factor * values, for the four inputs. */
INLINE void scale_quad(const float *values, float factor, float *product) {
    *(quad *)product = factor * *(const quad *)values;
}

INLINE void add_block_products(float *const *inputs, float *const *outputs, ptrdiff_t d, ivec mask, vec *sums) {
    vec u[SCORED_OUTPUTS];
    UNROLL for (int k = 0; k < SCORED_OUTPUTS; k++) u[k] = in_register(keep(load(outputs[k] + d), mask));
    UNROLL for (int i = 0; i < BLOCK_INPUTS; i++) {
        vec x = in_register(load(inputs[i] + d));
        UNROLL for (int k = 0; k < SCORED_OUTPUTS; k++) sums[4 * k + i] = muladd(x, u[k], sums[4 * k + i]);
    }
}

/* Writes the scores of the inputs with SCORED_OUTPUTS outputs. */
INLINE void score_block(float *const *inputs, float *const *outputs, ptrdiff_t dim, float *scores) {
    vec sums[SCORED_OUTPUTS * BLOCK_INPUTS] = {{0}};
    ptrdiff_t d = 0, last = dim - LANES;
    ROLLED for (; d < last; d += LANES) add_block_products(inputs, outputs, d, EVERY_LANE, sums);
    add_block_products(inputs, outputs, as_index(last), tail_mask(dim), sums);
    UNROLL for (int s = 0; s < SCORED_OUTPUTS * BLOCK_INPUTS; s += LANES) store(scores + s, sum_each(sums + s));
}

/* -log(1/2 + x) for 0 <= x <= 1/2, within 3e-5. */
INLINE vec negative_log_above_half(vec x) {
    const float terms[] = {-.96353757f, 2.08240991f, -2.26676096f, 1.95671696f, -1.99803089f, .69312539f};
    vec sum = splat(terms[0]);
    UNROLL for (int i = 1; i < 6; i++) sum = muladd(sum, x, splat(terms[i]));
    return sum;
}

/* Turns scores into G in place, and adds their loss. Returns 0 if one is not finite or has blown up.
   A saturated sigmoid is 0 or 1. So a confident mistake has a gradient, which undoes any overshoot. */
INLINE int find_block_coefficients(Step *step, Block *block, ptrdiff_t first, ptrdiff_t m, float *coefficients) {
    ivec is_finite = EVERY_LANE;
    vec loss = {0}, excess = {0};
    ROLLED for (int32_t s = first * BLOCK_INPUTS; s < m * BLOCK_INPUTS; s += LANES) {
        vec score = load(coefficients + s), size = magnitude(score), centred = centred_sigmoid(score);
        vec weight = load((float *)block->weights + s), label = load((float *)block->labels + s);
        ivec is_usual = size < SATURATED, is_target = LANE_NUMBERS < (int32_t)block->targets * BLOCK_INPUTS - s;
        vec predicted = weight * (keep(centred + .5f, is_usual) + keep(splat(1), score >= SATURATED));
        vec softplus = keep(score, score > 0) + keep(negative_log_above_half(magnitude(centred)), is_usual);
        store(coefficients + s, (label - predicted) * step->rate);
        loss += weight * softplus - keep(label * score, is_target);
        excess += keep(predicted - label, ~is_target), is_finite &= size < DIVERGED;
    }
    step->likelihood.loss += sum_lanes(loss), block->excess = sum_lanes(excess);
    return all_lanes(is_finite);
}

/* Applies one output's G to the columns `at`, and first its shift, unless `mean` is NULL. `x` holds those
   columns of the inputs. */
INLINE void update_output(int width, vec x[][BLOCK_COLUMNS + 1], float *output, const ptrdiff_t *at, const vec *mean,
                          float shift, const float *coefficients) {
    vec u[BLOCK_COLUMNS + 1];
    UNROLL for (int c = 0; c < width; c++)
        u[c] = mean ? muladd(splat(shift), mean[c], load(output + at[c])) : load(output + at[c]);
    UNROLL for (int i = 0; i < BLOCK_INPUTS; i++) {
        vec size = in_register(splat(coefficients[i]));
        UNROLL for (int c = 0; c < width; c++) {
            vec old = u[c];
            u[c] = muladd(size, x[i][c], old), x[i][c] = muladd(size, old, x[i][c]);
        }
    }
    UNROLL for (int c = 0; c < width; c++) store(output + at[c], u[c]);
}

/* Applies the outputs k..m-1 to `width` columns from d on. A row's last two columns may overlap, so they
   are in one call: both are read before either is written, and they agree on the lanes that they share.

   On average, an input's shift cancels its updates from the targets. Half of the shift is applied before
   the targets and half after, so that the input which a target sees has no net drift. With all of it after,
   each target would add a share of the earlier targets to itself, and frequent words' outputs would keep growing. */
INLINE void update_block(int width, int is_end, const Step *step, const Block *block, ptrdiff_t k, ptrdiff_t m,
                         const float *coefficients, ptrdiff_t d) {
    ptrdiff_t at[BLOCK_COLUMNS + 1];
    vec x[BLOCK_INPUTS][BLOCK_COLUMNS + 1], mean_input[BLOCK_COLUMNS + 1];
    UNROLL for (int c = 0; c < width; c++) {
        at[c] = is_end && c == width - 1 ? step->dim - LANES : d + c * LANES;
        vec half = .5f * load(block->mean_negative + at[c]);
        UNROLL for (int i = 0; i < BLOCK_INPUTS; i++)
            x[i][c] = muladd(splat(block->input_shifts[i]), half, load(block->inputs[i] + at[c]));
    }
    ROLLED for (; k < block->targets; k++)
        update_output(width, x, block->outputs[k], at, NULL, 0, coefficients + k * BLOCK_INPUTS);
    ROLLED for (ptrdiff_t r = 0; r < step->prefetches.count; r++)
        UNROLL for (int c = 0; c < width; c += COLUMNS_PER_LINE)
            PREFETCH(step->prefetches.rows[r] + at[c] + CACHE_LINE_FLOATS - 1, 1);
    UNROLL for (int c = 0; c < width; c++) mean_input[c] = load(block->mean_input + at[c]);
    ROLLED for (; k < m; k++)
        update_output(width, x, block->outputs[k], at, mean_input, block->output_shifts[k], coefficients + k * BLOCK_INPUTS);
    UNROLL for (int c = 0; c < width; c++) {
        vec half = .5f * load(block->mean_negative + at[c]);
        UNROLL for (int i = 0; i < BLOCK_INPUTS; i++)
            store(block->inputs[i] + at[c], muladd(splat(block->input_shifts[i]), half, x[i][c]));
    }
}

/* Takes a step against the outputs first..m-1, whose number is a multiple of 4. `first` is 0 or `targets`.
   Returns 0, having changed no row, if a score is not finite or has blown up. */
__attribute__((noinline, unused)) static int block_tile(Step *step, Block *block, ptrdiff_t first, ptrdiff_t m) {
    float coefficients[BLOCK_OUTPUTS * BLOCK_INPUTS] __attribute__((aligned(64)));
    ptrdiff_t dim = step->dim, left = (dim + LANES - 1) / LANES, d = 0;
    ROLLED for (ptrdiff_t k = first; k < m; k += SCORED_OUTPUTS)
        score_block(block->inputs, block->outputs + k, dim, coefficients + k * BLOCK_INPUTS);
    fetch_ends(&step->prefetches, dim);
    if (!find_block_coefficients(step, block, first, m, coefficients)) return 0;
    ROLLED for (; left > BLOCK_COLUMNS + 1; left -= BLOCK_COLUMNS, d += BLOCK_COLUMNS * LANES)
        update_block(BLOCK_COLUMNS, 0, step, block, first, m, coefficients, d);
    UNROLL for (int width = 1; width <= BLOCK_COLUMNS + 1; width++)
        if (left == width) update_block(width, 1, step, block, first, m, coefficients, d);
    step->prefetches.count = 0;
    return 1;
}
