"""Lends weights to the kernels in the form that they need."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from w2vbench.arrays import Floats
from w2vbench.backends.machine import kernels
from w2vbench.backends.task import TrainingTask


@contextmanager
def kernel_layout(task: TrainingTask) -> Iterator[TrainingTask]:
    """Lend the task with every matrix as contiguous float32 rows that fill a SIMD vector."""
    min_dim = kernels("train").MIN_DIM
    if all(_is_usable(table, min_dim) for table in task.tables()):
        yield task
        return
    with ExitStack() as stack:
        copies = (_working_copy(table, min_dim, task.learns) for table in task.tables())
        yield task.with_tables([stack.enter_context(copy) for copy in copies])


def _is_usable(weights: Floats, min_dim: int) -> bool:
    is_plain = weights.dtype == np.float32 and weights.flags.c_contiguous and weights.flags.aligned
    return is_plain and weights.shape[1] >= min_dim


@contextmanager
def _working_copy(weights: Floats, min_dim: int, will_change: bool) -> Iterator[Floats]:
    if _is_usable(weights, min_dim):
        yield weights
        return
    rows, dim = weights.shape
    copy = np.zeros((rows, max(dim, min_dim)), np.float32)
    copy[:, :dim] = weights
    try:
        yield copy
    finally:
        if will_change:
            weights[:] = copy[:, :dim]
