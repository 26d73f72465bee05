/* Tiles for the exact softmax over a block of scores, of shape (words, inputs). `inputs` is a
   multiple of LANES. An input's peak is its highest score so far. */
#pragma once

#include "simd.h"

/* Lower exponents are raised to this. Its exp is too small to matter, but far from denormal. */
#define MIN_EXPONENT -30.f

/* The maximum in each lane, or b if either is NaN. So a NaN score (a) never becomes a peak, and a
   NaN exponent (b) is not hidden by MIN_EXPONENT. */
INLINE vec larger(vec a, vec b) {
    ivec is_a = a > b;
    return (vec)(((ivec)a & is_a) | ((ivec)b & ~is_a));
}

/* exp(x) for x <= 0, to within 3e-7: 2^n times a Taylor series in the remainder. */
INLINE vec exp_nonpositive(vec x) {
    const float rounder = 12582912.f; /* 1.5 * 2^23: adding it leaves an integer in the low bits */
    x = larger(splat(MIN_EXPONENT), x);
    vec shifted = muladd(x, splat(1.44269504f), splat(rounder));
    vec rest = muladd(shifted - rounder, splat(-.69314718f), x), series = splat(1 / 720.f);
    const float terms[] = {1 / 120.f, 1 / 24.f, 1 / 6.f, .5f, 1, 1};
    UNROLL for (int i = 0; i < 6; i++) series = muladd(series, rest, splat(terms[i]));
    return series * (vec)((((ivec)shifted + 127) & 255) << 23);
}

/* One block of an online softmax. Updates each input's peak, sets powers = exp(scores - peak), and
   keeps `sums` the total of exp(score - peak) over all blocks so far. */
static inline void exponentiate_block(const float *scores, ptrdiff_t words, ptrdiff_t inputs, float *peaks,
                                      float *sums, float *scratch, float *powers) {
    memcpy(scratch, peaks, inputs * sizeof(float));
    for (ptrdiff_t w = 0; w < words; w++)
        for (ptrdiff_t i = 0; i < inputs; i += LANES)
            store(peaks + i, larger(load(scores + w * inputs + i), load(peaks + i)));
    for (ptrdiff_t i = 0; i < inputs; i += LANES) {
        store(sums + i, load(sums + i) * exp_nonpositive(load(scratch + i) - load(peaks + i)));
        store(scratch + i, splat(0));
    }
    for (ptrdiff_t w = 0; w < words; w++, scores += inputs, powers += inputs)
        for (ptrdiff_t i = 0; i < inputs; i += LANES) {
            vec power = exp_nonpositive(load(scores + i) - load(peaks + i));
            store(powers + i, power), store(scratch + i, load(scratch + i) + power);
        }
    for (ptrdiff_t i = 0; i < inputs; i += LANES)
        store(sums + i, load(sums + i) + load(scratch + i));
}

/* Sets factors = weights * exp(peaks - log_sums), which turn powers into expected counts. */
static inline void find_factors(const float *peaks, const float *log_sums, const float *weights, ptrdiff_t inputs,
                                float *factors) {
    for (ptrdiff_t i = 0; i < inputs; i += LANES)
        store(factors + i,
              load(weights + i) * exp_nonpositive(load(peaks + i) - load(log_sums + i)));
}

/* Sets counts = powers * factors for one word, and returns the dot product of counts and sizes. */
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
