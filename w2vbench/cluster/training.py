"""Epochs as graphs of Dask tasks."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from functools import partial
from operator import add
from typing import Any

import numpy as np

from w2vbench.arrays import Floats
from w2vbench.backends.task import TrainingTask
from w2vbench.cluster import lanes
from w2vbench.cluster.corpus import SpreadPass
from w2vbench.cluster.crew import Crew, Future
from w2vbench.cluster.merging import merge
from w2vbench.cluster.rounds import Round, lanes_for, plan_rounds
from w2vbench.cluster.usage import Usage
from w2vbench.engine.corpus import Pass
from w2vbench.engine.training import Epoch, Totals, progress_of

BLOCK_BYTES = 32 << 20
MOST_BLOCKS = 16  # each adds three tasks to each lane's round
ROUNDS_PER_LEG = 32
ROUNDS_AHEAD = 2  # that Dask is told of; it would prepare any number, and fill its memory


class Trainer:
    """Trains the epochs of one call.

    The weights come back after each leg of rounds, so an interrupt leaves them as they were then.
    They are sent anew at least once in so many rounds, because Dask redoes the work that a lost
    worker held from there on.
    """

    def __init__(self, crew: Crew) -> None:
        self._crew = crew
        self._blocks: list[Future] = []  # the weights, after the last round that was submitted
        self._rounds_since_sent = 0

    def forget_weights(self) -> None:
        """Note that the model's weights may have changed."""
        self._blocks = []

    def train_epoch(
        self,
        task: TrainingTask,
        data: SpreadPass,
        epoch: Epoch,
        epochs: int,
        report: Callable[[Totals], None],
    ) -> Totals:
        """Train one of so many `epochs`. `report` is called after each round."""
        crew, totals, tables = self._crew, Totals(), task.tables()
        if not data.words:
            return totals
        if not epoch.deterministic:  # the result depends on the number of lanes
            crew.muster()
        # The rate follows what `train` was told to expect, of which the corpus is this share.
        size = data.sentences, data.words
        share = progress_of(Pass((), text_size=size), epoch, Totals(*size), True)
        count = lanes_for(len(crew), data.words)
        rounds = plan_rounds(
            len(data),
            count,
            task.skip_gram,
            lambda done: epoch.rate(done * share),
            epochs,
            is_untrained=len(tables) == 1 or not tables[-1].any(),
        )
        blocks = blocks_for(sum(4 * table.size for table in tables), count)
        views = [_parts_of_block(tables, number, blocks) for number in range(blocks)]
        hollow = task.with_tables([np.zeros((len(table), 1), np.float32) for table in tables])
        setup = lanes.Setup(Usage.of(hollow), blocks, crew.threads, epoch.deterministic)
        submit = partial(self._submit, data, crew.send(0, setup), np.random.default_rng(epoch.seed))

        for first in range(0, len(rounds), ROUNDS_PER_LEG):
            leg = rounds[first : first + ROUNDS_PER_LEG]
            self._send_weights(views, len(leg))
            for futures in _ahead(map(submit, leg)):
                for part in crew.results(futures):
                    totals = Totals(*map(add, astuple(totals), astuple(part)))
                totals.progress = share * totals.words / data.words
                report(totals)
            for parts, block in zip(views, crew.results(self._blocks), strict=True):
                for view in parts:
                    view[:], block = block[: len(view)], block[len(view) :]
        return totals

    def _send_weights(self, views: list[list[Floats]], rounds: int) -> None:
        self._rounds_since_sent += rounds
        if len(self._blocks) != len(views) or self._rounds_since_sent > ROUNDS_PER_LEG:
            self._blocks = [
                self._crew.send(number, np.concatenate(parts, dtype=np.float32))
                for number, parts in enumerate(views)
            ]
            self._rounds_since_sent = rounds

    def _submit(
        self, data: SpreadPass, setup: Future, random: np.random.Generator, turn: Round
    ) -> list[Future]:
        """Submit a round's tasks, and return the totals of its lanes."""
        submit, numbers = self._crew.submit, range(len(self._blocks))
        seeds = random.integers(1 << 63, size=turn.lanes).tolist()
        plans, counts, totals, changes = [], [], [], []
        for lane, seed in enumerate(seeds):
            piece = data.piece(self._crew, *turn.span(lane))
            plans.append(submit(lane, lanes.plan_piece, setup, piece, seed=seed))
            counts.append(submit(lane, _part, plans[-1], name="counts"))
        all_counts = submit(0, lanes.add_counts, *counts)
        for lane, (plan, seed) in enumerate(zip(plans, seeds, strict=True)):
            needs = [submit(lane, _part, plan, name="needs", block=b) for b in numbers]
            taken = [submit(b, lanes.take_rows, self._blocks[b], needs[b]) for b in numbers]
            trained = submit(
                lane, lanes.train_piece, setup, plan, all_counts, *taken, turn=turn, seed=seed
            )
            totals.append(submit(lane, _part, trained, name="totals"))
            changes.append([submit(lane, _part, trained, name="changes", block=b) for b in numbers])
        self._blocks = [
            submit(b, merge, self._blocks[b], *(own[b] for own in changes), reach=turn.reach)
            for b in numbers
        ]
        return totals


def blocks_for(model_bytes: int, lanes: int) -> int:
    return min(-(-model_bytes // BLOCK_BYTES), lanes, MOST_BLOCKS)


def _parts_of_block(tables: Sequence[Floats], number: int, blocks: int) -> list[Floats]:
    return [table[(number - i * len(table)) % blocks :: blocks] for i, table in enumerate(tables)]


def _ahead(rounds: Iterable[list[Future]]) -> Iterator[list[Future]]:
    pending = deque[list[Future]]()
    for futures in rounds:
        pending.append(futures)
        if len(pending) >= ROUNDS_AHEAD:
            yield pending.popleft()
    yield from pending


def _part(result: Any, name: str, block: int | None = None) -> Any:
    """Take a part out where the result is, so that only the part travels."""
    part = getattr(result, name)
    return part if block is None else part[block]
