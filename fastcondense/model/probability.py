"""Class probabilities from distances: p(c) ∝ D_c ** -sharpness, for c's nearest prototype."""

import numpy as np

from fastcondense.search.index import RowIndex
from fastcondense.search.ordering import bounds_of

_SUREST = 30.0  # In log-odds, so that no probability is 0.


def log_distances(
    index: RowIndex, points: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each class and row, log(D_c / D_nearest), and which point is c's nearest.

    The points must be in order of class.
    """
    distances, nearest = index.nearest_by_group(points, bounds_of(np.bincount(labels)))
    logs = np.maximum(distances, np.finfo(float).tiny, dtype=np.float64)
    np.log(logs, out=logs)
    logs -= logs.min(axis=0)
    logs *= 2
    return logs, nearest


def probabilities(
    logs: np.ndarray, sharpness: float, factors: np.ndarray | None = None
) -> np.ndarray:
    """Again as (classes, rows). The odds are multiplied by `factors`."""
    odds = logs * -sharpness
    np.exp(np.maximum(odds, -_SUREST, out=odds), out=odds)
    if factors is not None:
        odds *= factors
    odds /= odds.sum(axis=0)
    return odds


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
