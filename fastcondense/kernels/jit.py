"""The kinds of compiled function, with every option that callees inherit set explicitly."""

import functools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar, Concatenate, Generic, ParamSpec, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from fastcondense.kernels import compat, threads

P = ParamSpec("P")
R = TypeVar("R")

# No fastmath: a distance must have the same bits wherever its code is inlined.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A piece of a kernel. It cannot allocate, so its array views cost no reference counting."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """A piece of a kernel that allocates. Called from Python, it runs as plain NumPy."""
    return register_jitable(**_OPTIONS)(function)


def loop_body(function: Callable[P, R]) -> Callable[P, R]:
    """A worker's part of one kernel. It is pasted in, as each level of calls is compiled anew."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def kernel(function: Callable[P, R], parallel: bool = False) -> Callable[P, R]:
    """A function that Python calls, cached on disk wherever there is a writable folder."""
    dispatcher = numba.njit(parallel=parallel, **_OPTIONS)(function)
    compat.cache_on_disk(dispatcher)
    return dispatcher


class parallel_kernel(Generic[P, R]):
    """A kernel that loops over `prange(workers)`. Callers leave out that first argument.

    It runs as `@njit(parallel=True)` where threads are wanted and safe, and serially elsewhere.
    """

    instances: ClassVar[list[Any]] = []

    def __init__(self, function: Callable[Concatenate[int, P], R]) -> None:
        twin: Any = FunctionType(function.__code__, function.__globals__)
        twin.__qualname__ = f"{function.__name__}_serial"
        self.serial = kernel(twin)
        self.parallel = kernel(function, parallel=True)
        self.__doc__ = function.__doc__
        self.instances.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        workers = self._workers(args[0])
        return (self.parallel if workers > 1 else self.serial)(workers, *args, **kwargs)

    def _workers(self, first: Any) -> int:
        return threads.count()


class light_kernel(parallel_kernel[P, R]):
    """A parallel kernel that does little for each element of its first array."""

    def _workers(self, first: Any) -> int:
        return threads.count() if first.size >= 2**16 else 1


@inline
def share(worker: int, workers: int, total: int) -> tuple[int, int]:
    """The start and stop of one worker's even part of `range(total)`."""
    return worker * total // workers, (worker + 1) * total // workers


@functools.cache
def _tell_of_compiling() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("fastcondense: compiling kernels. They are cached for next time.", file=sys.stderr)


compat.on_compile(
    lambda f: _tell_of_compiling() if str(f.__module__).startswith("fastcondense.") else None
)


def frozen(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A C-ordered, read-only view: each other layout or write flag would be another compilation."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view
