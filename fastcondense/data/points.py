"""Weighted rows in memory, without labels."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fastcondense.data.clusters import Clusters
from fastcondense.data.moments import Moments, column_moments
from fastcondense.kernels.jit import frozen
from fastcondense.search.index import RowIndex
from fastcondense.search.ordering import bounds_of


@dataclass
class Points:
    X: np.ndarray
    weights: np.ndarray  # Positive.
    max_abs: float
    algorithm: str
    _index: RowIndex | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        rows = self.X[which] if isinstance(which, slice) else self.X.take(which, axis=0)
        return replace(self, X=frozen(rows), weights=self.weights[which])

    def index(self, n_centers: int, searches: float = 1) -> RowIndex:
        """The index for searches among all centres. The first call decides its path."""
        if self._index is None:
            self._index = RowIndex(
                self.X, self.max_abs, self.algorithm, n_centers, searches, room=self.room
            )
        return self._index

    @property
    def sample(self) -> Self:
        return self

    @property
    def room(self) -> float:
        """The bytes per row that an index may take. These rows are mostly not a copy."""
        return math.inf

    def expect(self, n_centers: int, searches: float) -> None:
        """Prepare for so many passes."""
        self.index(n_centers, searches)

    def clusters(self, counts: np.ndarray, searches: float) -> Clusters:
        """Lloyd's pass, for `counts[0]` centres."""
        return Clusters(self.index(counts[0], searches), self.weights, bounds_of(counts))

    def moments(self) -> Moments:
        """The weight, mean and variance of all rows, as one cell."""
        mean, variance = column_moments(self.X, self.weights)
        return self.weights.sum(keepdims=True), mean[None], variance[None]

    def inertia(self, centers: np.ndarray) -> float:
        return self.assess(centers)[0]

    def assess(self, centers: np.ndarray) -> tuple[float, np.ndarray]:
        """The inertia, and each row's nearest centre."""
        distances, labels = self.index(len(centers)).nearest(centers)
        return inertia_of(distances[:, 0], self.weights), labels[:, 0]


def inertia_of(distances: np.ndarray, weights: np.ndarray) -> float:
    return float(np.einsum("i,i,i->", weights, distances, distances))
