/* Running sums over a row of words, so that a window costs the same whatever its width.

   No other file reads a running sum. Its last vector comes after the others, and does not overlap
   the one before as a row's does: a load that spans two recent stores would have to wait. */
#pragma once

#include "simd.h"

/* Runs `step` for each vector, which is at `d` in a row and at `s` in a running sum. */
#define EACH_COLUMN(dim, step) { \
    ptrdiff_t d = 0, s = 0; \
    TWO_AT_A_TIME for (; d < dim - LANES; s = d += LANES) { step; } \
    d = dim - LANES; step; \
}

INLINE void extend_sum(const float *before, const float *row, ptrdiff_t dim, float *after) {
    EACH_COLUMN(dim, store(after + s, load(before + s) + load(row + d)))
}

/* The scaled sum of the rows between two running sums, but for the centre's. */
INLINE void sum_between(const float *start, const float *stop, const float *centre, ptrdiff_t dim, float scale,
                        float *sum) {
    EACH_COLUMN(dim, store(sum + d, (load(stop + s) - load(start + s) - load(centre + d)) * scale))
}

/* Makes a change part of the running sum from `start` on, and up to `stop`. */
INLINE void add_between(float *start, float *stop, const float *change, ptrdiff_t dim) {
    EACH_COLUMN(dim, vec c = load(change + d); store(start + s, load(start + s) + c);
                store(stop + s, load(stop + s) - c))
}

/* Adds the scaled running sum to a row, but for the row's own change. Then moves the sum on to `next`. */
INLINE void pass_sum_on(float *sum, float *next, const float *own, ptrdiff_t dim, float scale, float *row) {
    vec last = load(row + dim - LANES);
    EACH_COLUMN(dim, vec total = load(sum + s); vec old = d == dim - LANES ? last : load(row + d);
                store(row + d, muladd(total - load(own + d), splat(scale), old));
                store(next + s, load(next + s) + total); store(sum + s, splat(0)))
}
