"""Assigns replicas to Dask's workers, and submits their tasks."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import distributed
import numpy as np

Future = Any  # a distributed.Future

WAIT_FOR_WORKER = 120  # seconds
WATCH_EVERY = 5  # seconds


def check_client(client: object) -> None:
    """Raise `TypeError` unless the value is a synchronous Dask client."""
    if not isinstance(client, distributed.Client) or client.asynchronous:
        raise TypeError(f"client must be a synchronous dask.distributed.Client, not {client!r:.60}")


def wait_for_worker(client: distributed.Client) -> dict[str, int]:
    """Wait until there is a worker, and return each worker's number of threads by its address."""
    if client.status in ("closing", "closed"):
        raise RuntimeError("the Dask client is closed; set `model.client` to a new one, or to None")
    if not (threads := client.nthreads()):
        try:
            client.wait_for_workers(1, timeout=WAIT_FOR_WORKER)
        except (asyncio.TimeoutError, TimeoutError):
            problem = f"has had no worker for {WAIT_FOR_WORKER} s"
            raise RuntimeError(f"the scheduler at {client.scheduler.address} {problem}") from None
        return wait_for_worker(client)
    return threads


class WorkerSet:
    """Assigns each replica to a worker. Dask may still run a task on any other."""

    def __init__(self, client: distributed.Client) -> None:
        self.client = client
        self._addresses: list[str] = []
        self.refresh()

    def __len__(self) -> int:
        return len(self._addresses)

    def refresh(self) -> None:
        """Assign one replica to each present worker. Workers that stay keep their numbers."""
        threads = wait_for_worker(self.client)
        newcomers = sorted(threads.keys() - set(self._addresses), reverse=True)
        addresses = [
            address if address in threads else newcomers.pop() if newcomers else None
            for address in self._addresses
        ]
        self._addresses = [*filter(None, addresses), *reversed(newcomers)]
        self.threads = min(threads.values())  # a round takes as long as its slowest replica

    def submit(
        self, replica: int | None, function: Callable[..., Any], *futures: Future, **values: Any
    ) -> Future:
        """Start `function(*results, **values)` on the replica's worker, or near its inputs."""
        address = None if replica is None else [self._addresses[replica % len(self)]]
        # Bound here, because Dask would search each value, item by item, for futures and tasks.
        return self.client.submit(
            partial(_run, partial(function, **values)),
            *futures,
            key=f"w2vbench-{function.__name__.strip('_').replace('_', '-')}-{uuid4().hex}",
            workers=address,
            allow_other_workers=address is not None,
        )

    def send(self, replica: int, value: Any) -> Future:
        """Put a value on the cluster. Unlike a scattered one, it outlives its worker."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self.submit(replica, _sent, value=value)

    def results(self, futures: Sequence[Future]) -> list[Any]:
        """Wait for the futures, but not for ever on a cluster that has lost every worker."""
        for future in futures:
            while not future.done():
                with suppress(asyncio.TimeoutError, TimeoutError):
                    future.exception(timeout=WATCH_EVERY)
                    break
                wait_for_worker(self.client)
        return self.client.gather(futures)


def _run(function: Callable[..., Any], *results: Any) -> Any:
    return function(*map(_aligned, results))


def _aligned(result: Any) -> Any:
    """Return a task's result with its arrays aligned in memory, also those in named tuples.

    An array from another worker is a view of its message, and may be too unaligned for a kernel.
    """
    if hasattr(result, "_fields"):
        return result._make(map(_aligned, result))
    return np.require(result, requirements="A") if isinstance(result, np.ndarray) else result


def _sent(value: Any) -> Any:
    return value
