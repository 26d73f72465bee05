"""An array that is stored in a temporary file."""

from __future__ import annotations

import weakref
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

SPILL_BYTES = 4 << 20  # up to this size it stays in memory


class TempArray:
    """A 1-D array that grows by appending, in a nameless file that is deleted with this object."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.size = 0  # in items
        self.file = SpooledTemporaryFile(SPILL_BYTES)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def append(self, items: NDArray[Any]) -> None:
        try:
            self.file.write(np.ascontiguousarray(items, self.dtype).data)
            self.file.flush()
        except OSError as error:
            raise OSError(
                error.errno,
                f"cannot store the encoded corpus ({error.strerror}); set TMPDIR to a folder "
                "with room for 4 bytes a token, and 60 for each distinct token",
            ) from error
        self.size += len(items)

    def mapped(self) -> NDArray[Any]:
        """Return the items as a writable memory map, whose pages are released with it."""
        if not self.size:
            return np.empty(0, self.dtype)
        self.file.rollover()
        self.file.flush()
        return np.asarray(np.memmap(self.file, self.dtype, "r+", shape=self.size))
