"""What this machine offers: cores and SIMD levels."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from types import ModuleType

from w2vbench._native import simd_levels

_LEVELS = simd_levels()
_import = cache(import_module)


def usable_cores() -> int:
    """Return the cores that this process may use, at most `W2VBENCH_MAX_THREADS`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cap := os.environ.get("W2VBENCH_MAX_THREADS"):
        if not (cap.strip().isdecimal() and int(cap)):
            raise ValueError(f"W2VBENCH_MAX_THREADS must be a positive whole number, not {cap!r}")
        return min(int(cap), _cores_within_quota(cores))
    return _cores_within_quota(cores)


@cache
def _cores_within_quota(cores: int | None) -> int:
    """Return the number of usable cores within a container's CPU quota, cached by `cores`."""
    if cores == 1:
        return 1
    from loky import cpu_count  # slow to import, and not every command starts threads

    return cpu_count()


def check_workers(workers: int) -> None:
    """Raise `ValueError` unless `workers` is positive or -1."""
    if workers < 1 and workers != -1:
        raise ValueError(f"workers must be positive, or -1 for all cores, not {workers}")


def thread_count(workers: int = -1) -> int:
    """Return the number of threads to run for `workers`, which is at most one for each core."""
    if workers in (0, 1):
        return workers
    return usable_cores() if workers == -1 else min(workers, usable_cores())


def simd_level() -> str:
    """Return the level named by `W2VBENCH_SIMD`, or else the fastest that the processor runs."""
    level = os.environ.get("W2VBENCH_SIMD", "").strip().lower() or _LEVELS[0]
    if level not in _LEVELS:
        raise ValueError(
            f"W2VBENCH_SIMD is {level!r}, but this processor runs only {', '.join(_LEVELS)}"
        )
    return level


def kernels(name: str) -> ModuleType:
    """Return the build of the kernel `<name>.pyx` for the current SIMD level."""
    return _import(f"w2vbench._{name}_{simd_level()}")


def row_kernels(name: str, dim: int) -> ModuleType:
    """Return the widest build of a kernel, up to the current SIMD level, for rows of `dim` values.

    If the rows are shorter than every level's SIMD width, that is the narrowest build.
    """
    for level in _LEVELS[_LEVELS.index(simd_level()) :]:
        if dim >= (module := _import(f"w2vbench._{name}_{level}")).MIN_DIM:
            break
    return module
