"""Makes timed runs on the workers of a Dask cluster, one at a time on each host."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask
import distributed

from w2vbench.backends.dask.workers import WorkerSet, wait_for_worker
from w2vbench.eval.trainers.trial import HOST, RESULT, VECTORS, Trial, describe_machine, run_trial
from w2vbench.io.atomic import write_file

RESOURCE = "w2vbench-timing"
PIECE_BYTES = 64 << 20

TrialGroup = dict[Path, Trial]  # runs whose times are compared, by the folders that they go to


class _OneGroupPerWorker(distributed.WorkerPlugin):
    """Limits a worker to one group at a time, so that the other groups go to idle workers."""

    name = RESOURCE
    idempotent = True

    async def setup(self, worker: Any) -> None:
        await worker.set_resources(**{RESOURCE: 1})


class Cluster:
    """A connection to Dask workers that make timed runs."""

    def __init__(self, client: Any) -> None:
        self._client = client
        wait_for_worker(client)
        try:
            machines = list(client.run(describe_machine).values())
        except ImportError as error:
            raise RuntimeError(f"every worker needs w2vbench installed: {error}") from error
        self.machine = {name: _joined([m[name] for m in machines]) for name in machines[0]}
        self.machine["cores"] = min(machine["cores"] for machine in machines)
        client.register_plugin(_OneGroupPerWorker())

    def run(self, groups: list[TrialGroup], announce: Callable[[Path, str], object]) -> None:
        """Fill the folders as `run_trial` would, and call `announce(folder, host)` for each."""
        paths = {trial.corpus for group in groups for trial in group.values()}
        corpora = {path: self._send(path) for path in paths}
        pending = {
            self._client.submit(
                _run_group,
                tuple(group.values()),
                {trial.corpus: corpora[trial.corpus] for trial in group.values()},
                resources={RESOURCE: 1},
                pure=False,
            ): list(group)
            for group in groups
        }
        try:
            for future in distributed.as_completed(list(pending), loop=self._client.loop):
                folders, outputs = pending.pop(future), future.result()
                future.release()
                for folder in folders:  # so that an interrupt cannot leave runs from two hosts
                    (folder / RESULT).unlink(missing_ok=True)
                for folder in folders:
                    _store(outputs.pop(0), folder)
                    announce(folder, (folder / HOST).read_text("utf-8"))
        except (distributed.KilledWorker, CancelledError) as error:
            raise RuntimeError(f"the cluster lost a run: {error}") from error
        finally:
            self._client.cancel(list(pending))

    def _send(self, path: str) -> list[Any]:
        """Send a file to every worker now, so that no transfer disturbs a timing later."""
        worker_set = WorkerSet(self._client)
        with open(path, "rb") as file:
            pieces = iter(lambda: file.read(PIECE_BYTES), b"")
            sent = [worker_set.send(number, piece) for number, piece in enumerate(pieces)]
        # Not `replicate`, which may never end while Dask keeps dropping the spare copies.
        worker_set.results(
            [worker_set.submit(worker, _receive, *sent) for worker in range(len(worker_set))]
        )
        return sent


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect to the Dask scheduler at an address, for the length of a `with` block."""
    with distributed.Client(address, set_as_default=False) as client:
        yield Cluster(client)


def _receive(*pieces: bytes) -> None:
    """Do nothing. Submitting this makes Dask copy the arguments to the worker."""


def _joined(values: list[Any]) -> Any:
    distinct = sorted(set(values))
    return distinct[0] if len(distinct) == 1 else " / ".join(map(str, distinct))


def _store(files: dict[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (HOST, VECTORS, RESULT):  # the last marks the run as finished
        with write_file(folder / name) as file:
            file.write(files[name])


def _run_group(
    trials: tuple[Trial, ...], corpora: dict[str, list[bytes]]
) -> list[dict[str, bytes]]:
    """Make a group's runs on a worker, and return their files. No shared disk is needed."""
    # Dask sets these for its own processes. They would change a trainer's threads and allocator.
    set_by_dask = dask.config.get("distributed.nanny.pre-spawn-environ")
    environment = {name: value for name, value in os.environ.items() if name not in set_by_dask}
    outputs = []
    with distributed.Lock(f"{RESOURCE} {_host()}"), tempfile.TemporaryDirectory() as scratch:
        for path, pieces in corpora.items():
            with Path(scratch, Path(path).name).open("wb") as file:
                file.writelines(pieces)
        for number, trial in enumerate(trials):
            folder, corpus = Path(scratch, str(number)), Path(scratch, Path(trial.corpus).name)
            run_trial(replace(trial, corpus=str(corpus)), folder, environment)
            files = {name: (folder / name).read_bytes() for name in (VECTORS, RESULT)}
            outputs.append(files | {HOST: socket.gethostname().encode()})
    return outputs


def _host() -> str:
    """Return the host's boot id, or else its name. Containers that share cores share that id."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return boot.read_text().strip() if boot.exists() else socket.gethostname()
