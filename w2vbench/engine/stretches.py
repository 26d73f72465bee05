"""Cuts a stream of ids into stretches for the workers, the same way whatever its blocks were."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from w2vbench._encode import START_FLAG
from w2vbench.arrays import Ids
from w2vbench.backends.task import Job
from w2vbench.engine.corpus import Pass

LARGEST_JOB = 1 << 17  # ids; enough to make the Python around a job cost under 1%


class Stretch(NamedTuple):
    ids: Ids
    first: int  # ids[first:last] belong to this stretch; the others are its margins
    last: int
    ends_sentence: bool


def cut_jobs(data: Pass, size: int, window: int, seed: int = 0) -> Iterator[Job]:
    """Yield a pass as jobs of about `size` ids, with a learning rate of 0."""
    position = 0
    # Wide enough to hold a window even where 31 words in 32 are dropped.
    for ids, first, last, ends_sentence in cut_stretches(data.blocks, size, 32 * window + 4096):
        yield Job(
            ids, first, last, position, data.word_numbers, seed=seed, ends_sentence=ends_sentence
        )
        position += last - first


def cut_stretches(blocks: Iterable[Ids], size: int, margin: int) -> Iterator[Stretch]:
    """Yield stretches of `size` ids, each extended to the end of its sentence.

    A sentence that runs on for more than `margin` ids is cut, and both stretches get that many
    of the other's ids, so that windows still reach across.
    """
    held: Ids = np.empty(0, np.uint32)
    first = 0
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > (last := first + size):
            is_start = held[last : last + margin] >= START_FLAG
            if is_start.any():
                last += int(is_start.argmax())
                yield Stretch(held[:last], first, last, True)
                held, first = held[last:], 0
            elif len(is_start) == margin:
                yield Stretch(held[: last + margin], first, last, False)
                first = min(last, margin)
                held = held[last - first :]
            else:
                break
    if len(held) > first:
        yield Stretch(held, first, len(held), True)
