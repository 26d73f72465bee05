import numpy as np
from numpy.typing import NDArray

def find_changes(
    table: NDArray[np.float32],
    rows: NDArray[np.int64],
    before: NDArray[np.float32],
    scales: NDArray[np.float32],
) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...
def add_rows(
    table: NDArray[np.float32], rows: NDArray[np.int64], values: NDArray[np.float32]
) -> None: ...
