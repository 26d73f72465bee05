"""Exact top-k search by cosine. This file is compiled once for each SIMD level.

A *term* is a query vector, and a query combines the cosines of one or more terms with a row.
A *panel* is a group of rows that has been transposed for the matrix tile.
"""
import os

import numpy as np

cimport cython
from cpython.object cimport PyObject_GetItem  # which checks bounds, whatever the directives say
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from aligned cimport allocate
from compiler cimport __builtin_ctzll, __builtin_popcountll
from int8_filter cimport (
    HAS_PREFILTER, MAX_PREFILTER_DIM, Int8Filter, quantise_term, open_prefilter, rounding_error,
    filter_block,
)
from spin_pool cimport SpinPool, do_job, reserve_helpers, help_while_needed
from tiles cimport LANES, dot_product, squared_length
from topk_heap cimport Hit, is_worse, replace_worst, sort_heap

cdef extern from "search_tiles.h" nogil:
    enum:
        BLOCK_ROWS
        PANEL_ROWS
        TILE_TERMS
    void score_in_place(
        const float* rows, Py_ssize_t stride, Py_ssize_t dim, const float* term, float* products,
        float* squares,
    )
    void fill_panel(const float* rows, Py_ssize_t dim, float* panel)
    void panel_squares(const float* panel, Py_ssize_t dim, float* squares)
    void score_panel(
        const float* panel, const float* terms, Py_ssize_t dim, const float* scales, float* scores
    )
    bint combine_terms(
        const float* cosines, const int32_t* terms, Py_ssize_t count, Py_ssize_t positives,
        bint multiply, float threshold, float* scores,
    )
    bint gate_term(
        const float* cosines, const int32_t* terms, float bias, float threshold, float* scores
    )

cdef enum:
    FEW_TERMS = 6  # up to here, transposing the rows would cost more than it saves
    MANY_QUERIES = 32  # from here on, the prefilter saves more than quantising the rows costs
    FEW_HITS = 256  # with more, too many rows pass the prefilter, and a heap is slow
    ROWS_PER_PASS = LANES  # the prefilter pauses if more than one row in this many passes
    MAX_PAUSE = 64  # the longest such pause, in blocks
    ROWS_PER_SORTED_HIT = 200  # with more, a heap is quicker than a sort
    PIECES_PER_THREAD = 16  # at least
    MAX_PIECE_VALUES = 1 << 17  # small pieces let the threads finish together

MAX_TERMS_IN_PLACE, MIN_DIM_IN_PLACE = FEW_TERMS, LANES


cdef inline void transpose(
    const float* rows, Py_ssize_t count, Py_ssize_t dim, Py_ssize_t width, float* panel
) noexcept nogil:
    """Write up to `width` rows as a (dim, width) panel, padded with zeros."""
    cdef Py_ssize_t d, r
    if count >= width == PANEL_ROWS and dim >= LANES:
        fill_panel(rows, dim, panel)
        return
    if count < width:
        memset(panel, 0, dim * width * sizeof(float))
    for r in range(min(count, width)):
        for d in range(dim):
            panel[d * width + r] = rows[r * dim + d]


