"""A disk cache for compiled kernels that a host program can trust.

Numba's own misses edits to a callee in another file, fails on a damaged file, will not read a
folder that it cannot write, and numbers its entries through an index that two processes can
overwrite. Here an entry is one file, named by everything that its code depends on, written
atomically and checked before use.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_DIGITS = 16


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


_HOME = Path(__file__).parent
_SOURCES = _digest(b"".join(map(Path.read_bytes, sorted(_HOME.glob("*.py")))))


class KernelCache(NullCache):
    """The compiled forms of one kernel, one file for each signature and processor."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context):
            if content := _read(path):
                # Numba would also load its whole compiler here, which takes longer than a fit.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # Addresses hold only in this process.
            return
        content = dumps(compiled._reduce())
        for path in self._paths(signature, compiled.target_context):
            with contextlib.suppress(OSError):  # A full disk costs a compilation, not the result.
                _write(path, content)
                for entry in path.parent.glob("*.kernel"):
                    if _SOURCES not in entry.name:
                        entry.unlink(missing_ok=True)
                return

    def _paths(self, signature: Any, context: Any) -> list[Path]:
        processor, checked = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK
        build = repr((signature, processor, checked, sys.version, numba.__version__))
        name = f"{self._name}-{_SOURCES}-{_digest(build.encode())}.kernel"
        return [folder / name for folder in _folders()]


def _folders() -> list[Path]:
    own = f"fastcondense-{_digest(os.fsencode(_HOME))}"  # Installs must not evict each other.
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, own)]
    return [_HOME / "__pycache__", Path(user_cache_dir("numba", appauthor=False), own)]


def _read(path: Path) -> bytes | None:
    """None if the entry is missing or damaged: damaged machine code would end the process."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_DIGITS], stored[_DIGITS:]
    return content if checksum == _digest(content).encode() else None


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(_digest(content).encode() + content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
