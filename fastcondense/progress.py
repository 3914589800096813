"""The progress bar that `verbose` asks for."""

import contextlib
from collections.abc import Callable, Iterator


def silent(**figures: float) -> None:
    """Report to nobody."""


@contextlib.contextmanager
def progress(rounds: int, verbose: int) -> Iterator[Callable[..., None]]:
    """A function to call after each round, with the figures to show."""
    if not (verbose and rounds):
        yield silent
        return
    from tqdm.auto import tqdm  # Importing it late keeps quiet runs free of its monitor thread.

    with tqdm(total=rounds, unit="round") as bar:

        def report(**figures: float) -> None:
            bar.set_postfix(figures, refresh=False)
            bar.update()

        yield report
