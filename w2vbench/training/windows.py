"""A job's windows as arrays, for work that is not done one window at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from w2vbench._runtime.machine import kernels
from w2vbench.training.task import Job


class Windows(NamedTuple):
    """A job's centre words, each with the span of its window."""

    words: NDArray[np.uint32]  # the rows of the words that survive subsampling
    centres: NDArray[np.int32]  # indices in `words`
    spans: NDArray[np.int32]  # (centres, 2): where each window starts and stops
    lone_words: int = 0  # centres that are left out, because they have no neighbour

    def select(self, which: slice | NDArray[Any]) -> Windows:
        return Windows(self.words, self.centres[which], self.spans[which])


def windows_of(
    job: Job, keep_thresholds: NDArray[np.uint32], window: int, shrink_windows: bool
) -> Windows:
    """Return the windows that training would use, less those with no neighbour."""
    windows = Windows(*kernels("train").list_windows(job, keep_thresholds, window, shrink_windows))
    is_lone = windows.spans[:, 1] - windows.spans[:, 0] == 1
    return windows.select(~is_lone)._replace(lone_words=int(is_lone.sum()))
