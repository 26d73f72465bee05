"""Trains jobs by the exact softmax, in the pools and batches of the CPU's plan."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from w2vbench.backends.cpu.softmax import Plan, pools_of, rate_at
from w2vbench.backends.cuda.device import (
    DeviceArray,
    Kernel,
    Multiplier,
    check_free_memory,
    cupy,
    free_bytes,
    round_up,
)
from w2vbench.backends.cuda.device_state import DeviceState
from w2vbench.backends.cuda.job_stats import run_jobs
from w2vbench.training.task import Job, JobResult, TrainingTask
from w2vbench.training.windows import Windows, windows_of

MAX_SCORES = 1 << 30  # of a batch
MAX_SHARDS = 1024


def train_batches_on_gpu(
    task: TrainingTask, jobs: Iterable[Job], plan: Plan, state: DeviceState
) -> Generator[JobResult, None, None]:
    """Train the jobs, and yield each one's result.

    The host lists a job's windows while the GPU trains the job before it.
    """
    with state.lend(task) as (inputs, outputs):
        yield from run_jobs(jobs, _Trainer(task, plan, inputs, outputs).start, max_pending=2)


class _Trainer:
    def __init__(self, task: TrainingTask, plan: Plan, inputs: DeviceArray, outputs: DeviceArray):
        xp, (vocabulary, dim) = cupy(), inputs.shape
        self.task, self.plan, self.inputs, self.outputs = task, plan, inputs, outputs
        self.multiply = Multiplier(on_tensor_cores=True)
        self.kernel = cache(partial(Kernel, "softmax", SKIP_GRAM=int(task.skip_gram)))
        # A batch's scores are held whole, so a very large vocabulary gets smaller batches.
        room = min((free_bytes() - inputs.nbytes) // 8, MAX_SCORES) // vocabulary
        self.batch_size = min(plan.inputs, max(room // 4 * 4, 4))
        self.shards = min(-(-vocabulary // 16), MAX_SHARDS)
        width = round_up(self.batch_size, 4)
        values = vocabulary * (width + dim + 3) + 2 * width * (dim + self.shards + 2)
        check_free_memory(4 * values, f"the exact softmax over {vocabulary:,} words")

        empty = partial(xp.empty, dtype=np.float32)
        self.locks = (None, 0) if task.locks is None else (xp.asarray(task.locks), len(task.locks))
        self.scores, self.output_changes = empty(vocabulary * width), empty((vocabulary, dim))
        self.hidden, self.changes = empty((width, dim)), empty((width, dim))
        self.sizes, self.targets, self.pulls, self.log_sums = (empty(width) for _ in range(4))
        self.peaks, self.sums = empty(self.shards * width), empty(self.shards * width)
        self.input_curvature, self.output_curvature = empty(vocabulary), empty(vocabulary)
        self.output_rates = empty(vocabulary)

    def start(self, job: Job, stats: DeviceArray) -> None:
        xp, task = cupy(), self.task
        windows = windows_of(job, task.keep_thresholds, task.window, task.shrink_windows)
        count, done = len(windows.centres), 0
        stats[:1].fill(count + windows.lone_words)
        words = xp.asarray(windows.words)
        for pool in pools_of(job, windows, self.plan.pool, task.skip_gram):
            begins_input = _begins_input(pool, task.skip_gram)
            firsts = np.append(np.flatnonzero(begins_input), len(begins_input))
            owners = np.cumsum(begins_input) - 1
            arrays = (pool.centres, pool.spans, firsts, owners)
            listed = [words, *(xp.asarray(np.ascontiguousarray(a, np.int32)) for a in arrays)]
            for base in range(0, len(firsts) - 1, self.batch_size):
                end = min(base + self.batch_size, len(firsts) - 1)
                start, stop = int(firsts[base]), int(firsts[end])
                rate = float(rate_at(job, (done + start) / count))
                self._step(listed, range(base, end), range(start, stop), rate, stats)
            done += len(pool.centres)

    def _step(
        self,
        listed: list[DeviceArray],
        batch: range,
        windows: range,
        rate: float,
        stats: DeviceArray,
    ) -> None:
        *pool, firsts, owners = listed
        vocabulary, quads = len(self.inputs), self.inputs.shape[1] // 4
        count, width, cbow_mean = len(batch), round_up(len(batch), 4), self.task.cbow_mean
        by_input = (*pool, firsts, batch.start, count)
        by_window = (*pool, owners, batch.start, windows.start, windows.stop, quads, self.outputs)
        hidden, changes = self.hidden[:width], self.changes[:width]
        scores = self.scores[: vocabulary * width].reshape(vocabulary, width)
        rates = rate, float(self.plan.damping)

        self.input_curvature.fill(0)
        self.output_curvature.fill(0)
        self.kernel("gather_inputs").on_warps(
            width,
            *(*by_input, width, quads, self.inputs, cbow_mean),
            *(hidden, changes, self.sizes, self.targets, self.pulls),
        )
        self.kernel("gather_targets").on_warps(
            len(windows),
            *(*by_window, self.sizes, changes, self.targets, self.pulls, self.output_curvature),
        )
        self.multiply("NT", self.outputs, hidden, scores)
        self.kernel("sum_powers").on_threads(
            self.shards * width // 4, scores, vocabulary, width, self.shards, self.peaks, self.sums
        )
        self.kernel("normalise").on_warps(
            width,
            *(*by_input, width, quads, self.shards, self.peaks, self.sums, hidden, changes),
            *(self.targets, self.pulls, self.log_sums, self.input_curvature, stats),
        )
        self.kernel("weigh_outputs").on_warps(
            vocabulary,
            *(scores, vocabulary, width, self.log_sums, self.targets, self.sizes),
            *(self.output_curvature, *rates, self.output_rates),
        )
        self.multiply("TN", scores, self.outputs, changes, scale=-1, keep=1)
        self.multiply("NN", scores, hidden, self.output_changes)
        self.kernel("move_outputs").on_warps(
            vocabulary,
            *(self.outputs, vocabulary, quads, self.output_changes, self.output_rates, stats),
        )
        self.kernel("move_targets").on_warps(
            len(windows), *by_window, hidden, self.output_rates, stats
        )
        self.kernel("move_inputs").on_warps(
            count,
            *(*by_input, quads, self.inputs, cbow_mean, changes, self.input_curvature),
            *(*self.locks, *rates, stats),
        )


def _begins_input(pool: Windows, skip_gram: bool) -> NDArray[np.bool_]:
    """Return a mask of the windows that start a new input.

    In CBOW all do. In skip-gram, consecutive windows around the same word are one input.
    """
    begins = np.ones(len(pool.centres), bool)
    if skip_gram:
        centres = pool.words[pool.centres]
        begins[1:] = centres[1:] != centres[:-1]
    return begins
