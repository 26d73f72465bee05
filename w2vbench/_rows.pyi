from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Fused functions: index one by "float" or "double" to get its build for that type.
lengths: Any
normalize: Any
means: Any

def normalize_one(vector: Any) -> bool: ...
def look_up(
    documents: list[Any],
    first: int,
    wanted: int,
    known: dict[Any, int],
    missed: dict[Any, int],
    on_miss: Callable[[Any], int],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
