"""Distances of several kinds from a panel of rows to a tile, and tables of all of them."""

from typing import Any

import numpy as np

from fastcondense.kernels.jit import inline
from fastcondense.kernels.parallel import light_kernel, share
from fastcondense.kernels.simd import (
    LANES,
    PANEL,
    absolute,
    empty,
    load,
    registers,
    root,
    splat,
    store_part,
)
from fastcondense.kernels.tiles import add_squared_gaps

# A STORED distance is looked up: tile[row, lane] holds it.
EUCLIDEAN, SQUARED, MANHATTAN, STORED = range(4)


@inline
def measure_panel(out: Any, kind: int, tile: np.ndarray, X: np.ndarray, rows: np.ndarray) -> None:
    """out[p] = the distance from X[rows[p]] to each lane of the tile."""
    for p in range(PANEL):
        out[p] = splat(tile.dtype.type(0), LANES)
    if kind == STORED:
        for p in range(PANEL):
            out[p] = load(tile[rows[p]], 0, LANES)
    elif kind == MANHATTAN:
        for j in range(len(tile)):
            x = load(tile[j], 0, LANES)
            for p in range(PANEL):
                out[p] = out[p] + absolute(x - X[rows[p], j])
    else:
        add_squared_gaps(out, tile, X, rows)
        if kind == EUCLIDEAN:
            for p in range(PANEL):
                out[p] = root(out[p])


@light_kernel
def fill_distances(
    worker: int, workers: int, out: np.ndarray, X: np.ndarray, tiles: np.ndarray, kind: int
) -> None:
    """out[row, column] = the distance from X[row] to that lane of the tiles."""
    start, stop = share(worker, workers, len(X))
    rows = empty(PANEL, np.uint32)
    distances = registers(splat(X.dtype.type(0), LANES), PANEL)
    for first in range(start, stop, PANEL):
        for p in range(PANEL):
            rows[p] = min(first + p, stop - 1)
        for t in range(len(tiles)):
            measure_panel(distances, kind, tiles[t], X, rows)
            for p in range(PANEL):
                store_part(out[rows[p]], t * LANES, distances[p])


@light_kernel
def lowest_two(
    worker: int, workers: int, table: np.ndarray, values: np.ndarray, columns: np.ndarray
) -> None:
    """Each row's two lowest values and their columns. With one column, the second is infinite."""
    for row in range(*share(worker, workers, len(table))):
        _lowest_two(table[row], values[row], columns[row])


@inline
def _lowest_two(row: np.ndarray, values: np.ndarray, columns: np.ndarray) -> None:
    first = second = row.dtype.type(np.inf)
    at_first = at_second = 0
    for column, value in enumerate(row):
        if value < second:
            second, at_second = value, column
            if value < first:
                first, at_first, second, at_second = value, column, first, at_first
    values[0], values[1], columns[0], columns[1] = first, second, at_first, at_second
