from pathlib import Path

import numpy as np
import pytest

from w2vbench._native import simd_levels

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(params=["avx512", "avx2", "baseline"])
def simd(request, monkeypatch):
    if request.param not in simd_levels():
        pytest.skip(f"this processor does not run {request.param}")
    monkeypatch.setenv("W2VBENCH_SIMD", request.param)
    return request.param


@pytest.fixture
def many_cores(monkeypatch):
    """Lets several threads run, however few cores the machine has."""
    monkeypatch.setattr("w2vbench._runtime.machine.usable_cores", lambda: 4)


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the shared data")
    return SHARED


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def sentences():
    """60 sentences of 6 words; 12 words in all."""
    texts = [
        "the river runs past the mill",
        "a stone stands by the café",
        "the old stream runs by a",
    ]
    return [text.split() for text in texts * 20]


@pytest.fixture
def write(tmp_path):
    def write(content, name="file.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
