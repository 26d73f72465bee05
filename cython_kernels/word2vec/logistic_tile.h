/* One step of logistic regression between a few input rows and a few output rows. */
#pragma once

#include <math.h>

#include "prefetch.h"
#include "simd.h"

#define TILE_INPUTS 10 /* so that a tile's scores have a bit each in one word */
#define TILE_OUTPUTS 6 /* 2 x 6 sums and their operands fill 16 registers */
#define TILE_SLOTS 64
/* AVX-512 has 32 registers. What they hold spares loads, most of which span two cache lines. */
#define SCORED_INPUTS (LANES == 16 ? 4 : 2)
#define MOVED_COLUMNS (LANES == 16 ? 2 : 1)
#define SATURATED 6.f /* as in gensim, a score this far from 0 has no gradient */
#define DIVERGED 1e8f
#define LIFT_BITS (LANES < 8 ? 4 : 0) /* keeps the product of a lane's probabilities in a tile from underflow */
#define LIFT ((float)(1 << LIFT_BITS))

/* A product of probabilities, per lane, as mantissa * 2^exponent: one log serves many scores. */
typedef struct {
    float mantissa[LANES];
    int32_t exponent[LANES];
    int32_t tiles; /* since the exponents were last 0 */
    double loss;
} Likelihood;

/* With G[i][k] = rate * (label k - sigmoid(inputs[i] . outputs[k])), a tile does for each input in turn
       changes[i] += sum of G[i][k] * outputs[k],    outputs[k] += G[i][k] * inputs[i].
   All of G comes first, but each input meets the outputs as the one before left them. Moving all
   inputs by the old outputs would let the outputs outgrow them, which costs quality. */
typedef struct {
    float **inputs;         /* `count` of them, from 1 to TILE_INPUTS */
    float **changes;        /* may be `inputs` */
    float **targets;        /* unless NULL, input i has targets[i] in place of outputs[0] */
    ptrdiff_t count, dim;
    float rate;
    int32_t accumulate_mask; /* -1 to add to `changes`, 0 to overwrite it */
    int learns;             /* 0 to find the loss and move nothing */
    int freezes_outputs;    /* whether only the inputs move */
    int tied;               /* whether an input may also be an output */
    Likelihood likelihood;
    PrefetchQueue prefetches;
} Step;

/* The kinds of step that have code of their own. IN_PLACE needs distinct outputs. */
enum { IN_PLACE, SEPARATE, OWN_TARGETS, FROZEN_OUTPUTS };

static inline void reset_likelihood(Likelihood *likelihood, double loss) {
    for (int i = 0; i < LANES; i++) likelihood->mantissa[i] = 1, likelihood->exponent[i] = 0;
    likelihood->tiles = 0, likelihood->loss = loss;
}

__attribute__((noinline, unused)) static double total_loss(const Likelihood *likelihood) {
    double loss = likelihood->loss;
    for (int i = 0; i < LANES; i++) loss -= log(likelihood->mantissa[i]) + likelihood->exponent[i] * log(2.);
    return loss;
}

/* Stores a new running product. It has gained `factors` probabilities, each scaled by LIFT. */
INLINE void set_likelihood(Likelihood *likelihood, vec product, int32_t factors) {
    ivec bits = (ivec)product, exponent;
    memcpy(&exponent, likelihood->exponent, sizeof exponent);
    exponent += (bits >> 23) - (127 + LIFT_BITS * factors);
    memcpy(likelihood->exponent, &exponent, sizeof exponent);
    store(likelihood->mantissa, (vec)((bits & 0x007fffff) | 0x3f800000));
    if (__builtin_expect(++likelihood->tiles > 1 << 20, 0)) reset_likelihood(likelihood, total_loss(likelihood));
}

/* The index of input i's score with output k. Each pair of inputs starts on a whole quad. */
#define PAIR_SLOTS(m) ((2 * (m) + 3) / 4 * 4)
#define SLOT(m, i, k) ((size_t)(i) / 2 * PAIR_SLOTS(m) + (size_t)(i) % 2 * (m) + (k))

INLINE void add_products(int n, int m, float *const *inputs, float *const *targets, float *const *outputs,
                         ptrdiff_t d, ivec mask, vec *sums) {
    vec x[SCORED_INPUTS];
    UNROLL for (int i = 0; i < n; i++) {
        x[i] = keep(load(inputs[i] + d), mask);
        if (targets) sums[SLOT(m, i, 0)] = muladd(x[i], load(targets[i] + d), sums[SLOT(m, i, 0)]);
    }
    UNROLL for (int k = 0; k < m; k++) {
        if (targets && !k) continue;
        vec w = n > 1 ? in_register(load(outputs[k] + d)) : load(outputs[k] + d);
        UNROLL for (int i = 0; i < n; i++) sums[SLOT(m, i, k)] = muladd(x[i], w, sums[SLOT(m, i, k)]);
    }
}

