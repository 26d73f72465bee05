"""One epoch: from a pass over the corpus to jobs with their learning rates, and the totals."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from w2vbench._encode import measure_ids
from w2vbench.backends.cpu import train_in_lockstep, train_jobs
from w2vbench.backends.cuda.concurrency import choose_job_size, choose_warps
from w2vbench.backends.cuda.residence import MeasuredJob, Residence
from w2vbench.backends.cuda.sampling import train_on_warps
from w2vbench.backends.cuda.softmax import train_batches_on_card
from w2vbench.backends.devices import check_device_options
from w2vbench.backends.machine import kernels, thread_count
from w2vbench.backends.shortcuts import choose_shortcuts
from w2vbench.backends.softmax import plan_batches, train_batches
from w2vbench.backends.task import Job, JobResult, TrainingTask
from w2vbench.engine.corpus import Pass
from w2vbench.engine.stretches import LARGEST_JOB, cut_jobs, mixed_jobs

SMALLEST_JOB = 10_000
JOBS_PER_THREAD = 8
MIXED_JOBS = 64  # at least, in an epoch that mixes them
LOCKSTEP_ROUNDS = 128  # at least, in an epoch; a short one is merged sooner, a long one costs less
WORDS_PER_LANE = 250_000  # on fewer, frequent rows would get too few steps in lockstep
WORDS_PER_THREAD = 30_000  # on fewer, another thread would only add to the noise


@dataclass(frozen=True)
class Epoch:
    rate: Callable[[float], float]  # the learning rate, given the share of the epoch done
    expected_sentences: int | None  # progress follows these if given, else the words
    expected_words: int | None
    seed: int
    workers: int  # -1 for one on each core
    queue_factor: int = 2
    deterministic: bool = False
    device: str = "cpu"
    residence: Residence = field(default_factory=Residence)  # what a GPU keeps between epochs
    mixes_jobs: bool = False  # whether a text is trained in the order of `mixed_jobs`


@dataclass
class Totals:
    sentences: int = 0
    words: int = 0
    trained_words: int = 0
    examples: int = 0
    loss: float = 0.0
    progress: float = 0.0


def train_epoch(
    task: TrainingTask, data: Pass, epoch: Epoch, report: Callable[[Totals], None]
) -> Totals:
    """Train on every id of `data`. `report` is called after each job, on the calling thread."""
    totals = Totals()
    with closing(_start(task, data, epoch, totals)) as results:
        for result in results:
            totals.trained_words += result.trained_words
            totals.examples += result.examples
            totals.loss += result.loss
            report(totals)
    return totals


def _start(
    task: TrainingTask, data: Pass, epoch: Epoch, totals: Totals
) -> Generator[JobResult, None, None]:
    hs, softmax = task.tree is not None, task.softmax is not None
    check_device_options(epoch.device, hs, softmax, epoch.deterministic)
    data, words = _with_likely_words(data, epoch)

    def jobs(size: int) -> Iterator[Job]:
        return _with_rates(_measured_jobs(data, size, task.window, epoch), data, epoch, totals)

    threads = thread_count(epoch.workers)
    if epoch.deterministic:  # the result must not depend on the number of cores
        threads = min(max(threads, epoch.workers), kernels("train").MOST_SIDE_BY_SIDE)
    if softmax:
        plan = plan_batches(task, words, threads)
        pools = jobs(min(max(plan.pool, SMALLEST_JOB), LARGEST_JOB))
        if epoch.device == "cuda":
            return train_batches_on_card(task, pools, plan, epoch.residence)
        return train_batches(task, pools, plan)

    rate = max(epoch.rate(1), epoch.rate(0))
    if epoch.device == "cuda":
        warps, group = choose_warps(task, words, rate), choose_shortcuts(task, 1, words, rate).group
        measured = _measured_jobs(data, choose_job_size(task, warps), task.window, epoch)
        sent = epoch.residence.send(measured, data.stored)
        rated = _with_rates(sent, data, epoch, totals)
        return train_on_warps(task, rated, warps, group, epoch.residence)

    threads = min(
        threads, 1 + words // (WORDS_PER_LANE if epoch.deterministic else WORDS_PER_THREAD)
    )
    in_lockstep = epoch.deterministic and threads > 1
    shortcuts = choose_shortcuts(task, threads, words, rate, in_lockstep)
    if in_lockstep:
        longest = max(2 * LARGEST_JOB // threads**2, 4096)  # more lanes need to be merged sooner
        size = max(min(words // (LOCKSTEP_ROUNDS * threads), longest), 1)
        return train_in_lockstep(task, jobs(size), shortcuts, threads)
    size = LARGEST_JOB
    if threads > 1 or epoch.mixes_jobs:
        count = max(JOBS_PER_THREAD * threads, MIXED_JOBS * epoch.mixes_jobs)
        size = min(max(words // count, SMALLEST_JOB), LARGEST_JOB)
    return train_jobs(task, jobs(size), shortcuts, threads, epoch.queue_factor)


def _with_likely_words(data: Pass, epoch: Epoch) -> tuple[Pass, int]:
    """Look at the start of a pass, and return it whole with a guess at its words."""
    if data.text_size is not None:
        return data, data.text_size[1]
    blocks, seen = iter(data.blocks), [np.empty(0, np.uint32)]
    while sum(map(len, seen)) <= LARGEST_JOB and (block := next(blocks, None)) is not None:
        seen.append(block)
    start = np.concatenate(seen)
    sentences, words = measure_ids(start[:LARGEST_JOB])
    if len(start) > LARGEST_JOB:
        words = max(
            words, epoch.expected_words or words * (epoch.expected_sentences or 0) // sentences
        )
    return replace(data, blocks=chain([start], blocks)), int(words)


def _measured_jobs(data: Pass, size: int, window: int, epoch: Epoch) -> Iterator[MeasuredJob]:
    for job in (mixed_jobs if epoch.mixes_jobs else cut_jobs)(data, size, window):
        yield job, *measure_ids(job.ids[job.first : job.last])


def _with_rates(
    jobs: Iterable[MeasuredJob], data: Pass, epoch: Epoch, totals: Totals
) -> Iterator[Job]:
    end_rate = epoch.rate(0)
    for job, sentences, words in jobs:
        totals.sentences += sentences
        totals.words += words
        totals.progress = progress_of(data, epoch, totals, job.ends_sentence)
        start_rate, end_rate = end_rate, epoch.rate(totals.progress)
        yield replace(job, start_rate=start_rate, end_rate=end_rate, seed=epoch.seed)


def progress_of(data: Pass, epoch: Epoch, totals: Totals, ends_sentence: bool) -> float:
    """Return the share of the expected epoch that the totals make up."""
    if not epoch.expected_sentences:
        return totals.words / (epoch.expected_words or totals.words or 1)
    if data.text_size is None:
        return (totals.sentences - (not ends_sentence)) / epoch.expected_sentences
    # A text may be one long line, so its sentences are spread evenly over its words.
    sentences, words = data.text_size
    return totals.words / words * sentences / epoch.expected_sentences
