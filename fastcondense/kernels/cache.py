"""A disk cache for compiled kernels that a host program can trust.

Numba's own misses edits to a callee in another file, fails on a damaged file, will not read a
folder that it cannot write, and numbers its entries through an index that two processes can
overwrite. Here an entry is one file, named by everything that its code depends on, written
atomically and checked before use.
"""

import contextlib
import functools
import hashlib
import os
import re
from importlib import resources
from pathlib import Path

import numba

from fastcondense.atomic import replacing

_DIGITS = 16


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


_HOME = Path(__file__).parent
_IMPORT = re.compile(
    rb"^from fastcondense\.kernels(?:\.(\w+) import| import ([\w, ]+))", re.MULTILINE
)


@functools.cache
def source_digest(module: str) -> str:
    """Of a kernel module and all that it imports, so that an edit recompiles nothing else."""
    file = resources.files(__package__).joinpath(f"{module}.py")
    source = file.read_bytes() if file.is_file() else os.urandom(_DIGITS)  # Then nothing is reused.
    imported = re.findall(r"\w+", b" ".join(map(b" ".join, _IMPORT.findall(source))).decode())
    return _digest(source + "".join(map(source_digest, imported)).encode())


class Entries:
    """The files of one kernel. A `build` names the signature, the processor and the compiler."""

    def __init__(self, module: str, name: str, user_folder: Path) -> None:
        self._module, self._name, self._user_folder = module.rpartition(".")[2], name, user_folder
        # Read now: an upgrade may replace the files before the imported code is compiled.
        self._sources = source_digest(self._module)

    def read(self, build: str) -> bytes | None:
        return next(filter(None, map(_read, self._paths(build))), None)

    def write(self, build: str, content: bytes) -> None:
        for path in self._paths(build):
            with contextlib.suppress(OSError):  # A full disk costs a compilation, not the result.
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(_digest(content).encode() + content)
                for entry in path.parent.glob(f"{self._module}-*.kernel"):
                    if self._sources not in entry.name:
                        entry.unlink(missing_ok=True)
                return

    def _paths(self, build: str) -> list[Path]:
        own = f"fastcondense-{_digest(os.fsencode(_HOME))}"  # Installs must not evict each other.
        chosen = numba.config.CACHE_DIR
        folders = (
            [Path(chosen, own)] if chosen else [_HOME / "__pycache__", self._user_folder / own]
        )
        name = f"{self._module}-{self._sources}-{self._name}-{_digest(build.encode())}"
        return [folder / f"{name}.kernel" for folder in folders]


def _read(path: Path) -> bytes | None:
    """None if the entry is missing or damaged: damaged machine code would end the process."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_DIGITS], stored[_DIGITS:]
    return content if checksum == _digest(content).encode() else None
