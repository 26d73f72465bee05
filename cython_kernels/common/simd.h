/* SIMD primitives over one vector type, whose width follows the compiler's target. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#ifndef LANES
#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#endif

#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define TWO_AT_A_TIME _Pragma("GCC unroll 2")
#define ROLLED _Pragma("GCC unroll 1")
#define CACHE_LINE_FLOATS 16

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t unaligned_ivec __attribute__((vector_size(4 * LANES), aligned(4)));

/* EACH_LANE(f) lists f(0), f(1), ... f(LANES - 1). */
#define FOUR_LANES(f, i) f((i)), f((i + 1)), f((i + 2)), f((i + 3))
#if LANES == 4
#define EACH_LANE(f) FOUR_LANES(f, 0)
#elif LANES == 8
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4)
#else
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4), FOUR_LANES(f, 8), FOUR_LANES(f, 12)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, EACH_LANE(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (ivec){EACH_LANE(f)})
#endif

#define LANE_NUMBER(i) i
#define LANE_NUMBERS ((ivec){EACH_LANE(LANE_NUMBER)})
#define EVERY_LANE (LANE_NUMBERS >= 0)

INLINE vec load(const float *p) { return *(const unaligned_vec *)p; }
INLINE ivec load_integers(const int32_t *p) { return *(const unaligned_ivec *)p; }
INLINE void store(float *p, vec v) { *(unaligned_vec *)p = v; }
INLINE vec splat(float x) { return x - (vec){0}; }
INLINE vec keep(vec v, ivec mask) { return (vec)((ivec)v & mask); }
INLINE vec magnitude(vec v) { return (vec)((ivec)v & INT32_MAX); }

INLINE ivec lanes_of_bits(uint64_t bits) {
    ivec own_bit = 1 << LANE_NUMBERS;
    return ((int32_t)bits & own_bit) == own_bit;
}

INLINE vec muladd(vec a, vec b, vec c) {
#if LANES == 16 && defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif LANES == 8 && defined(__FMA__)
    return _mm256_fmadd_ps(a, b, c);
#else
    return a * b + c;
#endif
}

/* Stops the compiler from loading a value again for each of its uses. */
INLINE vec in_register(vec v) {
#if (LANES == 16 && defined(__AVX512F__)) || (LANES == 8 && defined(__AVX2__))
    __asm__("" : "+v"(v));
#endif
    return v;
}

/* Stops the compiler from spending a register on each offset from this address. */
INLINE float *as_base(float *p) {
    __asm__("" : "+r"(p));
    return p;
}

/* Stops the compiler from spending a register on each address at this offset. */
INLINE ptrdiff_t as_index(ptrdiff_t d) {
    __asm__ volatile("" : "+r"(d));
    return d;
}

INLINE int all_lanes(ivec mask) {
#if LANES == 16 && defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask) == 0xffff;
#elif LANES == 8 && defined(__AVX2__)
    return _mm256_movemask_ps((vec)mask) == 0xff;
#else
    uint64_t pairs[LANES / 2], all = UINT64_MAX;
    memcpy(pairs, &mask, sizeof mask);
    UNROLL for (int i = 0; i < LANES / 2; i++) all &= pairs[i];
    return all == UINT64_MAX;
#endif
}

/* Rows are not padded. A row's last vector is loaded from `dim - LANES`, overlapping the one
   before it, and this mask selects the lanes that are new. Needs dim >= LANES. */
INLINE ivec tail_mask(ptrdiff_t dim) { return LANE_NUMBERS >= (int32_t)(-dim & (LANES - 1)); }

#define OTHER_HALF(i) (i ^ LANES / 2)
#define OTHER_QUARTER(i) (i ^ LANES / 4)
#define OTHER_PAIR(i) (i ^ 2)
#define OTHER_LANE(i) (i ^ 1)
INLINE float sum_lanes(vec v) {
    if (LANES >= 8) v += SHUFFLE(v, v, OTHER_HALF);
    if (LANES >= 16) v += SHUFFLE(v, v, OTHER_QUARTER);
    v += SHUFFLE(v, v, OTHER_PAIR);
    return (v + SHUFFLE(v, v, OTHER_LANE))[0];
}

