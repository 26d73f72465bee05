"""Names for the array types that cross the layers."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Token: TypeAlias = Hashable
Vocabulary: TypeAlias = dict[Any, int]  # each token's row
Ids: TypeAlias = NDArray[np.uint32]  # the corpus form of cython_kernels/token_ids.pxd
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
