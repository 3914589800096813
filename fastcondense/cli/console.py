"""Messages for the person at the terminal."""

import sys
from collections.abc import Sequence

_MOST_LISTED = 8


def note(message: str) -> None:
    print(f"fastcondense: {printable(message)}", file=sys.stderr)


def shows_progress() -> bool:
    return sys.stderr.isatty()


def printable(text: str) -> str:
    """Text from a file must neither break the line nor steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