@cython.final
cdef class Scanner:
    """Scans rows on one thread, and keeps the `keep` best hits of each of the `Queries`."""

    cdef:
        list buffers
        const float[:, ::1] terms
        const int32_t[:, ::1] members
        const int64_t[:, ::1] excluded
        const float[::1] biases
        Py_ssize_t positives, keep, dim
        bint multiply, is_gated, in_place, is_prefiltered
        Int8Filter prefilter
        Py_ssize_t pause, next_pause  # blocks that skip the prefilter, now and the next time
        Py_ssize_t quantised  # how many queries the prefilter has been given
        float* margins     # how far rounding may move each query's scores
        float* term_panels
        float* row_panels
        float* cosines     # (terms, BLOCK_ROWS)
        float* thresholds  # each query's worst score among its hits
        Hit* heaps

    def __init__(self, queries, Py_ssize_t keep):
        cdef Py_ssize_t i, k, padded, size
        self.buffers = []
        self.terms, self.members, self.excluded = queries.terms, queries.members, queries.excluded
        self.positives, self.multiply = queries.positives, queries.multiply
        self.keep, self.dim = keep, self.terms.shape[1]
        size = self.members.shape[0]
        if not (0 < self.positives <= self.members.shape[1] and self.excluded.shape[0] == size):
            raise ValueError("each query needs a positive term and a list of exclusions")
        self.biases, self.is_gated = queries.biases, queries.biases is not None
        if self.is_gated and (self.members.shape[1] != 2 or self.biases.shape[0] != size):
            raise ValueError("with biases, each query needs one of them and two terms")
        for i in range(size):
            for k in range(self.members.shape[1]):
                if not 0 <= self.members[i, k] < self.terms.shape[0]:
                    raise IndexError("a query names a term that is not there")

        self.in_place = self.terms.shape[0] <= FEW_TERMS and self.dim >= LANES
        padded = self.terms.shape[0] + TILE_TERMS
        self.cosines = self.floats(padded * BLOCK_ROWS)
        self.row_panels = self.floats(self.dim * BLOCK_ROWS)
        if not self.in_place:
            self.term_panels = self.floats(padded * self.dim)
            for i in range(0, self.terms.shape[0], TILE_TERMS):
                transpose(
                    &self.terms[i, 0], self.terms.shape[0] - i, self.dim, TILE_TERMS,
                    self.term_panels + i * self.dim,
                )
        self.is_prefiltered = (
            HAS_PREFILTER and self.members.shape[1] == 1 and not (self.multiply or self.in_place)
            and size >= MANY_QUERIES and keep <= FEW_HITS
            and 2 * LANES <= self.dim <= MAX_PREFILTER_DIM
        )
        if self.is_prefiltered:
            self.prepare_prefilter()
        self.thresholds = self.floats(size)
        self.heaps = <Hit*>allocate(self.buffers, size * keep * sizeof(Hit))
        for i in range(size):
            self.thresholds[i] = -INFINITY
        for i in range(size * keep):
            self.heaps[i] = Hit(-INFINITY, -1)

    cdef prepare_prefilter(self):
        cdef Py_ssize_t query, size = self.members.shape[0]
        cdef const float* term
        open_prefilter(&self.prefilter, self.buffers, size, self.dim)
        self.margins = self.floats(size)
        self.pause, self.next_pause = self.keep // 5 + 1, 1  # until the thresholds have risen
        for query in range(size):
            term = self.term_of(query)
            self.margins[query] = rounding_error(self.dim) * sqrtf(squared_length(term, self.dim))

    cdef float* floats(self, Py_ssize_t count) except NULL:
        return <float*>allocate(self.buffers, count * sizeof(float))

    def write_scores(self, const float[:, ::1] rows, float[::1] scores):
        """Write the first query's score of every row."""
        cdef float[BLOCK_ROWS] block
        cdef Py_ssize_t count, start = 0
        if rows.shape[1] != self.dim or len(scores) != len(rows) or not len(self.members):
            raise ValueError("the rows, the scores and the query do not fit each other")
        with nogil:
            while start < rows.shape[0]:
                count = min(rows.shape[0] - start, BLOCK_ROWS)
                self.score_block(&rows[start, 0], count)
                self.combine(0, -INFINITY, block)
                memcpy(&scores[start], block, count * sizeof(float))
                start += count

    def collect(self, const float[:, ::1] rows, int64_t first, const int64_t[::1] labels):
        """Add the best of these rows to the hits.

        The rows' positions count from `first`, which must rise from call to call. A query skips a
        row whose label is among its exclusions. If `labels` is None, the labels are the positions.
        """
        cdef int64_t[BLOCK_ROWS] block_labels
        cdef Py_ssize_t count, r, start = 0
        if rows.shape[1] != self.dim or labels is not None and len(labels) != len(rows):
            raise ValueError("the rows, their labels and the queries do not fit each other")
        cdef bint has_labels = labels is not None
        with nogil:
            while start < rows.shape[0] and self.keep:
                count = min(rows.shape[0] - start, BLOCK_ROWS)
                for r in range(count):
                    block_labels[r] = labels[start + r] if has_labels else first + start + r
                if self.is_prefiltered:
                    self.collect_prefiltered(&rows[start, 0], count, first + start, block_labels)
                else:
                    self.collect_block(&rows[start, 0], count, first + start, block_labels)
                start += count

    cdef void collect_block(
        self, const float* rows, Py_ssize_t count, int64_t first, const int64_t* labels
    ) noexcept nogil:
        cdef float[BLOCK_ROWS] block
        cdef Py_ssize_t query, r
        self.score_block(rows, count)
        for query in range(self.members.shape[0]):
            if self.combine(query, self.thresholds[query], block):
                for r in range(count):
                    if block[r] > self.thresholds[query]:
                        self.offer(query, Hit(block[r], first + r), labels[r])

    cdef void collect_prefiltered(
        self, const float* rows, Py_ssize_t count, int64_t first, const int64_t* labels
    ) noexcept nogil:
        """Rule out rows by the prefilter, or by the float32 tile while the prefilter is paused.

        Either way the remaining rows are scored one by one, so equal rows get identical scores.
        """
        cdef float[BLOCK_ROWS] scales, block
        cdef Py_ssize_t query, r, size = self.members.shape[0], dim = self.dim
        cdef uint64_t passed
        self.make_panels(rows, count, scales)
        if self.try_prefilter(scales):
            for query in range(size):
                passed = self.prefilter.passed[query] & ~<uint64_t>0 >> (BLOCK_ROWS - count)
                while passed:
                    r = __builtin_ctzll(passed)
                    self.try_row(query, rows + r * dim, scales[r], first + r, labels[r])
                    passed &= passed - 1
            return
        self.score_panels(scales)
        for query in range(size):
            if self.combine(query, self.thresholds[query] - self.margins[query], block):
                for r in range(count):
                    if block[r] > self.thresholds[query] - self.margins[query]:
                        self.try_row(query, rows + r * dim, scales[r], first + r, labels[r])

    cdef bint try_prefilter(self, const float* scales) noexcept nogil:
        """Run the prefilter on the block, unless paused. Return whether it ruled out enough."""
        cdef Py_ssize_t query, passed = 0, size = self.members.shape[0]
        if self.pause:
            self.pause -= 1
            return False
        while self.quantised < size:  # done late, since a short search never gets here
            quantise_term(&self.prefilter, self.quantised, self.term_of(self.quantised))
            self.quantised += 1
        filter_block(&self.prefilter, self.row_panels, scales, self.thresholds)
        for query in range(size):
            passed += __builtin_popcountll(self.prefilter.passed[query])
        if passed * ROWS_PER_PASS > size * BLOCK_ROWS:
            self.pause, self.next_pause = self.next_pause, min(2 * self.next_pause, MAX_PAUSE)
            return False
        self.next_pause = 1
        return True

    cdef inline const float* term_of(self, Py_ssize_t query) noexcept nogil:
        return &self.terms[self.members[query, 0], 0]

    cdef inline void try_row(
        self, Py_ssize_t query, const float* row, float scale, int64_t position, int64_t label
    ) noexcept nogil:
        cdef float score = dot_product(row, self.term_of(query), self.dim) * scale
        if score > self.thresholds[query]:
            self.offer(query, Hit(score, position), label)

    def absorb(self, Scanner other not None):
        """Merge in the hits that another scanner found for the same queries."""
        cdef Py_ssize_t query, k
        cdef Hit* heap
        if other.keep != self.keep or other.members.shape[0] != self.members.shape[0]:
            raise ValueError("the scanners do not match")
        for query in range(self.members.shape[0]):
            heap = self.heaps + query * self.keep
            for k in range(query * self.keep, (query + 1) * self.keep):
                if is_worse(heap[0], other.heaps[k]):
                    replace_worst(heap, self.keep, other.heaps[k])

    def take_hits(self):
        """Return (queries, keep) positions and scores, best first. Unfilled positions are -1."""
        shape = self.members.shape[0], self.keep
        position_array, score_array = np.empty(shape, np.int64), np.empty(shape, np.float32)
        cdef int64_t[:, ::1] positions = position_array
        cdef float[:, ::1] scores = score_array
        cdef Py_ssize_t query, k
        cdef Hit* heap
        for query in range(self.members.shape[0]):
            heap = self.heaps + query * self.keep
            sort_heap(heap, self.keep)
            for k in range(self.keep):
                positions[query, k], scores[query, k] = heap[k].position, heap[k].score
        return position_array, score_array

    cdef inline bint combine(self, Py_ssize_t query, float threshold, float* out) noexcept nogil:
        if self.is_gated:
            return gate_term(
                self.cosines, &self.members[query, 0], self.biases[query], threshold, out
            )
        return combine_terms(
            self.cosines, &self.members[query, 0], self.members.shape[1], self.positives,
            self.multiply, threshold, out,
        )

    cdef void offer(self, Py_ssize_t query, Hit hit, int64_t label) noexcept nogil:
        """Replace the query's worst hit by `hit`, unless its label is excluded."""
        cdef Py_ssize_t i
        for i in range(self.excluded.shape[1]):
            if self.excluded[query, i] == label:
                return
        replace_worst(self.heaps + query * self.keep, self.keep, hit)
        self.thresholds[query] = self.heaps[query * self.keep].score

    cdef void score_block(self, const float* rows, Py_ssize_t count) noexcept nogil:
        """Fill `cosines` for a block. Lengths are computed afresh, so no stored norm is stale."""
        cdef float[BLOCK_ROWS] scales
        if self.in_place:
            cosines_in_place(
                rows, count, self.dim, &self.terms[0, 0], self.terms.shape[0], self.cosines
            )
        else:
            self.make_panels(rows, count, scales)
            self.score_panels(scales)

    cdef void make_panels(self, const float* rows, Py_ssize_t count, float* scales) noexcept nogil:
        """Transpose a block into `row_panels`, and write its inverse lengths to `scales`."""
        cdef Py_ssize_t part, r, dim = self.dim
        for part in range(BLOCK_ROWS // PANEL_ROWS):
            r = part * PANEL_ROWS
            transpose(rows + r * dim, count - r, dim, PANEL_ROWS, self.row_panels + r * dim)
            panel_squares(self.row_panels + r * dim, dim, &scales[r])
        inverse_sqrt(scales)

    cdef void score_panels(self, const float* scales) noexcept nogil:
        cdef Py_ssize_t part, tile, r, t, dim = self.dim
        for tile in range((self.terms.shape[0] + TILE_TERMS - 1) // TILE_TERMS):
            for part in range(BLOCK_ROWS // PANEL_ROWS):
                t, r = tile * TILE_TERMS, part * PANEL_ROWS
                score_panel(
                    self.row_panels + r * dim, self.term_panels + t * dim, dim, &scales[r],
                    self.cosines + t * BLOCK_ROWS + r,
                )


cdef void cosines_in_place(
    const float* rows, Py_ssize_t count, Py_ssize_t dim, const float* terms, Py_ssize_t term_count,
    float* cosines,
) noexcept nogil:
    """Write the (terms, BLOCK_ROWS) cosines of a block's first `count` rows."""
    cdef float[BLOCK_ROWS] scales
    cdef float[LANES] products, squares
    cdef Py_ssize_t t, r = 0
    if count < BLOCK_ROWS:
        memset(scales, 0, sizeof(scales))
        memset(cosines, 0, term_count * sizeof(scales))
    while r < count:
        if count >= LANES:
            r = min(r, count - LANES)  # the last rows overlap those before
            for t in range(term_count):
                score_in_place(
                    rows + r * dim, dim, dim, terms + t * dim, cosines + t * BLOCK_ROWS + r,
                    &scales[r],
                )
            r += LANES
        else:  # repeat the row in every lane, so that it is rounded as in a full group
            for t in range(term_count):
                score_in_place(rows + r * dim, 0, dim, terms + t * dim, products, squares)
                cosines[t * BLOCK_ROWS + r], scales[r] = products[0], squares[0]
            r += 1
    inverse_sqrt(scales)
    for t in range(term_count):
        for r in range(BLOCK_ROWS):
            cosines[t * BLOCK_ROWS + r] *= scales[r]


cdef inline void inverse_sqrt(float* squares) noexcept nogil:
    cdef int r
    for r in range(BLOCK_ROWS):
        squares[r] = <float>1 / sqrtf(squares[r] + FLT_MIN)  # so that a zero row scores 0


# The job of `scores_in_place`: one query of a few terms, without the set-up cost of a Scanner.
cdef struct Scan:
    const float* rows
    const float* terms
    float* scores
    Py_ssize_t count, dim, term_count, positives, piece_rows
    bint multiply


cdef SpinPool pool
cdef int32_t[FEW_TERMS] EACH_TERM = [0, 1, 2, 3, 4, 5]


def _reset_pool():
    memset(&pool, 0, sizeof(pool))


os.register_at_fork(after_in_child=_reset_pool)


def _help():
    with nogil:
        help_while_needed(&pool)


cdef void scan_piece(const void* job, Py_ssize_t piece) noexcept nogil:
    cdef const Scan* scan = <const Scan*>job
    cdef float[FEW_TERMS * BLOCK_ROWS] cosines
    cdef float[BLOCK_ROWS] block
    cdef Py_ssize_t count, start = piece * scan.piece_rows
    cdef Py_ssize_t stop = min(start + scan.piece_rows, scan.count)
    while start < stop:
        count = min(stop - start, BLOCK_ROWS)
        cosines_in_place(
            scan.rows + start * scan.dim, count, scan.dim, scan.terms, scan.term_count, cosines
        )
        combine_terms(
            cosines, EACH_TERM, scan.term_count, scan.positives, scan.multiply, -INFINITY, block
        )
        memcpy(scan.scores + start, block, count * sizeof(float))
        start += count


def scores_in_place(
    const float[:, ::1] rows, const float[:, ::1] terms, Py_ssize_t positives, bint multiply,
    Py_ssize_t threads, in_background,
):
    """Return each row's score for one query of at most MAX_TERMS_IN_PLACE terms.

    `in_background(function)` must call the function on another thread.
    """
    cdef Py_ssize_t _, count = rows.shape[0], dim = rows.shape[1], term_count = terms.shape[0]
    if not (terms.shape[1] == dim >= LANES and 0 < positives <= term_count <= FEW_TERMS):
        raise ValueError("the rows and the terms cannot be scored in place")
    result = np.empty(count, np.float32)
    cdef float[::1] scores = result
    cdef Scan scan = Scan(
        &rows[0, 0], &terms[0, 0], &scores[0], count, dim, term_count, positives, count, multiply
    )
    if threads < 2:
        with nogil:
            scan_piece(&scan, 0)
        return result
    for _ in range(reserve_helpers(&pool, threads - 1)):
        in_background(_help)
    scan.piece_rows = min(count // (PIECES_PER_THREAD * threads), MAX_PIECE_VALUES // dim)
    scan.piece_rows = (scan.piece_rows // BLOCK_ROWS + 1) * BLOCK_ROWS
    with nogil:
        do_job(&pool, scan_piece, &scan, (count + scan.piece_rows - 1) // scan.piece_rows)
    return result


def best_hits(const float[::1] scores, Py_ssize_t keep, rows, list excluded, keys):
    """Return `(keys[rows[n]], scores[n])` for the `keep` best scores. Earlier ones win ties.

    Rows that are `excluded`, and scores that are NaN, are left out.
    """
    cdef list owner = [], hits = []
    cdef Py_ssize_t index, size = min(keep + len(excluded), scores.shape[0])
    cdef object row
    if len(rows) != len(scores):
        raise ValueError("each row needs a score")
    if size <= 0:
        return hits
    cdef Hit* heap = <Hit*>allocate(owner, size * sizeof(Hit))
    if FEW_HITS < size and scores.shape[0] < min(ROWS_PER_SORTED_HIT * size, UINT32_MAX):
        sort_best(scores, heap, size)
    else:
        with nogil:
            keep_best(&scores[0], scores.shape[0], heap, size)
    cdef set skipped = set(excluded)
    cdef const int64_t[::1] listed = None if isinstance(rows, range) else rows
    cdef int64_t first = rows.start if listed is None else 0
    for index in range(size):
        if len(hits) == keep or heap[index].position < 0:
            break
        row = first + heap[index].position if listed is None else listed[heap[index].position]
        if row not in skipped:
            hits.append((PyObject_GetItem(keys, row), heap[index].score))
    return hits


cdef sort_best(const float[::1] scores, Hit* best, Py_ssize_t size):
    """Give the result of `keep_best` by sorting 64-bit integers, each a score and its index."""
    packed = np.empty(scores.shape[0], np.uint64)
    cdef uint64_t[::1] order = packed
    cdef Py_ssize_t n, index
    cdef uint32_t bits
    cdef float score
    for index in range(scores.shape[0]):
        score = scores[index] + <float>0  # which turns -0 into 0
        if not score > -INFINITY:
            score = -INFINITY
        memcpy(&bits, &score, 4)
        order[index] = <uint64_t>(bits if bits >> 31 else INT32_MAX - bits) << 32 | index
    packed.partition(size - 1)
    packed[:size].sort()
    for n in range(size):
        index = <uint32_t>order[n]
        best[n] = Hit(scores[index], index if scores[index] > -INFINITY else -1)


cdef void keep_best(
    const float* scores, Py_ssize_t count, Hit* heap, Py_ssize_t size
) noexcept nogil:
    """Fill `heap` with the best scores, sorted."""
    cdef float[BLOCK_ROWS] block
    cdef Py_ssize_t index, start = 0
    for index in range(size):
        heap[index] = Hit(-INFINITY, -1)
    while start < count:
        if count - start < BLOCK_ROWS or combine_terms(
            scores + start, EACH_TERM, 1, 1, False, heap[0].score, block
        ):
            for index in range(start, min(start + BLOCK_ROWS, count)):
                if scores[index] > heap[0].score:
                    replace_worst(heap, size, Hit(scores[index], index))
        start += BLOCK_ROWS
    sort_heap(heap, size)


def name_hits(const int64_t[:, ::1] rows, const float[:, ::1] scores, keys):
    """Return a list of `(key, score)` for each query of `take_hits`."""
    cdef Py_ssize_t query, k
    if rows.shape[0] != scores.shape[0] or rows.shape[1] != scores.shape[1]:
        raise ValueError("each row needs a score")
    return [
        [
            (PyObject_GetItem(keys, rows[query, k]), scores[query, k])
            for k in range(rows.shape[1]) if rows[query, k] >= 0
        ]
        for query in range(rows.shape[0])
    ]