/* The products of n inputs from the i-th on with the outputs, each summed down to one lane of every quad. */
INLINE void multiply_rows(int n, int m, int own, const Step *step, ptrdiff_t i, float *const *outputs, vec *quads) {
    vec sums[SCORED_INPUTS * TILE_OUTPUTS] = {{0}};
    float *const *inputs = step->inputs + i, *own_targets[SCORED_INPUTS], **targets = own ? own_targets : NULL;
    UNROLL for (int j = 0; j < own * n; j++) targets[j] = step->targets[i + j];
    ptrdiff_t d = 0, last = step->dim - LANES;
    ROLLED do add_products(n, m, inputs, targets, outputs, d, EVERY_LANE, sums);
    while ((d += LANES) <= last);
    if (last % LANES) add_products(n, m, inputs, targets, outputs, as_index(last), tail_mask(last), sums);
    UNROLL for (int q = 0; q < (int)(SLOT(m, n, 0) + 3) / 4; q++)
        quads[SLOT(m, i, 0) / 4 + q] = sum_four_in_quads(sums + 4 * q);
}

/* Repeats the m bits of one input for every input. */
INLINE uint64_t for_every_input(int m, uint64_t bits) {
    uint64_t firsts = 0;
    UNROLL for (int i = 0; i < TILE_INPUTS; i++) firsts |= 1ull << SLOT(m, i, 0);
    return firsts * (bits & ((1 << m) - 1));
}

/* Adds the loss of saturated scores on the wrong side, which is about their size. Tied vectors also
   learn from them, or they would grow until every negative is saturated and has no gradient.
   Returns 0 if a score is not finite or has blown up. */
__attribute__((noinline, cold)) static int count_saturated_errors(Step *step, ptrdiff_t slots, const vec *quads,
                                                          uint64_t labels, uint64_t used, float *coefficients) {
    for (ptrdiff_t s = 0; s < slots; s += LANES, labels >>= LANES, used >>= LANES) {
        vec score = sum_across_quads(quads + s / 4), size = magnitude(score);
        if (!all_lanes(size < DIVERGED)) return 0;
        ivec is_wrong = ((score > 0) ^ lanes_of_bits(labels)) & lanes_of_bits(used) & (size >= SATURATED);
        step->likelihood.loss += sum_lanes(keep(size, is_wrong));
        if (step->tied) store(coefficients + s, load(coefficients + s) - keep(score / size * step->rate, is_wrong));
    }
    return 1;
}

/* Turns scores into the coefficients G, in a pass of its own so that the long chains of operations overlap.
   Returns 0 if a score is not finite or has blown up. */
INLINE int find_coefficients(Step *step, ptrdiff_t slots, const vec *quads, uint64_t labels, uint64_t used,
                             float *coefficients) {
    /* Every saturated error, NaN and huge score has an error above this, given how centred_sigmoid grows. */
    const float largest_usual_error = .997f;
    ivec usual = EVERY_LANE;
    vec rate = splat(step->rate), product = load(step->likelihood.mantissa);
    ROLLED for (ptrdiff_t s = 0; s < slots; s += LANES) {
        vec score = sum_across_quads(quads + s / 4);
        vec error = keep(splat(1), lanes_of_bits(labels >> s)) - .5f - centred_sigmoid(score);
        usual &= magnitude(error) < largest_usual_error;
        error = keep(error, lanes_of_bits(used >> s) & (magnitude(score) < SATURATED));
        store(coefficients + s, error * rate);
        product *= LIFT - LIFT * magnitude(error);
    }
    set_likelihood(&step->likelihood, product, (slots + LANES - 1) / LANES);
    return __builtin_expect(all_lanes(usual), 1) ||
           count_saturated_errors(step, slots, quads, labels, used, coefficients);
}

/* Moves MOVED_COLUMNS columns from d on, or else the tail alone. Two columns that overlap need no mask:
   both are read before either is written, and they agree on the lanes that they share. */
