"""What a `Word2Vec` does otherwise when it has a Dask client."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from gensim.utils import keep_vocab_item

from w2vbench.backends.task import TrainingTask
from w2vbench.compat.building import Building
from w2vbench.compat.checks import is_overridden
from w2vbench.compat.corpora import Sentences, source_of
from w2vbench.compat.keyedvectors.storage import unknown_row
from w2vbench.compat.state import UnsavedSetting
from w2vbench.compat.training import Run
from w2vbench.compat.vocabulary import TrimRule
from w2vbench.engine.corpus import Corpus
from w2vbench.engine.corpus_files import CorpusPaths
from w2vbench.engine.saved_corpus import EncodedSource
from w2vbench.engine.sources import Source
from w2vbench.engine.training import Epoch, Totals

if TYPE_CHECKING:
    from w2vbench.cluster.corpus import ClusterCorpus


def check_client(client: Any) -> Any:
    if client is not None:
        from w2vbench.cluster import crew

        crew.check_client(client)
    return client


class Clustering(Building):
    client = UnsavedSetting(check_client)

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
        if self._unsaved.client is not None and not is_overridden(self, "_scan_vocab"):
            source = source_of(corpus_iterable, corpus_file, encoding or self.encoding)
            corpus = self._cluster_corpus(source, None)
            if not isinstance(source, EncodedSource):  # which has its counts
                survives = partial(keep_vocab_item, trim_rule=trim_rule) if trim_rule else None
                counts = corpus.count(self.max_vocab_size, survives)
                self.raw_vocab = defaultdict(int, counts.by_token)
                # Between two calls, what a bag reads may change; of a file, we would know.
                is_kept = self._unsaved.is_one_call or not corpus.is_bag
                self._unsaved.counted = corpus if is_kept else None
                return counts.words, counts.sentences
        return super().scan_vocab(
            corpus_iterable, corpus_file, progress_per, workers, trim_rule, encoding=encoding
        )

    def _runs_on(self, source: Source) -> Callable[[int, Sequence[Any], bool], Run]:
        """Return what makes a run on this source, from `Run`'s other fields."""
        counted, self._unsaved.counted = self._unsaved.counted, None
        if counted is not None and counted.source != source:
            counted = None
        if self._unsaved.client is None:
            corpus = counted if isinstance(counted, Corpus) else Corpus(source)
            return partial(Run, self, corpus, self._unsaved.tasks)
        return partial(ClusterRun, self, self._cluster_corpus(source, counted), self._unsaved.tasks)

    def _cluster_corpus(self, source: Source, counted: Any) -> ClusterCorpus:
        from w2vbench.cluster.corpus import ClusterCorpus

        client, device = self._unsaved.client, self._unsaved.device
        if self.softmax or device != "cpu":
            option = "softmax=True" if self.softmax else f"device={device!r}"
            raise ValueError(f"{option} trains on one machine only; leave out `client`")
        if isinstance(counted, ClusterCorpus) and counted.crew.client is client:
            return counted
        return ClusterCorpus(client, source)


@dataclass
class ClusterRun(Run):
    corpus: Any  # a ClusterCorpus

    def __post_init__(self) -> None:
        from w2vbench.cluster.training import Trainer

        super().__post_init__()
        self._trainer = Trainer(self.corpus.crew)

    def _file_parts(self) -> int:
        """Return 1, for a linear rate: the rule that merges the workers' changes assumes it."""
        return 1

    def _train_pass(
        self, task: TrainingTask, epoch: Epoch, is_last: bool, report: Callable[[Totals], None]
    ) -> Totals:
        if self.callbacks:
            self._trainer.forget_weights()
        data = self.corpus.next_pass(self._current_vocabulary(), unknown_row(self.model.wv))
        return self._trainer.train_epoch(task, data, epoch, self.model.epochs, report)
