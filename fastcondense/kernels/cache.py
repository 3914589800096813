"""A disk cache for compiled kernels that a host program can trust.

Numba's own misses edits to a callee in another file, fails on a damaged file, and numbers its
entries through an index that two processes can overwrite. Here an entry is one file, named by
everything that its code depends on and written atomically.
"""

import contextlib
import hashlib
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


_SOURCES = _digest(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


class KernelCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Entries(Path(self.cache_path), function.__qualname__)


class _Entries:
    """The compiled forms of one kernel, one file for each signature and processor."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def load(self, key: tuple) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: tuple, compiled: Any) -> None:
        draft = self._folder / f"{uuid.uuid4().hex}.tmp"
        with contextlib.suppress(OSError):  # A full disk costs a compilation, not the result.
            try:
                draft.write_bytes(dumps(compiled))
                draft.replace(self._path(key))
            finally:
                draft.unlink(missing_ok=True)
            for entry in self._folder.glob(f"{self._name}-*.nbc"):
                if _SOURCES not in entry.name:
                    entry.unlink()

    def _path(self, key: tuple) -> Path:
        signature, processor = key[:2]
        build = (signature, processor, sys.version, numba.__version__, numba.config.BOUNDSCHECK)
        return self._folder / f"{self._name}-{_SOURCES}-{_digest(repr(build).encode())}.nbc"
