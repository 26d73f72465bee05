"""Runs work on threads and hands the results back in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Worker = TypeVar("Worker")

_blas_lock = threading.Lock()
_blas_users: set[object] = set()
_blas_limit = ExitStack()


def bounded_imap(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], max_pending: int
) -> Iterator[Result]:
    """Like `pool.map`, but lazy: item n + `max_pending` starts only once result n has been used."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        if len(pending) == max_pending:
            yield _result(pending.popleft())
        pending.append(pool.submit(function, item))
    while pending:
        yield _result(pending.popleft())


@contextmanager
def worker_pool(
    workers: Sequence[Worker],
    function: Callable[[Worker, Item], Result],
    stop: Callable[[Worker], object],
    max_pending: int,
) -> Iterator[Callable[[Iterable[Item]], Iterator[Result]]]:
    """Start a thread for each worker, and yield a function that maps items to results in order.

    Each item goes to `function(worker, item)` with whichever worker is free. At the end of the
    block, `stop` is called on every worker, and the threads are joined.
    """
    idle = list(workers)

    def work(item: Item) -> Result:
        worker = idle.pop()
        try:
            return function(worker, item)
        finally:
            idle.append(worker)

    pool = ThreadPoolExecutor(len(workers), "w2vbench-train")
    try:
        yield lambda items: bounded_imap(pool, work, items, max_pending)
    finally:
        for worker in workers:
            stop(worker)
        pool.shutdown(cancel_futures=True)


def parallel_for(
    workers: Sequence[Worker], function: Callable[[Worker, Item], object], items: Sequence[Item]
) -> None:
    """Call `function(worker, item)` for every item, with whichever worker is free.

    The first worker runs on the calling thread. This pays even for work of under a millisecond,
    because the other threads are reused, and one that has not started is not waited for.
    """
    left = deque(items)

    def work(worker: Worker) -> None:
        while left:
            try:
                item = left.popleft()
            except IndexError:
                return
            function(worker, item)

    helpers = []
    try:
        with suppress(RuntimeError):  # no thread can start while the interpreter exits
            for worker in workers[1:]:
                helpers.append(_helpers().submit(work, worker))
        work(workers[0])
    finally:
        left.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def in_background(function: Callable[[], object]) -> None:
    """Run a function on another thread, and do not wait. While Python exits, run it on this one."""
    try:
        _helpers().submit(function)
    except RuntimeError:
        function()


@cache
def _helpers() -> Executor:
    return ThreadPoolExecutor(os.cpu_count(), "w2vbench")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread during the block, so that it adds no threads to ours.

    The limit applies to the whole process, so it is lifted only when the last such block ends.
    """
    user = object()
    try:
        with _blas_lock:
            _blas_users.add(user)
            if len(_blas_users) == 1:
                _blas_limit.enter_context(_blas().limit(limits=1))
        yield
    finally:
        with _blas_lock:
            _blas_users.discard(user)
            if not _blas_users:
                _blas_limit.close()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # only libraries that are loaded are found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _forget_other_threads() -> None:
    """Reset the pool and the BLAS limit in a forked child, which has lost the other threads."""
    _helpers.cache_clear()
    _blas_users.clear()
    _blas_limit.close()
    _blas_lock.release()


os.register_at_fork(
    before=_blas_lock.acquire,
    after_in_parent=_blas_lock.release,
    after_in_child=_forget_other_threads,
)


def _result(future: Future[Result]) -> Result:
    # Short waits, because not every kind of interrupt wakes a thread that waits on a lock.
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()
