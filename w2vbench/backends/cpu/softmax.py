"""Trains and scores jobs by the exact softmax. Threads share each batch, so runs repeat exactly."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from w2vbench._runtime.machine import thread_count
from w2vbench._runtime.threads import one_blas_thread, parallel_for
from w2vbench.backends.cpu.layout import kernel_layout
from w2vbench.training.task import Job, JobResult, TrainingTask
from w2vbench.training.windows import Windows, windows_of

MAX_INPUTS = 512
BLOCK_WORDS = 512
KEPT_BYTES = 256 << 20
POOLS_PER_EPOCH = 128  # a frequent word takes one damped step in each pool (see `Plan`)
SMALLEST_POOL = 16
VOCABULARY_PER_INPUT = 128  # a large vocabulary takes long to read, so its batches are never small
POOL_PER_WORD = 4  # limits a pool by the vocabulary, since a small one is fast with small pools
PRODUCTS_PER_SHARD = 10_000_000  # fewer multiplications take less time than waking a thread
DAMPING = 0.1


@dataclass(frozen=True)
class Plan:
    """The sizes in which the exact softmax does its work.

    A *pool* is a run of consecutive windows. In skip-gram, its windows around the same word share
    one input and one normaliser. Each pool is trained in one or more mini-batches.
    """

    pool: int  # windows in a pool
    inputs: int  # the maximum number of inputs in a batch
    block: int  # output words that are scored at once
    kept_blocks: int  # blocks whose scores are kept for the gradient; the rest are computed twice
    shards: int  # parts of the vocabulary, which threads score side by side
    damping: float  # see cython_kernels/word2vec/softmax.pyx


def plan_batches(task: TrainingTask, words: int, threads: int) -> Plan:
    """Return the plan for an epoch of about `words` words."""
    vocabulary, dim = task.input_vectors.shape
    pool = words
    if task.learns:
        pool = min(words // POOLS_PER_EPOCH, POOL_PER_WORD * vocabulary)
    pool = max(pool, SMALLEST_POOL, min(vocabulary // VOCABULARY_PER_INPUT, MAX_INPUTS))
    inputs = min(pool, MAX_INPUTS)
    shards = max(min(threads, vocabulary * dim * inputs // PRODUCTS_PER_SHARD), 1)
    rounds = -(-vocabulary // (shards * BLOCK_WORDS))
    block = -(-vocabulary // (shards * rounds))  # so that the shards get equal work
    kept_blocks = KEPT_BYTES // (4 * block * inputs) if task.learns else 0
    return Plan(pool, inputs, block, kept_blocks, shards, DAMPING)


def train_batches(
    task: TrainingTask, jobs: Iterable[Job], plan: Plan
) -> Generator[JobResult, None, None]:
    """Train jobs by the exact softmax, and yield the result of each.

    Once the generator ends or is closed, no thread writes to the weights any more.
    """
    threads, shards = range(thread_count(plan.shards)), range(plan.shards)
    with kernel_layout(task, "softmax") as (kernels, ready):
        batch = kernels.Batch(ready, plan)
        for job in jobs:
            windows = windows_of(job, task.keep_thresholds, task.window, task.shrink_windows)
            count, done, examples, loss = len(windows.centres), 0, 0, 0.0
            with one_blas_thread():
                for pool in pools_of(job, windows, plan.pool, task.skip_gram):
                    while len(pool.centres):
                        taken = batch.gather(pool, rate_at(job, done / count))
                        parallel_for(threads, lambda _, shard: batch.score(shard), shards)
                        batch_examples, batch_loss = batch.normalise()
                        if task.learns:
                            parallel_for(
                                threads, lambda _, shard: batch.move_outputs(shard), shards
                            )
                            batch.move_inputs()
                        pool, done = pool.select(slice(taken, None)), done + taken
                        examples, loss = examples + batch_examples, loss + batch_loss
            yield JobResult(count + windows.lone_words, examples, np.array([loss]))


def rate_at(job: Job, share_done: float) -> float:
    """Return the learning rate when a share of the job is done."""
    return job.start_rate + (job.end_rate - job.start_rate) * share_done


def pools_of(job: Job, windows: Windows, size: int, by_word: bool) -> Iterator[Windows]:
    """Yield the windows in pools of `size`. With `by_word`, equal centre words are adjacent."""
    if by_word:
        seed = job.seed + job.position
        # The words come in a random order, or each batch would hold words of one frequency.
        mixer = np.random.default_rng(seed).integers(1 << 30, 1 << 31, dtype=np.uint32) * 2 + 1
        pools = np.arange(len(windows.centres)) // size
        windows = windows.select(np.argsort(pools << 32 | windows.words[windows.centres] * mixer))
    for start in range(0, len(windows.centres), size):
        yield windows.select(slice(start, start + size))
