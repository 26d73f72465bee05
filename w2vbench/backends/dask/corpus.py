"""A corpus whose ids stay on the workers."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import dask
import dask.bag
import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import measure_ids
from w2vbench._runtime.arrays import Vocabulary
from w2vbench.backends.dask import shards
from w2vbench.backends.dask.text import split_text
from w2vbench.backends.dask.workers import Crew, Future
from w2vbench.corpus.counting import Counts, Survives
from w2vbench.corpus.encoded import EncodedCorpus, EncodedSource
from w2vbench.corpus.sources import SentenceSource, Source, TextSource

COUNTS_JOINED = 8  # by one task
SAVED_SHARD_IDS = 16 << 20


@dataclass(frozen=True)
class SpreadPass:
    """The ids of one epoch, which count in rows."""

    shards: list[Future]
    starts: NDArray[np.int64]  # of each shard among all ids, and lastly their end
    sentences: int
    words: int

    def __len__(self) -> int:
        return int(self.starts[-1])

    def piece(self, crew: Crew, start: int, stop: int) -> Future:
        """Return the sentences that start between two places."""
        first = int(self.starts.searchsorted(start, "right")) - 1
        last = int(self.starts.searchsorted(stop))
        shares = [
            (max(start - low, 0) / (high - low or 1), min((stop - low) / (high - low or 1), 1))
            for low, high in pairwise(self.starts[first : last + 1].tolist())
        ]
        return crew.submit(None, shards.cut_piece, *self.shards[first:last], shares=shares)


class ClusterCorpus:
    """Reads files once for as long as they stay the same, and a bag once."""

    def __init__(self, client: Any, source: Source) -> None:
        self.is_bag = isinstance(getattr(source, "sentences", None), dask.bag.Bag)
        if not (self.is_bag or isinstance(source, TextSource)):
            raise TypeError(
                "with a client, the corpus must be files or a Dask bag of sentences; "
                "`dask.bag.from_sequence` makes one from a list"
            )
        self.source, self.crew = source, Crew(client)
        self._read: list[tuple[int, Future]] = []  # each shard, with its lane
        self._version: Hashable | None = None
        self._numbered: tuple[Vocabulary, int, SpreadPass] | None = None

    def count(self, most_tokens: int | None, survives: Survives | None) -> Counts:
        crew, pruning = self.crew, {"most_tokens": most_tokens, "survives": survives}
        self._start_reading()
        parts = [crew.submit(None, shards.count_shard, shard) for _, shard in self._read]
        while len(parts) > COUNTS_JOINED:
            groups = [parts[i : i + COUNTS_JOINED] for i in range(0, len(parts), COUNTS_JOINED)]
            parts = [crew.submit(None, shards.join_counts, *group, **pruning) for group in groups]
        return shards.join_counts(*crew.results(parts), most_tokens=most_tokens, survives=survives)

    def next_pass(self, vocabulary: Vocabulary, stand_in: int) -> SpreadPass:
        """Return an epoch's ids, with the row `stand_in`, or -1, for unknown words.

        `vocabulary` must be a new object whenever it has changed.
        """
        if self._version is None or self._version != self._current_version():
            self._read, self._numbered = [], None
        numbered = self._numbered
        if numbered is None or numbered[0] is not vocabulary or numbered[1] != stand_in:
            parts = self._in_rows(vocabulary, stand_in)
            sizes = self.crew.results([self.crew.submit(None, _size, ids) for ids in parts])
            ids, sentences, words = np.array([(0, 0, 0), *sizes], np.int64).cumsum(axis=0).T
            data = SpreadPass(parts, ids, int(sentences[-1]), int(words[-1]))
            numbered = self._numbered = vocabulary, stand_in, data
        return numbered[2]

    def _saved_in_rows(
        self, saved: EncodedCorpus, vocabulary: Vocabulary, stand_in: int
    ) -> list[Future]:
        crew, self._version = self.crew, self._current_version()
        rows = crew.send(0, saved.tokens.rows_in(vocabulary))
        each = -(-saved.words // (len(crew) * SAVED_SHARD_IDS)) or 1  # shards for a lane
        cuts = [saved.words * i // (each * len(crew)) for i in range(each * len(crew) + 1)]
        # By its path, because the scheduler unpickles every task, and may not see the file.
        values = {"path": saved.path, "checksum": saved.checksum, "stand_in": stand_in}
        return [
            crew.submit(i // each, shards.saved_in_rows, rows, span=span, **values)
            for i, span in enumerate(pairwise(cuts))
        ]

    def _in_rows(self, vocabulary: Vocabulary, stand_in: int) -> list[Future]:
        if isinstance(self.source, EncodedSource):
            return self._saved_in_rows(self.source.encoded, vocabulary, stand_in)
        crew = self.crew
        if not self._read:
            self._start_reading()
        read, self._read = self._read, []  # so that Dask frees each shard once it is numbered
        sent = crew.send(0, shards.Numbering(vocabulary, stand_in))
        return [crew.submit(lane, shards.shard_in_rows, shard, sent) for lane, shard in read]

    def _start_reading(self) -> None:
        crew, source = self.crew, self.source
        self._version = self._current_version()
        if isinstance(source, TextSource):
            self._read = [
                (lane, crew.submit(lane, shards.read_shard, source=text, threads=crew.threads))
                for lane, texts in enumerate(split_text(source, len(crew)))
                for text in texts
            ]
        else:
            assert isinstance(source, SentenceSource)
            bag: Any = source.sentences
            read = dask.delayed(shards.read_partition, pure=False)
            futures = crew.client.compute([read(partition) for partition in bag.to_delayed()])
            self._read = [(i * len(crew) // len(futures), it) for i, it in enumerate(futures)]

    def _current_version(self) -> Hashable | None:
        return "a bag" if self.is_bag else self.source.version(0)


def _size(ids: Any) -> tuple[int, int, int]:
    return len(ids), *measure_ids(ids)
