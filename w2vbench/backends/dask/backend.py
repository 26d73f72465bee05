"""The Dask backend: submits each epoch as a graph of tasks."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from functools import partial
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np

from w2vbench._runtime.arrays import Floats, Vocabulary
from w2vbench.backends.dask import round_tasks
from w2vbench.backends.dask.corpus import ClusterCorpus, ClusterEpochData
from w2vbench.backends.dask.merging import merge
from w2vbench.backends.dask.rounds import Round, plan_rounds, replicas_for
from w2vbench.backends.dask.usage import Usage
from w2vbench.backends.dask.workers import Future
from w2vbench.corpus.cache import EpochData
from w2vbench.corpus.source import Source
from w2vbench.training.epoch import Epoch, Totals, progress_of
from w2vbench.training.task import TrainingTask

if TYPE_CHECKING:
    from distributed import Client

BLOCK_BYTES = 32 << 20
MAX_BLOCKS = 16  # each adds three tasks to each replica's round
ROUNDS_PER_LEG = 32  # a leg is the rounds between two downloads of the weights to the client
ROUNDS_AHEAD = 2  # rounds that are submitted at a time; with no limit, Dask would fill its memory


class DaskBackend:
    """A `Backend` that trains by local SGD on the workers of a cluster.

    The weights are copied to the model every `ROUNDS_PER_LEG` rounds and after each epoch, so an
    interrupt leaves the last such copy. They are also uploaded again at least that often, because
    Dask recomputes what a lost worker held from the last upload on.
    """

    can_mix_jobs = False  # the rule that merges the workers' changes assumes a linear rate

    def __init__(self, client: Client, source: Source, counted: object) -> None:
        """Use the shards of `counted` again, if that corpus is on the same cluster."""
        if not (isinstance(counted, ClusterCorpus) and counted.worker_set.client is client):
            counted = ClusterCorpus(client, source)
        self._corpus, self._worker_set = counted, counted.worker_set
        self._blocks: list[Future] = []  # the weights, after the last round that was submitted
        self._rounds_since_sent = 0

    def synchronize(self) -> None:
        """Drop the workers' weights, so that the next epoch sends the model's again."""
        self._blocks = []

    def close(self) -> None:
        """Drop the workers' weights. The model already has them."""
        self._blocks = []

    def train_epoch(
        self,
        task: TrainingTask,
        vocabulary: Vocabulary,
        unk_index: int,
        epoch: Epoch,
        report: Callable[[Totals], None],
    ) -> Totals:
        """Train on the whole corpus once, and return the totals. Report them after each round."""
        data = self._corpus.next_pass(vocabulary, unk_index)
        worker_set, totals, tables = self._worker_set, Totals(), task.tables()
        if not data.words:
            return totals
        if not epoch.deterministic:  # the result depends on the number of replicas
            worker_set.refresh()
        # The learning rate follows the totals given to `train`. The corpus is this share of them.
        size = data.sentences, data.words
        share = progress_of(EpochData((), text_size=size), epoch, Totals(*size), True)
        count = replicas_for(len(worker_set), data.words)
        rounds = plan_rounds(
            len(data),
            count,
            task.skip_gram,
            lambda done: epoch.rate(done * share),
            epoch.total_epochs,
            is_untrained=len(tables) == 1 or not tables[-1].any(),
        )
        blocks = blocks_for(sum(4 * table.size for table in tables), count)
        views = [_parts_of_block(tables, number, blocks) for number in range(blocks)]
        light_task = task.with_tables([np.zeros((len(table), 1), np.float32) for table in tables])
        setup = round_tasks.Setup(
            Usage.of(light_task), blocks, worker_set.threads, epoch.deterministic
        )
        submit = partial(
            self._submit, data, worker_set.send(0, setup), np.random.default_rng(epoch.seed)
        )

        for first in range(0, len(rounds), ROUNDS_PER_LEG):
            leg = rounds[first : first + ROUNDS_PER_LEG]
            self._send_weights(views, len(leg))
            for futures in _ahead(map(submit, leg)):
                for part in worker_set.results(futures):
                    totals = Totals(*map(add, astuple(totals), astuple(part)))
                totals.progress = share * totals.words / data.words
                report(totals)
            for parts, block in zip(views, worker_set.results(self._blocks), strict=True):
                for view in parts:
                    view[:], block = block[: len(view)], block[len(view) :]
        return totals

    def _send_weights(self, views: list[list[Floats]], rounds: int) -> None:
        """Upload the weights, unless the workers' copy may serve for `rounds` more rounds."""
        self._rounds_since_sent += rounds
        if len(self._blocks) != len(views) or self._rounds_since_sent > ROUNDS_PER_LEG:
            self._blocks = [
                self._worker_set.send(number, np.concatenate(parts, dtype=np.float32))
                for number, parts in enumerate(views)
            ]
            self._rounds_since_sent = rounds

    def _submit(
        self, data: ClusterEpochData, setup: Future, random: np.random.Generator, sync_round: Round
    ) -> list[Future]:
        """Submit a round's tasks, and return the futures of its replicas' totals."""
        submit, numbers = self._worker_set.submit, range(len(self._blocks))
        seeds = random.integers(1 << 63, size=sync_round.replicas).tolist()
        plans, counts, totals, changes = [], [], [], []
        for replica, seed in enumerate(seeds):
            piece = data.piece(self._worker_set, *sync_round.span(replica))
            plans.append(submit(replica, round_tasks.plan_piece, setup, piece, seed=seed))
            counts.append(submit(replica, _part, plans[-1], name="counts"))
        all_counts = submit(0, round_tasks.add_counts, *counts)
        for replica, (plan, seed) in enumerate(zip(plans, seeds, strict=True)):
            needs = [submit(replica, _part, plan, name="needs", block=b) for b in numbers]
            taken = [submit(b, round_tasks.take_rows, self._blocks[b], needs[b]) for b in numbers]
            trained = submit(
                replica,
                round_tasks.train_piece,
                setup,
                plan,
                all_counts,
                *taken,
                sync_round=sync_round,
                seed=seed,
            )
            totals.append(submit(replica, _part, trained, name="totals"))
            changes.append(
                [submit(replica, _part, trained, name="changes", block=b) for b in numbers]
            )
        self._blocks = [
            submit(
                b,
                merge,
                self._blocks[b],
                *(own[b] for own in changes),
                max_merge_gain=sync_round.max_merge_gain,
            )
            for b in numbers
        ]
        return totals


def blocks_for(model_bytes: int, replicas: int) -> int:
    """Return the number of blocks into which the weights are split among the workers."""
    return min(-(-model_bytes // BLOCK_BYTES), replicas, MAX_BLOCKS)


def _parts_of_block(tables: Sequence[Floats], number: int, blocks: int) -> list[Floats]:
    """Return a view of each table's rows in one block. `round_tasks.py` gives the layout."""
    return [table[(number - i * len(table)) % blocks :: blocks] for i, table in enumerate(tables)]


def _ahead(rounds: Iterable[list[Future]]) -> Iterator[list[Future]]:
    """Yield each round's futures, while keeping `ROUNDS_AHEAD` rounds submitted."""
    pending = deque[list[Future]]()
    for futures in rounds:
        pending.append(futures)
        if len(pending) >= ROUNDS_AHEAD:
            yield pending.popleft()
    yield from pending


def _part(result: Any, name: str, block: int | None = None) -> Any:
    """Return a field of a result, or one block of it. As a task, this sends only that part."""
    part = getattr(result, name)
    return part if block is None else part[block]
