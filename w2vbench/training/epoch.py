"""One epoch: cuts the corpus into jobs with their learning rates, and adds up their results."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from w2vbench._encode import measure_ids
from w2vbench.corpus.cache import EpochData
from w2vbench.training.jobs import LARGEST_JOB, cut_jobs, mixed_jobs
from w2vbench.training.task import Job, JobResult

MeasuredJob = tuple[Job, int, int]  # with its numbers of sentences and words


@dataclass(frozen=True)
class Epoch:
    """The settings of one epoch that are not the model's: its schedule, seed and threads."""

    rate: Callable[[float], float]  # the learning rate, given the share of the epoch done
    expected_sentences: int | None  # progress follows these if given, else the words
    expected_words: int | None
    seed: int
    workers: int  # -1 for one on each core
    queue_factor: int = 2
    deterministic: bool = False
    mixes_jobs: bool = False  # whether a text is trained in the order of `mixed_jobs`
    total_epochs: int = 1  # in this call of `train`
    is_last: bool = True  # if so, the corpus need not be cached

    def highest_rate(self) -> float:
        """Return the learning rate at the start or the end, whichever is higher."""
        return max(self.rate(1), self.rate(0))


@dataclass
class Totals:
    """What an epoch has read and trained so far."""

    sentences: int = 0
    words: int = 0
    trained_words: int = 0
    examples: int = 0
    loss: float = 0.0
    progress: float = 0.0


class JobFeed:
    """Hands a backend the jobs of one epoch, in the size that it asks for, and keeps the totals.

    `words` is the epoch's number of words, or an estimate if the corpus has not been read yet.
    """

    def __init__(self, data: EpochData, window: int, epoch: Epoch) -> None:
        self.data, self.words = _with_estimated_words(data, epoch)
        self.epoch, self._window, self._totals = epoch, window, Totals()

    def jobs(self, size: int) -> Iterator[Job]:
        """Yield jobs of about `size` ids, ready to train."""
        return self.with_rates(self.measured_jobs(size))

    def measured_jobs(self, size: int) -> Iterator[MeasuredJob]:
        """Yield jobs of about `size` ids, which have no learning rate or seed yet."""
        cut = mixed_jobs if self.epoch.mixes_jobs else cut_jobs
        for job in cut(self.data, size, self._window):
            yield job, *measure_ids(job.ids[job.first : job.last])

    def with_rates(self, jobs: Iterable[MeasuredJob]) -> Iterator[Job]:
        """Yield each job with the epoch's seed, and the learning rates at its start and end."""
        epoch, totals = self.epoch, self._totals
        end_rate = epoch.rate(0)
        for job, sentences, words in jobs:
            totals.sentences += sentences
            totals.words += words
            totals.progress = progress_of(self.data, epoch, totals, job.ends_sentence)
            start_rate, end_rate = end_rate, epoch.rate(totals.progress)
            yield replace(job, start_rate=start_rate, end_rate=end_rate, seed=epoch.seed)

    def add_up(
        self, results: Generator[JobResult, None, None], report: Callable[[Totals], None]
    ) -> Totals:
        """Run a trainer to its end, and return the totals. `report` is called after each job."""
        totals = self._totals
        with closing(results):
            for result in results:
                totals.trained_words += result.trained_words
                totals.examples += result.examples
                totals.loss += result.loss
                report(totals)
        return totals


def _with_estimated_words(data: EpochData, epoch: Epoch) -> tuple[EpochData, int]:
    """Return the epoch's ids, and their number of words as estimated from their start."""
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


def progress_of(data: EpochData, epoch: Epoch, totals: Totals, ends_sentence: bool) -> float:
    """Return the share of the epoch that is done, by the totals that `train` was told to expect."""
    if not epoch.expected_sentences:
        return totals.words / (epoch.expected_words or totals.words or 1)
    if data.text_size is None:
        return (totals.sentences - (not ends_sentence)) / epoch.expected_sentences
    # A text may be one long line, so its sentences are spread evenly over its words.
    sentences, words = data.text_size
    return totals.words / words * sentences / epoch.expected_sentences
