"""Small native helpers that need no SIMD."""
import numpy as np

from libc.stdint cimport uint32_t

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
    """
    const bint HAS_AVX2, HAS_AVX512


def simd_levels():
    """Return the SIMD levels that this processor runs, the fastest first."""
    supported = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "baseline": True}
    return [level for level, runs in supported.items() if runs]


def alias_table(weights):
    """Return the (n, 2) alias table from which alias_sampler.pxd draws in proportion to weights."""
    cdef double[::1] mass = np.asarray(weights, np.float64) * (len(weights) / np.sum(weights))
    cdef Py_ssize_t i, size = len(mass), light_count = 0, heavy_start = size
    table = np.empty((size, 2), np.uint32)
    cdef uint32_t[:, ::1] columns = table
    # Vose's algorithm. One array holds both stacks: columns under the mean weight, and the rest.
    cdef uint32_t[::1] stacks = np.empty(size, np.uint32)
    cdef uint32_t light, heavy
    for i in range(size):
        columns[i, 0] = 0
        columns[i, 1] = i
        if mass[i] < 1:
            stacks[light_count] = i
            light_count += 1
        else:
            heavy_start -= 1
            stacks[heavy_start] = i
    while light_count and heavy_start < size:
        light = stacks[light_count - 1]
        heavy = stacks[heavy_start]
        columns[light, 0] = <uint32_t>(max(mass[light], 0.) * 4294967296.)
        columns[light, 1] = heavy
        mass[heavy] -= 1 - mass[light]
        if mass[heavy] < 1:
            stacks[light_count - 1] = heavy
            heavy_start += 1
        else:
            light_count -= 1
    return table


def all_rows_below(dict row_by_key, Py_ssize_t limit):
    """Return whether every value of the dict is in `range(limit)`."""
    cdef Py_ssize_t row
    for row in row_by_key.values():
        if not 0 <= row < limit:
            return False
    return True
