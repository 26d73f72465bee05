"""Trains jobs on threads that share the weights."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from w2vbench.arrays import Floats
from w2vbench.backends.machine import kernels
from w2vbench.backends.shortcuts import Shortcuts
from w2vbench.backends.task import Job, JobResult, TrainingTask
from w2vbench.backends.threads import ordered_map


def train_jobs(
    task: TrainingTask, jobs: Iterable[Job], shortcuts: Shortcuts, threads: int, queue_factor: int
) -> Generator[JobResult, None, None]:
    """Yield each job's result. Once the generator ends or is closed, the weights are at rest."""
    module = kernels("train")
    with _kernel_layout(task, module.MIN_DIM) as ready:
        workers = [module.Worker(ready, shortcuts) for _ in range(threads)]
        idle = list(workers)

        def train(job: Job) -> JobResult:
            worker = idle.pop()
            try:
                return JobResult(*worker.train(job))
            finally:
                idle.append(worker)

        pool = ThreadPoolExecutor(threads, "w2vbench-train")
        try:
            yield from ordered_map(pool, train, jobs, ahead=threads * (1 + max(queue_factor, 1)))
        finally:
            for worker in workers:
                worker.stop()
            pool.shutdown(cancel_futures=True)


@contextmanager
def _kernel_layout(task: TrainingTask, min_dim: int) -> Iterator[TrainingTask]:
    """Lend the task with every matrix as contiguous float32 rows of `min_dim` values or more."""
    with ExitStack() as stack:

        def lend(weights: Floats) -> Floats:
            return stack.enter_context(_working_copy(weights, min_dim))

        noise, tree = task.noise, task.tree
        yield replace(
            task,
            input_vectors=lend(task.input_vectors),
            noise=noise and replace(noise, vectors=lend(noise.vectors)),
            tree=tree and replace(tree, vectors=lend(tree.vectors)),
        )


@contextmanager
def _working_copy(weights: Floats, min_dim: int) -> Iterator[Floats]:
    rows, dim = weights.shape
    if dim >= min_dim and weights.dtype == np.float32 and weights.flags.carray:
        yield weights
        return
    copy = np.zeros((rows, max(dim, min_dim)), np.float32)
    copy[:, :dim] = weights
    try:
        yield copy
    finally:
        weights[:] = copy[:, :dim]
