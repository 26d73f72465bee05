/* Rows that will soon be used. A tile asks for them line by line between its own sums, so that
   memory and arithmetic work at the same time. Asking for a whole row at once stalls both. */
#pragma once

#include "simd.h"

#define MAX_PREFETCHES 48
#define COLUMNS_PER_LINE (CACHE_LINE_FLOATS / LANES)

typedef struct {
    const float *rows[MAX_PREFETCHES + 1];
    ptrdiff_t count;
} PrefetchQueue;

/* A row for which there is no room is just not fetched early. */
INLINE void queue_prefetch(PrefetchQueue *prefetches, const float *row) {
    ptrdiff_t count = prefetches->count;
    prefetches->rows[count] = row;
    prefetches->count = count + (count < MAX_PREFETCHES);
}

/* The two ends reach every page of a row, and the lines that the columns leave out. */
INLINE void fetch_ends(const PrefetchQueue *prefetches, ptrdiff_t dim) {
    ROLLED for (ptrdiff_t r = 0; r < prefetches->count; r++)
        PREFETCH(prefetches->rows[r], 1), PREFETCH(prefetches->rows[r] + dim - 1, 1);
}

/* The columns of one cache line share the rows out. */
INLINE void fetch_columns(const PrefetchQueue *prefetches, size_t d, int width) {
    ROLLED for (ptrdiff_t r = d / LANES % COLUMNS_PER_LINE; r < prefetches->count; r += COLUMNS_PER_LINE)
        UNROLL for (int c = 0; c < width; c++)
            PREFETCH(prefetches->rows[r] + (d | (CACHE_LINE_FLOATS - 1)) + c * LANES, 1);
}

INLINE void fetch_now(PrefetchQueue *prefetches, ptrdiff_t dim) {
    while (prefetches->count) prefetch_row(prefetches->rows[--prefetches->count], dim, 0);
}
