from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Ids: TypeAlias = NDArray[np.uint32]
_Places: TypeAlias = NDArray[np.int64]

SIDE_PARTS: int

def translate(ids: _Ids, starts: _Places, new_ids: NDArray[np.int32]) -> tuple[_Ids, _Places]: ...
def token_hashes(tokens: list[Any]) -> NDArray[np.uint64]: ...
def ngram_buckets(
    hashes: NDArray[np.uint64], starts: _Places, longest: int, buckets: int
) -> tuple[_Ids, _Places]: ...
def pair_counts(kind: int, label_starts: _Places) -> _Places: ...
def list_pairs(
    kind: int, label_starts: _Places, examples: _Places, choices: _Places
) -> _Places: ...
