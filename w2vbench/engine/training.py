"""One epoch: from a pass over the corpus to jobs with their learning rates, and the totals."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from w2vbench._encode import measure_ids
from w2vbench.backends.cpu import train_jobs
from w2vbench.backends.shortcuts import choose_shortcuts
from w2vbench.backends.task import Job, TrainingTask
from w2vbench.engine.corpus import Pass
from w2vbench.engine.stretches import cut_stretches

LARGEST_JOB = 1 << 17  # ids; enough to make the Python around a job cost under 1%
SMALLEST_JOB = 10_000
JOBS_PER_THREAD = 8
WORDS_PER_THREAD = 30_000  # on fewer, another thread would only add to the noise


@dataclass(frozen=True)
class Epoch:
    rate: Callable[[float], float]  # the learning rate, given the share of the epoch done
    expected_sentences: int | None  # progress follows these if given, else the words
    expected_words: int | None
    seed: int
    threads: int
    queue_factor: int = 2


@dataclass
class Totals:
    sentences: int = 0
    words: int = 0
    trained_words: int = 0
    loss: float = 0.0
    progress: float = 0.0


def train_epoch(
    task: TrainingTask, data: Pass, epoch: Epoch, report: Callable[[Totals], None]
) -> Totals:
    """Train on every id of `data`. `report` is called after each job, on the calling thread."""
    totals = Totals()
    data, words = _with_likely_words(data, epoch)
    threads = min(epoch.threads, 1 + words // WORDS_PER_THREAD)
    size = LARGEST_JOB
    if threads > 1:
        size = min(max(words // (JOBS_PER_THREAD * threads), SMALLEST_JOB), LARGEST_JOB)
    rate = max(epoch.rate(1), epoch.rate(0))
    shortcuts = choose_shortcuts(task, threads, words, rate)
    jobs = _jobs(data, epoch, size, task.window, totals)
    with closing(train_jobs(task, jobs, shortcuts, threads, epoch.queue_factor)) as results:
        for result in results:
            totals.trained_words += result.trained_words
            totals.loss += result.loss
            report(totals)
    return totals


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


def _jobs(data: Pass, epoch: Epoch, size: int, window: int, totals: Totals) -> Iterator[Job]:
    position = 0
    end_rate = epoch.rate(0)
    # Wide enough to hold a window even where 31 words in 32 are dropped.
    for ids, first, last, ends_sentence in cut_stretches(data.blocks, size, 32 * window + 4096):
        sentences, words = measure_ids(ids[first:last])
        totals.sentences += sentences
        totals.words += words
        totals.progress = _progress(data, epoch, totals, ends_sentence)
        start_rate, end_rate = end_rate, epoch.rate(totals.progress)
        yield Job(ids, first, last, position, data.word_numbers, start_rate, end_rate, epoch.seed)
        position += last - first


def _progress(data: Pass, epoch: Epoch, totals: Totals, ends_sentence: bool) -> float:
    if not epoch.expected_sentences:
        return totals.words / (epoch.expected_words or totals.words or 1)
    if data.text_size is None:
        return (totals.sentences - (not ends_sentence)) / epoch.expected_sentences
    # A text may be one long line, so its sentences are spread evenly over its words.
    sentences, words = data.text_size
    return totals.words / words * sentences / epoch.expected_sentences
