# Draws from a discrete distribution in one look-up, by Walker's alias method.
from libc.stdint cimport uint32_t, uint64_t

from rng cimport below, random_at
from tiles cimport prefetch

cdef enum:
    DRAWS_AHEAD = 4  # a draw's column is prefetched this many draws before it is read


cdef struct Alias:
    uint32_t threshold  # the column yields its own index with probability threshold / 2**32
    uint32_t other      # what it yields otherwise


cdef struct Sampler:
    const Alias* columns
    uint32_t size
    uint64_t seed
    uint64_t drawn


cdef inline uint32_t draw(Sampler* sampler) noexcept nogil:
    """Return the next draw, and prefetch the column of a later one."""
    cdef uint64_t bits = random_at(sampler.seed, sampler.drawn + DRAWS_AHEAD)
    prefetch(sampler.columns + below(bits, sampler.size))
    sampler.drawn += 1
    return peek(sampler, -1)


cdef inline uint32_t peek(const Sampler* sampler, int ahead) noexcept nogil:
    """Return a draw without consuming it. `ahead` is 0 for the next one, and -1 for the last."""
    cdef uint64_t bits = random_at(sampler.seed, sampler.drawn + ahead)
    cdef uint32_t column = below(bits, sampler.size)
    cdef uint32_t is_own = -<uint32_t>(<uint32_t>bits < sampler.columns[column].threshold)
    return (column & is_own) | (sampler.columns[column].other & ~is_own)
