"""Exact cosine search over live rows. This file is compiled once for each SIMD level."""
import numpy as np

cimport cython
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from aligned cimport allocate
from tiles cimport LANES

cdef extern from "search_tiles.h" nogil:
    enum:
        BLOCK_ROWS
        PANEL_ROWS
        TILE_TERMS
    void score_in_place(
        const float* rows, Py_ssize_t dim, const float* term, float* products, float* squares
    )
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


cdef struct Hit:
    float score
    int64_t position


cdef inline bint is_worse(Hit a, Hit b) noexcept nogil:
    return (a.score < b.score) | (a.score == b.score) & (a.position > b.position)


cdef inline void replace_worst(Hit* heap, Py_ssize_t size, Hit hit) noexcept nogil:
    cdef Py_ssize_t child, place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and is_worse(heap[child + 1], heap[child])
        if not is_worse(heap[child], hit):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = hit


cdef inline void transpose(
    const float* rows, Py_ssize_t count, Py_ssize_t dim, Py_ssize_t width, float* panel
) noexcept nogil:
    """Write up to `width` rows as a (dim, width) panel, filled up with zeros."""
    cdef Py_ssize_t d, r
    if count < width:
        memset(panel, 0, dim * width * sizeof(float))
    for r in range(min(count, width)):
        for d in range(dim):
            panel[d * width + r] = rows[r * dim + d]


@cython.final
cdef class Scanner:
    """One thread's pass over rows for a set of `Queries`, keeping each one's `keep` best hits."""

    cdef:
        list buffers
        const float[:, ::1] terms
        const int32_t[:, ::1] members
        const int64_t[:, ::1] excluded
        const float[::1] biases
        Py_ssize_t positives, keep, dim
        bint multiply, is_gated, in_place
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
        self.thresholds = self.floats(size)
        self.heaps = <Hit*>allocate(self.buffers, size * keep * sizeof(Hit))
        for i in range(size):
            self.thresholds[i] = -INFINITY
        for i in range(size * keep):
            self.heaps[i] = Hit(-INFINITY, -1)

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
        """Search rows whose positions count from `first`, which must rise from call to call.

        A query skips a row whose label is among its exclusions. Without labels, positions serve.
        """
        cdef float[BLOCK_ROWS] block
        cdef Py_ssize_t count, query, r, start = 0
        if rows.shape[1] != self.dim or labels is not None and len(labels) != len(rows):
            raise ValueError("the rows, their labels and the queries do not fit each other")
        cdef bint has_labels = labels is not None
        with nogil:
            while start < rows.shape[0] and self.keep:
                count = min(rows.shape[0] - start, BLOCK_ROWS)
                self.score_block(&rows[start, 0], count)
                for query in range(self.members.shape[0]):
                    if not self.combine(query, self.thresholds[query], block):
                        continue
                    for r in range(count):
                        if block[r] > self.thresholds[query]:
                            self.offer(
                                query, Hit(block[r], first + start + r),
                                labels[start + r] if has_labels else first + start + r,
                            )
                start += count

    def absorb(self, Scanner other not None):
        """Take over the hits that another thread found for the same queries."""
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
            for k in range(self.keep - 1, -1, -1):
                positions[query, k], scores[query, k] = heap[0].position, heap[0].score
                replace_worst(heap, k, heap[k])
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
        cdef Py_ssize_t i
        for i in range(self.excluded.shape[1]):
            if self.excluded[query, i] == label:
                return
        replace_worst(self.heaps + query * self.keep, self.keep, hit)
        self.thresholds[query] = self.heaps[query * self.keep].score

    cdef void score_block(self, const float* rows, Py_ssize_t count) noexcept nogil:
        """Fill `cosines`. Lengths are measured on the way, so no stored norm can be stale."""
        cdef float[BLOCK_ROWS] scales
        cdef Py_ssize_t part, tile, r, t, dim = self.dim, terms = self.terms.shape[0]
        cdef float* panels = self.row_panels
        cdef float* cosines = self.cosines
        if self.in_place:
            if count < BLOCK_ROWS:
                memset(panels, 0, BLOCK_ROWS * dim * sizeof(float))
                rows = <float*>memcpy(panels, rows, count * dim * sizeof(float))
            for part in range(BLOCK_ROWS // LANES):
                r = part * LANES
                for t in range(terms):
                    score_in_place(
                        rows + r * dim, dim, &self.terms[t, 0],
                        cosines + t * BLOCK_ROWS + r, &scales[r],
                    )
            invert_roots(scales)
            for t in range(terms):
                for r in range(BLOCK_ROWS):
                    cosines[t * BLOCK_ROWS + r] *= scales[r]
            return
        for part in range(BLOCK_ROWS // PANEL_ROWS):
            r = part * PANEL_ROWS
            transpose(rows + r * dim, count - r, dim, PANEL_ROWS, panels + r * dim)
            panel_squares(panels + r * dim, dim, &scales[r])
        invert_roots(scales)
        for tile in range((terms + TILE_TERMS - 1) // TILE_TERMS):
            for part in range(BLOCK_ROWS // PANEL_ROWS):
                t, r = tile * TILE_TERMS, part * PANEL_ROWS
                score_panel(
                    panels + r * dim, self.term_panels + t * dim, dim, &scales[r],
                    cosines + t * BLOCK_ROWS + r,
                )


cdef inline void invert_roots(float* squares) noexcept nogil:
    cdef int r
    for r in range(BLOCK_ROWS):
        squares[r] = <float>1 / sqrtf(squares[r] + FLT_MIN)  # so that a zero row scores 0
