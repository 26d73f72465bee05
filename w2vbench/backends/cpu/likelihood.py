"""How likely a text is under a model, found by the training kernels with learning turned off."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import START_FLAG
from w2vbench.backends.cpu.sampling import train_hogwild
from w2vbench.backends.cpu.softmax import plan_batches, train_batches
from w2vbench.corpus.cache import EpochData
from w2vbench.training.approximations import Approximations
from w2vbench.training.jobs import LARGEST_JOB, cut_jobs
from w2vbench.training.task import Job, TrainingTask

SMALL_JOB = 1 << 14  # lets threads share a short text
# With fixed weights, mini-batches give exact results, so they are always of the full size.
WHOLE_TILES = Approximations(group=10, spacing=1, free_repeats=math.inf)


def mean_log_likelihood(task: TrainingTask, data: EpochData, threads: int) -> float:
    """Return the mean log probability of a target word. The task must have `learns=False`."""
    jobs = partial(cut_jobs, data, window=task.window)
    if task.softmax is None:
        results = train_hogwild(task, jobs(SMALL_JOB), WHOLE_TILES, threads, 2)
    else:
        size = 8 * LARGEST_JOB  # in skip-gram, each distinct word of a job costs one normaliser
        results = train_batches(task, jobs(size), plan_batches(task, size, threads))
    examples, loss = 0, 0.0
    for result in results:
        examples, loss = examples + result.examples, loss + result.loss
    if not examples:
        raise ValueError("no sentence of the text has two words that the model knows")
    return -loss / examples


def sentence_log_likelihoods(
    task: TrainingTask, data: EpochData, threads: int
) -> NDArray[np.float64]:
    """Return the sum of each sentence's log probabilities. The task must have `learns=False`."""

    def cut_at_sentences(job: Job) -> Job:
        starts = np.flatnonzero(job.ids[job.first : job.last] >= START_FLAG)
        return replace(job, loss_boundaries=(job.first + starts).tolist())

    jobs = map(cut_at_sentences, cut_jobs(data, SMALL_JOB, task.window))
    parts = [np.zeros(1)]
    for result in train_hogwild(task, jobs, WHOLE_TILES, threads, 2):
        parts[-1][-1] += result.losses[0]  # the rest of a sentence that an earlier job began
        if len(result.losses) > 1:
            parts.append(result.losses[1:])
    return 0 - np.concatenate(parts)[1:]
