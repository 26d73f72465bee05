"""How the benchmark scripts time calls beside each other."""

import math
import time
from collections.abc import Callable
from statistics import median

Call = Callable[[], object]

SHORTEST_TURN = 0.1  # seconds
LONGEST_REST = 0.3


def seconds(*calls: Call, turns: int = 5, enough: float = math.inf) -> list[float]:
    """Return each call's median time, from turns in which they alternate.

    A call whose times add up to `enough` seconds gets no more turns.
    """
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(turns):
        for call, own_times in zip(calls, times, strict=True):
            if sum(own_times) < enough:
                _wait_for_rest()
                own_times.append(turn(call))
    return list(map(median, times))


def turn(call: Call, shortest: float = SHORTEST_TURN) -> float:
    """Return the seconds of one call, from as many as fill a turn."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < shortest:
        for _ in range(calls or 1):
            call()
        calls += calls or 1
    return elapsed / calls


def _wait_for_rest(step: float = 0.02) -> None:
    """BLAS threads spin for a while after their work, and would slow the next call."""
    for _ in range(round(LONGEST_REST / step)):
        start = time.process_time()
        time.sleep(step)
        if time.process_time() - start < step / 10:
            return
