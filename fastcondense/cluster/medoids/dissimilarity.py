"""Rows with a distance between them: computed from their features, or stored in a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from fastcondense.data.memory import MemoryDataset
from fastcondense.inputs import blocks
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.linear import multiply
from fastcondense.kernels.medoids import Geometry
from fastcondense.kernels.pairwise import EUCLIDEAN, MANHATTAN, SQUARED, STORED, lowest_two
from fastcondense.kernels.projection import plain_frame
from fastcondense.search.pairwise import distances_between
from fastcondense.search.paths import principal_basis

_TYPICAL_SEARCHES = 50
_WIDE = 64  # Narrower rows are measured as quickly as their projections would sift them.
_PROJECTION_BYTES = 136  # The room for 32 directions.
_SINGLE_PRECISION = 2.0**-23  # That of the directions.


class Nearest(NamedTuple):
    """Each row's nearest two medoids. If there is only one, the second is infinitely far."""

    distances: np.ndarray
    cells: np.ndarray


@dataclass
class Dissimilarity:
    """If `kind` is STORED, X[i, j] is the distance from row i to row j as a medoid."""

    X: np.ndarray
    kind: int
    weights: np.ndarray
    max_abs: float  # No feature is much larger than this.

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: np.ndarray) -> Self:
        X = self.X[np.ix_(rows, rows)] if self.kind == STORED else self.X.take(rows, axis=0)
        return type(self)(frozen(X), self.kind, self.weights[rows], self.max_abs)

    @cached_property
    def points(self) -> MemoryDataset:
        return MemoryDataset(self.X, self.weights, self.max_abs)

    def geometry(self, projected: bool) -> Geometry:
        """The rows as the swap kernel takes them; with projections, if wanted and of use."""
        projections = self._projections if projected else None
        return Geometry(
            self.X, self.kind, frozen(self.X[:, :0] if projections is None else projections)
        )

    @cached_property
    def _projections(self) -> np.ndarray | None:
        """The rows' first principal coordinates, if so few tell most far rows from near ones."""
        n, d = self.X.shape
        if self.kind not in (EUCLIDEAN, SQUARED) or d < _WIDE:
            return None
        frame = plain_frame(self.X, self.max_abs)
        basis, enough = principal_basis(self.X, frame, n * n, _PROJECTION_BYTES)
        return multiply(self.X, basis) if enough else None

    def between_projections(self, distances: np.ndarray) -> np.ndarray:
        """The most that the squared distance of rows' projections can be, if theirs is this."""
        rounding = float(2 * self.X.shape[1] * self.max_abs) * _SINGLE_PRECISION
        return np.square((np.sqrt(distances) if self.kind == SQUARED else distances) + rounding)

    def distances(self, medoids: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """A table of shape (rows, medoids)."""
        if self.kind == STORED:
            return self.X[rows].take(medoids, axis=1)
        return distances_between(self.X[rows], self.X[medoids], self.kind, self.max_abs)

    def nearest(self, medoids: np.ndarray) -> Nearest:
        if self.kind in (MANHATTAN, STORED) or len(medoids) == 1:
            table = partial(self.distances, medoids)
            return nearest_in(table, len(self), len(medoids), self.X.dtype)
        index = self.points.index(len(medoids), _TYPICAL_SEARCHES)
        distances, cells = index.nearest(self.X[medoids], 2)
        return Nearest(distances if self.kind == EUCLIDEAN else np.square(distances), cells)

    def radii(self, distances: np.ndarray) -> np.ndarray:
        """How far from each row's medoid a point can be, yet nearer to the row than its second."""
        if self.kind == STORED:  # The triangle inequality may not hold.
            return np.full(len(self), np.inf, self.X.dtype)
        if self.kind == SQUARED:
            return np.square(np.sqrt(distances[:, 0]) + np.sqrt(distances[:, 1]))
        return distances[:, 0] + distances[:, 1]

    def total(self, values: np.ndarray) -> float:
        """The weighted sum of a value for each row."""
        return float(np.einsum("i,i->", self.weights, values))


def nearest_in(table: Callable[[slice], np.ndarray], n: int, k: int, dtype: np.dtype) -> Nearest:
    """The lowest two of each row of an n x k table, which is asked for a block at a time."""
    nearest = Nearest(np.empty((n, 2), dtype), np.empty((n, 2), np.int32))
    for block in blocks(n, k):
        lowest_two(frozen(table(block), dtype), nearest.distances[block], nearest.cells[block])
    return nearest
