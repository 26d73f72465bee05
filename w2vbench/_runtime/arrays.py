"""Type aliases for tokens, vocabularies and arrays, which all packages share."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Token = Hashable
Vocabulary = dict[Any, int]  # each token's row
Ids = NDArray[np.uint32]  # token ids, as in cython_kernels/common/token_ids.pxd
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
