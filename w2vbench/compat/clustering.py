"""What a `Word2Vec` does otherwise when it has a Dask client."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from w2vbench.backends.task import TrainingTask
from w2vbench.compat.building import Building
from w2vbench.compat.corpora import Sentences, source_of
from w2vbench.compat.keyedvectors.storage import unknown_row
from w2vbench.compat.training import Run, is_overridden
from w2vbench.compat.vocabulary import TrimRule
from w2vbench.engine.corpus import Corpus
from w2vbench.engine.corpus_files import CorpusPaths
from w2vbench.engine.saved_corpus import EncodedSource
from w2vbench.engine.sources import Source
from w2vbench.engine.training import Epoch, Totals

if TYPE_CHECKING:
    from w2vbench.cluster.corpus import ClusterCorpus


class Clustering(Building):
    @property
    def client(self) -> Any:
        """The `dask.distributed.Client` whose workers count and train, or None. It is not saved."""
        return self._unsaved.client

    @client.setter
    def client(self, client: Any) -> None:
        if client is not None:
            from w2vbench.cluster.crew import check_client

            check_client(client)
        self._unsaved.client, self._unsaved.counted = client, None

    def scan_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: CorpusPaths | None = None,
        progress_per: int = 10000,
        workers: int | None = None,
        trim_rule: TrimRule | None = None,
        *,
        encoding: str | None = None,
    ) -> tuple[int, int]:
        """Count a corpus into `raw_vocab`. Return its numbers of words and of sentences."""
        if self.client is not None and not is_overridden(self, "_scan_vocab"):
            source = source_of(corpus_iterable, corpus_file, encoding or self.encoding)
            corpus = self._cluster_corpus(source)
            if not isinstance(source, EncodedSource):  # which has its counts
                counts = corpus.count(self.max_vocab_size)
                self.raw_vocab = defaultdict(int, counts.by_token)
                # Between two calls, what a bag reads may change; of a file, we would know.
                is_kept = self._unsaved.is_one_call or not corpus.is_bag
                self._unsaved.counted = corpus if is_kept else None
                return counts.words, counts.sentences
        return super().scan_vocab(
            corpus_iterable, corpus_file, progress_per, workers, trim_rule, encoding=encoding
        )

    def _runs_on(self, source: Source) -> Callable[[int, Sequence[Any]], Run]:
        """Return what makes a run on this source, from its queue factor and callbacks."""
        counted, self._unsaved.counted = self._unsaved.counted, None
        if counted is not None and counted.source != source:
            counted = None
        if self.client is None:
            return partial(Run, self, counted or Corpus(source), self._unsaved.tasks)
        if counted is None or isinstance(counted, Corpus):
            counted = self._cluster_corpus(source)
        return partial(ClusterRun, self, counted, self._unsaved.tasks)

    def _cluster_corpus(self, source: Source) -> ClusterCorpus:
        from w2vbench.cluster.corpus import ClusterCorpus

        if self.softmax or self.device != "cpu":
            option = "softmax=True" if self.softmax else f"device={self.device!r}"
            raise ValueError(f"{option} trains on one machine only; leave out `client`")
        return ClusterCorpus(self.client, source)


@dataclass
class ClusterRun(Run):
    corpus: Any  # a ClusterCorpus

    def _train_pass(
        self, task: TrainingTask, epoch: Epoch, is_last: bool, report: Callable[[Totals], None]
    ) -> Totals:
        from w2vbench.cluster.training import train_epoch

        data = self.corpus.next_pass(self._current_vocabulary(), unknown_row(self.model.wv))
        return train_epoch(self.corpus.crew, task, data, epoch, self.model.epochs, report)
