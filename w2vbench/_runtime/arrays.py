"""Names for the array types that cross the layers."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Token = Hashable
Vocabulary = dict[Any, int]  # each token's row
Ids = NDArray[np.uint32]  # the corpus form of cython_kernels/common/token_ids.pxd
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
