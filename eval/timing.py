"""The clocks of every benchmark."""

import math
import time
from collections.abc import Callable
from statistics import median

Call = Callable[[], object]
SHORTEST_REPEAT = 0.1  # seconds
LONGEST_REST = 0.3


def time_once(
    call: Callable[..., object], *arguments: object, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the seconds that one call takes."""
    start = clock()
    call(*arguments)
    return clock() - start


def seconds(*calls: Call, repeats: int = 5, enough: float = math.inf) -> list[float]:
    """Return each call's median time, from repeats in which the calls alternate.

    A call whose times add up to `enough` seconds is not repeated again.
    """
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, own_times in zip(calls, times, strict=True):
            if sum(own_times) < enough:
                _wait_for_rest()
                own_times.append(_mean_seconds(call))
    return list(map(median, times))


def _mean_seconds(call: Call) -> float:
    """Return the mean time of a call, which is made often enough to fill `SHORTEST_REPEAT`."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SHORTEST_REPEAT:
        for _ in range(calls or 1):
            call()
        calls += calls or 1
    return elapsed / calls


def _wait_for_rest(step: float = 0.02) -> None:
    """Wait until the process is idle. BLAS threads spin after their work, and would slow a call."""
    for _ in range(round(LONGEST_REST / step)):
        if time_once(time.sleep, step, clock=time.process_time) < step / 10:
            return
