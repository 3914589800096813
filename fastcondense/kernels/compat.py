"""Every use of Numba's internals, besides the SIMD intrinsics.

If they change, kernels compile as plain Numba functions, uncached.
"""

import contextlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from fastcondense.kernels.cache import Entries

try:
    from numba.core import event
    from numba.core.caching import NullCache
    from numba.core.compiler import CompileResult
    from numba.core.runtime import rtsys
    from numba.core.serialize import dumps
    from numba.misc.appdirs import user_cache_dir
except ImportError:
    event, NullCache = None, object

_CHANGED = (AttributeError, NameError, TypeError, ValueError)  # How changed internals would fail.


class KernelCache(NullCache):
    """The compiled forms of one kernel, one entry for each signature and processor."""

    def __init__(self, name: str) -> None:
        self._entries = Entries(name, Path(user_cache_dir("numba", appauthor=False)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(*_CHANGED):
            if content := self._entries.read(_build(signature, context)):
                # Numba would also load its whole compiler here, which takes longer than a fit.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(*_CHANGED):
            if not compiled.library.has_dynamic_globals:  # Addresses hold only in this process.
                build = _build(signature, compiled.target_context)
                self._entries.write(build, dumps(compiled._reduce()))


def _build(signature: Any, context: Any) -> str:
    processor, checked = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK
    return repr((signature, processor, checked, sys.version, numba.__version__))


def cache_on_disk(dispatcher: Any) -> None:
    if event:
        function = dispatcher.py_func
        dispatcher._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")


def on_compile(callback: Callable[[Callable], None]) -> None:
    """Call back with each Python function that Numba starts to compile."""
    if event:

        class Listener(event.Listener):
            def on_start(self, compilation: Any) -> None:
                callback(compilation.data["dispatcher"].py_func)

            def on_end(self, compilation: Any) -> None:
                pass

        event.register("numba:compile", Listener())
