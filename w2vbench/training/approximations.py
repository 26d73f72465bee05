"""How far the CPU kernels may depart from updating one pair at a time.

Each shortcut lets some updates see slightly older weights, or ties their negatives together.
That is lost in the noise on a large job, but not on a small vocabulary, in a short call or at a
high rate, so the shortcuts shrink there. The kernel also shortens every batch in which words
repeat, so no order of tokens piles stale updates on a row. eval/parity.py measures the result.
"""

import math
from dataclasses import dataclass

import numpy as np

from w2vbench.training.task import TrainingTask

USUAL_RATE = 0.025
WORDS_PER_INPUT = 8  # vocabulary needed for each input of a step, so that few are the same word
WORDS_PER_REUSE = 4000  # vocabulary, and corpus, needed for each use of a draw
TURN_STEPS = 8  # between two uses of a draw; the ring then fits the fastest cache
PRIVATE_USES = 2000  # a row used less often in an epoch would stay out of date for too much of it
WORDS_PER_REST = 1_000_000  # so the top of the tree still moves about this often in an epoch
MOST_REST = 15
MEAN_STEEPNESS = 6.0  # the sigmoid's slope is 1/4, so from 8 on a group's steps would swing
MOST_PRIVATE_ROWS = 1024
MOST_PRIVATE_NODES = 4096
MOST_PRIVATE_VALUES = 1 << 20  # of one table: 8 MB a thread with their bases


@dataclass(frozen=True)
class PrivateRows:
    """Each thread copies the `count` most used rows, and folds each back after so many uses."""

    count: int = 0
    fold_after: int = 1


@dataclass(frozen=True)
class Shortcuts:
    """The defaults take no shortcut."""

    group: int = 1  # inputs that are scored together and share their negatives
    spacing: int = 1  # for CBOW, the distance between the centres of a group
    reuse: int = 1  # steps that use each drawn negative
    ring_size: int = 0  # draws between one use and the next
    steepness: float = math.inf  # the kernel keeps group * rate * |input|^2 below this
    mean_steepness: float = math.inf  # and group * rate * |mean input|^2 below this
    top_rest: int = 0  # steps that leave the top of the tree alone, after each that moves it
    # A batch of n words may hold free_repeats + repeat_share * n pairs of equal words, or none.
    free_repeats: float = 0
    repeat_share: float = 0
    repeat_lookback: int = 0  # for CBOW, so many words before the batch count in those pairs
    private_inputs: PrivateRows = PrivateRows()
    private_outputs: PrivateRows = PrivateRows()
    private_nodes: PrivateRows = PrivateRows()
    # In lockstep, a row's changes shrink once its uses times its jobs pass this.
    summed_uses: float = 0


def choose_shortcuts(
    task: TrainingTask, threads: int, words: int, rate: float, in_lockstep: bool = False
) -> Shortcuts:
    """Return the shortcuts for an epoch of about so many words, at a rate no higher than this."""
    vocabulary = len(task.input_vectors)
    calm = USUAL_RATE / max(rate, USUAL_RATE)
    most_inputs = vocabulary / WORDS_PER_INPUT
    most_uses = min(vocabulary, words) / WORDS_PER_REUSE
    if task.skip_gram:
        group, spacing = _whole(min(10 * calm, most_inputs)), 1
        reuse = _whole(min(8, most_uses) * calm)
        steepness = 20.0, MEAN_STEEPNESS
        repeats = 3 * calm, 0.0, 0
    else:
        group = _whole(min(8 * calm, most_inputs))
        spacing = _whole(min(8, most_inputs / group))
        reuse = _whole(min(4, most_uses / 4) * calm)
        # Each repeat moves a whole window, so a short batch may hold none. In natural text,
        # most batches stay whole. A tree's many nodes make each step longer, and there the words
        # that the first windows reach back to must count too.
        share = 0.5 * USUAL_RATE / max(rate, USUAL_RATE / 4)  # shorter steps may pile up more
        repeats = -4 * calm, share, 4 if task.tree else 0
        # A mean of rows is shorter than the longest, and a sum is longer.
        steepness = 60.0, MEAN_STEEPNESS
        if not task.cbow_mean:
            steepness = 20 / task.window, MEAN_STEEPNESS / (task.window + 1) ** 2
    negatives = task.noise.negatives if task.noise else 0
    top_rest = min(words // WORDS_PER_REST, MOST_REST)

    common = (group, spacing, reuse, TURN_STEPS * negatives, *steepness, top_rest, *repeats)
    if in_lockstep:
        return Shortcuts(*common, summed_uses=(64 if task.skip_gram else 128) * calm)
    return Shortcuts(*common, *(_private_rows(task, threads, words, calm) if threads > 1 else ()))


def _private_rows(
    task: TrainingTask, threads: int, words: int, calm: float
) -> tuple[PrivateRows, PrivateRows, PrivateRows]:
    room = MOST_PRIVATE_VALUES // task.input_vectors.shape[1]
    most = min(MOST_PRIVATE_ROWS, room)
    least_count = PRIVATE_USES * np.sum(task.counts, dtype=float) / max(words, 1)
    count = int(np.count_nonzero(task.counts[:most] > least_count))

    def rows(count: int, fold_after: int) -> PrivateRows:
        # What the other threads have yet to fold in stays the same however many there are.
        return PrivateRows(count, _whole(fold_after * calm / (threads - 1)))

    nodes = rows(min(MOST_PRIVATE_NODES, room, words // (2 * PRIVATE_USES)), 32)
    if task.skip_gram:  # one use of an output row is a whole window's updates
        return rows(count, 16), rows(min(count, most // 3), 4), nodes
    return rows(count, 32), rows(count, 32), nodes


def _whole(amount: float) -> int:
    return max(int(amount), 1)
