"""Start and end sooner, where the process is the command's own. Small jobs are mostly imports."""

import atexit
import contextlib
import gc
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def quick_imports() -> Iterator[None]:
    """Modules hold many objects and no garbage, so the collector is kept off them for good."""
    sys.meta_path.insert(0, _WithoutPandas())
    atexit.register(gc.freeze)
    gc.disable()
    yield
    gc.freeze()
    gc.enable()


class _WithoutPandas:
    """No command needs pandas, but PyArrow and DuckDB import it wherever it is installed."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The command runs without pandas.", name=name)
