from libc.stdint cimport int32_t, uint64_t

cdef extern from "simd.h" nogil:
    enum:
        LANES
        CACHE_LINE_FLOATS
    void prefetch_row(const float* row, Py_ssize_t dim, bint to_write)

cdef extern from "row_tiles.h" nogil:
    void sum_rows(float** rows, Py_ssize_t count, Py_ssize_t dim, float scale, float* sum)
    void add_rows(float** rows, Py_ssize_t count, Py_ssize_t dim, float scale, float* sum)
    float squared_length(const float* row, Py_ssize_t dim)
    void fold_row(float* shared, float* own, float* base, Py_ssize_t dim)

cdef extern from "logistic_tile.h" nogil:
    enum:
        TILE_INPUTS
        TILE_OUTPUTS
    ctypedef struct Likelihood:
        pass
    ctypedef struct Step:
        float** inputs
        float** moved
        float** targets
        Py_ssize_t count, dim
        float rate
        int32_t carry
        Likelihood* likelihood
    void reset_likelihood(Likelihood* likelihood, double loss)
    double total_loss(const Likelihood* likelihood)
    bint logistic_tile(const Step* step, float** outputs, int m, uint64_t labels, float** avoided)
