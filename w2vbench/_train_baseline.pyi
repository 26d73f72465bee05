# The other SIMD levels have the same interface.
import numpy as np
from numpy.typing import NDArray

from w2vbench.training.approximations import Approximations
from w2vbench.training.task import Job, TrainingTask

MIN_DIM: int
REPLICA_LIMIT: int

def list_windows(
    job: Job, keep_thresholds: NDArray[np.uint32], window: int, shrink_windows: bool
) -> tuple[NDArray[np.uint32], NDArray[np.int32], NDArray[np.int32]]: ...

class Worker:
    def __init__(self, task: TrainingTask, approximations: Approximations) -> None: ...
    def stop(self) -> None: ...
    def negatives(self, job: Job, steps: int) -> NDArray[np.int64]: ...
    def train(self, job: Job) -> tuple[int, int, NDArray[np.float64]]: ...
    def merge(self, workers: list[Worker]) -> None: ...
