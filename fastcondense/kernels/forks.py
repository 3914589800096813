"""Notice a fork after Numba started its threads: GNU OpenMP kills a child that then uses them.

This is apart from the kernels so that it is in place from the package's import, without Numba.
"""

import contextlib
import os
import sys

_inherited_pool = False


def inherited_pool() -> bool:
    return _inherited_pool


def _look_for_pool() -> None:
    global _inherited_pool
    with contextlib.suppress(KeyError, AttributeError, ValueError):  # Not loaded, or not started.
        _inherited_pool = bool(sys.modules["numba"].threading_layer())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_look_for_pool)

# A pool's worker may import the package only after its fork.
_processes = sys.modules.get("multiprocessing")
if _processes and _processes.parent_process():
    # A worker knows its own start method only if that was chosen through a context.
    _method = getattr(_processes.current_process(), "_start_method", None)
    if (_method or _processes.get_start_method(True)) in ("fork", "forkserver"):
        _look_for_pool()
