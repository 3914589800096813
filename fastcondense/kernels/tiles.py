"""Tiles: LANES rows transposed, so that rows are lanes and a centre's coordinate is a scalar."""

from typing import Any

import numpy as np

from fastcondense.kernels.jit import inline, kernel, subroutine
from fastcondense.kernels.simd import (
    CACHE_LINE,
    LANES,
    PANEL,
    REGISTER,
    convert,
    fma,
    load,
    load_part,
    registers,
    splat,
    store,
    transpose,
)

IN_ORDER = np.arange(LANES, dtype=np.uint32)


@subroutine
def load_tile(
    X: np.ndarray, rows: np.ndarray, shift: np.ndarray, scale: float, tile: np.ndarray
) -> None:
    """tile[j, lane] = X[rows[lane], j] * scale + shift[j], for the features that `shift` has."""
    block = registers(splat(tile.dtype.type(0), REGISTER), REGISTER)
    for first in range(0, LANES, REGISTER):
        for j in range(0, len(shift), REGISTER):
            offset = load_part(shift, j, REGISTER)
            for i in range(REGISTER):
                values = load_part(X[rows[first + i]], j, REGISTER)
                block[i] = convert(fma(values, scale, offset), tile.dtype)
            transpose(block)
            for i in range(REGISTER):
                if j + i < len(shift):
                    store(tile[j + i], first, block[i])


@inline
def squared_norms(tile: np.ndarray) -> Any:
    norms = splat(tile.dtype.type(0), LANES)
    for j in range(len(tile)):
        x = load(tile[j], 0, LANES)
        norms = fma(x, x, norms)
    return norms


@inline
def add_products(sums: Any, tile: np.ndarray, table: np.ndarray, ids: np.ndarray) -> None:
    """sums[p] += tile's rows · table[ids[p]], for a panel of sums that stays in registers."""
    for j in range(len(tile)):
        x = load(tile[j], 0, LANES)
        for p in range(PANEL):
            sums[p] = fma(x, table[ids[p], j], sums[p])


@inline
def add_squared_gaps(sums: Any, tile: np.ndarray, table: np.ndarray, ids: np.ndarray) -> None:
    """sums[p] += |tile's rows - table[ids[p]]|²: twice the work, and no cancellation."""
    for j in range(len(tile)):
        x = load(tile[j], 0, LANES)
        for p in range(PANEL):
            gap = x - table[ids[p], j]
            sums[p] = fma(gap, gap, sums[p])


def tiles_of(X: np.ndarray, order: np.ndarray, shift: np.ndarray, scale: float) -> np.ndarray:
    """The rows `order`, (tiles, LANES), as tiles in X's own precision."""
    tiles = empty_lanes(len(order) * X.shape[1], X.dtype).reshape(len(order), -1, LANES)
    _load_tiles(X, order, shift, scale, tiles)
    return tiles


@kernel
def _load_tiles(
    X: np.ndarray, order: np.ndarray, shift: np.ndarray, scale: float, tiles: np.ndarray
) -> None:
    for t in range(len(order)):
        load_tile(X, order[t], shift, scale, tiles[t])


def empty_lanes(count: int, dtype: Any) -> np.ndarray:
    """An array of `count` vectors that starts on a cache line, so that none straddles two."""
    raw = np.empty((count + 1) * LANES, dtype)
    start = -raw.ctypes.data % CACHE_LINE // raw.itemsize
    return raw[start : start + count * LANES].reshape((count, LANES))


@inline
def tile_count(rows: int) -> int:
    return -(-rows // LANES)


@inline
def is_run(rows: np.ndarray) -> bool:
    """Whether these are a whole tile of the rows in their own order."""
    strays = load(rows, 0, LANES) != load(IN_ORDER, 0, LANES) | rows[0] // LANES * LANES
    return not strays


@inline
def run_of_rows(t: int, total: int, rows: np.ndarray) -> None:
    """The rows of tile `t` when all are taken in order. The last row fills the last tile."""
    for lane in range(LANES):
        rows[lane] = min(t * LANES + lane, total - 1)
