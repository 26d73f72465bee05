# A prefilter for top-k search. From 8-bit quantised vectors, it rules out most rows for a query
# vector (a term), at about a third of the cost of their cosines. It never rules out a true hit.
#
# A unit row u and a unit term t are rounded to 8-bit codes, u = U / a + e and t = T / b + f. Then
#   t . u = T . U / (a b) + f . u + (t - f) . e  <=  T . U / (a b) + |f| + (1 + |f|) |e|,
# and |e| and |f| are measured. Neither code is longer than 181, so T . U fits in 16 bits.
from libc.math cimport INFINITY, fabs, lrint, sqrt
from libc.stdint cimport int16_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from aligned cimport allocate

cdef extern from "int8_tiles.h" nogil:
    enum:
        HAS_PREFILTER
        PREFILTER_TERMS
        PREFILTER_ROWS "BLOCK_ROWS"
        CODE_OFFSET
    void quantise_block(
        const float* panels, Py_ssize_t dim, const float* scales, float size, uint16_t* codes,
        float* errors,
    )
    void int8_scores(
        const uint16_t* codes, const uint32_t* terms, Py_ssize_t pairs, const int16_t* starts,
        const int16_t* cuts, uint64_t* passed,
    )

cdef enum:
    MAX_CODE_NORM = 181
    MAX_PAIR_SUM = 127  # bounds |T[2p]| + |T[2p + 1]|, so that PAIR_PRODUCTS cannot saturate
    MAX_PREFILTER_DIM = 2048


cdef struct Int8Filter:
    Py_ssize_t count, dim, pairs
    float size         # the scale `a` of the rows
    uint16_t* codes    # U, for the rows of one block
    uint32_t* terms    # T, for all terms
    int16_t* starts    # each term's initial sum, which cancels CODE_OFFSET
    int16_t* cuts      # each term's bound on T . U, as follows
    # A row may beat a threshold only if T . U > threshold * gain - slack - spread * |e|.
    float* gains
    float* slacks
    float* spreads
    uint64_t* passed   # for each term, a bit for each of the block's rows


cdef inline float rounding_error(Py_ssize_t dim) noexcept nogil:
    """Return a bound on the difference between two float32 computations of one cosine."""
    return <float>2.5e-7 * (dim + 8)


cdef inline int open_prefilter(
    Int8Filter* prefilter, list owner, Py_ssize_t count, Py_ssize_t dim
) except -1:
    """Allocate a prefilter for `count` terms. Its memory is freed with `owner`."""
    cdef Py_ssize_t padded = count + PREFILTER_TERMS, pairs = (dim + 1) // 2
    prefilter.count, prefilter.dim, prefilter.pairs = count, dim, pairs
    prefilter.size = <float>(MAX_CODE_NORM - .1 - sqrt(dim) / 2)  # leaves room for rounding
    prefilter.codes = <uint16_t*>allocate(owner, pairs * PREFILTER_ROWS * 2)
    prefilter.terms = <uint32_t*>memset(allocate(owner, padded * pairs * 4), 0, padded * pairs * 4)
    prefilter.starts = <int16_t*>memset(allocate(owner, padded * 4), 0, padded * 4)
    prefilter.cuts = prefilter.starts + padded
    prefilter.gains = <float*>allocate(owner, 3 * count * sizeof(float))
    prefilter.slacks, prefilter.spreads = prefilter.gains + count, prefilter.gains + 2 * count
    prefilter.passed = <uint64_t*>allocate(owner, padded * 8)
    return 0


cdef inline void quantise_term(
    Int8Filter* prefilter, Py_ssize_t number, const float* term
) noexcept nogil:
    """Store the codes of term `number`, and the coefficients of its error bound."""
    cdef Py_ssize_t d, dim = prefilter.dim, slot = number % PREFILTER_TERMS
    cdef double length = 0, largest_pair = 0, error = 0, scale, size
    cdef long code, total = 0
    cdef uint32_t* out = prefilter.terms + (number - slot) * prefilter.pairs + slot
    for d in range(dim):
        length += <double>term[d] * term[d]
        largest_pair = max(largest_pair, fabs(term[d]) + (fabs(term[d - 1]) if d % 2 else 0))
    length = sqrt(length)
    if not 1e-15 < length < 1e15:  # then every row passes
        prefilter.gains[number] = prefilter.spreads[number] = 0
        prefilter.slacks[number] = INFINITY
        return
    scale = min(prefilter.size / length, MAX_PAIR_SUM / largest_pair)
    for d in range(dim):
        code = lrint(term[d] * scale)
        error += (term[d] * scale - code) * (term[d] * scale - code)
        total += code
        out[d // 2 * PREFILTER_TERMS] |= <uint32_t><uint8_t>code * <uint32_t>0x10001 << d % 2 * 8
    size, error = scale * length, sqrt(error)  # b, and b |f|
    prefilter.starts[number] = <int16_t>(-CODE_OFFSET * total)
    prefilter.gains[number] = <float>(prefilter.size * scale)
    prefilter.slacks[number] = <float>(prefilter.size * (error + size * rounding_error(dim)) + 2)
    prefilter.spreads[number] = <float>(prefilter.size * (size + error))


cdef inline void filter_block(
    Int8Filter* prefilter, const float* panels, const float* scales, const float* thresholds
) noexcept nogil:
    """Set `passed` for a block's rows, given their panels and the inverses of their lengths."""
    cdef float[PREFILTER_ROWS] errors
    cdef float cut, error = 0, lowest = -32768, highest = 32767
    cdef Py_ssize_t r, t, tile
    quantise_block(panels, prefilter.dim, scales, prefilter.size, prefilter.codes, errors)
    for r in range(PREFILTER_ROWS):
        if errors[r] > error:  # skips NaN, since such a row is never a hit
            error = errors[r]
    error = <float>sqrt(error) / prefilter.size
    for t in range(prefilter.count):
        cut = thresholds[t] * prefilter.gains[t] - prefilter.slacks[t]
        cut -= prefilter.spreads[t] * error
        cut = cut if cut > lowest else lowest
        prefilter.cuts[t] = <int16_t>(cut if cut < highest else highest)
    for tile in range((prefilter.count + PREFILTER_TERMS - 1) // PREFILTER_TERMS):
        t = tile * PREFILTER_TERMS
        int8_scores(
            prefilter.codes, prefilter.terms + t * prefilter.pairs, prefilter.pairs,
            prefilter.starts + t, prefilter.cuts + t, prefilter.passed + t,
        )
