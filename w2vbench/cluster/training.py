"""One epoch as a graph of Dask tasks."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from operator import add
from typing import Any

import numpy as np

from w2vbench.arrays import Floats
from w2vbench.backends.task import TrainingTask
from w2vbench.backports import zip
from w2vbench.cluster import lanes
from w2vbench.cluster.corpus import SpreadPass
from w2vbench.cluster.crew import Crew, Future
from w2vbench.cluster.merging import merge
from w2vbench.cluster.rounds import Round, lanes_for, plan_rounds
from w2vbench.cluster.usage import Usage
from w2vbench.engine.corpus import Pass
from w2vbench.engine.training import Epoch, Totals, _progress

BLOCK_BYTES = 32 << 20
MOST_BLOCKS = 16  # each adds three tasks to each lane's round
ROUNDS_PER_LEG = 32
ROUNDS_AHEAD = 2  # that Dask is told of; it would prepare any number, and fill its memory


def train_epoch(
    crew: Crew,
    task: TrainingTask,
    data: SpreadPass,
    epoch: Epoch,
    epochs: int,
    report: Callable[[Totals], None],
) -> Totals:
    """Train one of so many `epochs`. `report` is called after each round.

    The weights go out and come back for each leg of rounds. Dask redoes the work that a lost worker
    held from the start of the leg, and an interrupt leaves the weights as they were then.
    """
    totals, tables = Totals(), task.tables()
    if not data.words:
        return totals
    if not epoch.deterministic:  # the result depends on the number of lanes
        crew.muster()
    whole = Pass((), text_size=(data.sentences, data.words))
    # Of what `train` was told to expect, which the rate follows.
    share = _progress(whole, epoch, Totals(data.sentences, data.words), True)

    def rate(done: float) -> float:
        return epoch.rate(done * share)

    count = lanes_for(len(crew), data.words)
    is_untrained = len(tables) == 1 or not tables[-1].any()
    rounds = plan_rounds(len(data), count, task.skip_gram, rate, epochs, is_untrained)
    blocks = blocks_for(sum(4 * table.size for table in tables), count)
    hollow = task.with_tables([np.zeros((len(table), 1), np.float32) for table in tables])
    setup = lanes.Setup(Usage.of(hollow), blocks, crew.threads, epoch.deterministic)
    graph = _Graph(crew, data, crew.send(0, setup), count, np.random.default_rng(epoch.seed), [])
    views = [_parts_of_block(tables, number, blocks) for number in range(blocks)]
    for first in range(0, len(rounds), ROUNDS_PER_LEG):
        graph.blocks = [
            crew.send(number, np.concatenate(parts, dtype=np.float32))
            for number, parts in enumerate(views)
        ]
        for futures in _ahead(map(graph.add_round, rounds[first : first + ROUNDS_PER_LEG])):
            for part in crew.results(futures):
                totals = Totals(*map(add, astuple(totals), astuple(part)))
            totals.progress = share * totals.words / data.words
            report(totals)
        for parts, block in zip(views, crew.results(graph.blocks), strict=True):
            for view in parts:
                view[:], block = block[: len(view)], block[len(view) :]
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


@dataclass
class _Graph:
    crew: Crew
    data: SpreadPass
    setup: Future
    lanes: int
    random: np.random.Generator
    blocks: list[Future]  # after the last round that was added

    def add_round(self, turn: Round) -> list[Future]:
        """Submit a round's tasks, and return the totals of its lanes."""
        submit, setup, numbers = self.crew.submit, self.setup, range(len(self.blocks))
        seeds = self.random.integers(1 << 63, size=self.lanes).tolist()
        plans, counts, totals, changes = [], [], [], []
        for lane, seed in enumerate(seeds):
            piece = self.data.piece(self.crew, lane, *turn.span(lane))
            plans.append(submit(lane, lanes.plan_piece, setup, piece, seed=seed))
            counts.append(submit(lane, _part, plans[-1], name="counts"))
        all_counts = submit(0, lanes.add_counts, *counts)
        for lane, (plan, seed) in enumerate(zip(plans, seeds, strict=True)):
            needs = [submit(lane, _part, plan, name="needs", block=b) for b in numbers]
            taken = [submit(b, lanes.take_rows, self.blocks[b], needs[b]) for b in numbers]
            trained = submit(
                lane, lanes.train_piece, setup, plan, all_counts, *taken, turn=turn, seed=seed
            )
            totals.append(submit(lane, _part, trained, name="totals"))
            changes.append([submit(lane, _part, trained, name="changes", block=b) for b in numbers])
        self.blocks = [
            submit(b, merge, self.blocks[b], *(own[b] for own in changes)) for b in numbers
        ]
        return totals


def _part(result: Any, name: str, block: int | None = None) -> Any:
    """Take a part out where the result is, so that only the part travels."""
    part = getattr(result, name)
    return part if block is None else part[block]
