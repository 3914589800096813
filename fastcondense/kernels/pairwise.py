"""All distances between two sets of points, for the few callers that want them all."""

import numpy as np
from numba import prange

from fastcondense.kernels.jit import helper, light_kernel, share
from fastcondense.kernels.simd import LANES, PANEL, registers, root, splat, store_part
from fastcondense.kernels.tiles import add_squared_gaps


@light_kernel
def fill_distances(workers: int, out: np.ndarray, X: np.ndarray, tiles: np.ndarray) -> None:
    """out[row, column] = the distance from X[row] to that lane of the tiles."""
    for worker in prange(workers):
        start, stop = share(worker, workers, len(X))
        _fill(out[start:stop], X[start:stop], tiles)


@helper
def _fill(out: np.ndarray, X: np.ndarray, tiles: np.ndarray) -> None:
    rows = np.empty(PANEL, np.uint32)
    for first in range(0, len(X), PANEL):
        for p in range(PANEL):
            rows[p] = min(first + p, len(X) - 1)
        for t in range(len(tiles)):
            sums = registers(splat(X.dtype.type(0), LANES), PANEL)
            add_squared_gaps(sums, tiles[t], X, rows)
            for p in range(PANEL):
                store_part(out[rows[p]], t * LANES, root(sums[p]))
