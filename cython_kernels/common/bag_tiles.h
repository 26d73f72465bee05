/* Tiles for StarSpace. Rows are padded to whole SIMD vectors, but the lanes past `dim` hold other
   data (Adagrad's sums), which these tiles ignore and do not change. */
#pragma once

#include "simd.h"
#include "softmax_tiles.h"

#define SUM_STRIP 8 /* SIMD vectors that are summed at a time, in registers */

/* The offset of a row's last SIMD vector, and the mask of its lanes that are below `dim`. */
INLINE ptrdiff_t last_column(ptrdiff_t dim) { return (dim - 1) & -LANES; }
INLINE ivec last_lanes(ptrdiff_t dim) { return LANE_NUMBERS < (int32_t)(dim - last_column(dim)); }

/* Does `weighted_sum` for `vectors` SIMD vectors from column `first` on. `last` masks the last of
   them. */
INLINE vec weighted_strip(int vectors, ptrdiff_t first, ivec last, float *const *rows, const float *weights,
                          ptrdiff_t count, float *sum) {
    vec total[SUM_STRIP] = {{0}}, squares = {0};
    ROLLED for (ptrdiff_t i = 0; i < count; i++) {
        const float *row = as_base(rows[i] + first);
        vec weight = splat(weights[i]);
        UNROLL for (int q = 0; q < vectors; q++) total[q] = muladd(weight, load(row + q * LANES), total[q]);
    }
    total[vectors - 1] = keep(total[vectors - 1], last);
    UNROLL for (int q = 0; q < vectors; q++) {
        store(sum + first + q * LANES, total[q]);
        squares = muladd(total[q], total[q], squares);
    }
    return squares;
}

#define WEIGHTED_CASE(n) \
    case n: squares += weighted_strip(n, d, last_lanes(dim), rows, weights, count, sum); break;

/* Writes the weighted sum of the rows, padded with zeros, and returns its squared length. */
static __attribute__((noinline)) float weighted_sum(float *const *rows, const float *weights, ptrdiff_t count,
                                                    ptrdiff_t dim, float *sum) {
    vec squares = {0};
    ptrdiff_t d = 0;
    for (; dim - d > SUM_STRIP * LANES; d += SUM_STRIP * LANES)
        squares += weighted_strip(SUM_STRIP, d, EVERY_LANE, rows, weights, count, sum);
    switch ((dim - d + LANES - 1) / LANES) {
        WEIGHTED_CASE(1) WEIGHTED_CASE(2) WEIGHTED_CASE(3) WEIGHTED_CASE(4)
        WEIGHTED_CASE(5) WEIGHTED_CASE(6) WEIGHTED_CASE(7) WEIGHTED_CASE(8)
    }
    return sum_lanes(squares);
}

/* Prefetches `size` floats. The row must start a cache line. */
INLINE void prefetch_lines(const float *row, ptrdiff_t size) {
    ROLLED for (ptrdiff_t d = 0; d < size; d += CACHE_LINE_FLOATS) prefetch(row + d);
}

INLINE void scale_row(float *row, ptrdiff_t dim, float scale) {
    ptrdiff_t last = last_column(dim);
    ROLLED for (ptrdiff_t d = 0; d < last; d += LANES) store(row + d, load(row + d) * scale);
    store(row + last, load(row + last) * (keep(splat(scale), last_lanes(dim)) + keep(splat(1.f), ~last_lanes(dim))));
}

/* row += step * direction, which must be padded with zeros. Returns the new squared length. */
INLINE float move_row(float *row, const float *direction, ptrdiff_t dim, float step) {
    ptrdiff_t last = last_column(dim);
    vec v = muladd(splat(step), load(direction + last), load(row + last));
    store(row + last, v);
    vec squares = keep(v * v, last_lanes(dim));
    ROLLED for (ptrdiff_t d = 0; d < last; d += LANES) {
        v = muladd(splat(step), load(direction + d), load(row + d));
        store(row + d, v);
        squares = muladd(v, v, squares);
    }
    return sum_lanes(squares);
}

/* The tiles below take vectors that are padded with zeros to `width`, a multiple of LANES. */

/* Writes a query's dot products with `count` rows. `count` is rounded up to a multiple of LANES. */
static inline void score_rows(const float *query, const float *rows, ptrdiff_t count, ptrdiff_t width,
                              float *scores) {
    ROLLED for (ptrdiff_t first = 0; first < count; first += LANES, rows += LANES * width) {
        vec total[LANES] = {{0}};
        ROLLED for (ptrdiff_t d = 0; d < width; d += LANES) {
            vec value = in_register(load(query + d));
            UNROLL for (int r = 0; r < LANES; r++) total[r] = muladd(value, load(rows + r * width + d), total[r]);
        }
        store(scores + first, sum_each(total));
    }
}

/* Sets each numerator to weight * exp(scale * (score - top)), and returns their sum. `top` is first
   raised to the highest score with a positive weight. `count` is rounded up as above. */
static inline float softmax_numerators(const float *scores, const float *weights, ptrdiff_t count,
                                       float scale, float *top, float *numerators) {
    vec best = splat(*top), total = {0};
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        ivec counts = load(weights + i) > 0;
        best = larger(keep(load(scores + i), counts) + keep(best, ~counts), best);
    }
    UNROLL for (int i = 0; i < LANES; i++) *top = best[i] > *top ? best[i] : *top;
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        vec below = keep((load(scores + i) - *top) * scale, load(weights + i) > 0);
        vec numerator = load(weights + i) * exp_nonpositive(below);
        store(numerators + i, numerator);
        total += numerator;
    }
    return sum_lanes(total);
}

/* Counts the scores above a value and those equal to it, in `runs` slices `stride` apart. */
INLINE void count_scores(const float *scores, ptrdiff_t runs, int run_size, ptrdiff_t stride, float value,
                         int32_t *above_and_equal) {
    ivec above = {0}, equal = {0};
    ROLLED for (ptrdiff_t run = 0; run < runs; run++, scores += stride) {
        UNROLL for (int i = 0; i < run_size; i += LANES)
            above -= load(scores + i) > value, equal -= load(scores + i) == value;
    }
    above_and_equal[0] = above_and_equal[1] = 0;
    UNROLL for (int i = 0; i < LANES; i++) above_and_equal[0] += above[i], above_and_equal[1] += equal[i];
}
