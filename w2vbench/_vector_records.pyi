from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Bytes: TypeAlias = NDArray[np.uint8]
_Table: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.floating[Any]]

PADDING: int

def find_lines(block: _Bytes, size: int, line_end: int, most: int) -> tuple[_Table, int, int]: ...
def find_records(block: _Bytes, size: int, dim: int, most: int) -> tuple[_Table, int, int]: ...
def read_lines(block: _Bytes, table: _Table, out: _Floats) -> tuple[int, list[int]]: ...
def read_records(block: _Bytes, table: _Table, out: _Floats) -> int: ...
def decode_keys(
    block: _Bytes, table: _Table, encoding: str, errors: str, keys: list[str]
) -> None: ...
def write_records(
    keys: list[bytes], vectors: _Floats, rows: NDArray[np.int64], binary: bool, gap: int
) -> memoryview | int: ...
