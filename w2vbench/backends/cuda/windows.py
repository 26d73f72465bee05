"""Subsamples a job and finds its windows on the GPU. The host does not wait for the result."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from w2vbench.backends.cuda.device import DeviceArray, Kernel, cupy
from w2vbench.training.task import Job, TrainingTask


class DeviceWindows(NamedTuple):
    """A job's windows, as arrays on the GPU."""

    words: DeviceArray  # the rows of the words that survive subsampling
    spans: DeviceArray  # (words, 2): where a centre's window starts and stops
    bounds: DeviceArray  # the centres are words[bounds[0]:bounds[1]]
    distinct: DeviceArray  # how many different words those are


class WindowFinder:
    """Runs the kernels of windows.cu for the jobs of one task."""

    def __init__(self, task: TrainingTask) -> None:
        self._task = task
        self._thresholds = cupy().asarray(task.keep_thresholds)
        self._numbers: tuple[object, DeviceArray] = None, None  # on the host, and on the GPU
        self._mark, self._pack, self._count, self._span = (
            Kernel("windows", name)
            for name in ("mark_ids", "pack_words", "count_distinct", "find_spans")
        )

    def find(self, job: Job) -> DeviceWindows:
        """Subsample the job's ids, and return the windows of the words that remain."""
        xp, task, count = cupy(), self._task, len(job.ids)
        if not 0 <= job.first < job.last <= count < np.iinfo(np.int32).max:
            raise ValueError("the job's centres are not among its ids")
        if self._numbers[0] is not (numbers := job.word_numbers):
            self._numbers = numbers, None if numbers is None else xp.asarray(numbers)
        rows, words = xp.empty(count, np.uint32), xp.empty(count, np.uint32)
        sentences, starts = xp.empty(count, np.int32), xp.empty(count + 2, np.int32)
        spans, bounds = xp.empty((count, 2), np.int32), xp.empty(2, np.int32)
        marks, seed = xp.empty(count, np.int64), np.uint64(job.seed)
        self._mark.on_threads(
            count,
            *(xp.asarray(job.ids), count, self._numbers[1], 0 if numbers is None else len(numbers)),
            *(self._thresholds, len(self._thresholds), seed, job.position - job.first, rows, marks),
        )
        self._pack.on_threads(
            count,
            *(rows, marks, xp.cumsum(marks), count, job.first, job.last),
            *(words, sentences, starts, bounds),
        )
        is_seen, distinct = xp.zeros(len(self._thresholds), np.int32), xp.zeros(1, np.int32)
        self._count.on_threads(job.last - job.first, words, bounds, is_seen, distinct)
        self._span.on_threads(
            job.last - job.first,
            *(sentences, starts, bounds, task.window, task.shrink_windows),
            *(seed, job.position, spans),
        )
        return DeviceWindows(words, spans, bounds, distinct)
