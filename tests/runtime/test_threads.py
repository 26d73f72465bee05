import multiprocessing
import threading

import pytest

from w2vbench._runtime import machine
from w2vbench._runtime.threads import parallel_for


def done_by_three_workers():
    """The first two items wait for each other, so a second thread has to run."""
    workers, all_busy = [[], [], []], threading.Barrier(2, timeout=20)

    def note(worker, item):
        if item < 2:
            all_busy.wait()
        worker.append(item)

    parallel_for(workers, note, range(500))
    return workers


def test_each_item_is_done_once_and_each_worker_keeps_the_order():
    workers = done_by_three_workers()
    assert sorted(item for worker in workers for item in worker) == list(range(500))
    assert all(worker == sorted(worker) for worker in workers)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_threads_of_its_own():
    done_by_three_workers()
    child = multiprocessing.get_context("fork").Process(target=done_by_three_workers)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_for([1, 2], lambda worker, item: 1 / (item - 70), range(100))


def test_threads_stay_within_a_containers_quota_and_the_users_cap(monkeypatch, request):
    request.addfinalizer(machine._cores_within_quota.cache_clear)
    machine._cores_within_quota.cache_clear()
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    monkeypatch.setattr("loky.cpu_count", lambda: 3)
    assert [machine.thread_count(workers) for workers in (-1, 2, 8)] == [3, 2, 3]
    monkeypatch.setenv("W2VBENCH_MAX_THREADS", "2")
    assert [machine.thread_count(workers) for workers in (-1, 1, 8)] == [2, 1, 2]
    monkeypatch.setenv("W2VBENCH_MAX_THREADS", "0")
    with pytest.raises(ValueError, match="W2VBENCH_MAX_THREADS"):
        machine.thread_count()
