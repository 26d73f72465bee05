"""Measures training on a local Dask cluster beside one process, and projects it to large ones."""

from __future__ import annotations

import argparse
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from distributed import Client, LocalCluster
from gensim.models.callbacks import CallbackAny2Vec
from parity_cases import text_scorer
from timing import seconds

from w2vbench import Word2Vec
from w2vbench.backends.dask.backend import ROUNDS_PER_LEG, blocks_for
from w2vbench.backends.dask.round_tasks import RAREST_NEGATIVE
from w2vbench.backends.dask.rounds import plan_rounds
from w2vbench.backends.dask.workers import WorkerSet
from w2vbench.eval.report import align
from w2vbench.eval.trainers.corpora import write_corpus
from w2vbench.eval.trainers.runner import MODELS

EPOCHS = 5  # the default
PROJECTED_WORDS, PROJECTED_SIZES, PROJECTED_CORES = 100 * 10**9, (300_000, 3_000_000), 32


@contextmanager
def cluster_of(workers: int) -> Iterator[Any]:
    cluster: Any = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=None,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        client.run(lambda: import_module("w2vbench.backends.dask.backend").__name__)
        yield client


class Killer(CallbackAny2Vec):
    """Kills a worker in the second epoch."""

    def __init__(self, client: Any) -> None:
        self.victim = min(client.run(os.getpid).items())[1]
        self.starts: list[float] = []

    def on_epoch_begin(self, model: Any) -> None:
        self.starts.append(time.perf_counter())
        if len(self.starts) == 2:
            delay = (self.starts[1] - self.starts[0]) / 5  # the first epoch has more rounds
            threading.Timer(delay, os.kill, (self.victim, signal.SIGKILL)).start()


def quality(corpus: Path, arguments: argparse.Namespace) -> None:
    score = text_scorer(arguments.data)

    def row(model: str, name: str, seeds: int, **options: Any) -> None:
        settings = {"corpus_file": corpus, **MODELS[model], **options}
        scores = [score(Word2Vec(seed=seed + 1, **settings).wv) for seed in range(seeds)]
        means = (f"{key} {mean(found[key] for found in scores):.3f}" for key in scores[0])
        print(model, name, *means, sep="  ", flush=True)

    for model in arguments.models:
        for workers in arguments.workers:
            if workers == 1:
                row(model, "one machine", arguments.seeds, workers=2)
                continue
            with cluster_of(workers) as client:
                if arguments.part == "kill":
                    row(model, f"{workers} less 1", 1, client=client, callbacks=[Killer(client)])
                else:
                    row(model, f"{workers} workers", arguments.seeds, client=client)


@dataclass(frozen=True)
class Costs:
    words_per_core: float  # a second
    per_byte: float  # seconds of a round that are not training, for each byte sent by a worker
    per_task: float  # seconds


def speed(corpus: Path, arguments: argparse.Namespace) -> None:
    rows = [["model", "2 threads", "2 workers", "ratio", "rounds", "MB a round", "s a round"]]
    with cluster_of(2) as client:
        for model in arguments.models:
            train = partial(Word2Vec, corpus_file=corpus, **MODELS[model])
            local, spread = partial(train, workers=2), partial(train, client=client)
            before = _traffic(client)
            alone, together = seconds(local, spread, repeats=arguments.repeats)
            sent, rounds = (_traffic(client) - before) / arguments.repeats
            figures = f"{alone:.1f} s", f"{together:.1f} s", f"{alone / together:.2f}"
            each = f"{rounds:.0f}", f"{sent / rounds / 1e6:.0f}", f"{together / rounds:.2f}"
            rows.append([model, *figures, *each])
            if MODELS[model]["sg"]:
                words = EPOCHS * Word2Vec().scan_vocab(corpus_file=corpus)[0]
                costs = Costs(
                    words / alone / 2, (together - alone) / sent, _seconds_per_task(client)
                )
                print(costs, *(projection(costs, size) for size in PROJECTED_SIZES), sep="\n")
    print(align(rows, 1))


def _traffic(client: Any) -> Any:
    """Return the bytes that a worker has sent so far, and the rounds."""
    sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    rounds = client.run_on_scheduler(
        lambda dask_scheduler: sum(
            tasks.state_counts["memory"]
            for name, tasks in dask_scheduler.task_prefixes.items()
            if name == "w2vbench-add-counts"
        )
    )
    return np.array([mean(sent.values()), rounds])


def _seconds_per_task(client: Any, tasks: int = 500) -> float:
    worker_set, start = WorkerSet(client), time.perf_counter()
    worker_set.results([worker_set.submit(replica, int) for replica in range(tasks)])
    return (time.perf_counter() - start) / tasks


def projection(costs: Costs, vocabulary: int) -> str:
    """Return the minutes of one skip-gram epoch on Zipfian text, with vectors of 100 values."""
    shares = 1 / np.arange(1, vocabulary + 1)
    shares, noise = shares / shares.sum(), shares**0.75 / (shares**0.75).sum()
    model_bytes = 2 * 400 * vocabulary
    rows = [["machines", "training", "handling", "10 Gbit/s", "100 Gbit/s", "in all"]]
    for machines in (1, 8, 16, 32, 64):
        training = PROJECTED_WORDS / (machines * PROJECTED_CORES * costs.words_per_core)
        rounds = plan_rounds(PROJECTED_WORDS, machines, True, lambda _: 0.025, 1, True)
        blocks, sent, handling = blocks_for(model_bytes, machines), 0.0, 0.0
        for turn in rounds if machines > 1 else ():
            words = turn.span(0)[1] - turn.span(0)[0]
            absent = np.exp(-words * shares)
            undrawn = 1 - np.minimum(5 * words * noise / RAREST_NEGATIVE, 1)
            needed = 400 * (2 - absent - absent * undrawn).sum()
            sent += needed * (1 + machines / blocks) * (machines - 1) / machines
            handling += costs.per_task * machines * (3 * blocks + 5)
        sent += 2 * model_bytes * -(-len(rounds) // ROUNDS_PER_LEG) * (machines > 1)
        handling += costs.per_byte * sent
        network = [sent * 8 / bits for bits in (1e10, 1e11)]
        totals = " / ".join(f"{(training + handling + wait) / 60:.0f}" for wait in network)
        minutes = (f"{time / 60:.1f}" for time in (training, handling, *network))
        rows.append([str(machines), *minutes, totals])
    return align(rows, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora and evaluation sets")
    parser.add_argument("part", choices=["quality", "kill", "speed"])
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 2, 4, 8])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--copies", type=int, default=1, help="of the corpus, in a row")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.txt")
        write_corpus(str(arguments.data / "corpus/wiki17m.txt.xz"), "utf-8", corpus)
        corpus.write_bytes(corpus.read_bytes() * arguments.copies)
        (speed if arguments.part == "speed" else quality)(corpus, arguments)


if __name__ == "__main__":
    main()
