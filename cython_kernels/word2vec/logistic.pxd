# The logistic step that objectives share.
from libc.stdint cimport uint64_t

from step_tiles cimport TILE_OUTPUTS, Step, logistic_tile


cdef inline Py_ssize_t next_share(Py_ssize_t left, Py_ssize_t most) noexcept nogil:
    """Return the next piece's size. The last two are about equal, since a tiny one is slow."""
    return left if left <= most else min(most, (left + 1) >> 1)


cdef inline bint logistic_step(
    Step* step, float** outputs, Py_ssize_t count, uint64_t labels, float** avoided
) noexcept nogil:
    """Do what `logistic_tile` does, for any number of outputs. Return False on divergence."""
    cdef Py_ssize_t size
    while count:
        size = next_share(count, TILE_OUTPUTS)
        if not logistic_tile(step, outputs, size, labels, avoided):
            return False
        step.targets = NULL
        step.accumulate_mask = -1
        outputs += size
        count -= size
        labels >>= size
    return True
