"""Queues a few jobs at a time on the GPU, and reads back their statistics."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from w2vbench.backends.cuda.device import DeviceArray, cupy
from w2vbench.training.task import Job, JobResult


def run_jobs(
    jobs: Iterable[Job], start: Callable[[Job, DeviceArray], None], max_pending: int
) -> Iterator[JobResult]:
    """Launch each job by `start(job, stats)`, and yield the results in order.

    The kernels add to the array `stats`. The host waits for the GPU only after every `max_pending`
    jobs.
    """
    pending: list[DeviceArray] = []
    for job in jobs:
        if len(pending) == max_pending:
            yield from map(_result, pending)
            pending.clear()
        pending.append(cupy().zeros(4, np.float64))
        start(job, pending[-1])
    yield from map(_result, pending)


def _result(stats: DeviceArray) -> JobResult:
    trained_words, examples, loss, failed = stats.get()  # `JobStat` in warp.cuh
    if failed:
        raise FloatingPointError("a score is not finite or has blown up")
    return JobResult(int(trained_words), int(examples), np.array([loss]))
