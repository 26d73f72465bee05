"""Moves weights to the GPU and back, and keeps them and the corpus there between epochs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from w2vbench._runtime.arrays import Floats
from w2vbench.backends.cuda.device import (
    SECTOR_VALUES,
    DeviceArray,
    check_free_memory,
    cupy,
    free_bytes,
    round_up,
)
from w2vbench.training.epoch import MeasuredJob
from w2vbench.training.task import TrainingTask

VALUES_PER_COPY = 1 << 20  # bounds the buffers that a copy goes through
WORKING_BYTES = 128 << 20  # for the jobs under way
CORPUS_SHARE = 0.25  # of the free memory; a larger corpus is sent again in each epoch


class DeviceState:
    """The weights and the corpus on the GPU.

    With `keeps_weights`, they stay there after an epoch, and the host's weights are out of date
    until `sync_to_host`.
    """

    def __init__(self, keeps_weights: bool = False) -> None:
        self._keeps = keeps_weights
        self._tables: dict[int, tuple[Floats, DeviceArray]] = {}  # by the host array's id
        self._corpus: tuple[object, list[MeasuredJob]] | None = None

    def sync_to_host(self) -> None:
        """Copy the weights to the host, and drop the GPU's copies of them and of the corpus."""
        for weights, table in self._tables.values():
            _download(table, weights)
        self._tables, self._corpus = {}, None

    @contextmanager
    def lend(self, task: TrainingTask) -> Iterator[list[DeviceArray]]:
        """Yield `task.weights()` on the GPU, with each row padded by zeros to whole sectors."""
        distinct = {id(weights): weights for weights in task.tables()}
        if distinct.keys() != self._tables.keys():
            self.sync_to_host()
            words, dim = task.input_vectors.shape
            size = 4 * len(distinct) * words * round_up(dim, SECTOR_VALUES) + WORKING_BYTES
            check_free_memory(size, f"a model of {words:,} words with vector_size={dim}")
            self._tables = {key: (weights, _upload(weights)) for key, weights in distinct.items()}
        try:
            yield [self._tables[id(weights)][1] for weights in task.weights()]
        finally:
            if not self._keeps:
                self.sync_to_host()

    def send(self, jobs: Iterable[MeasuredJob], stored: object) -> Iterator[MeasuredJob]:
        """Yield the jobs with their ids on the GPU.

        `stored` identifies the corpus, or is None if the jobs must not be kept. If the jobs of the
        same object were kept from the last call, they are reused and `jobs` is not read.
        """
        if self._corpus is not None and self._corpus[0] is stored:
            yield from self._corpus[1]
            return
        self._corpus = None
        kept: list[MeasuredJob] = []
        room = -1 if stored is None else CORPUS_SHARE * free_bytes()
        for job, sentences, words in jobs:
            room -= job.ids.nbytes
            kept.append((replace(job, ids=cupy().asarray(job.ids)), sentences, words))
            yield kept[-1]
            if room < 0:
                kept.clear()
        if room >= 0:
            self._corpus = stored, kept


def _parts(weights: Floats) -> Iterator[slice]:
    step = max(VALUES_PER_COPY // weights.shape[1], 1)
    return (slice(start, start + step) for start in range(0, len(weights), step))


def _upload(weights: Floats) -> DeviceArray:
    words, dim = weights.shape
    table = cupy().zeros((words, round_up(dim, SECTOR_VALUES)), np.float32)
    for part in _parts(weights):
        rows = np.ascontiguousarray(weights[part], np.float32)
        table[part, :dim] = cupy().asarray(rows, blocking=True)
    return table


def _download(table: DeviceArray, weights: Floats) -> None:
    for part in _parts(weights):
        rows = table[part, : weights.shape[1]]
        if weights.dtype == np.float32 and weights.flags.c_contiguous:
            rows.get(out=weights[part])
        else:
            weights[part] = rows.get()
