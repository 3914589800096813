"""The public face of the search."""

from typing import Any

import numpy as np

from fastcondense.inputs import (
    as_table,
    check_choice,
    check_number,
    columns,
    float_type,
    reach_of,
    safe_scale,
)
from fastcondense.kernels import threads
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.pairwise import fill_distances
from fastcondense.kernels.tiles import tiles_of
from fastcondense.rows.index import RowIndex
from fastcondense.rows.layout import tile_order
from fastcondense.rows.paths import ALGORITHMS


def nearest(
    X: Any, centers: Any, k: int = 1, *, algorithm: str = "auto", n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find each row's `k` nearest centres, exactly.

    Parameters
    ----------
    X : array-like of shape (rows, features)
    centers : array-like of shape (centres, features)
    k : int, at most the number of centres
    algorithm : {"auto", "brute", "kd_tree", "projection"}
        Changes the speed, never the answer.
    n_jobs : int or None
        Threads. None follows Numba's thread count.

    Returns
    -------
    distances, indices : arrays of shape (rows, k)
        Euclidean distances, ascending; ties go to the lowest index. They are float32 if both
        inputs fit that type, and otherwise float64.
    """
    rows, points = as_table(X), as_table(centers, "centers")
    if rows.shape[1] != points.shape[1]:
        raise ValueError(f"X has {rows.shape[1]} features, but centers has {points.shape[1]}.")
    check_number("k", k, 1, whole=True)
    if k > len(points):
        raise ValueError(f"k is {k}, but there are only {len(points)} centers.")
    check_choice("algorithm", algorithm, ALGORITHMS)
    dtype = float_type(rows, points)
    with threads.use(n_jobs):
        reach = max(reach_of(rows, columns(X)), reach_of(points, columns(centers), "centers"))
        if not len(rows):
            return np.empty((0, k), dtype), np.empty((0, k), np.int32)
        if (scale := safe_scale(reach)) != 1:
            rows, points = rows * np.float64(scale), points * np.float64(scale)
        index = RowIndex(frozen(rows, dtype), reach * scale, algorithm, len(points))
        distances, indices = index.nearest(points, int(k))
    return (distances if scale == 1 else distances / scale), indices


def all_distances(X: np.ndarray, centers: np.ndarray, reach: float) -> np.ndarray:
    """Every Euclidean distance, (rows, centres), by direct differences."""
    dtype = float_type(X, centers)
    wide = dtype if 2.0**-30 < reach < 2.0**50 else np.dtype(np.float64)
    if (scale := safe_scale(reach)) != 1:
        X, centers = X * scale, centers * scale
    order = tile_order(len(centers), None)[0]
    tiles = tiles_of(frozen(centers, wide), order, np.zeros(X.shape[1], wide), 1.0)
    distances = np.empty((len(X), len(centers)), wide)
    fill_distances(distances, frozen(X, wide), tiles)
    return (distances if scale == 1 else distances / scale).astype(dtype, copy=False)
