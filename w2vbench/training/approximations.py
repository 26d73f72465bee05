"""Chooses how far the kernels may depart from updating one pair at a time.

Each approximation lets some updates see slightly older weights, or share their negatives, as in
pWord2Vec (Ji et al., 2016). On a large job the effect is smaller than the noise between seeds. On
a small vocabulary, in a short call or at a high rate it is not, so the approximations shrink there.
The kernel also shortens every batch in which words repeat, so that no order of tokens piles stale
updates on a row. `eval/parity.py` measures the result.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from w2vbench._runtime.arrays import Floats
from w2vbench.training.task import TrainingTask

USUAL_RATE = 0.025
VOCABULARY_PER_INPUT = (
    8  # vocabulary needed for each input of a step, so that few are the same word
)
WORDS_PER_REUSE = 4000  # vocabulary, and corpus, needed for each use of a draw
REUSE_GAP = 8  # steps between two uses of a draw; the ring then fits the fastest cache
CACHED_USES = 2000  # a row used less often in an epoch would stay out of date for too much of it
WORDS_PER_SKIP = 1_000_000  # so the top of the tree still moves about this often in an epoch
MAX_SKIPS = 15
MAX_MEAN_GAIN = 6.0  # the sigmoid's slope is 1/4, so above 8 the updates would oscillate
MERGED_GROUPS = 10, 16  # pairs that share a negative, in a small corpus and in a large one
WORDS_PER_MERGED_PAIR = 1_000_000  # corpus needed for each of those pairs, to average out noise
SMALLEST_MERGED_GROUP = 8  # the fewest pairs to a negative at which merging saves time
PAIRS_PER_DRAW = 80  # the most that one draw serves, over all its uses; its gradient fades
MEAN_SPANS = 500, 4096  # the limits of `Merging.span`; a shorter mean is too noisy to help
MAX_MERGED_RING = 4096  # the largest `ring_size` when negatives are merged
MAX_CACHED_ROWS = 1024
MAX_CACHED_NODES = 4096
MAX_CACHED_VALUES = 1 << 20  # of one table: 8 MB a thread with their bases


@dataclass(frozen=True)
class HotRowCache:
    """Each thread copies the `count` most used rows, and flushes each back after so many uses."""

    count: int = 0
    flush_after: int = 1


@dataclass(frozen=True)
class Merging:
    """How skip-gram merges the negatives of a block of inputs (`merged_negatives.pxd`)."""

    group: int  # pairs that share each negative, in place of `Approximations.group`
    span: float  # the running means average over about this many recent pairs
    priors: Floats  # for each word, the share of positives among the examples with it as output


@dataclass(frozen=True)
class Approximations:
    """The approximations of one epoch. With the defaults there are none."""

    group: int = 1  # inputs that are scored together and share their negatives
    spacing: int = 1  # for CBOW, the distance between the centres of a group
    reuse: int = 1  # steps that use each drawn negative
    ring_size: int = 0  # draws between one use and the next
    max_step_gain: float = math.inf  # the kernel keeps group * rate * |input|^2 below this
    max_mean_gain: float = math.inf  # and group * rate * |mean input|^2 below this
    top_skips: int = 0  # steps that leave the top of the tree alone, after each that moves it
    # A batch of n words may hold max(0, free_repeats + repeat_share * n) pairs of equal words.
    free_repeats: float = 0
    repeat_share: float = 0
    repeat_lookback: int = 0  # for CBOW, so many words before the batch count in those pairs
    cached_inputs: HotRowCache = HotRowCache()
    cached_outputs: HotRowCache = HotRowCache()
    cached_nodes: HotRowCache = HotRowCache()
    # Synchronous training scales down a row's merged change if its total uses, times the number of
    # replicas that used it, exceed this.
    summed_uses: float = 0
    merging: Merging | None = None


def choose_group_size(task: TrainingTask, rate: float) -> int:
    """Return how many inputs may share their negatives, where those are not merged."""
    usual = 10 if task.skip_gram else 8
    max_inputs = len(task.input_vectors) / VOCABULARY_PER_INPUT
    return _at_least_one(min(usual * _lr_damping(rate), max_inputs))


def choose_approximations(
    task: TrainingTask, threads: int, words: int, rate: float, is_synchronous: bool = False
) -> Approximations:
    """Return the approximations for an epoch of about `words` words, at `rate` or below."""
    vocabulary = len(task.input_vectors)
    lr_damping, group = _lr_damping(rate), choose_group_size(task, rate)
    max_inputs = vocabulary / VOCABULARY_PER_INPUT
    max_uses = min(vocabulary, words) / WORDS_PER_REUSE
    if task.skip_gram:
        spacing = 1
        reuse = _at_least_one(min(8, max_uses) * lr_damping)
        gains = 20.0, MAX_MEAN_GAIN
        repeats = 3 * lr_damping, 0.0, 0
    else:
        spacing = _at_least_one(min(8, max_inputs / group))
        reuse = _at_least_one(min(4, max_uses / 4) * lr_damping)
        # Each repeat moves a whole window, so a short batch may hold none. In natural text,
        # most batches stay whole. A tree's many nodes make each step longer, and there the words
        # that the first windows reach back to must count too.
        share = 0.5 * USUAL_RATE / max(rate, USUAL_RATE / 4)  # shorter steps may pile up more
        repeats = -4 * lr_damping, share, 4 if task.tree else 0
        # A mean of rows is shorter than the longest, and a sum is longer.
        gains = 60.0, MAX_MEAN_GAIN
        if not task.cbow_mean:
            gains = 20 / task.window, MAX_MEAN_GAIN / (task.window + 1) ** 2
    negatives = task.noise.negatives if task.noise else 0
    top_skips = min(words // WORDS_PER_SKIP, MAX_SKIPS)

    ring_size = REUSE_GAP * negatives
    if merging := _choose_merging(task, words, rate):
        reuse = min(reuse, PAIRS_PER_DRAW // merging.group)
        # With this ring, about 5 blocks pass between two uses of a draw.
        ring_size = min((task.neighbours + 2) * negatives, MAX_MERGED_RING)

    common = (group, spacing, reuse, ring_size, *gains, top_skips, *repeats)
    if is_synchronous:
        summed_uses = (64 if task.skip_gram else 128) * lr_damping
        return Approximations(*common, summed_uses=summed_uses, merging=merging)
    caches = _cached_rows(task, threads, words, lr_damping) if threads > 1 else ()
    return replace(Approximations(*common, *caches), merging=merging)


def _choose_merging(task: TrainingTask, words: int, rate: float) -> Merging | None:
    """Return how to merge negatives, or None if that would be unsafe or would not pay."""
    vocabulary = len(task.input_vectors)
    # In a short call, finding the priors would take longer than merging saves.
    if not task.can_merge_negatives or words < vocabulary:
        return None
    usual = np.clip(words / WORDS_PER_MERGED_PAIR, *MERGED_GROUPS)
    group = int(min(usual * _lr_damping(rate), vocabulary / VOCABULARY_PER_INPUT))
    if group < SMALLEST_MERGED_GROUP:
        return None
    assert task.noise is not None
    kept, noise = task.kept_shares(), task.noise.shares()
    # The running means lag behind the vectors, and would make them oscillate if those moved much
    # within a span. They move faster at a high rate, and where few words make up the noise.
    span = 1 / (max(rate, USUAL_RATE) * math.sqrt(np.square(noise).sum()))
    if span < MEAN_SPANS[0]:
        return None
    examples = kept + task.noise.negatives * noise
    priors = kept / np.where(examples, examples, 1)
    return Merging(group, min(span, MEAN_SPANS[1]), priors.astype(np.float32))


def _cached_rows(
    task: TrainingTask, threads: int, words: int, lr_damping: float
) -> tuple[HotRowCache, HotRowCache, HotRowCache]:
    room = MAX_CACHED_VALUES // task.input_vectors.shape[1]
    most = min(MAX_CACHED_ROWS, room)
    min_count = CACHED_USES * np.sum(task.counts, dtype=float) / max(words, 1)
    count = int(np.count_nonzero(task.counts[:most] > min_count))

    def rows(count: int, flush_after: int) -> HotRowCache:
        # What the other threads have yet to flush stays the same however many there are.
        return HotRowCache(count, _at_least_one(flush_after * lr_damping / (threads - 1)))

    nodes = rows(min(MAX_CACHED_NODES, room, words // (2 * CACHED_USES)), 32)
    if task.skip_gram:  # one use of an output row is a whole window's updates
        return rows(count, 16), rows(min(count, most // 3), 4), nodes
    return rows(count, 32), rows(count, 32), nodes


def _lr_damping(rate: float) -> float:
    """Return the factor, at most 1, by which approximations shrink at a rate above the usual."""
    return USUAL_RATE / max(rate, USUAL_RATE)


def _at_least_one(amount: float) -> int:
    return max(int(amount), 1)
