"""Cuts a stream of ids into chunks for the workers, the same way whatever its blocks were."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from w2vbench._encode import START_FLAG
from w2vbench._runtime.arrays import Ids
from w2vbench.corpus.cache import EpochData
from w2vbench.training.task import Job

SMALLEST_JOB = 10_000
LARGEST_JOB = 1 << 17  # ids; enough to make the Python around a job cost under 1%
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Chunk(NamedTuple):
    """A part of the ids, with *halos*: ids on either side that serve only as neighbours."""

    ids: Ids
    first: int  # ids[first:last] belong to this chunk; the others are its halos
    last: int
    ends_sentence: bool


def job_size_near(ids: int) -> int:
    """Return a number of ids, clipped to the range in which a job is efficient."""
    return min(max(ids, SMALLEST_JOB), LARGEST_JOB)


def cut_jobs(data: EpochData, size: int, window: int, seed: int = 0) -> Iterator[Job]:
    """Yield an epoch's ids as jobs of about `size` ids, in order, with a learning rate of 0."""
    position = 0
    for ids, first, last, ends_sentence in cut_chunks(data.blocks, size, _halo(window)):
        yield Job(
            ids, first, last, position, data.word_numbers, seed=seed, ends_sentence=ends_sentence
        )
        position += last - first


def mixed_jobs(data: EpochData, size: int, window: int) -> Iterator[Job]:
    """Yield a text as jobs of `size` ids, in an order that keeps jumping across the whole text.

    The order is that of the golden-ratio sequence, in which any few jobs in a row are spread
    evenly. A text that is sorted by topic then trains all its topics at every learning rate.
    """
    assert data.read is not None
    assert data.text_size is not None
    total, halo = data.text_size[1], _halo(window)
    starts = np.arange(0, total, size)
    for start in starts[np.argsort(np.arange(len(starts)) * GOLDEN_RATIO % 1)].tolist():
        stop, origin = min(start + size, total), max(start - halo, 0)
        ids = data.read(origin, min(stop + halo, total))
        first, last = start - origin, stop - origin
        # Windows stop at the ends of a sentence, so the halos can stop there too.
        before = int(np.flatnonzero(ids[: first + 1] >= START_FLAG).max(initial=0))
        after = last + int(np.append(ids[last:] >= START_FLAG, True).argmax())
        yield Job(
            ids[before:after],
            first - before,
            last - before,
            start,
            data.word_numbers,
            ends_sentence=after == last,
        )


def _halo(window: int) -> int:
    """Return a halo size that holds a whole window even if subsampling drops 31 words in 32."""
    return 32 * window + 4096


def cut_chunks(blocks: Iterable[Ids], size: int, halo: int) -> Iterator[Chunk]:
    """Yield chunks of `size` ids, each extended to the end of its sentence.

    A sentence that runs on for more than `halo` ids is cut, and both chunks get that many
    of the other's ids, so that windows still reach across.
    """
    held: Ids = np.empty(0, np.uint32)
    first = 0
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > (last := first + size):
            is_start = held[last : last + halo] >= START_FLAG
            if is_start.any():
                last += int(is_start.argmax())
                yield Chunk(held[:last], first, last, True)
                held, first = held[last:], 0
            elif len(is_start) == halo:
                yield Chunk(held[: last + halo], first, last, False)
                first = min(last, halo)
                held = held[last - first :]
            else:
                break
    if len(held) > first:
        yield Chunk(held, first, len(held), True)
