"""Runs work on threads and hands the results back in order."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Worker = TypeVar("Worker")


def ordered_map(
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Like `pool.map`, but lazy: item n + `ahead` starts only once result n has been used."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        if len(pending) == ahead:
            yield _result(pending.popleft())
        pending.append(pool.submit(function, item))
    while pending:
        yield _result(pending.popleft())


def with_own_worker(
    workers: Sequence[Worker], function: Callable[[Worker, Item], Result]
) -> Callable[[Item], Result]:
    """Return `function` for up to `len(workers)` threads, each of which keeps to one worker."""
    free, own = list(workers), threading.local()

    def call(item: Item) -> Result:
        if not hasattr(own, "worker"):
            own.worker = free.pop()
        return function(own.worker, item)

    return call


def _result(future: Future[Result]) -> Result:
    # Short waits, because not every kind of interrupt wakes a thread that waits on a lock.
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()
