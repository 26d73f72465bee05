"""Keeps the GPU busy with a few jobs, and reads their totals."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from w2vbench.backends.cuda.device import DeviceArray, cupy
from w2vbench.training.task import Job, JobResult


def run_jobs(
    jobs: Iterable[Job], start: Callable[[Job, DeviceArray], None], max_pending: int
) -> Iterator[JobResult]:
    """Call `start(job, tally)` for `max_pending` jobs at a time, without waiting."""
    tallies: list[DeviceArray] = []
    for job in jobs:
        if len(tallies) == max_pending:
            yield from map(_result, tallies)
            tallies.clear()
        tallies.append(cupy().zeros(4, np.float64))
        start(job, tallies[-1])
    yield from map(_result, tallies)


def _result(tally: DeviceArray) -> JobResult:
    trained_words, examples, loss, failed = tally.get()  # `Tally` in warp.cuh
    if failed:
        raise FloatingPointError("a score is not finite or has blown up")
    return JobResult(int(trained_words), int(examples), np.array([loss]))
