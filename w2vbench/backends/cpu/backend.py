"""The CPU backend: picks the trainer, the number of threads and the size of a job."""

from collections.abc import Generator

from w2vbench._runtime.machine import kernels, thread_count
from w2vbench.backends.cpu.sampling import train_in_lockstep, train_jobs
from w2vbench.backends.cpu.softmax import plan_batches, train_batches
from w2vbench.backends.local import LocalBackend
from w2vbench.training.approximations import choose_shortcuts
from w2vbench.training.epoch import JobFeed
from w2vbench.training.jobs import LARGEST_JOB, job_size_near
from w2vbench.training.task import JobResult, TrainingTask

JOBS_PER_THREAD = 8
MIXED_JOBS = 64  # at least, in an epoch that mixes them
LOCKSTEP_ROUNDS = 128  # at least, in an epoch; a short one is merged sooner, a long one costs less
WORDS_PER_LANE = 250_000  # on fewer, frequent rows would get too few steps in lockstep
WORDS_PER_THREAD = 30_000  # on fewer, another thread would only add to the noise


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
        threads = min(max(threads, epoch.workers), kernels("train").MOST_SIDE_BY_SIDE)
    if task.softmax is not None:
        plan = plan_batches(task, words, threads)
        return train_batches(task, feed.jobs(job_size_near(plan.pool)), plan)

    threads = min(
        threads, 1 + words // (WORDS_PER_LANE if epoch.deterministic else WORDS_PER_THREAD)
    )
    in_lockstep = epoch.deterministic and threads > 1
    shortcuts = choose_shortcuts(task, threads, words, epoch.highest_rate(), in_lockstep)
    if in_lockstep:
        longest = max(2 * LARGEST_JOB // threads**2, 4096)  # more lanes need to be merged sooner
        size = max(min(words // (LOCKSTEP_ROUNDS * threads), longest), 1)
        return train_in_lockstep(task, feed.jobs(size), shortcuts, threads)
    size = LARGEST_JOB
    if threads > 1 or epoch.mixes_jobs:
        size = job_size_near(words // max(JOBS_PER_THREAD * threads, MIXED_JOBS * epoch.mixes_jobs))
    return train_jobs(task, feed.jobs(size), shortcuts, threads, epoch.queue_factor)
