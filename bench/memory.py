"""The peak memory of one fit, measured in a process of its own (Linux only)."""

import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from sklearn.base import clone

from .data import Array

_STATUS = Path("/proc/self/status")
_CLEAR_REFS = Path("/proc/self/clear_refs")


def is_measurable() -> bool:
    return os.access(_CLEAR_REFS, os.W_OK)


def peak_bytes(estimator: Any, X: Array, y: Array) -> int:
    """How far a warm `estimator.fit(X, y)` raises resident memory, the input being there."""
    child = subprocess.run(
        [sys.executable, "-m", __name__],
        input=pickle.dumps((estimator, X, y)),
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[1],
        # Otherwise glibc keeps the warm-up's freed arrays, and the fit reuses them unseen.
        env=os.environ | {"MALLOC_MMAP_THRESHOLD_": "16384"},
        check=True,
    )
    return int(child.stdout)


def _high_water_mark() -> int:
    fields = dict(line.split(":", 1) for line in _STATUS.read_text().splitlines())
    return 1024 * int(fields["VmHWM"].removesuffix("kB"))


def _measure(estimator: Any, X: Array, y: Array) -> int:
    clone(estimator).fit(X, y)  # loads LLVM and every kernel that this input needs
    gc.collect()
    _CLEAR_REFS.write_text("5")  # lowers the mark to what is resident now
    before = _high_water_mark()
    estimator.fit(X, y)
    return _high_water_mark() - before


if __name__ == "__main__":
    print(_measure(*pickle.load(sys.stdin.buffer)))
