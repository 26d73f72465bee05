# The other SIMD levels have the same interface.
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from w2vbench.search.topk import Queries, Rows

MAX_TERMS_IN_PLACE: int
MIN_DIM_IN_PLACE: int

class Scanner:
    def __init__(self, queries: Queries, keep: int) -> None: ...
    def write_scores(self, rows: NDArray[np.float32], scores: NDArray[np.float32]) -> None: ...
    def collect(
        self, rows: NDArray[np.float32], first: int, labels: NDArray[np.int64] | None
    ) -> None: ...
    def absorb(self, other: Scanner) -> None: ...
    def take_hits(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...

def scores_in_place(
    rows: NDArray[np.float32],
    terms: NDArray[np.float32],
    positives: int,
    multiply: bool,
    threads: int,
    in_background: Callable[[Callable[[], object]], None],
) -> NDArray[np.float32]: ...
def best_hits(
    scores: NDArray[np.float32], keep: int, rows: Rows, excluded: list[int], keys: Any
) -> list[tuple[Any, float]]: ...
def name_hits(
    rows: NDArray[np.int64], scores: NDArray[np.float32], keys: Any
) -> list[list[tuple[Any, float]]]: ...
