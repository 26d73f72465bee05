# Declares the SIMD primitives, row operations and prefetching that all kernels share.
from libc.string cimport memset

cdef extern from "simd.h" nogil:
    enum:
        LANES
        CACHE_LINE_FLOATS
    void prefetch_row(const float* row, Py_ssize_t dim, bint to_write)
    void prefetch(const void* address)

cdef extern from "row_tiles.h" nogil:
    void mix_row(const float* row, Py_ssize_t dim, float scale, float kept, float* sum)
    void add_row(const float* row, Py_ssize_t dim, float scale, float* sum)
    float dot_product(const float* first, const float* second, Py_ssize_t dim)
    float squared_length(const float* row, Py_ssize_t dim)
    void flush_row(float* shared, float* own, float* base, Py_ssize_t dim)
    void merge_rows(float** versions, Py_ssize_t count, Py_ssize_t dim, float scale, float* row)

cdef extern from "prefetch.h" nogil:
    ctypedef struct PrefetchQueue:
        Py_ssize_t count
    void queue_prefetch(PrefetchQueue* prefetches, const float* row)


cdef inline void clear_rows(float** rows, Py_ssize_t count, Py_ssize_t dim) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memset(rows[i], 0, dim * sizeof(float))
