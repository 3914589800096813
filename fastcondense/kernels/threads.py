"""The one place that decides how many threads the kernels run on."""

import contextlib
import functools
import math
import multiprocessing
import threading
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numba

from fastcondense.kernels import forks

_FEW_VALUES = 2**13  # An input this small is done before threads would pay.

# Not a context variable: a thread that inherited its caller's count would bypass `_claim`.
_granted = threading.local()
_starting, _workqueue = threading.Lock(), threading.Lock()


def count() -> int:
    return getattr(_granted, "count", 1)


@contextlib.contextmanager
def use(n_jobs: int | None, *inputs: Any) -> Iterator[None]:
    """Run this block's kernels on `n_jobs` threads; on one if more are unsafe or `inputs` tiny."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    tiny = inputs and all(map(_is_tiny, inputs))
    with contextlib.ExitStack() as stack:
        granted = 1 if n_jobs == 1 or tiny or forks.inherited_pool() else _claim(n_jobs, stack)
        stack.callback(setattr, _granted, "count", count())
        _granted.count = granted
        yield


def _is_tiny(table: Any) -> bool:
    """A lazy or missing shape counts as large."""
    shape = getattr(table, "shape", [None])
    return all(isinstance(size, int) for size in shape) and math.prod(shape) < _FEW_VALUES


@functools.cache
def _start() -> None:
    """Numba fixes multiprocessing's start method as it starts. That choice is the host's."""
    with _starting:
        method = multiprocessing.get_start_method(allow_none=True)
        numba.get_num_threads()
        multiprocessing.set_start_method(method, force=True)


def _claim(n_jobs: int | None, stack: contextlib.ExitStack) -> int:
    _start()
    before, most = numba.get_num_threads(), numba.config.NUMBA_NUM_THREADS
    wanted = before if n_jobs is None else min(n_jobs, most) if n_jobs > 0 else most + 1 + n_jobs
    if wanted <= 1:
        return 1
    # The workqueue layer aborts the process when two Python threads enter it.
    if numba.threading_layer() == "workqueue" and count() == 1:
        if not _workqueue.acquire(blocking=False):
            return 1
        stack.callback(_workqueue.release)
    stack.callback(numba.set_num_threads, before)
    numba.set_num_threads(wanted)
    return int(wanted)
