"""Find rows, by their places in a file, among its batches."""

from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

import numpy as np

Batch = TypeVar("Batch", bound=Sized)


def picked(batches: Iterable[Batch], rows: np.ndarray) -> Iterator[tuple[Batch, np.ndarray]]:
    """Each batch that holds some of these sorted rows, with their places in it."""
    start = last = 0
    for batch in batches:
        first, last = rows.searchsorted([start, start + len(batch)])
        if first < last:
            yield batch, rows[first:last] - start
        start += len(batch)
    if last < len(rows):
        raise ValueError("The input changed while it was being read.")
