/* Tiles that score a block of rows against query vectors, which are called terms. */
#pragma once

#include <math.h>

#include "simd.h"

#define BLOCK_ROWS 64
#define BLOCK_VECTORS (BLOCK_ROWS / LANES)
#define PANEL_ROWS (2 * LANES)
#define TILE_TERMS 6
#define STREAM_AHEAD 1024 /* the prefetch distance of a scan, in floats */

/* Writes the dot products of LANES rows with `term` and with themselves. The rows are `stride`
   apart, and are read without transposing them. Needs dim >= LANES. */
INLINE void score_in_place(const float *rows, ptrdiff_t stride, ptrdiff_t dim, const float *term, float *products,
                           float *squares) {
    vec product[LANES], square[LANES];
    ivec fresh = tail_mask(dim);
    ROLLED for (int first = 0; first < LANES; first += 4, rows += 4 * stride) {
        vec p[4] = {{0}}, s[4] = {{0}};
        ptrdiff_t d = 0;
        ROLLED for (; d + LANES <= dim; d += LANES) {
            UNROLL for (int line = 0; line < 4 * LANES; line += CACHE_LINE_FLOATS)
                __builtin_prefetch(rows + 4 * dim + STREAM_AHEAD + 4 * d + line);
            UNROLL for (int r = 0; r < 4; r++) {
                vec v = in_register(load(rows + r * stride + d));
                p[r] = muladd(v, load(term + d), p[r]), s[r] = muladd(v, v, s[r]);
            }
        }
        UNROLL for (int r = 0; r < 4; r++) {
            if (d < dim) {
                vec v = keep(load(rows + r * stride + dim - LANES), fresh);
                p[r] = muladd(v, load(term + dim - LANES), p[r]), s[r] = muladd(v, v, s[r]);
            }
            product[first + r] = p[r], square[first + r] = s[r];
        }
    }
    store(products, sum_each(product));
    store(squares, sum_each(square));
}

/* Transposes PANEL_ROWS rows into a panel, in which value d of row r is at d * PANEL_ROWS + r.
   Needs dim >= LANES. */
static inline void fill_panel(const float *rows, ptrdiff_t dim, float *panel) {
    for (int first = 0; first < PANEL_ROWS; first += LANES, rows += LANES * dim, panel += LANES) {
        for (ptrdiff_t next = 0; next < dim; next += LANES) {
            ptrdiff_t d = next + LANES < dim ? next : dim - LANES;
            vec square[LANES];
            UNROLL for (int r = 0; r < LANES; r++) square[r] = load(rows + r * dim + d);
            prefetch_row(rows + LANES * (dim + d), LANES * LANES, 0);
            transpose_square(square);
            UNROLL for (int i = 0; i < LANES; i++) store(panel + (d + i) * PANEL_ROWS, square[i]);
        }
    }
}

/* Writes the squared length of each row of a panel. */
static inline void panel_squares(const float *panel, ptrdiff_t dim, float *squares) {
    vec low = {0}, high = {0};
    for (ptrdiff_t d = 0; d < dim; d++, panel += PANEL_ROWS) {
        low = muladd(load(panel), load(panel), low);
        high = muladd(load(panel + LANES), load(panel + LANES), high);
    }
    store(squares, low), store(squares + LANES, high);
}

/* scores[t * BLOCK_ROWS + r] = scales[r] * (row r of the panel . term t), for TILE_TERMS terms
   that are transposed like a panel. */
static inline void score_panel(const float *panel, const float *terms, ptrdiff_t dim, const float *scales,
                               float *scores) {
    vec low[TILE_TERMS] = {{0}}, high[TILE_TERMS] = {{0}};
    _Pragma("GCC unroll 4") for (ptrdiff_t d = 0; d < dim; d++, panel += PANEL_ROWS, terms += TILE_TERMS) {
        vec a = in_register(load(panel)), b = in_register(load(panel + LANES));
        UNROLL for (int t = 0; t < TILE_TERMS; t++) {
            vec value = splat(terms[t]);
            low[t] = muladd(value, a, low[t]), high[t] = muladd(value, b, high[t]);
        }
    }
    UNROLL for (int t = 0; t < TILE_TERMS; t++) {
        store(scores + t * BLOCK_ROWS, low[t] * load(scales));
        store(scores + t * BLOCK_ROWS + LANES, high[t] * load(scales + LANES));
    }
}

/* Writes a block's scores and returns 1, unless `threshold` is finite and none is above it. */
INLINE int store_if_above(const vec *total, float threshold, float *scores) {
    ivec above = {0};
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) above |= total[v] > threshold;
    if (all_lanes(~above) && threshold > -INFINITY) return 0;
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) store(scores + v * LANES, total[v]);
    return 1;
}

#define TERM(t, v) load(cosines + (ptrdiff_t)terms[t] * BLOCK_ROWS + v * LANES)

INLINE vec multiply_terms(const float *cosines, const int32_t *terms, ptrdiff_t count, ptrdiff_t positives, int v) {
    vec above = (1 + TERM(0, v)) * .5f, below = splat(1);
    ROLLED for (ptrdiff_t t = 1; t < positives; t++) above *= (1 + TERM(t, v)) * .5f;
    ROLLED for (ptrdiff_t t = positives; t < count; t++) below *= (1 + TERM(t, v)) * .5f;
    return above / (below + 1e-6f);
}

/* Combines the cosines of one query's terms, of which the first `positives` count for a row and
   the rest against it: by adding (3CosAdd) or by multiplying (3CosMul). */
INLINE int combine_terms(const float *cosines, const int32_t *terms, ptrdiff_t count, ptrdiff_t positives,
                         int multiply, float threshold, float *scores) {
    vec total[BLOCK_VECTORS];
    if (multiply && count == 3 && positives == 2) { /* an analogy: constants let the loops unroll */
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) total[v] = multiply_terms(cosines, terms, 3, 2, v);
    } else if (multiply) {
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) total[v] = multiply_terms(cosines, terms, count, positives, v);
    } else {
        UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) total[v] = TERM(0, v);
        ROLLED for (ptrdiff_t t = 1; t < count; t++) {
            vec sign = splat(t < positives ? 1.f : -1.f);
            UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) total[v] = muladd(sign, TERM(t, v), total[v]);
        }
    }
    return store_if_above(total, threshold, scores);
}

/* LRCos: the first term's cosine times sigmoid(the second term's cosine + bias). */
INLINE int gate_term(const float *cosines, const int32_t *terms, float bias, float threshold, float *scores) {
    vec total[BLOCK_VECTORS];
    UNROLL for (int v = 0; v < BLOCK_VECTORS; v++) {
        /* `centred_sigmoid` has a limited range, so take half the logit and apply tanh's
           double-angle formula. */
        vec half = (TERM(1, v) + bias) * .5f;
        ivec high = half > 9, low = half < -9;
        vec t = centred_sigmoid(keep(half, ~(high | low)) + keep(splat(9), high) - keep(splat(9), low));
        total[v] = TERM(0, v) * (.5f + 2 * t / (1 + 4 * t * t));
    }
    return store_if_above(total, threshold, scores);
}

#undef TERM
