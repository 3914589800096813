"""Means and variances of rows, by cell or overall."""

import numpy as np

from fastcondense.inputs import blocks, float_type
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.means import add_moments
from fastcondense.search.ordering import group_weights

_CHUNKS, _CHUNK_RUN = 64, 32

Moments = tuple[np.ndarray, np.ndarray, np.ndarray]  # Weights, means and variances, by cell.


def cell_moments(
    X: np.ndarray, weights: np.ndarray, cells: np.ndarray, anchors: np.ndarray
) -> Moments:
    """Each cell's weight, mean and variance. Rows of cell -1 are left out.

    X may have any type and layout. Sums run from `anchors`, a point in or near each cell, which
    is also the mean of an empty one.
    """
    anchors = anchors.astype(np.float64, order="C")
    moments = np.zeros((len(anchors), 2, X.shape[1]))
    for block in blocks(*X.shape):
        rows = frozen(X[block], float_type(X))
        add_moments(rows, frozen(weights[block]), cells[block], anchors, moments)
    return from_sums(group_weights(cells, weights, len(anchors)), moments, anchors)


def from_sums(weight_sums: np.ndarray, moments: np.ndarray, anchors: np.ndarray) -> Moments:
    """`moments[cell]` is Σ weight · (x - anchor, (x - anchor)²). It is used up."""
    moments /= np.where(weight_sums > 0, weight_sums, 1)[:, None, None]
    with np.errstate(over="ignore", invalid="ignore"):  # Variances beyond float64 become 0.
        variances = np.nan_to_num(moments[:, 1] - moments[:, 0] ** 2, posinf=0)
    return weight_sums, anchors + moments[:, 0], np.maximum(variances, 0)


def pool_moments(a: Moments, b: Moments) -> Moments:
    """The weight, mean and variance of each cell, from those of two parts of it."""
    weight_sums = a[0] + b[0]
    share = (b[0] / np.where(weight_sums > 0, weight_sums, 1))[:, None]
    gaps = b[1] - a[1]
    means = np.where(share < 1, a[1] + share * gaps, b[1])
    with np.errstate(over="ignore", invalid="ignore"):
        variances = a[2] + share * (b[2] - a[2]) + share * (1 - share) * gaps**2
    return weight_sums, means, np.nan_to_num(variances, posinf=0)


def inertia_of(distances: np.ndarray, weights: np.ndarray) -> float:
    return float(np.einsum("i,i,i->", weights, distances, distances))


def column_moments(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance; that of a constant column is exactly 0."""
    count = min(len(X) // 1024 + 1, _CHUNKS)
    # Threads sum chunks side by side.
    chunks = np.arange(count, dtype=np.int32).repeat(_CHUNK_RUN)
    chunks = np.tile(chunks, -(-len(X) // len(chunks)))[: len(X)]
    weight_sums, means, variances = cell_moments(X, weights, chunks, X[:1].repeat(count, axis=0))
    shares = (weight_sums / weight_sums.sum())[:, None]
    mean = means[0] + (shares * (means - means[0])).sum(axis=0)
    return mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)
