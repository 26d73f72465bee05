"""Describes the machine and the versions on which figures were measured."""

import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import w2vbench
from w2vbench._runtime.machine import simd_level, usable_cores

# A virtual machine may give one name to several generations, which the numbers tell apart.
CPUINFO_FIELDS = ("model name", "cpu family", "model", "CPU implementer", "CPU part")


def processor() -> str:
    if sys.platform == "darwin":
        return subprocess.getoutput("sysctl -n machdep.cpu.brand_string")
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().split("\n\n")[0].splitlines() if cpuinfo.exists() else []
    found = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    parts = [f"{name} {found[name]}" for name in CPUINFO_FIELDS if name in found]
    return ", ".join(parts).removeprefix("model name ") or platform.machine()


def describe_machine() -> dict[str, Any]:
    return {
        "processor": processor(),
        "architecture": platform.machine(),
        "cores": usable_cores(),
        "simd": simd_level(),
        "python": platform.python_version(),
        "w2vbench": w2vbench.__version__,
        **{package: version(package) for package in ("gensim", "numpy", "scipy")},
    }
