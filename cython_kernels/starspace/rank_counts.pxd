# Counts the candidates that beat a target, from scores that search's matrix tile computes.
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t

from pairs cimport Span

cdef extern from "search_tiles.h" nogil:
    enum:
        BLOCK_ROWS
        PANEL_ROWS
        TILE_TERMS
    void score_panel(
        const float* panel, const float* terms, Py_ssize_t dim, const float* scales, float* scores
    )

cdef extern from "bag_tiles.h" nogil:
    void count_scores(
        const float* scores, Py_ssize_t runs, int run_size, Py_ssize_t stride, float value,
        int32_t* above_and_equal,
    )

cdef enum:
    SCORE_BLOCK_TILES = 2  # tiles of queries that share each read of the candidates
    SCORE_BLOCK_QUERIES = SCORE_BLOCK_TILES * TILE_TERMS


cdef struct ScoreBlock:
    # The scores of all candidates for a few queries. A NaN score is never counted.
    float* scores  # (blocks, SCORE_BLOCK_QUERIES, BLOCK_ROWS)
    Py_ssize_t blocks, candidates, dim


cdef inline float* score_at(const ScoreBlock* scored, Py_ssize_t query, int64_t row) noexcept nogil:
    """Return the address of a query's score of one candidate."""
    cdef Py_ssize_t run = row // BLOCK_ROWS * SCORE_BLOCK_QUERIES + query
    return scored.scores + run * BLOCK_ROWS + row % BLOCK_ROWS


cdef inline void fill_scores(
    ScoreBlock* scored, const float* panels, const float* tiles
) noexcept nogil:
    """Score all candidates for SCORE_BLOCK_QUERIES queries. Padding rows score NaN."""
    cdef float[PANEL_ROWS] scales
    cdef Py_ssize_t panel, tile, r, row, dim = scored.dim
    for r in range(PANEL_ROWS):
        scales[r] = 1
    for panel in range(scored.blocks * BLOCK_ROWS // PANEL_ROWS):
        row = panel * PANEL_ROWS
        for r in range(max(scored.candidates - row, 0), PANEL_ROWS):
            scales[r] = NAN
        for tile in range(SCORE_BLOCK_TILES):
            score_panel(
                panels + row * dim, tiles + tile * TILE_TERMS * dim, dim, scales,
                score_at(scored, tile * TILE_TERMS, row),
            )


cdef inline void hide(
    ScoreBlock* scored, Py_ssize_t query, const int64_t* rows, const Span* spans, Py_ssize_t count
) noexcept nogil:
    """Leave the candidates in these spans of `rows` out of a query's counts."""
    cdef Py_ssize_t span, i
    for span in range(count):
        for i in range(spans[span].start, spans[span].stop):
            if 0 <= rows[i] < scored.candidates:
                score_at(scored, query, rows[i])[0] = NAN


cdef inline void count_higher_than(
    const ScoreBlock* scored, Py_ssize_t query, int64_t target, float score,
    int32_t* above_and_equal
) noexcept nogil:
    """Count the candidates that score above `score`, and those besides `target` that tie."""
    count_scores(
        score_at(scored, query, 0), scored.blocks, BLOCK_ROWS, SCORE_BLOCK_QUERIES * BLOCK_ROWS,
        score, above_and_equal,
    )
    if target < scored.candidates:
        above_and_equal[1] -= score_at(scored, query, target)[0] == score
