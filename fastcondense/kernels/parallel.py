"""One `@njit(parallel=True)` loop runs every pass, by calling each worker's part by its address.

So a pass is compiled once, for any number of threads. A *team* is the table that the loop goes by:
a row for each worker, and one more. A team of one row is a single thread.
"""

import ctypes
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec

import numpy as np
from numba import prange

from fastcondense.kernels import threads
from fastcondense.kernels.compat import binder, call_address
from fastcondense.kernels.jit import inline, kernel

P = ParamSpec("P")

_LOOP, _CLOCK, _RESUME, _TIME, _BUSY, _FAILED = range(6)  # The first three are in row 0 alone.
_COLUMNS = 8  # A cache line.
# Threads wait for one another at the end of a pass, and for long if other processes have the cores.
# For each nanosecond lost that way, passes run on one thread for so many.
_BACK_OFF, _FORGIVEN, _LONGEST = 32, 2**25, 2**30
VALUES_PER_WORKER = 2**15  # In a light kernel.

_ALONE = np.zeros((1, _COLUMNS), np.int64)
_own = threading.local()


def team(most: int = sys.maxsize) -> np.ndarray:
    """The threads that this one was granted, but no more than there is work for."""
    if (workers := min(threads.count(), most)) <= 1:
        return _ALONE
    if len(getattr(_own, "team", _ALONE)) <= workers:
        _own.team = np.zeros((workers + 1, _COLUMNS), np.int64)
        _own.team[0, [_LOOP, _CLOCK]] = _addresses()
    return _own.team[: workers + 1]


def compile_loop() -> None:
    with threads.use(None):  # Compiling a parallel loop starts Numba's threads.
        _addresses()


@functools.cache
def _addresses() -> tuple[int, int]:
    """Those of the loop, and of `time.perf_counter_ns` as a C function that needs no GIL."""
    name = (
        "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounterWithInfo"
    )
    return _loop_address(_ALONE), ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value or 0


@inline
def _now(team: np.ndarray, row: int) -> int:
    call_address(team[0, _CLOCK], team[row, _TIME:].ctypes.data, 0, 0)
    return team[row, _TIME]


@inline
def _do_part(team: np.ndarray, worker: int, part: int, arguments: int) -> None:
    began = _now(team, worker + 1)
    team[worker + 1, _FAILED] = call_address(part, worker, len(team) - 1, arguments)
    team[worker + 1, _BUSY] = _now(team, worker + 1) - began


@functools.partial(kernel, allocates=True, parallel=True)
def _loop(part: int, arguments: int, team: np.ndarray) -> None:
    workers, done = len(team) - 1, 0
    while done < workers and _now(team, 0) < team[0, _RESUME]:
        _do_part(team, done, part, arguments)
        done += 1
    if done < workers:
        for worker in prange(done, workers):
            _do_part(team, int(worker), part, arguments)
        _back_off_if_slower(team, done)


@inline
def _back_off_if_slower(team: np.ndarray, first: int) -> None:
    """Compare the time that threads took for the parts from `first` with the sum of theirs."""
    began = team[0, _TIME]
    now = _now(team, 0)
    lost = now - began
    for row in range(first + 1, len(team)):
        lost -= team[row, _BUSY]
    resume = max(team[0, _RESUME], now - _FORGIVEN) + _BACK_OFF * lost
    team[0, _RESUME] = min(resume, now + _LONGEST)


_bind_loop = binder(_loop)


@kernel
def _loop_address(team: np.ndarray) -> int:
    return _bind_loop((team,))[0]


_bind_team = binder(inline(lambda a, b, team: None))


@inline
def _run(team: np.ndarray, part: int, arguments: int) -> None:
    if len(team) == 1:
        failed = call_address(part, 0, 1, arguments)
    else:
        failed = call_address(team[0, _LOOP], part, arguments, _bind_team((team,))[1])
        for row in range(1, len(team)):
            failed |= team[row, _FAILED]
    if failed:
        raise MemoryError("A kernel ran out of memory or, under NUMBA_BOUNDSCHECK, out of bounds.")


def on_team(part: Callable[Concatenate[int, int, P], None], wrap: Any = inline) -> Any:
    """From `part(worker, workers, *arguments)`, a piece `run(team, arguments)` for kernels."""
    bind = binder(inline(part, allocates=True))

    def run(team: np.ndarray, arguments: tuple) -> None:
        _run(team, *bind(arguments))

    run.__module__, run.__qualname__ = part.__module__, part.__qualname__
    return wrap(run)


class parallel_kernel(Generic[P]):
    """A worker's part of a pass, as a kernel. Callers leave out `worker` and `workers`."""

    def __init__(self, part: Callable[Concatenate[int, int, P], None]) -> None:
        self.run, self.__doc__ = on_team(part, kernel), part.__doc__

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> None:
        self.run(team(self._most_workers(args[0])), args)

    def _most_workers(self, first: Any) -> int:
        return sys.maxsize


class light_kernel(parallel_kernel[P]):
    """A parallel kernel that does little for each element of its first array."""

    def _most_workers(self, first: Any) -> int:
        return first.size // VALUES_PER_WORKER


@inline
def share(worker: int, workers: int, total: int) -> tuple[int, int]:
    """The start and stop of one worker's even part of `range(total)`."""
    return worker * total // workers, (worker + 1) * total // workers
