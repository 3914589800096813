"""The table of all distances between rows and centres, by direct differences."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastcondense.inputs import dense, float_type, safe_scale
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.pairwise import SQUARED, fill_distances
from fastcondense.kernels.tiles import tiles_of
from fastcondense.search.ordering import tile_order


def distances_between(
    X: Any, centers: np.ndarray, kind: int, max_abs: float, blocks: Iterable[slice] = (slice(None),)
) -> np.ndarray:
    """Of shape (rows, centres), and of `safe_type`. X is converted in these `blocks`."""
    dtype, unit = safe_type(max_abs, X, centers), safe_scale(max_abs)
    order = tile_order(len(centers), None)[0]
    tiles = tiles_of(frozen(centers, dtype), order, np.zeros(X.shape[1], dtype), unit)
    table = np.empty((X.shape[0], len(centers)), dtype)
    for block in blocks:
        fill_distances(table[block], in_units(dense(X[block]), unit, dtype), tiles, kind)
    if unit != 1:
        for _ in range(2 if kind == SQUARED else 1):  # The unit's own square may overflow.
            table /= unit
    return table


def safe_type(max_abs: float, *tables: Any) -> np.dtype:
    """float32 only if it holds the values, and their squares neither overflow nor vanish."""
    return float_type(*tables) if 2.0**-30 < max_abs < 2.0**50 else np.dtype(np.float64)


def in_units(X: np.ndarray, unit: float, dtype: np.dtype) -> np.ndarray:
    return frozen(X if unit == 1 else X * np.float64(unit), dtype)
