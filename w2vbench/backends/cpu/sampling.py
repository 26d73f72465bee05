"""Trains jobs by negative sampling and hierarchical softmax, on threads that share the weights.

Both ways yield each job's result. Once the generator ends or is closed, the weights are at rest.
"""

from collections.abc import Generator, Iterable
from itertools import chain, islice
from typing import Any

from w2vbench._runtime.machine import thread_count
from w2vbench._runtime.threads import crew, share_out
from w2vbench.backends.cpu.layout import kernel_layout
from w2vbench.training.approximations import Shortcuts
from w2vbench.training.task import Job, JobResult, TrainingTask

QUICK_WORK = 1 << 27  # products, which take some 10 ms


def train_jobs(
    task: TrainingTask, jobs: Iterable[Job], shortcuts: Shortcuts, threads: int, queue_factor: int
) -> Generator[JobResult, None, None]:
    """Let each thread update the weights as it goes, without locks."""
    jobs = iter(jobs)
    start = list(islice(jobs, 2))
    with kernel_layout(task, "train") as (kernels, ready):
        if len(start) == 1 and _is_quick(task, start[0]):
            yield _train(kernels.Worker(ready, shortcuts), start[0])
            return
        workers = [kernels.Worker(ready, shortcuts) for _ in range(threads)]
        ahead = threads * (1 + max(queue_factor, 1))
        with crew(workers, _train, lambda worker: worker.stop(), ahead) as run:
            yield from run(chain(start, jobs))


def _is_quick(task: TrainingTask, job: Job) -> bool:
    """Whether the calling thread may do a job itself, and so be deaf to Ctrl-C until it ends."""
    outputs = 32 + (task.noise.negatives if task.noise else 0)  # the first term allows for a path
    return len(job.ids) * task.window * outputs * task.input_vectors.shape[1] < QUICK_WORK


def _train(worker: Any, job: Job) -> JobResult:
    return JobResult(*worker.train(job))


def train_in_lockstep(
    task: TrainingTask, jobs: Iterable[Job], shortcuts: Shortcuts, lanes: int
) -> Generator[JobResult, None, None]:
    """Train `lanes` jobs at a time from the same weights, and then merge their changes.

    The result depends on the number of lanes, but not on how many threads serve them.
    """
    threads = range(thread_count(lanes))
    results: dict[Any, JobResult] = {}

    def train(_: int, work: tuple[Any, Job]) -> None:
        worker, job = work
        results[worker] = _train(worker, job)

    with kernel_layout(task, "train") as (kernels, ready):
        workers = [kernels.Worker(ready, shortcuts) for _ in range(lanes)]
        jobs = iter(jobs)
        while batch := list(islice(jobs, lanes)):
            del workers[len(batch) :]
            share_out(threads, train, list(zip(workers, batch, strict=True)))
            share_out(threads, lambda _, worker: worker.merge(workers), workers)
            yield from map(results.pop, workers)
