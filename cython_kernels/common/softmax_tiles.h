/* The passes of an exact softmax over a block of scores, which has a row for each of `words` and a
   column for each of `inputs`, a multiple of LANES. */
#pragma once

#include "simd.h"

/* Lower scores count as this far below the peak: too small to matter, and far from denormal. */
#define FAINTEST -30.f

/* b where a is NaN, so that a NaN never passes for a peak, nor is hidden by a floor. */
INLINE vec larger(vec a, vec b) {
    ivec is_a = a > b;
    return (vec)(((ivec)a & is_a) | ((ivec)b & ~is_a));
}

/* exp(x) for x <= 0, as 2^n times a Taylor series in the rest: within 3e-7. */
INLINE vec falling_exp(vec x) {
    const float rounder = 12582912.f; /* 1.5 * 2^23: adding it leaves an integer in the low bits */
    x = larger(splat(FAINTEST), x);
    vec shifted = muladd(x, splat(1.44269504f), splat(rounder));
    vec rest = muladd(shifted - rounder, splat(-.69314718f), x), series = splat(1 / 720.f);
    const float terms[] = {1 / 120.f, 1 / 24.f, 1 / 6.f, .5f, 1, 1};
    UNROLL for (int i = 0; i < 6; i++) series = muladd(series, rest, splat(terms[i]));
    return series * (vec)((((ivec)shifted + 127) & 255) << 23);
}

/* Raises each input's peak to cover the block, sets powers = exp(scores - peak), and keeps `sums`
   the total of exp(score - peak) over all blocks so far. `rises` is scratch. */
static inline void exponentiate_block(const float *scores, ptrdiff_t words, ptrdiff_t inputs, float *peaks,
                                      float *sums, float *rises, float *powers) {
    memcpy(rises, peaks, inputs * sizeof(float));
    for (ptrdiff_t w = 0; w < words; w++)
        for (ptrdiff_t i = 0; i < inputs; i += LANES)
            store(peaks + i, larger(load(scores + w * inputs + i), load(peaks + i)));
    for (ptrdiff_t i = 0; i < inputs; i += LANES) {
        store(sums + i, load(sums + i) * falling_exp(load(rises + i) - load(peaks + i)));
        store(rises + i, splat(0));
    }
    for (ptrdiff_t w = 0; w < words; w++, scores += inputs, powers += inputs)
        for (ptrdiff_t i = 0; i < inputs; i += LANES) {
            vec power = falling_exp(load(scores + i) - load(peaks + i));
            store(powers + i, power), store(rises + i, load(rises + i) + power);
        }
    for (ptrdiff_t i = 0; i < inputs; i += LANES) store(sums + i, load(sums + i) + load(rises + i));
}

/* factors = weights * exp(peaks - log_sums): what turns a block's powers into expected counts. */
static inline void find_factors(const float *peaks, const float *log_sums, const float *weights, ptrdiff_t inputs,
                                float *factors) {
    for (ptrdiff_t i = 0; i < inputs; i += LANES)
        store(factors + i, load(weights + i) * falling_exp(load(peaks + i) - load(log_sums + i)));
}

/* Sets counts = powers * factors for one word, and returns counts . sizes. */
static inline float weigh_row(const float *powers, const float *factors, const float *sizes, ptrdiff_t inputs,
                              float *counts) {
    vec total = splat(0);
    for (ptrdiff_t i = 0; i < inputs; i += LANES) {
        vec count = load(powers + i) * load(factors + i);
        store(counts + i, count);
        total += count * load(sizes + i);
    }
    return sum_lanes(total);
}
