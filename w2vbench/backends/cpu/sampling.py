"""Trains jobs by negative sampling and hierarchical softmax, on threads that share the weights.

Both trainers yield each job's result. Once the generator ends or is closed, no thread writes to
the weights any more.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable
from itertools import chain, islice
from typing import TYPE_CHECKING

from w2vbench._runtime.machine import thread_count
from w2vbench._runtime.threads import parallel_for, worker_pool
from w2vbench.backends.cpu.layout import kernel_layout
from w2vbench.training.approximations import Approximations
from w2vbench.training.task import Job, JobResult, TrainingTask

if TYPE_CHECKING:
    from w2vbench._train_baseline import Worker

QUICK_WORK = 1 << 27  # multiplications; this many take about 10 ms


def train_hogwild(
    task: TrainingTask,
    jobs: Iterable[Job],
    approximations: Approximations,
    threads: int,
    queue_factor: int,
) -> Generator[JobResult, None, None]:
    """Train jobs on threads that update the weights without locks (Hogwild; Niu et al., 2011)."""
    jobs = iter(jobs)
    start = list(islice(jobs, 2))
    with kernel_layout(task, "train") as (kernels, ready):
        if len(start) == 1 and _is_quick(task, start[0]):
            yield _train(kernels.Worker(ready, approximations), start[0])
            return
        workers = [kernels.Worker(ready, approximations) for _ in range(threads)]
        max_pending = threads * (1 + max(queue_factor, 1))
        with worker_pool(workers, _train, lambda worker: worker.stop(), max_pending) as run:
            yield from run(chain(start, jobs))


def _is_quick(task: TrainingTask, job: Job) -> bool:
    """Return whether a job is too short to delay Ctrl-C, so that this thread may train it."""
    outputs = 32 + (task.noise.negatives if task.noise else 0)  # 32 allows for a Huffman path
    return len(job.ids) * task.window * outputs * task.input_vectors.shape[1] < QUICK_WORK


def _train(worker: Worker, job: Job) -> JobResult:
    return JobResult(*worker.train(job))


def train_synchronous(
    task: TrainingTask, jobs: Iterable[Job], approximations: Approximations, replicas: int
) -> Generator[JobResult, None, None]:
    """Train `replicas` jobs at a time from the same weights, and then merge their changes.

    The result depends on the number of replicas, but not on how many threads serve them.
    """
    threads = range(thread_count(replicas))
    results: dict[Worker, JobResult] = {}

    def train(_: int, work: tuple[Worker, Job]) -> None:
        worker, job = work
        results[worker] = _train(worker, job)

    with kernel_layout(task, "train") as (kernels, ready):
        workers = [kernels.Worker(ready, approximations) for _ in range(replicas)]
        jobs = iter(jobs)
        while batch := list(islice(jobs, replicas)):
            del workers[len(batch) :]
            parallel_for(threads, train, list(zip(workers, batch, strict=True)))
            parallel_for(threads, lambda _, worker: worker.merge(workers), workers)
            yield from map(results.pop, workers)
