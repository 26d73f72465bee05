"""The CPU backend: picks the trainer, the number of threads and the size of a job."""

from collections.abc import Generator

from w2vbench._runtime.machine import kernels, thread_count
from w2vbench.backends.cpu.sampling import train_hogwild, train_synchronous
from w2vbench.backends.cpu.softmax import plan_batches, train_batches
from w2vbench.backends.local import LocalBackend
from w2vbench.training.approximations import choose_approximations
from w2vbench.training.epoch import JobFeed
from w2vbench.training.jobs import LARGEST_JOB, job_size_near
from w2vbench.training.task import JobResult, TrainingTask

JOBS_PER_THREAD = 8
MIXED_JOBS = 64  # the minimum number of jobs in an epoch that mixes their order
SYNC_ROUNDS = 128  # the minimum in an epoch; shorter rounds merge sooner, but cost more
WORDS_PER_REPLICA = 250_000  # with fewer, frequent rows would get too few steps
WORDS_PER_THREAD = 30_000  # with fewer, another thread would only add to the noise


class CpuBackend(LocalBackend):
    """Trains the model's own arrays in place, on threads."""

    def train_jobs(self, task: TrainingTask, feed: JobFeed) -> Generator[JobResult, None, None]:
        """Train the jobs of one epoch, and yield the result of each."""
        return train_on_threads(task, feed)

    def close(self) -> None:
        """Do nothing, since the CPU keeps no copy of the weights."""


def train_on_threads(task: TrainingTask, feed: JobFeed) -> Generator[JobResult, None, None]:
    """Train the jobs of one epoch on this machine's cores, and yield the result of each."""
    epoch, words = feed.epoch, feed.words
    threads = thread_count(epoch.workers)
    if epoch.deterministic:  # the result must not depend on the number of cores
        threads = min(max(threads, epoch.workers), kernels("train").REPLICA_LIMIT)
    if task.softmax is not None:
        plan = plan_batches(task, words, threads)
        return train_batches(task, feed.jobs(job_size_near(plan.pool)), plan)

    threads = min(
        threads, 1 + words // (WORDS_PER_REPLICA if epoch.deterministic else WORDS_PER_THREAD)
    )
    is_synchronous = epoch.deterministic and threads > 1
    approximations = choose_approximations(
        task, threads, words, epoch.highest_rate(), is_synchronous
    )
    if is_synchronous:
        longest = max(2 * LARGEST_JOB // threads**2, 4096)  # more replicas need to be merged sooner
        size = max(min(words // (SYNC_ROUNDS * threads), longest), 1)
        return train_synchronous(task, feed.jobs(size), approximations, threads)
    size = LARGEST_JOB
    if threads > 1 or epoch.mixes_jobs:
        size = job_size_near(words // max(JOBS_PER_THREAD * threads, MIXED_JOBS * epoch.mixes_jobs))
    return train_hogwild(task, feed.jobs(size), approximations, threads, epoch.queue_factor)
