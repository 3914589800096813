"""The one place that decides how many threads the kernels run on."""

import contextlib
import os
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from numbers import Integral

import numba

_count = ContextVar("fastcondense_threads", default=1)
_workqueue = threading.Lock()
_forked_from_pool = False


def count() -> int:
    return _count.get()


@contextlib.contextmanager
def use(n_jobs: int | None) -> Iterator[None]:
    """Run the kernels called in this block on `n_jobs` threads, or on one if more is unsafe."""
    with contextlib.ExitStack() as stack:
        granted = _requested(n_jobs)
        if granted > 1:
            stack.callback(numba.set_num_threads, numba.get_num_threads())
            # The workqueue layer aborts the process when two Python threads enter it.
            if numba.threading_layer() == "workqueue" and count() == 1:
                if _workqueue.acquire(blocking=False):
                    stack.callback(_workqueue.release)
                else:
                    granted = 1
            numba.set_num_threads(granted)
        stack.callback(_count.reset, _count.set(granted))
        yield


def _requested(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    if n_jobs == 1 or _forked_from_pool:
        return 1
    if n_jobs is None:
        return numba.get_num_threads()
    most = numba.config.NUMBA_NUM_THREADS
    return min(int(n_jobs), most) if n_jobs > 0 else max(most + 1 + int(n_jobs), 1)


def _after_fork() -> None:
    """GNU OpenMP kills a child that uses the pool its parent started."""
    global _forked_from_pool
    with contextlib.suppress(ValueError):  # No pool was started.
        _forked_from_pool = bool(numba.threading_layer())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
