/* Tiles that add rows together. */
#pragma once

#include "simd.h"

/* sum += scale * row. The two may be the same. */
static inline void add_row(const float *row, ptrdiff_t dim, float scale, float *sum) {
    ptrdiff_t last = dim - LANES;
    vec end = muladd(load(row + last), splat(scale), load(sum + last));
    TWO_AT_A_TIME for (ptrdiff_t d = 0; d < last; d += LANES)
        store(sum + d, muladd(load(row + d), splat(scale), load(sum + d)));
    store(sum + last, end);
}

/* sum = scale * row + kept * sum. */
static inline void mix_row(const float *row, ptrdiff_t dim, float scale, float kept, float *sum) {
    ptrdiff_t last = dim - LANES;
    vec end = muladd(load(row + last), splat(scale), kept * load(sum + last));
    TWO_AT_A_TIME for (ptrdiff_t d = 0; d < last; d += LANES)
        store(sum + d, muladd(load(row + d), splat(scale), kept * load(sum + d)));
    store(sum + last, end);
}

static inline float dot_product(const float *a, const float *b, ptrdiff_t dim) {
    vec products = keep(load(a + dim - LANES) * load(b + dim - LANES), tail_mask(dim));
    ROLLED for (ptrdiff_t d = 0; d < dim - LANES; d += LANES) products = muladd(load(a + d), load(b + d), products);
    return sum_lanes(products);
}

static inline float squared_length(const float *row, ptrdiff_t dim) { return dot_product(row, row, dim); }

/* Adds own - base to the shared row, then sets both to the result. */
static inline void flush_row(float *shared, float *own, float *base, ptrdiff_t dim) {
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
