"""Our side of every case in `eval/cases`, on small inputs, with a check of its result."""

import json
import tempfile
from pathlib import Path
from typing import Any

import pytest
from cases import GROUPS
from cases.case import Case, Inputs
from cases.corpora import Texts

from w2vbench._native import simd_levels

SCRATCH = tempfile.TemporaryDirectory()  # not a fixture, since the cases are listed on import
INPUTS = Inputs(Texts(None, Path(SCRATCH.name)), Path(SCRATCH.name), [[20_000, 100]])
CASES = [
    pytest.param(case, level, id=f"{group}: {case.name} {level}".strip())
    for group, cases in GROUPS.items()
    for case in cases(INPUTS)
    for level in (simd_levels() if group in ("gate", "kernels") else [""])
]


@pytest.mark.parametrize(("case", "level"), CASES)
def test_case(benchmark: Any, monkeypatch: pytest.MonkeyPatch, case: Case, level: str) -> None:
    if level:
        monkeypatch.setenv("W2VBENCH_SIMD", level)
        benchmark.group = case.name
    calls = case.prepare()
    assert calls.is_right(benchmark(calls.ours))


def test_the_baseline_has_a_floor_for_each_case_of_the_gate() -> None:
    speed = json.loads((Path(__file__).parents[1] / "baseline.json").read_text())["speed"]
    floors = {name for figures in speed.values() for name in figures}
    assert floors == {case.name for case in GROUPS["gate"](INPUTS)}
