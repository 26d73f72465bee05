import socket
from types import SimpleNamespace

import numpy as np
import pytest
from builders import keyed

from w2vbench.eval.datasets import loading, registry


@pytest.fixture(autouse=True)
def _no_network(monkeypatch, tmp_path):
    """Points downloads at a local port that refuses them, and the cache at an empty folder."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(registry, "HOST", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr(loading, "WAITS", (0.001, 0.002))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("W2VBENCH_CACHE", str(tmp_path / "cache"))
        yield


@pytest.fixture
def world(random, write):
    """Vectors in which `x{n}` is to `y{n}` alike for all n, up to noise, with sets to match."""

    offset, sources = random.normal(size=12), random.normal(size=(40, 12))
    kinds = {"x": sources, "y": sources + offset, "z": random.normal(size=(120, 12))}
    rows = {f"{kind}{n}": row for kind, part in kinds.items() for n, row in enumerate(part)}

    def vectors(noise=0.0, without=(), seed=0):
        errors = np.random.default_rng(seed).normal(size=(len(rows), 12)) * noise
        noisy = zip(rows, list(rows.values()) + errors, strict=True)
        return keyed({key: row for key, row in noisy if key not in without})

    made = SimpleNamespace(rows=rows, vectors=vectors)
    clean = made.vectors()
    pairs = [random.choice(list(made.rows), 2, replace=False) for _ in range(150)]
    made.pairs = write(
        "".join(f"{a}\t{b}\t{clean.similarity(a, b):.2f}\n" for a, b in pairs), "p.tsv"
    )
    lines = []
    for name, numbers in {"low": range(20), "high": range(20, 40)}.items():
        lines += [
            f": {name}",
            *(f"x{i} y{i} x{j} y{j}" for i in numbers for j in numbers if i != j),
        ]
    made.questions = write("\n".join(lines), "q.txt")
    return made
