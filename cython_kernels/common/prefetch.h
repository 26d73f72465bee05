/* Rows that will soon be used. A tile asks for them line by line between its own sums, so that
   memory and arithmetic work at the same time. Asking for a whole row at once stalls both. */
#pragma once

#include "simd.h"

#define MOST_FETCHES 48
#define COLUMNS_PER_LINE (CACHE_LINE_FLOATS / LANES)

typedef struct {
    const float *rows[MOST_FETCHES + 1];
    ptrdiff_t count;
} Fetches;

/* A row for which there is no room is just not fetched early. */
INLINE void fetch_later(Fetches *fetches, const float *row) {
    ptrdiff_t count = fetches->count;
    fetches->rows[count] = row;
    fetches->count = count + (count < MOST_FETCHES);
}

/* The two ends reach every page of a row, and the lines that the columns leave out. */
INLINE void fetch_ends(const Fetches *fetches, ptrdiff_t dim) {
    ROLLED for (ptrdiff_t r = 0; r < fetches->count; r++)
        PREFETCH(fetches->rows[r], 1), PREFETCH(fetches->rows[r] + dim - 1, 1);
}

/* The columns of one cache line share the rows out. */
INLINE void fetch_columns(const Fetches *fetches, size_t d, int width) {
    ROLLED for (ptrdiff_t r = d / LANES % COLUMNS_PER_LINE; r < fetches->count; r += COLUMNS_PER_LINE)
        UNROLL for (int c = 0; c < width; c++)
            PREFETCH(fetches->rows[r] + (d | (CACHE_LINE_FLOATS - 1)) + c * LANES, 1);
}

INLINE void fetch_now(Fetches *fetches, ptrdiff_t dim) {
    while (fetches->count) prefetch_row(fetches->rows[--fetches->count], dim, 0);
}
