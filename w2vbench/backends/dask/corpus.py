"""A corpus whose ids stay on the workers."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import dask
import dask.bag
import numpy as np
from distributed import Client
from numpy.typing import NDArray

from w2vbench._encode import measure_ids
from w2vbench._runtime.arrays import Ids, Vocabulary
from w2vbench.backends.dask import shards
from w2vbench.backends.dask.workers import Future, WorkerSet
from w2vbench.corpus.counting import Counts, Survives
from w2vbench.corpus.encoded import EncodedCorpus
from w2vbench.corpus.source import Source

COUNTS_JOINED = 8  # the counts of this many shards are joined by one task
SAVED_SHARD_IDS = 16 << 20


@dataclass(frozen=True)
class ClusterEpochData:
    """The ids of one epoch, in shards on the workers. The ids refer to vocabulary rows."""

    shards: list[Future]
    starts: NDArray[np.int64]  # each shard's offset among all ids, and then the total
    sentences: int
    words: int

    def __len__(self) -> int:
        return int(self.starts[-1])

    def piece(self, worker_set: WorkerSet, start: int, stop: int) -> Future:
        """Return a future of the ids of the sentences that start between two positions."""
        first = int(self.starts.searchsorted(start, "right")) - 1
        last = int(self.starts.searchsorted(stop))
        shares = [
            (max(start - low, 0) / (high - low or 1), min((stop - low) / (high - low or 1), 1))
            for low, high in pairwise(self.starts[first : last + 1].tolist())
        ]
        return worker_set.submit(None, shards.cut_piece, *self.shards[first:last], shares=shares)


class ClusterCorpus:
    """A corpus that the workers read and cache: a bag once, and files again if they change."""

    def __init__(self, client: Client, source: Source) -> None:
        self.is_bag = isinstance(source._sentences, dask.bag.Bag)
        if not (self.is_bag or source._is_text):
            raise TypeError(
                "with a client, the corpus must be files or a Dask bag of sentences; "
                "`dask.bag.from_sequence` makes one from a list"
            )
        self.source, self.worker_set = source, WorkerSet(client)
        self._read: list[tuple[int, Future]] = []  # each shard, with its replica
        self._version: Hashable | None = None
        self._numbered: tuple[Vocabulary, int, ClusterEpochData] | None = None

    def count(self, max_tokens: int | None, survives: Survives | None) -> Counts:
        """Count the tokens on the workers. With `max_tokens`, prune whenever counts are joined."""
        worker_set, pruning = self.worker_set, {"max_tokens": max_tokens, "survives": survives}
        self._start_reading()
        parts = [worker_set.submit(None, shards.count_shard, shard) for _, shard in self._read]
        while len(parts) > COUNTS_JOINED:
            groups = [parts[i : i + COUNTS_JOINED] for i in range(0, len(parts), COUNTS_JOINED)]
            parts = [
                worker_set.submit(None, shards.join_counts, *group, **pruning) for group in groups
            ]
        return shards.join_counts(
            *worker_set.results(parts), max_tokens=max_tokens, survives=survives
        )

    def next_pass(self, vocabulary: Vocabulary, unk_index: int) -> ClusterEpochData:
        """Return an epoch's ids, with the row `unk_index`, or -1, for unknown words.

        `vocabulary` must be a new object whenever it has changed.
        """
        if self._version is None or self._version != self._current_version():
            self._read, self._numbered = [], None
        numbered = self._numbered
        if numbered is None or numbered[0] is not vocabulary or numbered[1] != unk_index:
            parts = self._in_rows(vocabulary, unk_index)
            sizes = self.worker_set.results(
                [self.worker_set.submit(None, _size, ids) for ids in parts]
            )
            ids, sentences, words = np.array([(0, 0, 0), *sizes], np.int64).cumsum(axis=0).T
            data = ClusterEpochData(parts, ids, int(sentences[-1]), int(words[-1]))
            numbered = self._numbered = vocabulary, unk_index, data
        return numbered[2]

    def _saved_in_rows(
        self, saved: EncodedCorpus, vocabulary: Vocabulary, unk_index: int
    ) -> list[Future]:
        worker_set, self._version = self.worker_set, self._current_version()
        rows = worker_set.send(0, saved.tokens.rows_in(vocabulary))
        each = -(-saved.words // (len(worker_set) * SAVED_SHARD_IDS)) or 1  # shards for a replica
        cuts = [
            saved.words * i // (each * len(worker_set)) for i in range(each * len(worker_set) + 1)
        ]
        # By its path, because the scheduler unpickles every task, and may not see the file.
        values = {"path": saved.path, "checksum": saved.checksum, "unk_index": unk_index}
        return [
            worker_set.submit(i // each, shards.saved_in_rows, rows, span=span, **values)
            for i, span in enumerate(pairwise(cuts))
        ]

    def _in_rows(self, vocabulary: Vocabulary, unk_index: int) -> list[Future]:
        """Return the futures of the shards, with ids that refer to vocabulary rows."""
        if saved := self.source._encoded_corpus:
            return self._saved_in_rows(saved, vocabulary, unk_index)
        worker_set = self.worker_set
        if not self._read:
            self._start_reading()
        read, self._read = self._read, []  # so that Dask frees each shard once it is numbered
        sent = worker_set.send(0, shards.Numbering(vocabulary, unk_index))
        return [
            worker_set.submit(replica, shards.shard_in_rows, shard, sent) for replica, shard in read
        ]

    def _start_reading(self) -> None:
        worker_set, source = self.worker_set, self.source
        self._version = self._current_version()
        if source._is_text:
            self._read = [
                (
                    replica,
                    worker_set.submit(
                        replica, shards.read_shard, source=text, threads=worker_set.threads
                    ),
                )
                for replica, texts in enumerate(source._shards(len(worker_set)))
                for text in texts
            ]
        else:
            bag: Any = source._sentences
            read = dask.delayed(shards.read_partition, pure=False)
            futures = worker_set.client.compute([read(partition) for partition in bag.to_delayed()])
            self._read = [(i * len(worker_set) // len(futures), it) for i, it in enumerate(futures)]

    def _current_version(self) -> Hashable | None:
        return "a bag" if self.is_bag else self.source.version()


def _size(ids: Ids) -> tuple[int, int, int]:
    return len(ids), *measure_ids(ids)
