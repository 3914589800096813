"""How good a set of prototypes is."""

from typing import NamedTuple

import numpy as np

from fastcondense.data.dataset import Prototypes
from fastcondense.kernels.forces import Sums


class Scored(NamedTuple):
    prototypes: Prototypes
    score: float
    sums: Sums

    def class_hits(self) -> np.ndarray:
        """For each class, the weight of its rows that get their own label."""
        return np.bincount(self.prototypes.labels, self.sums.hits[:, 1])


def purity(largest: np.ndarray, weight_sums: np.ndarray, averaging: str) -> float:
    """The mean share of a cell's largest class, weighted by the cells' weights or plain."""
    if averaging == "weighted":
        return largest.sum() / weight_sums.sum()
    return np.mean(largest[weight_sums > 0] / weight_sums[weight_sums > 0])


def shares(parts: np.ndarray, weight_sums: np.ndarray) -> np.ndarray:
    """parts / weight_sums, and 0 for an empty cell."""
    return parts / np.where(weight_sums > 0, weight_sums, 1)


def spare_last(leaving: np.ndarray, labels: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """`leaving`, less the best prototype of each class that would otherwise lose them all."""
    leaving = leaving.copy()
    for label in np.setdiff1d(labels, labels[~leaving]):
        own = np.flatnonzero(labels == label)
        leaving[own[merits[own].argmax()]] = False
    return leaving
