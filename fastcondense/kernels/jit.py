"""The kinds of compiled function, with every option that callees inherit set explicitly."""

import gc
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

from fastcondense.kernels import compat

P = ParamSpec("P")
R = TypeVar("R")

# No fastmath: a distance must have the same bits wherever its code is inlined.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_PIECE = {**_OPTIONS, **compat.AS_PIECE, "no_cpython_wrapper": True, "forceinline": True}


def inline(function: Callable[P, R], allocates: bool = False) -> Callable[P, R]:
    """A piece of a kernel. If it cannot allocate, its array views cost no reference counting."""
    return numba.njit(_nrt=allocates, **_PIECE)(function)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """A piece of a kernel that allocates. Called from Python, it runs as plain NumPy."""
    return register_jitable(_nrt=True, **_PIECE)(function)


def kernel(
    function: Callable[P, R], allocates: bool = False, parallel: bool = False
) -> Callable[P, R]:
    """A function that Python and other kernels call. It is cached wherever a folder is writable."""
    options = {"parallel": parallel, "_nrt": allocates, "forceinline": False}
    return compat.cached_kernel(function, **options, **_OPTIONS)


def allocating_kernel(function: Callable[P, R]) -> Callable[P, R]:
    return kernel(function, allocates=True)


def subroutine(function: Callable[P, R]) -> Callable[P, R]:
    """A long piece that several kernels share, so that it is compiled once. It cannot allocate."""
    options = {"no_cpython_wrapper": True, "_nrt": False, "forceinline": False}
    return compat.cached_kernel(function, **options, **_OPTIONS)


class _WhileCompiling:
    """Tell a person at a terminal or in a notebook why the first call is slow.

    The garbage collector also waits: it would spend a fifth of the time on Numba's live objects.
    """

    done = depth = 0

    def __call__(self, function: Any, starts: bool) -> None:
        self.done, self.depth = self.done + (not starts), self.depth + (1 if starts else -1)
        if starts and self.depth == 1:
            self._collects = gc.isenabled()
            gc.disable()
        elif not self.depth and self._collects:
            if not gc.get_freeze_count():  # This ages the new objects without a look at each.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
        if sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            name = function.__qualname__.strip("_")
            line = f"fastcondense: compiling {name} ({self.done} done, and cached)" * bool(
                self.depth
            )
            print(f"\r{line:<79}\r", end="", file=sys.stderr, flush=True)


compat.on_compile(_WhileCompiling())


def frozen(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A C-ordered, read-only view: each other order or write flag would be another compilation."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view
