# Draws from a discrete distribution in one look-up, by Walker's alias method.
from libc.stdint cimport uint32_t, uint64_t

from rng cimport below, random_at
from tiles cimport prefetch

cdef enum:
    DRAWS_AHEAD = 4  # between asking for a column and reading it


cdef struct Alias:
    uint32_t threshold  # of 2**32: below it the column gives its own number
    uint32_t other


cdef struct Sampler:
    const Alias* columns
    uint32_t size
    uint64_t seed
    uint64_t drawn


cdef inline uint32_t draw(Sampler* sampler) noexcept nogil:
    cdef uint64_t bits = random_at(sampler.seed, sampler.drawn + DRAWS_AHEAD)
    prefetch(sampler.columns + below(bits, sampler.size))
    sampler.drawn += 1
    return peek(sampler, -1)


cdef inline uint32_t peek(const Sampler* sampler, int ahead) noexcept nogil:
    """Return the draw that comes so many after the next."""
    cdef uint64_t bits = random_at(sampler.seed, sampler.drawn + ahead)
    cdef uint32_t column = below(bits, sampler.size)
    cdef uint32_t is_own = -<uint32_t>(<uint32_t>bits < sampler.columns[column].threshold)
    return (column & is_own) | (sampler.columns[column].other & ~is_own)
