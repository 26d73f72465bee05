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
    with ExitStack() as stack:
        copies = (_working_copy(table, task.learns) for table in task.tables())
        yield task.with_tables([stack.enter_context(copy) for copy in copies])


@contextmanager
def _working_copy(weights: Floats, will_change: bool) -> Iterator[Floats]:
    rows, dim = weights.shape
    min_dim = kernels("train").MIN_DIM
    is_plain = weights.dtype == np.float32 and weights.flags.c_contiguous and weights.flags.aligned
    if is_plain and dim >= min_dim:
        yield weights
        return
    copy = np.zeros((rows, max(dim, min_dim)), np.float32)
    copy[:, :dim] = weights
    try:
        yield copy
    finally:
        if will_change:
            weights[:] = copy[:, :dim]
