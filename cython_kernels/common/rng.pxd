# The SplitMix64 generator. It hashes a counter, so any number of a stream can be computed directly.
from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t random_at(uint64_t seed, uint64_t position) noexcept nogil:
    """Return the 64 random bits at `position` in the stream of `seed`."""
    cdef uint64_t z = seed + position * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint32_t below(uint64_t bits, uint32_t bound) noexcept nogil:
    """Map the upper half of `bits` to 0..bound-1."""
    return ((bits >> 32) * bound) >> 32
