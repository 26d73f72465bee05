"""Gives the kernels weights in the memory layout that they need, as copies if necessary."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

import numpy as np

from w2vbench._runtime.arrays import Floats
from w2vbench._runtime.machine import row_kernels
from w2vbench.training.task import TrainingTask


@contextmanager
def kernel_layout(task: TrainingTask, name: str) -> Iterator[tuple[ModuleType, TrainingTask]]:
    """Yield a build of the kernel `name`, and the task with weights that this build can use.

    Those are contiguous float32 rows of at least the SIMD width. Any other table is copied, and is
    written back at the end of the block if the task learns.
    """
    kernels = row_kernels(name, task.input_vectors.shape[1])
    if all(_is_usable(table, kernels.MIN_DIM) for table in task.tables()):
        yield kernels, task
        return
    with ExitStack() as stack:
        copies = (_working_copy(table, kernels.MIN_DIM, task.learns) for table in task.tables())
        yield kernels, task.with_tables([stack.enter_context(copy) for copy in copies])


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
