"""The `Backend` interface, and the function that picks an implementation of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from w2vbench._runtime.arrays import Vocabulary
from w2vbench.corpus.cache import Corpus
from w2vbench.corpus.source import Source
from w2vbench.training.epoch import Epoch, Totals
from w2vbench.training.task import TrainingTask

if TYPE_CHECKING:
    from distributed import Client

    from w2vbench.backends.dask.corpus import ClusterCorpus


class Backend(Protocol):
    """Trains on one corpus, for the epochs of one call of `train`.

    A backend may keep the weights and the corpus elsewhere between epochs. So the model's own
    arrays are current only after `synchronize` or `close`.
    """

    can_mix_jobs: bool
    """Whether `Epoch.mixes_jobs` may be set, and the learning rate may fall along a curve."""

    def train_epoch(
        self,
        task: TrainingTask,
        vocabulary: Vocabulary,
        unk_index: int,
        epoch: Epoch,
        report: Callable[[Totals], None],
    ) -> Totals:
        """Train on the whole corpus once, and return the totals.

        Parameters
        ----------
        task : TrainingTask
            The weights to update, and the settings of the model.
        vocabulary : Vocabulary
            Each word's row. It must be a new object whenever it has changed.
        unk_index : int
            The row that unknown words train, or -1 to skip them.
        epoch : Epoch
            The learning rate, the seed and the number of threads.
        report : callable
            Called on the calling thread with the totals so far.
        """

    def synchronize(self) -> None:
        """Update the model's weights before user code runs, which may change them or the corpus."""

    def close(self) -> None:
        """Update the model's weights, and free the backend's copies of them."""


def open_backend(
    source: Source, device: str, client: Client | None, counted: Corpus | ClusterCorpus | None
) -> Backend:
    """Return the backend for a device or a Dask client. Only that backend is imported.

    `counted` is the corpus from which the vocabulary was built. Its cached ids are used again if
    it has the same source.
    """
    if counted is not None and not source._is_same(counted.source):
        counted = None
    if client is not None:
        from w2vbench.backends.dask.backend import DaskBackend

        return DaskBackend(client, source, counted)
    corpus = counted if isinstance(counted, Corpus) else Corpus(source)
    if device == "cuda":
        from w2vbench.backends.cuda.backend import CudaBackend

        return CudaBackend(corpus)
    from w2vbench.backends.cpu.backend import CpuBackend

    return CpuBackend(corpus)
