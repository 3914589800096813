"""The update of Lloyd's iteration, at a cost that follows the rows that changed cell."""

from typing import NamedTuple

import numpy as np

from fastcondense.kernels.jit import helper
from fastcondense.kernels.parallel import light_kernel, share
from fastcondense.kernels.simd import LANES, load_part, lowest
from fastcondense.kernels.vectors import add_pull, lanes_within


class CellSums(NamedTuple):
    anchors: np.ndarray  # A point near each cell, so that sums stay small far from the origin.
    offsets: np.ndarray  # Σ weight · (x - anchor)
    weight_sums: np.ndarray  # Σ weight
    sizes: np.ndarray  # Rows, counted exactly.


@helper
def empty_cells(anchors: np.ndarray) -> CellSums:
    k = len(anchors)
    return CellSums(anchors.copy(), np.zeros(anchors.shape), np.zeros(k), np.zeros(k, np.int64))


@light_kernel
def move_rows(
    worker: int,
    workers: int,
    X: np.ndarray,
    weights: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    sums: CellSums,
    means: np.ndarray,
) -> None:
    """Move rows from their `old` cells (-1: none) to their `new` ones, and update `means`."""
    first, stop = share(worker, workers, len(means))
    for start in range(0, len(X), LANES):
        changed = load_part(old, start, LANES) != load_part(new, start, LANES)
        if not changed:
            continue
        for cells, sign in ((old, -1), (new, 1)):
            lanes = changed & lanes_within(cells, start, first, stop)
            while lanes:
                row, lanes = start + lowest(lanes), lanes & (lanes - 1)
                cell, weight = cells[row], sign * weights[row]
                add_pull(sums.offsets[cell], X[row], sums.anchors[cell], weight)
                sums.weight_sums[cell] += weight
                sums.sizes[cell] += sign
    for cell in range(first, stop):
        if sums.sizes[cell] and sums.weight_sums[cell] > 0:
            for j in range(X.shape[1]):
                means[cell, j] = (
                    sums.anchors[cell, j] + sums.offsets[cell, j] / sums.weight_sums[cell]
                )


@light_kernel
def add_moments(
    worker: int,
    workers: int,
    X: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    anchors: np.ndarray,
    moments: np.ndarray,
) -> None:
    """moments[cell] += weight · (x - anchor, (x - anchor)²), for rows whose cell is not -1."""
    first, stop = share(worker, workers, len(anchors))
    for start in range(0, len(X), LANES):
        lanes = lanes_within(cells, start, first, stop)
        while lanes:
            row, lanes = start + lowest(lanes), lanes & (lanes - 1)
            cell, weight = cells[row], weights[row]
            for j in range(X.shape[1]):
                gap = X[row, j] - anchors[cell, j]
                moments[cell, 0, j] += weight * gap
                moments[cell, 1, j] += weight * gap * gap
