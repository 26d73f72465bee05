"""Lengths and means of rows."""
from cpython.buffer cimport PyBUF_CONTIG, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from tiles cimport prefetch_row

cdef enum:
    PARTIAL_SUMS = 16  # independent sums, so that the compiler can vectorise the loop
    ROWS_AHEAD = 4  # the prefetch distance


cdef inline floating length_of(const floating* row, Py_ssize_t dim) noexcept nogil:
    cdef floating[PARTIAL_SUMS] sums
    cdef floating total = 0
    cdef Py_ssize_t d = 0, k
    for k in range(PARTIAL_SUMS):
        sums[k] = 0
    while d + PARTIAL_SUMS <= dim:
        for k in range(PARTIAL_SUMS):
            sums[k] += row[d + k] * row[d + k]
        d += PARTIAL_SUMS
    for k in range(d, dim):
        total += row[k] * row[k]
    for k in range(PARTIAL_SUMS // 2):
        sums[k] += sums[k + PARTIAL_SUMS // 2]
    for k in range(PARTIAL_SUMS // 4):
        total += sums[k] + sums[k + PARTIAL_SUMS // 4]
    return <floating>sqrt(total)


cdef inline floating inverse_length(const floating* row, Py_ssize_t dim) noexcept nogil:
    cdef floating length = length_of(row, dim)
    return 1 / length if length else 0


def lengths(const floating[:, ::1] vectors, floating[::1] out):
    """Write the Euclidean length of each row to `out`."""
    cdef Py_ssize_t i
    if len(out) != len(vectors):
        raise ValueError("the result needs one value for each row")
    with nogil:
        for i in range(vectors.shape[0]):
            out[i] = length_of(&vectors[i, 0], vectors.shape[1])


cdef inline void write_unit(const floating* row, Py_ssize_t dim, floating* out) noexcept nogil:
    cdef floating scale = inverse_length(row, dim)
    cdef Py_ssize_t d
    for d in range(dim):
        out[d] = row[d] * scale


def normalize_one(vector):
    """Scale a float32 or float64 vector to length 1 in place. For another type, return False."""
    # A bare buffer, because making a memoryview would take longer than the arithmetic.
    cdef Py_buffer view
    PyObject_GetBuffer(vector, &view, PyBUF_CONTIG | PyBUF_FORMAT)
    cdef char code = view.format[0]
    if code == b"f":
        write_unit(<float*>view.buf, view.len // sizeof(float), <float*>view.buf)
    elif code == b"d":
        write_unit(<double*>view.buf, view.len // sizeof(double), <double*>view.buf)
    PyBuffer_Release(&view)
    return code in b"fd"


def normalize(const floating[:, ::1] vectors, floating[:, ::1] out):
    """Write each row, scaled to length 1, to `out`, which may be `vectors`. Zero rows stay zero."""
    cdef Py_ssize_t i, dim = vectors.shape[1]
    if out.shape[0] != vectors.shape[0] or out.shape[1] != dim:
        raise ValueError("the shapes differ")
    with nogil:
        for i in range(vectors.shape[0]):
            write_unit(&vectors[i, 0], dim, &out[i, 0])


def means(
    const floating[:, ::1] vectors, const int64_t[::1] rows, const floating[::1] weights,
    const int64_t[::1] ends, bint unit_rows, floating[:, ::1] out,
):
    """Write the weighted mean of each group of `rows`; group g ends before `ends[g]`.

    Negative indices are skipped. `weights` may be None. The divisor is the sum of absolute weights.
    With `unit_rows`, each row is first scaled to length 1.
    """
    cdef Py_ssize_t group, d, i = 0, dim = vectors.shape[1], count = rows.shape[0]
    cdef floating weight, total
    cdef const floating* row
    cdef floating* mean
    cdef bint is_weighted = weights is not None
    if out.shape[0] != len(ends) or out.shape[1] != dim or is_weighted and len(weights) != count:
        raise ValueError("the groups, the weights and the result do not fit each other")
    with nogil:
        for i in range(count):
            if rows[i] >= vectors.shape[0]:
                raise IndexError("a key's row is beyond the vectors")
        i = 0
        for group in range(ends.shape[0]):
            mean = &out[group, 0]
            total = 0
            for d in range(dim):
                mean[d] = 0
            while i < min(ends[group], count):
                if i + ROWS_AHEAD < count and rows[i + ROWS_AHEAD] >= 0:
                    prefetch_row(<const float*>&vectors[rows[i + ROWS_AHEAD], 0], dim, False)
                if rows[i] >= 0:
                    row = &vectors[rows[i], 0]
                    weight = weights[i] if is_weighted else 1
                    total += <floating>fabs(weight)
                    if unit_rows:
                        weight *= inverse_length(row, dim)
                    for d in range(dim):
                        mean[d] += weight * row[d]
                i += 1
            if total:
                for d in range(dim):
                    mean[d] /= total
