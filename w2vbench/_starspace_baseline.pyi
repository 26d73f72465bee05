# The other SIMD levels have the same interface.
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from w2vbench.starspace.bags import Bags
from w2vbench.starspace.settings import Settings
from w2vbench.starspace.training import Job
from w2vbench.starspace.training_sets import TrainingSet

_Floats: TypeAlias = NDArray[np.float32]
_Indices: TypeAlias = NDArray[np.int64]
_Entities: TypeAlias = list[list[tuple[int, float]]]

CANDIDATE_LAYOUT: tuple[int, int]
QUERY_LAYOUT: tuple[int, int]

class Trainer:
    def __init__(
        self, data: TrainingSet, tables: Sequence[_Floats], settings: Settings
    ) -> None: ...
    def stop(self) -> None: ...
    def train(self, job: Job) -> tuple[float, float]: ...
    def last_batch(self) -> tuple[_Entities, _Entities, _Entities]: ...

def embed(
    table: _Floats, settings: Settings, bags: Bags, sides: _Indices, out: _Floats
) -> None: ...
def count_higher(
    panels: _Floats,
    candidates: int,
    outsiders: _Floats,
    tiles: _Floats,
    pair_starts: _Indices,
    targets: _Indices,
    hidden: _Indices,
    spans: _Indices,
    always_hidden: int,
    out: NDArray[np.int32],
) -> None: ...
