/* Tiles that add rows together. */
#pragma once

#include "simd.h"

#define STRIP 14 /* vectors: what 16 registers leave room for */
#define COLUMN(q) (q == vectors - 1 ? last : q * LANES)

/* Adds up `vectors` columns of the rows in registers, from `first` on. The last column is at
   `first + last`, and may overlap the one before. If it is alone, only `fresh` lanes are added to. */
INLINE void gather_strip(int vectors, ptrdiff_t first, ptrdiff_t last, ivec fresh, float *const *rows,
                         ptrdiff_t count, float scale, int add, float *sum) {
    vec total[STRIP];
    const float *row = as_base(rows[0] + first);
    UNROLL for (int q = 0; q < vectors; q++) total[q] = load(row + COLUMN(q));
    ROLLED for (ptrdiff_t i = 1; i < count; i++) {
        row = as_base(rows[i] + first);
        UNROLL for (int q = 0; q < vectors; q++) total[q] += load(row + COLUMN(q));
    }
    if (add && vectors == 1) total[0] = keep(total[0], fresh);
    sum = as_base(sum + first);
    UNROLL for (int q = 0; q < vectors; q++)
        total[q] = add ? muladd(total[q], splat(scale), load(sum + COLUMN(q))) : total[q] * scale;
    UNROLL for (int q = 0; q < vectors; q++) store(sum + COLUMN(q), total[q]);
}

#define STRIP_CASE(n) \
    case n: gather_strip(n, d, dim - LANES - d, tail_mask(dim), rows, count, scale, add, sum); break;

INLINE void gather_strips(float *const *rows, ptrdiff_t count, ptrdiff_t dim, float scale, int add, float *sum) {
    ptrdiff_t d = 0;
    for (; dim - d > STRIP * LANES; d += STRIP * LANES)
        gather_strip(STRIP, d, (STRIP - 1) * LANES, EVERY_LANE, rows, count, scale, add, sum);
    switch ((dim - d + LANES - 1) / LANES) {
        STRIP_CASE(1) STRIP_CASE(2) STRIP_CASE(3) STRIP_CASE(4) STRIP_CASE(5) STRIP_CASE(6) STRIP_CASE(7)
        STRIP_CASE(8) STRIP_CASE(9) STRIP_CASE(10) STRIP_CASE(11) STRIP_CASE(12) STRIP_CASE(13) STRIP_CASE(14)
    }
}

/* sum = scale * (rows[0] + ... + rows[count - 1]), for count >= 1. */
static inline void sum_rows(float *const *rows, ptrdiff_t count, ptrdiff_t dim, float scale, float *sum) {
    gather_strips(rows, count, dim, scale, 0, sum);
}

/* The same, but added to `sum`. */
static inline void add_rows(float *const *rows, ptrdiff_t count, ptrdiff_t dim, float scale, float *sum) {
    gather_strips(rows, count, dim, scale, 1, sum);
}

static inline float dot_product(const float *a, const float *b, ptrdiff_t dim) {
    vec products = keep(load(a + dim - LANES) * load(b + dim - LANES), tail_mask(dim));
    ROLLED for (ptrdiff_t d = 0; d < dim - LANES; d += LANES) products = muladd(load(a + d), load(b + d), products);
    return sum_lanes(products);
}

static inline float squared_length(const float *row, ptrdiff_t dim) { return dot_product(row, row, dim); }

/* Adds own - base to the shared row, then sets both to the result. */
static inline void fold_row(float *shared, float *own, float *base, ptrdiff_t dim) {
    ptrdiff_t last = dim - LANES;
    vec end = load(shared + last) + (load(own + last) - load(base + last));
    ROLLED for (ptrdiff_t d = 0; d < last; d += LANES) {
        vec v = load(shared + d) + (load(own + d) - load(base + d));
        store(shared + d, v), store(own + d, v), store(base + d, v);
    }
    store(shared + last, end), store(own + last, end), store(base + last, end);
}

INLINE vec merged_column(float *const *versions, ptrdiff_t count, ptrdiff_t d, float scale, const float *row) {
    vec old = load(row + d), change = splat(0);
    ROLLED for (ptrdiff_t i = 0; i < count; i++) change += load(versions[i] + d) - old;
    return muladd(change, splat(scale), old);
}

/* Adds to a row the scaled sum of what each of its versions has changed. */
static inline void merge_rows(float *const *versions, ptrdiff_t count, ptrdiff_t dim, float scale, float *row) {
    vec end = merged_column(versions, count, dim - LANES, scale, row);
    ROLLED for (ptrdiff_t d = 0; d < dim - LANES; d += LANES)
        store(row + d, merged_column(versions, count, d, scale, row));
    store(row + dim - LANES, end);
}
