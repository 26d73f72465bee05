"""The CUDA backend: picks the trainer and the number of warps, and keeps the weights on the GPU."""

from collections.abc import Generator

from w2vbench._runtime.machine import thread_count
from w2vbench.backends.cpu.softmax import plan_batches
from w2vbench.backends.cuda.concurrency import choose_job_size, choose_warps
from w2vbench.backends.cuda.device_state import DeviceState
from w2vbench.backends.cuda.sampling import train_on_warps
from w2vbench.backends.cuda.softmax import train_batches_on_gpu
from w2vbench.backends.devices import check_device_options
from w2vbench.backends.local import LocalBackend
from w2vbench.corpus.cache import Corpus
from w2vbench.training.approximations import choose_group_size
from w2vbench.training.epoch import JobFeed
from w2vbench.training.jobs import job_size_near
from w2vbench.training.task import JobResult, TrainingTask


class CudaBackend(LocalBackend):
    """Trains a copy of the weights on the GPU, where they and the corpus stay between epochs."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__(corpus)
        self._state = DeviceState(keeps_weights=True)

    def train_jobs(self, task: TrainingTask, feed: JobFeed) -> Generator[JobResult, None, None]:
        """Train the jobs of one epoch, and yield the result of each."""
        epoch, words, state = feed.epoch, feed.words, self._state
        hs, softmax = task.tree is not None, task.softmax is not None
        check_device_options("cuda", hs, softmax, epoch.deterministic)
        if softmax:
            plan = plan_batches(task, words, thread_count(epoch.workers))
            return train_batches_on_gpu(task, feed.jobs(job_size_near(plan.pool)), plan, state)
        rate = epoch.highest_rate()
        warps, group = choose_warps(task, words, rate), choose_group_size(task, rate)
        sent = state.send(feed.measured_jobs(choose_job_size(task, warps)), feed.data.stored)
        return train_on_warps(task, feed.with_rates(sent), warps, group, state)

    def synchronize(self) -> None:
        """Copy the weights to the host, so that user code may change them or the corpus."""
        self._state.sync_to_host()
        super().synchronize()

    def close(self) -> None:
        """Copy the weights to the host, and free the GPU's memory."""
        self._state.sync_to_host()
