"""Trains jobs by negative sampling, on warps that share the weights."""

from __future__ import annotations

from collections.abc import Generator, Iterable

import numpy as np

from w2vbench.backends.cuda.device import LANES, DeviceArray, Kernel, cupy, free_bytes, round_up
from w2vbench.backends.cuda.device_state import DeviceState
from w2vbench.backends.cuda.job_stats import run_jobs
from w2vbench.backends.cuda.windows import WindowFinder
from w2vbench.training.task import Job, JobResult, TrainingTask

MAX_PENDING_JOBS = 4
# A job gets one warp for this many distinct words, since in a sorted corpus it may have very few.
DISTINCT_PER_WARP = 12
# The output rows that fit in registers, by the number of float4s of a row that each lane holds.
MAX_TILE_ROWS = {1: 8, 2: 6, 3: 6, 4: 4, 5: 2, 6: 2, 7: 2, 8: 2}
SCRATCH_TILE = 2  # for longer rows, which do not fit the registers
SCHEDULERS = 4  # in a multiprocessor
SCHEDULER_REGISTERS = 1 << 14
MAX_SCHEDULER_WARPS = 4


def kernel_constants(skip_gram: bool, width: int, negatives: int) -> dict[str, int]:
    """Return the compile-time constants of sampling.cu, given the floats in a row on the GPU."""
    chunks = -(-width // (4 * LANES))
    tiles = -(-(1 + negatives) // MAX_TILE_ROWS.get(chunks, SCRATCH_TILE))
    return {
        "SKIP_GRAM": int(skip_gram),
        "QUADS": width // 4,
        "TILE": -(-(1 + negatives) // tiles),
        "IN_REGISTERS": int(chunks in MAX_TILE_ROWS),
    }


def train_on_warps(
    task: TrainingTask, jobs: Iterable[Job], max_warps: int, group: int, state: DeviceState
) -> Generator[JobResult, None, None]:
    """Train the jobs, and yield each one's result.

    In skip-gram, at most `group` neighbours share their negatives.
    """
    xp, noise = cupy(), task.noise
    if noise is None:
        raise ValueError("a task needs an objective")
    with state.lend(task) as (inputs, outputs):
        constants = kernel_constants(task.skip_gram, inputs.shape[1], noise.negatives)
        train = Kernel("sampling", "train", block_warps=1, **constants)
        warps, scratch = min(max_warps, _resident_warps(train)), None
        if not constants["IN_REGISTERS"]:
            values = (2 * constants["TILE"] + 3) * round_up(inputs.shape[1], 4 * LANES)
            warps = max(min(warps, free_bytes() // 2 // (4 * values)), 1)
            scratch = xp.empty((warps, values), np.float32)
        finder, aliases = WindowFinder(task), xp.asarray(np.ascontiguousarray(noise.aliases))
        locks = (None, 0) if task.locks is None else (xp.asarray(task.locks), len(task.locks))

        def start(job: Job, stats: DeviceArray) -> None:
            train.on_warps(
                warps,
                *(*finder.find(job), DISTINCT_PER_WARP, inputs, outputs, aliases, len(inputs)),
                *(noise.negatives, max(group, 1), *locks, task.cbow_mean, scratch),
                *(float(job.start_rate), float(job.end_rate)),
                *(np.uint64(job.seed), job.position, stats),
            )

        yield from run_jobs(jobs, start, MAX_PENDING_JOBS)


def _resident_warps(kernel: Kernel) -> int:
    """Return how many warps the GPU runs at once. More would only queue behind them."""
    fitting = SCHEDULER_REGISTERS // (LANES * round_up(kernel.function.num_regs, 8))
    processors = cupy().cuda.Device().attributes["MultiProcessorCount"]
    return processors * SCHEDULERS * min(fitting, MAX_SCHEDULER_WARPS)
