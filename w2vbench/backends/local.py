"""The part of a backend that reads the corpus in this process, which the CPU and CUDA share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator

from w2vbench._runtime.arrays import Vocabulary
from w2vbench._runtime.machine import thread_count
from w2vbench.corpus.cache import Corpus
from w2vbench.training.epoch import Epoch, JobFeed, Totals
from w2vbench.training.task import JobResult, TrainingTask


class LocalBackend(ABC):
    """A `Backend` that cuts each epoch into jobs. A subclass says how jobs are trained."""

    can_mix_jobs = True

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    @abstractmethod
    def train_jobs(self, task: TrainingTask, feed: JobFeed) -> Generator[JobResult, None, None]:
        """Train the jobs of one epoch, and yield the result of each."""

    def train_epoch(
        self,
        task: TrainingTask,
        vocabulary: Vocabulary,
        unk_index: int,
        epoch: Epoch,
        report: Callable[[Totals], None],
    ) -> Totals:
        """Train on the whole corpus once, and return the totals."""
        data = self._corpus.next_pass(vocabulary, thread_count(epoch.workers), epoch.is_last)
        feed = JobFeed(data.with_unk_index(unk_index), task.window, epoch)
        return feed.add_up(self.train_jobs(task, feed), report)

    def synchronize(self) -> None:
        """Note that user code is about to run, and may change the corpus."""
        self._corpus.user_code_ran()
