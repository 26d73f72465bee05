"""Chooses how many warps train at once, and how long their jobs are.

Warps that hold the same row all compute their updates from the same stale values, and the sum of
too many such updates overshoots.

Each limit allows about 2,100 warps, 16 for each of an H100's multiprocessors, on 17.5M words of
Wikipedia at the default settings, and scales from there. eval/gpu.py measures the result.
"""

from __future__ import annotations

from w2vbench.training.approximations import USUAL_RATE
from w2vbench.training.task import TrainingTask

VOCABULARY_PER_WARP = 32
WORDS_PER_WARP = 8192  # of an epoch
# Bounds on the updates to the most used row that all warps together have not yet written.
MAX_PENDING_PAIRS = 1200
MAX_PENDING_WINDOWS = 360

IDS_PER_WARP = 512  # in a job
MIN_JOB_IDS = 1 << 13
MAX_JOB_IDS = 1 << 20
USUAL_PRODUCTS = 1 << 14  # multiplications per id; with more, jobs shrink to keep Ctrl-C prompt


def choose_warps(task: TrainingTask, words: int, rate: float) -> int:
    """Return how many warps to use for an epoch of `words` words whose highest rate is `rate`."""
    assert task.noise is not None
    lr_damping = USUAL_RATE / max(rate, USUAL_RATE)
    shares = task.kept_shares()
    as_output = shares + task.noise.negatives * task.noise.shares()
    neighbours = task.neighbours
    if task.skip_gram:
        by_rows = MAX_PENDING_PAIRS / (neighbours * as_output.max())
    else:
        by_rows = MAX_PENDING_WINDOWS / (as_output + neighbours * shares).max()
        by_rows /= 1 if task.cbow_mean else neighbours  # a sum is longer than a mean
    by_size = min(len(shares) / VOCABULARY_PER_WARP, words / WORDS_PER_WARP)
    return max(int(lr_damping * min(by_rows, by_size)), 1)


def choose_job_size(task: TrainingTask, warps: int) -> int:
    """Return how many ids a job should have."""
    assert task.noise is not None
    inputs, outputs = task.neighbours, 1 + task.noise.negatives
    rows = inputs * outputs if task.skip_gram else inputs + outputs
    products = rows * max(task.input_vectors.shape[1], 128)
    size = min(max(warps * IDS_PER_WARP, MIN_JOB_IDS), MAX_JOB_IDS)
    return max(size * USUAL_PRODUCTS // max(products, USUAL_PRODUCTS), 1)
