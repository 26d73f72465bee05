/* Tiles that estimate a block's cosines with 8-bit integers. int8_filter.pxd says how they are used. */
#pragma once

#include "search_tiles.h"

/* A `shorts` holds 2 * LANES sums. PAIR_PRODUCTS multiplies unsigned by signed bytes, and adds neighbours.
   `lanes_above` compares 32 sums, as signed numbers. */
typedef uint16_t shorts __attribute__((vector_size(4 * LANES)));
#if LANES == 16 && defined(__AVX512BW__)
#define HAS_PREFILTER 1
#define PAIR_PRODUCTS(a, b) (shorts) _mm512_maddubs_epi16((__m512i)(a), _mm512_set1_epi32(b))
INLINE uint32_t lanes_above(const shorts *sums, int16_t cut) {
    return _mm512_cmpgt_epi16_mask((__m512i)sums[0], _mm512_set1_epi16(cut));
}
#elif LANES == 8 && defined(__AVX2__)
#define HAS_PREFILTER 1
#define PAIR_PRODUCTS(a, b) (shorts) _mm256_maddubs_epi16((__m256i)(a), _mm256_set1_epi32(b))
INLINE uint32_t lanes_above(const shorts *sums, int16_t cut) {
    __m256i cuts = _mm256_set1_epi16(cut), low = (__m256i)sums[0], high = (__m256i)sums[1];
    __m256i above = _mm256_packs_epi16(_mm256_cmpgt_epi16(low, cuts), _mm256_cmpgt_epi16(high, cuts));
    return _mm256_movemask_epi8(_mm256_permute4x64_epi64(above, 0xd8));
}
#else
#define HAS_PREFILTER 0 /* at this level, no gain over the float tile has been measured */
#endif
#define PREFILTER_TERMS (LANES == 16 ? 8 : 2)
#define PREFILTER_VECTORS (BLOCK_VECTORS / 2)
#define CODE_OFFSET 128 /* makes a row's codes unsigned, as PAIR_PRODUCTS needs */

typedef uint16_t code_pairs __attribute__((vector_size(2 * LANES), aligned(2)));

/* Rounds to -127..127, adds CODE_OFFSET, and adds the square of the error to `squares`. */
INLINE ivec to_codes(vec exact, vec *squares) {
    ivec high = exact > 127, low = exact < -127;
    vec shift = splat(0x1.8p23f + CODE_OFFSET); /* adding it leaves the integer in the low bits */
    vec shifted = keep(exact, ~(high | low)) + keep(splat(127), high) - keep(splat(127), low) + shift;
    vec error = exact - (shifted - shift);
    *squares = muladd(error, error, *squares);
    return (ivec)shifted & 0xff;
}

/* Quantises the rows of a block's panels, each multiplied by `size` and by its scale. Values 2p and
   2p + 1 of row r go to codes[p * BLOCK_ROWS + r]. Writes each row's squared error. */
static inline void quantise_block(const float *panels, ptrdiff_t dim, const float *scales,
                                  float size, uint16_t *codes, float *errors) {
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

/* For PREFILTER_TERMS terms, sets bit r of `passed` if start + (row r . term) > cut, modulo 2^16.
   terms[p * PREFILTER_TERMS + t] holds values 2p and 2p + 1 of term t, twice. */
static __attribute__((noinline)) void int8_scores(const uint16_t *codes, const uint32_t *terms, ptrdiff_t pairs,
                                                  const int16_t *starts, const int16_t *cuts, uint64_t *passed) {
#if HAS_PREFILTER
    shorts sums[PREFILTER_TERMS][PREFILTER_VECTORS];
    UNROLL for (int t = 0; t < PREFILTER_TERMS; t++)
        UNROLL for (int v = 0; v < PREFILTER_VECTORS; v++) sums[t][v] = (uint16_t)starts[t] + (shorts){0};
    TWO_AT_A_TIME for (ptrdiff_t p = 0; p < pairs; p++, codes += BLOCK_ROWS, terms += PREFILTER_TERMS) {
        UNROLL for (int v = 0; v < PREFILTER_VECTORS; v++) {
            vec rows = in_register((vec)((const shorts *)codes)[v]);
            UNROLL for (int t = 0; t < PREFILTER_TERMS; t++)
                sums[t][v] = (shorts)in_register((vec)(sums[t][v] + PAIR_PRODUCTS(rows, terms[t])));
        }
    }
    UNROLL for (int t = 0; t < PREFILTER_TERMS; t++)
        passed[t] = lanes_above(sums[t], cuts[t]) | (uint64_t)lanes_above(sums[t] + PREFILTER_VECTORS / 2, cuts[t]) << 32;
#else
    UNROLL for (int t = 0; t < PREFILTER_TERMS; t++) passed[t] = UINT64_MAX;
#endif
}
