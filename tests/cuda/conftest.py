import sys
from functools import cache

import emulated_cupy
import pytest

from w2vbench.backends.cuda.device import check_gpu


@cache
def has_gpu():
    try:
        check_gpu()
    except RuntimeError:
        return False
    return True


@pytest.fixture
def gpu(monkeypatch):
    """CuPy on the real GPU if there is one, and otherwise its emulation."""
    if not has_gpu():
        if not emulated_cupy.COMPILER:
            pytest.skip("needs a GPU, or a C++ compiler to emulate one")
        monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    return sys.modules["cupy"]
