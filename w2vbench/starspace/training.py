"""Cuts epochs into jobs, mixes those of several training sets, and runs them on threads."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from w2vbench._runtime.machine import kernels, thread_count
from w2vbench._runtime.progress import training_progress
from w2vbench._runtime.threads import worker_pool
from w2vbench.starspace.bags import Indices
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.space import EmbeddingTables, Side, check_finite
from w2vbench.starspace.tasks import Kind
from w2vbench.starspace.training_sets import TrainingSet
from w2vbench.training.early_stopping import BestEpoch

logger = logging.getLogger(__name__)

PAIRS_PER_JOB = 4096
JOBS_PER_THREAD = 2  # in an epoch, at least
MIXED_JOBS = 32  # at least, of each of several training sets in an epoch, to interleave them
LOG_EVERY = 10.0  # seconds

# These give the number of passes over a training set when `epochs` is -1.
PASSES_PER_LABEL = 5
MIN_PAIRS = 25_000
MAX_PASSES = 200


class Job(NamedTuple):
    """A part of one pass over one training set, which one thread trains."""

    training_set: int  # its index
    picks: Indices  # indices into the training set's `usable`
    start_rate: float
    end_rate: float
    seed: int
    pair_seed: int = 0  # with `turn`, decides which of its pairs each example gives
    turn: int = 0  # the number of the pass, from 0
    progress: float = 0.0  # the share of all training that is done once this job is


class Epoch(NamedTuple):
    """An entry of `StarSpace.history`."""

    number: int  # from 1
    loss: float  # the mean over the pairs
    validation_loss: float | None


def train_embeddings(
    embeddings: EmbeddingTables,
    training_sets: Sequence[TrainingSet],
    validation: TrainingSet | None,
    settings: Settings,
    random: np.random.Generator,
    begin_epoch: Callable[[], bool],
    end_epoch: Callable[[Epoch], object],
) -> None:
    """Train in place, until the epochs or the time are used up or `begin_epoch` returns False.

    With `validation`, also stop early, and end with the rows of its best epoch.
    """
    passes = [1] * len(training_sets)  # over each training set in an epoch
    if settings.epochs == -1:
        wanted = list(map(default_passes, training_sets))
        settings = replace(settings, epochs=min(wanted))
        passes = [round(count / settings.epochs) for count in wanted]
    deadline = time.monotonic() + settings.max_seconds
    pair_seed = _seed(random)
    best, words = BestEpoch({}), 0
    with (
        _worker_pool(embeddings, training_sets, settings) as run,
        training_progress(LOG_EVERY) as show,
    ):
        for done in range(settings.epochs):
            if not begin_epoch():
                break
            loss = weight = 0.0
            jobs = _epoch_jobs(training_sets, passes, settings, random, pair_seed, done)
            for job, job_loss, job_weight in run(j for j in jobs if time.monotonic() < deadline):
                training_set = training_sets[job.training_set]
                loss += job_loss * training_set.weight
                weight += job_weight * training_set.weight
                features = len(training_set.examples.bags.ids)
                words += features * len(job.picks) // len(training_set.usable)
                show(job.progress, words)
            validation_loss = (
                None if validation is None else measure_loss(embeddings, validation, settings)
            )
            epoch = Epoch(done + 1, loss / (weight or math.nan), validation_loss)
            logger.info("epoch %i: loss %.6g, validation loss %s", *epoch)
            end_epoch(epoch)
            if validation_loss is not None:
                best.record(-validation_loss, embeddings.tables)
            if best.epochs_since > settings.patience or time.monotonic() >= deadline:
                break
    best.restore(embeddings.tables)
    embeddings.check_finite()


def default_passes(training_set: TrainingSet) -> int:
    """Return how many passes a training set gets by default.

    A pass takes one pair of each example, so few examples or many labels need more passes.
    """
    labels = 1.0
    if training_set.kind not in (Kind.LINK, Kind.WORDS):
        labels = np.diff(training_set.examples.label_starts)[training_set.usable].mean()
    return min(round(max(PASSES_PER_LABEL * labels, MIN_PAIRS / _pairs(training_set))), MAX_PASSES)


def measure_loss(
    embeddings: EmbeddingTables, training_set: TrainingSet, settings: Settings
) -> float:
    """Return the mean loss without dropout, on pairs and negatives that are always the same."""
    picks = np.random.default_rng(0).permutation(len(training_set.usable))
    parts = np.array_split(picks, _job_count(training_set, 1))
    with _worker_pool(
        embeddings, [training_set], replace(settings, query_dropout=0, target_dropout=0)
    ) as run:
        results = list(run(Job(0, part, 0, 0, seed) for seed, part in enumerate(parts)))
    return sum(loss for _, loss, _ in results) / (sum(weight for *_, weight in results) or math.nan)


def _epoch_jobs(
    training_sets: Sequence[TrainingSet],
    passes: Sequence[int],
    settings: Settings,
    random: np.random.Generator,
    pair_seed: int,
    epoch: int,
) -> list[Job]:
    """Return an epoch's jobs, sorted by progress, which interleaves the training sets."""

    def rate(progress: float) -> float:
        return settings.lr + (min(settings.min_lr, settings.lr) - settings.lr) * progress

    min_jobs = JOBS_PER_THREAD * thread_count(settings.workers)
    if len(training_sets) > 1:
        min_jobs = max(min_jobs, MIXED_JOBS)
    jobs = []
    for number, (training_set, repeats) in enumerate(zip(training_sets, passes, strict=True)):
        size, count = len(training_set.usable), _job_count(training_set, -(-min_jobs // repeats))
        for pass_number in range(epoch * repeats, (epoch + 1) * repeats):
            order = random.permutation(size)
            for first, last in pairwise(size * cut // count for cut in range(count + 1)):
                start, end = (
                    (pass_number + n / size) / (settings.epochs * repeats) for n in (first, last)
                )
                rates = training_set.weight * rate(start), training_set.weight * rate(end)
                seeds = _seed(random), pair_seed
                jobs.append(Job(number, order[first:last], *rates, *seeds, pass_number, end))
    return sorted(jobs, key=lambda job: job.progress)


def _pairs(training_set: TrainingSet) -> int:
    """Return about how many pairs one pass over a training set gives."""
    return (
        len(training_set.examples.bags.ids)
        if training_set.kind == Kind.WORDS
        else len(training_set.usable)
    )


def _job_count(training_set: TrainingSet, min_jobs: int) -> int:
    return min(max(_pairs(training_set) // PAIRS_PER_JOB, min_jobs), len(training_set.usable))


def _seed(random: np.random.Generator) -> int:
    return int(random.bit_generator.random_raw())


def _worker_pool(
    embeddings: EmbeddingTables, training_sets: Sequence[TrainingSet], settings: Settings
) -> AbstractContextManager[Callable[[Iterable[Job]], Iterator[tuple[Job, float, float]]]]:
    """Start threads, and give a function that runs jobs and yields (job, loss, total weight)."""
    threads, tables = thread_count(settings.workers), list(map(embeddings.table, Side))
    trainer_class = kernels("starspace").Trainer
    workers: list[list[Any]] = [
        [trainer_class(training_set, tables, settings) for training_set in training_sets]
        for _ in range(threads)
    ]

    def train(trainers: list[Any], job: Job) -> tuple[Job, float, float]:
        loss, weight = trainers[job.training_set].train(job)
        check_finite(loss)
        return job, loss, weight

    def stop(trainers: list[Any]) -> None:
        for trainer in trainers:
            trainer.stop()

    return worker_pool(workers, train, stop, 2 * threads)
