"""The one place that decides how many threads the kernels run on."""

import contextlib
import functools
import math
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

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


def libraries(kind: str) -> ThreadpoolController:
    """The "blas" or "openmp" libraries that are loaded."""
    return _libraries(kind, len(sys.modules))


@functools.lru_cache(2)
def _libraries(kind: str, n_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and new ones come only with an import."""
    return ThreadpoolController().select(user_api=kind)


@functools.cache
def _start() -> None:
    """As it starts, Numba sets OpenMP's threads and the start method. Those are the host's."""
    with _starting, libraries("openmp").limit():
        method = multiprocessing.get_start_method(allow_none=True)
        numba.get_num_threads()
        multiprocessing.set_start_method(method, force=True)


@functools.cache
def _cores() -> int:
    import joblib  # It reads a container's quota, but is slow to import.

    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)


def _default_count() -> int:
    """As in scikit-learn: `OMP_NUM_THREADS` or the cores, lowered by threadpoolctl."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = (library.num_threads for library in libraries("openmp").lib_controllers)
    return min(numba.get_num_threads(), int(asked) if asked.isdecimal() else _cores(), *limits)


def _claim(n_jobs: int | None, stack: contextlib.ExitStack) -> int:
    _start()
    before, most = numba.get_num_threads(), numba.config.NUMBA_NUM_THREADS
    wanted = (
        _default_count()
        if n_jobs is None
        else min(n_jobs, most)
        if n_jobs > 0
        else _cores() + 1 + n_jobs
    )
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
