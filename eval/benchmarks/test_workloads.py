"""The jobs that the regression gate times, each beside its reference."""

import json
from pathlib import Path
from typing import Any

import pytest
from workloads import Workload, workloads

BASELINE = json.loads((Path(__file__).parents[1] / "baseline.json").read_text())
NAMES = sorted({name for figures in BASELINE["speed"].values() for name in figures})


@pytest.fixture(scope="module")
def by_name(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Workload]:
    return {load.name: load for load in workloads(tmp_path_factory.mktemp("workloads"))}


@pytest.mark.parametrize("side", ["ours", "reference"])
@pytest.mark.parametrize("name", NAMES)
def test_workload(benchmark: Any, by_name: dict[str, Workload], name: str, side: str) -> None:
    assert sorted(by_name) == NAMES, "every job needs a floor in the baseline"
    benchmark.group = f"gate: {name}"
    benchmark(getattr(by_name[name], side))