INLINE void update_columns(ptrdiff_t n, int m, int kind, const Step *step, float *const *outputs,
                           const float *coefficients, ptrdiff_t d, int is_tail) {
    int own = kind == OWN_TARGETS, width = is_tail ? 1 : MOVED_COLUMNS;
    ptrdiff_t at[2] = {d, d + 2 * LANES < step->dim ? d + LANES : step->dim - LANES};
    ivec mask = is_tail ? tail_mask(step->dim) : EVERY_LANE;
    vec start[MOVED_COLUMNS][TILE_OUTPUTS], w[MOVED_COLUMNS][TILE_OUTPUTS];
    UNROLL for (int c = 0; c < width; c++)
        UNROLL for (int k = own; k < m; k++) w[c][k] = start[c][k] = keep(load(outputs[k] + at[c]), mask);
    /* Counting up to 0 spares a register, and a spill in this loop would cost a tenth of the speed. */
    float *const *changes = (kind == IN_PLACE ? step->inputs : step->changes) + n;
    float *const *inputs = step->inputs + n, *const *targets = step->targets + own * n;
    ivec accumulate_mask = step->accumulate_mask | ~mask;
    ptrdiff_t i = -n, stride = m;
    ROLLED do {
        vec x[MOVED_COLUMNS], y[MOVED_COLUMNS], t[MOVED_COLUMNS];
        float *input = inputs[i], *destination = changes[i], *target = own ? targets[i] : NULL;
        UNROLL for (int c = 0; c < width; c++) {
            y[c] = load(input + at[c]), x[c] = keep(y[c], mask);
            if (kind != IN_PLACE) y[c] = keep(load(destination + at[c]), accumulate_mask);
            if (own) t[c] = load(target + at[c]);
        }
        if (own) UNROLL for (int c = 0; c < width; c++) {
            y[c] = muladd(splat(coefficients[0]), keep(t[c], mask), y[c]);
            t[c] = muladd(splat(coefficients[0]), x[c], t[c]);
        }
        if (own) UNROLL for (int c = 0; c < width; c++) store(target + at[c], t[c]);
        vec z = {0}; /* for one column, two short chains of sums overlap better than one long one */
        UNROLL for (int k = own; k < m; k++) {
            vec size = in_register(splat(coefficients[k]));
            UNROLL for (int c = 0; c < width; c++) {
                if (width > 1 || (k - own) % 2 == 0) y[c] = muladd(size, w[c][k], y[c]);
                else z = k - own == 1 ? in_register(size * w[c][k]) : muladd(size, w[c][k], z);
                w[c][k] = muladd(size, x[c], w[c][k]);
            }
        }
        if (width == 1 && m - own > 1) y[0] += z;
        UNROLL for (int c = 0; c < width; c++) store(destination + at[c], y[c]);
        coefficients += stride, stride = PAIR_SLOTS(m) - stride;
    } while (++i);
    /* Adding only the change lets an output that is listed twice get both. */
    UNROLL for (int k = own; k < m; k++) {
        if (kind != IN_PLACE || is_tail)
            UNROLL for (int c = 0; c < width; c++) w[c][k] = load(outputs[k] + at[c]) + (w[c][k] - start[c][k]);
        UNROLL for (int c = 0; c < width; c++) store(outputs[k] + at[c], w[c][k]);
    }
}

INLINE void pull_column(int n, int m, float *const *changes, float *const *outputs, const vec *sizes, ptrdiff_t d,
                        ivec mask) {
    vec y[2];
    UNROLL for (int i = 0; i < n; i++) y[i] = load(changes[i] + d);
    UNROLL for (int k = 0; k < m; k++) {
        vec w = keep(load(outputs[k] + d), mask);
        UNROLL for (int i = 0; i < n; i++) y[i] = muladd(sizes[i * m + k], n > 1 ? in_register(w) : w, y[i]);
    }
    UNROLL for (int i = 0; i < n; i++) store(changes[i] + d, y[i]);
}

/* Moves 1 or 2 rows by outputs that stay. The coefficients stay in registers, which spares most loads. */
INLINE void pull_rows(int n, int m, float *const *changes, float *const *outputs, const float *coefficients,
                      ptrdiff_t dim) {
    float *rows[2] = {changes[0], changes[n - 1]};
    vec sizes[2 * TILE_OUTPUTS];
    UNROLL for (int s = 0; s < n * m; s++) sizes[s] = splat(coefficients[s]);
    if (dim % LANES) pull_column(n, m, rows, outputs, sizes, dim - LANES, tail_mask(dim));
    ROLLED for (ptrdiff_t d = 0; d + LANES <= dim; d += LANES) pull_column(n, m, rows, outputs, sizes, d, EVERY_LANE);
}

INLINE void pull_inputs(ptrdiff_t n, int m, const Step *step, float *const *outputs, const float *coefficients) {
    ROLLED for (ptrdiff_t i = 0; i < n; i += 2, coefficients += PAIR_SLOTS(m)) {
        if (i + 1 < n && step->changes[i] != step->changes[i + 1]) {
            pull_rows(2, m, step->changes + i, outputs, coefficients, step->dim);
            continue;
        }
        ptrdiff_t alone = i + 1 < n ? 2 : 1;
        ROLLED for (ptrdiff_t j = 0; j < alone; j++)
            pull_rows(1, m, step->changes + i + j, outputs, coefficients + j * m, step->dim);
    }
}

