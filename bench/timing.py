"""The timing protocol: warm, turn about, best of three."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

ROUNDS = 3
PAUSE = 0.2  # seconds; the last library's idle OpenMP threads spin for a while before they sleep

Calls = Mapping[str, Callable[[], Any]]


class Race(NamedTuple):
    seconds: dict[str, float]
    results: dict[str, Any]


def race(calls: Calls) -> Race:
    """Time the calls in turns, so that a slow spell of the machine falls on all of them."""
    results = {name: call() for name, call in calls.items()}  # compiles, imports and warms caches
    rounds = [{name: _seconds(call) for name, call in calls.items()} for _ in range(ROUNDS)]
    return Race({name: min(times[name] for times in rounds) for name in calls}, results)


def _seconds(call: Callable[[], Any]) -> float:
    time.sleep(PAUSE)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
