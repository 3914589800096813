"""The gradient of the softmax rule's loss with respect to a linear map of the rows."""

import numpy as np

from fastcondense.kernels.forces import Links
from fastcondense.kernels.jit import inline, kernel
from fastcondense.kernels.simd import REGISTER, fma, load, splat, store
from fastcondense.kernels.vectors import add_pull

_BLOCK = 64  # Rows whose outer products are summed in registers.


@kernel
def link_scatter(
    X: np.ndarray, points: np.ndarray, weights: np.ndarray, links: Links, forces: np.ndarray
) -> np.ndarray:
    """Σ weight · strength · (x - c)(x - c)ᵀ over the links, given their sums by prototype.

    With r the same sums by row, that is Σ r xᵀ - Σ force cᵀ: an outer product a row, not a link.
    """
    d = X.shape[1]
    padded = -(-d // REGISTER) * REGISTER
    scatter, pulls = np.zeros((d, padded)), np.zeros((_BLOCK, padded))
    for start in range(0, len(X), _BLOCK):
        pulls[:] = 0
        for rank in range(len(links.targets)):
            for row in range(start, min(start + _BLOCK, len(X))):
                target = links.targets[rank, row]
                if target >= 0:
                    strength = weights[row] * links.strengths[rank, row]
                    add_pull(pulls[row - start], X[row], points[target], strength)
        _add_outer_products(scatter, X[start : start + _BLOCK], pulls)
    for start in range(0, len(points), _BLOCK):
        for k in range(start, min(start + _BLOCK, len(points))):
            for j in range(d):
                pulls[k - start, j] = -forces[k, j]
        _add_outer_products(scatter, points[start : start + _BLOCK], pulls)
    return scatter[:, :d]


@inline
def _add_outer_products(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for i in range(len(out)):
        for j in range(0, out.shape[1], REGISTER):
            sums = splat(0.0, REGISTER)
            for row in range(len(left)):
                sums = fma(load(right[row], j, REGISTER), left[row, i], sums)
            store(out[i], j, load(out[i], j, REGISTER) + sums)
