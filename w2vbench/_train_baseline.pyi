# The other SIMD levels have the same interface.
import numpy as np
from numpy.typing import NDArray

from w2vbench.backends.shortcuts import Shortcuts
from w2vbench.backends.task import Job, TrainingTask

MIN_DIM: int

class Worker:
    def __init__(self, task: TrainingTask, shortcuts: Shortcuts) -> None: ...
    def stop(self) -> None: ...
    def negatives(self, job: Job, steps: int) -> NDArray[np.int64]: ...
    def train(self, job: Job) -> tuple[int, float]: ...
