"""Class probabilities from distances: p(c) ∝ D_c ** -sharpness, for c's nearest prototype."""

import numpy as np

from fastcondense.rows.index import RowIndex
from fastcondense.rows.layout import bounds_of, by_group

_SUREST = 30.0  # In log-odds, so that no probability is 0.


def log_distances(
    index: RowIndex, points: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row and class, log(D_c / D_nearest), and which prototype is c's nearest."""
    order, bounds = by_group(labels), bounds_of(np.bincount(labels))
    logs = np.empty((len(bounds) - 1, len(index.X)))
    nearest = np.empty(logs.shape, np.int32)
    for label in range(len(logs)):
        own = order[bounds[label] : bounds[label + 1]]
        distances, found = index.nearest(points[own])
        logs[label], nearest[label] = distances[:, 0], own[found[:, 0]]
    np.log(np.maximum(logs, np.finfo(float).tiny, out=logs), out=logs)
    return 2 * (logs - logs.min(axis=0)).T, nearest.T


def probabilities(logs: np.ndarray, sharpness: float, factors: np.ndarray | float) -> np.ndarray:
    """Each class's odds are multiplied by its `factors`."""
    odds = np.exp(np.maximum(logs * -sharpness, -_SUREST), order="C") * factors
    return odds / odds.sum(axis=1, keepdims=True)


def tie_shares(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each prototype's weight over that of the heaviest in the very same place; mostly 1.

    Discrete data puts several classes on one point, where only their weights tell them apart.
    """
    keys = np.ascontiguousarray(points + 0.0).view(f"V{points.itemsize * points.shape[1]}")
    places = np.unique(keys.ravel(), return_inverse=True)[1]
    heaviest = np.zeros(len(points))
    np.maximum.at(heaviest, places, weights)
    shares = np.divide(weights, heaviest[places], np.ones(len(points)), where=heaviest[places] > 0)
    return np.maximum(shares, np.exp(-_SUREST))
