/* Tiles that estimate a block's cosines with 8-bit integers. sieve.pxd says how they are used. */
#pragma once

#include "search_tiles.h"

#if LANES == 8 && defined(__AVX2__)
#define HAS_SIEVE 1
#else
#define HAS_SIEVE 0 /* at the other levels, no gain over the float tile has been measured */
#endif
#define SIEVE_TERMS 2
#define CODE_OFFSET 128 /* makes a row's codes unsigned, as the instruction wants */

typedef uint16_t code_pairs __attribute__((vector_size(2 * LANES), aligned(2)));

/* Rounds to -127..127, adds CODE_OFFSET, and adds the square of the error to `squares`. */
INLINE ivec to_codes(vec exact, vec *squares) {
    ivec high = exact > 127, low = exact < -127;
    vec shift = splat(0x1.8p23f + CODE_OFFSET); /* leaves the whole number in the lowest bits */
    vec shifted = keep(exact, ~(high | low)) + keep(splat(127), high) - keep(splat(127), low) + shift;
    vec error = exact - (shifted - shift);
    *squares = muladd(error, error, *squares);
    return (ivec)shifted & 0xff;
}

/* Codes the rows of a block's panels, each times `size` and its scale. Values 2p and 2p + 1 of row
   r go to codes[p * BLOCK_ROWS + r]. Writes each row's squared error. */
static inline void code_block(const float *panels, ptrdiff_t dim, const float *scales, float size,
                              uint16_t *codes, float *errors) {
    for (int r = 0; r < BLOCK_ROWS; r += LANES) {
        const float *column = panels + r / PANEL_ROWS * PANEL_ROWS * dim + r % PANEL_ROWS;
        vec scale = load(scales + r) * size, squares = {0};
        for (ptrdiff_t d = 0; d < dim; d += 2) {
            vec second = d + 1 < dim ? load(column + (d + 1) * PANEL_ROWS) : splat(0);
            ivec pairs = to_codes(load(column + d * PANEL_ROWS) * scale, &squares);
            pairs |= to_codes(second * scale, &squares) << 8;
            *(code_pairs *)(codes + d / 2 * BLOCK_ROWS + r) = __builtin_convertvector(pairs, code_pairs);
        }
        store(errors + r, squares);
    }
}

/* For SIEVE_TERMS terms, sets bit r of `passed` if start + (row r . term) > cut, modulo 2^16.
   terms[p * SIEVE_TERMS + t] holds values 2p and 2p + 1 of term t, twice. */
static __attribute__((noinline)) void sieve_block(const uint16_t *codes, const uint32_t *terms, ptrdiff_t pairs,
                                                  const int16_t *starts, const int16_t *cuts, uint64_t *passed) {
#if HAS_SIEVE
    __m256i sums[SIEVE_TERMS][4];
    UNROLL for (int t = 0; t < SIEVE_TERMS; t++)
        UNROLL for (int v = 0; v < 4; v++) sums[t][v] = _mm256_set1_epi16(starts[t]);
    _Pragma("GCC unroll 2") for (ptrdiff_t p = 0; p < pairs; p++, codes += BLOCK_ROWS, terms += SIEVE_TERMS) {
        UNROLL for (int v = 0; v < 4; v++) {
            __m256i rows = _mm256_loadu_si256((const __m256i *)codes + v);
            __asm__("" : "+x"(rows)); /* as `in_register` does */
            UNROLL for (int t = 0; t < SIEVE_TERMS; t++) {
                __m256i products = _mm256_maddubs_epi16(rows, _mm256_set1_epi32((int32_t)terms[t]));
                sums[t][v] = _mm256_add_epi16(sums[t][v], products);
                __asm__("" : "+x"(sums[t][v]));
            }
        }
    }
    UNROLL for (int t = 0; t < SIEVE_TERMS; t++) {
        __m256i cut = _mm256_set1_epi16(cuts[t]);
        passed[t] = 0;
        UNROLL for (int v = 0; v < 4; v += 2) {
            __m256i above = _mm256_packs_epi16(_mm256_cmpgt_epi16(sums[t][v], cut), _mm256_cmpgt_epi16(sums[t][v + 1], cut));
            passed[t] |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_permute4x64_epi64(above, 0xd8)) << 16 * v;
        }
    }
#else
    UNROLL for (int t = 0; t < SIEVE_TERMS; t++) passed[t] = UINT64_MAX;
#endif
}
