"""The tasks of one round. Each is a pure function, so Dask may run it again, anywhere.

The rows of all tables are numbered consecutively, and block b of K holds rows b, b + K and so on.
A replica takes from each block the rows that its piece of the corpus needs, and returns those
that it changed.
"""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._encode import FIRST_WORD_ID, count_ids, measure_ids
from w2vbench._exchange import find_changes
from w2vbench._native import alias_table
from w2vbench._runtime.arrays import Ids
from w2vbench.backends.cpu.backend import train_on_threads
from w2vbench.backends.dask.merging import Change, Rows, merge_scales
from w2vbench.backends.dask.rounds import Round
from w2vbench.backends.dask.usage import Usage, WordCounts
from w2vbench.corpus.cache import EpochData
from w2vbench.training.epoch import Epoch, JobFeed, Totals

Needs = list[NDArray[np.int64]]  # for each block, the indices of the rows that are needed

# A word that would be drawn as a negative fewer times than this is drawn this often or not at all.
RAREST_NEGATIVE = 4


@dataclass(frozen=True)
class Setup:
    """What all replicas of an epoch share."""

    usage: Usage  # its task has weights of one column, since the real ones are in the blocks
    blocks: int
    threads: int
    deterministic: bool


class Plan(NamedTuple):
    """A replica's piece of the corpus in one round, with the rows that it needs."""

    ids: Ids
    counts: WordCounts
    noise: NDArray[np.float64]  # each word's weight as a negative
    needs: Needs


class Taken(NamedTuple):
    """The rows that a replica has fetched from one block."""

    rows: NDArray[np.int64]  # the plan's, unless a bag gave other sentences when computed again
    values: Rows


class Trained(NamedTuple):
    """The result of a replica's round."""

    totals: Totals
    changes: list[Change]  # for each block


def plan_piece(setup: Setup, ids: Ids, seed: int) -> Plan:
    """Return the plan for a piece of the corpus.

    The words that may be drawn as negatives are chosen here, so that no other row is fetched.
    """
    usage = setup.usage
    by_id = np.zeros(FIRST_WORD_ID + len(usage.keep), np.int64)
    count_ids(ids, by_id)
    counts = by_id[FIRST_WORD_ID:]
    draws = usage.draws(counts)
    is_drawn = np.random.default_rng(seed).random(len(draws)) * RAREST_NEGATIVE < draws
    noise = np.maximum(draws, RAREST_NEGATIVE) * (is_drawn if is_drawn.any() else draws > 0)
    is_needed = usage.stacked(usage.of_weights(counts, noise)) > 0
    needs = [np.flatnonzero(is_needed[block :: setup.blocks]) for block in range(setup.blocks)]
    return Plan(ids, counts, noise, needs)


def take_rows(block: Rows, rows: NDArray[np.int64]) -> Taken:
    return Taken(rows, block.take(rows, axis=0))


def add_counts(*counts: WordCounts) -> WordCounts:
    return sum(counts[1:], counts[0])


def train_piece(
    setup: Setup, plan: Plan, all_counts: WordCounts, *taken: Taken, sync_round: Round, seed: int
) -> Trained:
    """Train a replica's piece on the rows that it has fetched, and return its scaled changes."""
    sentences, words = measure_ids(plan.ids)
    if not plan.counts.any():
        return Trained(Totals(sentences, words), [Change.none(values) for _, values in taken])
    task = deepcopy(setup.usage.task)  # which aligns the arrays that came in a message
    dim = taken[0].values.shape[1]
    tables = np.zeros((len(task.tables()), len(plan.counts), dim), np.float32)
    stack = tables.reshape(-1, dim)
    stack_rows = [rows * setup.blocks + block for block, (rows, _) in enumerate(taken)]
    for rows, (_, values) in zip(stack_rows, taken, strict=True):
        stack[rows] = values

    task = task.with_tables(list(tables))
    if task.noise is not None:
        task = replace(task, noise=replace(task.noise, aliases=alias_table(plan.noise)))
    epoch = Epoch(
        sync_round.rate, None, words, seed, setup.threads, deterministic=setup.deterministic
    )
    feed = JobFeed(EpochData([plan.ids], None, (sentences, words)), task.window, epoch)
    totals = feed.add_up(train_on_threads(task, feed), lambda _: None)

    scales = merge_scales(setup.usage, task, plan.counts, all_counts, sync_round)
    changes = []
    for rows, (needed, before) in zip(stack_rows, taken, strict=True):
        changed, values = find_changes(stack, rows, before, scales[rows])
        changes.append(Change.of(needed[changed], values, scales[rows[changed]]))
    return Trained(totals, changes)