INLINE int tile_of(ptrdiff_t n, int m, int kind, Step *step, float *const *output_list, uint64_t labels,
                   float *const *avoided) {
    float coefficients[TILE_SLOTS] __attribute__((aligned(64))), *outputs[TILE_OUTPUTS];
    vec quads[TILE_SLOTS / 4 + 4];
    int own = kind == OWN_TARGETS;
    ptrdiff_t i = 0, dim = step->dim, slots = SLOT(m, n, 0);
    UNROLL for (int k = own; k < m; k++) outputs[k] = output_list[k];

    uint64_t used = for_every_input(m, -1) & ((1ull << slots) - 1);
    if (avoided) ROLLED for (ptrdiff_t j = 0; j < n; j++)
        UNROLL for (int k = own; k < m; k++)
            if (__builtin_expect(outputs[k] == avoided[j], 0)) used &= ~(1ull << SLOT(m, j, k));

    ROLLED for (; i + SCORED_INPUTS <= n; i += SCORED_INPUTS)
        multiply_rows(SCORED_INPUTS, m, own, step, i, outputs, quads);
    if (SCORED_INPUTS > 2 && i + 2 <= n) multiply_rows(2, m, own, step, i, outputs, quads), i += 2;
    if (i < n) multiply_rows(1, m, own, step, i, outputs, quads);
    UNROLL for (int q = 0; q < LANES / 4 - 1; q++) quads[(slots + 3) / 4 + q] = splat(0);
    if (kind != FROZEN_OUTPUTS) fetch_ends(&step->prefetches, dim); /* while the sigmoid keeps few units busy */
    if (!find_coefficients(step, slots, quads, for_every_input(m, labels), used, coefficients)) return 0;
    if (!step->learns) return fetch_now(&step->prefetches, dim), 1;
    if (kind == FROZEN_OUTPUTS) return pull_inputs(n, m, step, outputs, coefficients), 1;

    /* The tail goes first: its stores are long done when the column that it overlaps is read. */
    int has_tail = MOVED_COLUMNS == 1 ? dim % LANES : (dim - 1) / LANES % 2 == 0;
    if (has_tail) update_columns(n, m, kind, step, outputs, coefficients, as_index(dim - LANES), 1);
    ROLLED for (ptrdiff_t d = 0; d + LANES + (MOVED_COLUMNS > 1) <= dim; d += MOVED_COLUMNS * LANES) {
        update_columns(n, m, kind, step, outputs, coefficients, d, 0);
        fetch_columns(&step->prefetches, d, MOVED_COLUMNS);
    }
    step->prefetches.count = 0;
    return 1;
}

INLINE int all_distinct(int m, float *const *rows) {
    UNROLL for (int k = 1; k < m; k++)
        UNROLL for (int j = 0; j < k; j++)
            if (__builtin_expect(rows[j] == rows[k], 0)) return 0;
    return 1;
}

#define TILE_CASE(m) \
    case m: \
        if (step->targets) return tile_of(step->count, m, OWN_TARGETS, step, outputs, labels, avoided); \
        if (step->freezes_outputs) \
            return step->count == 1 ? tile_of(1, m, FROZEN_OUTPUTS, step, outputs, labels, NULL) \
                                    : tile_of(step->count, m, FROZEN_OUTPUTS, step, outputs, labels, NULL); \
        if (in_place && all_distinct(m, outputs)) \
            return tile_of(step->count, m, IN_PLACE, step, outputs, labels, NULL); \
        if (step->count == 1) return tile_of(1, m, SEPARATE, step, outputs, labels, avoided); \
        return tile_of(step->count, m, SEPARATE, step, outputs, labels, avoided);

/* Takes a step against 1 <= m <= TILE_OUTPUTS outputs; bit k of `labels` is output k's label.
   Unless `avoided` is NULL, input i skips the shared outputs that equal avoided[i].
   Returns 0, having changed no row, if a score is not finite or has blown up. */
static inline int logistic_tile(Step *step, float *const *outputs, int m, uint64_t labels, float *const *avoided) {
    int in_place = step->changes == step->inputs && step->accumulate_mask && !avoided && !step->tied;
    switch (m) { TILE_CASE(1) TILE_CASE(2) TILE_CASE(3) TILE_CASE(4) TILE_CASE(5) TILE_CASE(6) }
    return 0;
}