/* Within each 128-bit quad: the even (odd) lanes of a, then those of b. */
#define EVEN_LANE(i) (i / 4 * 4 + i % 2 * 2 + (i & 2 ? LANES : 0))
#define ODD_LANE(i) (EVEN_LANE(i) + 1)
#define EVEN_QUAD(i) (i / 4 * 8 + i % 4)
#define ODD_QUAD(i) (EVEN_QUAD(i) + 4)
INLINE vec add_lane_pairs(vec a, vec b) { return SHUFFLE(a, b, EVEN_LANE) + SHUFFLE(a, b, ODD_LANE); }
INLINE vec add_quad_pairs(vec a, vec b) { return SHUFFLE(a, b, EVEN_QUAD) + SHUFFLE(a, b, ODD_QUAD); }

/* In every quad of the result, lane i holds the sum of that quad of v[i], for 4 vectors. */
INLINE vec sum_four_in_quads(const vec *v) {
    return add_lane_pairs(add_lane_pairs(v[0], v[1]), add_lane_pairs(v[2], v[3]));
}

/* Quad q of the result is the sum of the quads of v[q], for LANES / 4 vectors. */
INLINE vec sum_across_quads(const vec *v) {
#if LANES == 4
    return v[0];
#elif LANES == 8
    return add_quad_pairs(v[0], v[1]);
#else
    return add_quad_pairs(add_quad_pairs(v[0], v[1]), add_quad_pairs(v[2], v[3]));
#endif
}

/* Lane i of the result is the sum of the lanes of v[i], for LANES vectors. */
INLINE vec sum_each(const vec *v) {
    vec quads[LANES / 4];
    UNROLL for (int q = 0; q < LANES / 4; q++) quads[q] = sum_four_in_quads(v + 4 * q);
    return sum_across_quads(quads);
}

/* Swaps one bit of a value's lane with the same bit of its vector's number. */
#define LOW_SWAP(i) (i & BIT ? LANES + i - BIT : i)
#define HIGH_SWAP(i) (i & BIT ? LANES + i : (i + BIT) % LANES)
#define SWAP_BIT(v, bit) \
    UNROLL for (int r = 0; r < LANES && bit < LANES; r++) { \
        enum { BIT = bit }; \
        if (r & BIT) continue; \
        vec low = v[r], high = v[r + BIT]; \
        v[r] = SHUFFLE(low, high, LOW_SWAP), v[r + BIT] = SHUFFLE(low, high, HIGH_SWAP); \
    }
INLINE void transpose_square(vec *v) { SWAP_BIT(v, 1) SWAP_BIT(v, 2) SWAP_BIT(v, 4) SWAP_BIT(v, 8) }

/* sigmoid(x) - 1/2 = tanh(x / 2) / 2, by the [7/6] Pade approximant: within 1e-6 for |x| <= 6. */
INLINE vec centred_sigmoid(vec x) {
    vec s = x * x, s2 = s * s;
    vec above = muladd(muladd(s, splat(1 / 256.f), splat(378 / 64.f)), s2,
                       muladd(s, splat(17325 / 16.f), splat(135135 / 4.f)));
    vec below = muladd(muladd(s, splat(28 / 64.f), splat(3150 / 16.f)), s2,
                       muladd(s, splat(62370 / 4.f), splat(135135.f)));
    return x * above / below;
}

/* Without the empty statement, GCC drops calls to a function that does nothing but fetch. */
#define PREFETCH(p, to_write) ({ to_write ? __builtin_prefetch(p, 1) : __builtin_prefetch(p, 0); __asm__ volatile(""); })
INLINE void prefetch(const void *address) { PREFETCH(address, 0); }
INLINE void prefetch_row(const float *row, ptrdiff_t dim, int to_write) {
    ROLLED for (ptrdiff_t d = 0; d < dim; d += CACHE_LINE_FLOATS) PREFETCH(row + d, to_write);
    PREFETCH(row + dim - 1, to_write);
}
