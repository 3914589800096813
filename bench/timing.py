"""The timing protocol: warm, turn about, best of three."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

ROUNDS = 3
LONG = 1.0  # seconds
PAUSE = 0.2  # seconds; the last library's idle OpenMP threads spin for a while before they sleep

Calls = Mapping[str, Callable[[], Any]]


class Race(NamedTuple):
    seconds: dict[str, float]
    results: dict[str, Any]


def race(calls: Calls, brief: bool = False) -> Race:
    """Time the calls in turns, so that a slow spell of the machine falls on all of them.

    In a `brief` race, a call that takes seconds is timed once, as warming up is little of that.
    """
    first = {name: _timed(call) for name, call in calls.items()}  # compiles and warms caches
    best = {name: seconds for name, (seconds, _) in first.items()}
    repeated = [name for name in calls if not (brief and best[name] > LONG)]
    for _ in range(ROUNDS):
        for name in repeated:
            best[name] = min(best[name], _timed(calls[name], brief)[0])
    return Race(best, {name: result for name, (_, result) in first.items()})


def _timed(call: Callable[[], Any], brief: bool = True) -> tuple[float, Any]:
    time.sleep(PAUSE / 4 if brief else PAUSE)
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result
