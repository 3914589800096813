"""The gradient of the softmax rule's loss with respect to a linear map of the rows."""

import numpy as np

from fastcondense.kernels.forces import Links, linked_lanes
from fastcondense.kernels.jit import kernel
from fastcondense.kernels.linear import multiply
from fastcondense.kernels.simd import LANES, lowest
from fastcondense.kernels.vectors import add_pull


def link_scatter(
    X: np.ndarray, points: np.ndarray, weights: np.ndarray, links: Links, forces: np.ndarray
) -> np.ndarray:
    """Σ weight · strength · (x - c)(x - c)ᵀ over the links, given their sums by prototype.

    With r the same sums by row, that is Σ r xᵀ - Σ force cᵀ: an outer product per row, not a link.
    """
    pulls, linked = np.zeros(X.shape), np.zeros(len(X), bool)
    _sum_by_row(X, points, weights, links, pulls, linked)
    rows = np.flatnonzero(linked)
    return multiply(pulls.take(rows, 0).T, X.take(rows, 0).T) - multiply(forces.T, points.T)


@kernel
def _sum_by_row(
    X: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    links: Links,
    pulls: np.ndarray,
    linked: np.ndarray,
) -> None:
    for t in range(len(links.targets)):
        for rank in range(links.targets.shape[1]):
            targets, strengths = links.targets[t, rank], links.strengths[t, rank]
            lanes = linked_lanes(targets, 0, len(points), len(X) - t * LANES)
            while lanes:
                lane, lanes = lowest(lanes), lanes & (lanes - 1)
                row = t * LANES + lane
                add_pull(pulls[row], X[row], points[targets[lane]], weights[row] * strengths[lane])
                linked[row] = True
