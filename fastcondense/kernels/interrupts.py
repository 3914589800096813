"""Hold Ctrl-C back while LLVM runs: raised in one of its callbacks, it would be lost."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

_handlers: dict[int, Any] = {}
_held: list[tuple[int, Any]] = []


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Signals that Python handles wait for `deliver`, or for the end of this block."""
    if _handlers or threading.current_thread() is not threading.main_thread():
        yield
        return
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, 0)) and callable(signal.getsignal(number)):
            _handlers[number] = signal.signal(number, lambda *call: _held.append(call))
    try:
        yield
    finally:
        for number, handler in _handlers.items():
            signal.signal(number, handler)
        try:
            deliver()
        finally:
            _handlers.clear()


def deliver() -> None:
    while _held and threading.current_thread() is threading.main_thread():
        number, frame = _held.pop()
        _handlers[number](number, frame)
