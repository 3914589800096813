"""Lloyd's pass over rows in memory."""

from typing import Self

import numpy as np

from fastcondense.kernels.jit import frozen
from fastcondense.kernels.means import CellSums, empty_cells, move_rows
from fastcondense.search.index import RowIndex


class Clusters:
    """Which centre each row has, kept between iterations so that only changes cost anything.

    Group g of the index's rows has centres bounds[g] : bounds[g + 1].
    """

    def __init__(self, index: RowIndex, weights: np.ndarray, bounds: np.ndarray) -> None:
        self.index, self.weights, self.bounds = index, frozen(weights), bounds
        self._labels = np.full(len(weights), -1, np.int32)
        self._sums: CellSums | None = None

    @property
    def sample(self) -> Self:
        return self

    def means(self, centers: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Assign the rows of the active groups, and return every cell's mean."""
        if self._sums is None:
            self._sums, self._summed = empty_cells(centers), self._labels.copy()
        self.index.assign(centers, self._labels, bounds=self.bounds, active=active)
        means = centers.copy()
        self._move(self._sums, means)
        if not self._sums.sizes.all():
            cells, rows = self.farthest_rows(centers, self._sums.sizes == 0, active)
            self._labels[rows] = cells
            self._move(self._sums, means)
        return means

    def exact_means(self, centers: np.ndarray) -> np.ndarray:
        """The same means summed afresh, without the rounding that passing rows left behind."""
        means = centers.copy()
        self._summed.fill(-1)
        self._sums = empty_cells(centers)
        self._move(self._sums, means)
        self.weight_sums = self._sums.weight_sums
        return means

    def sums(self, centers: np.ndarray) -> CellSums:
        """One assignment's sums, for a caller that adds up blocks of rows."""
        sums, labels = empty_cells(centers), self.index.assign(centers, bounds=self.bounds)
        move_rows(
            self.index.X, self.weights, np.full_like(labels, -1), labels, sums, centers.copy()
        )
        return sums

    def _move(self, sums: CellSums, means: np.ndarray) -> None:
        move_rows(self.index.X, self.weights, self._summed, self._labels, sums, means)
        np.copyto(self._summed, self._labels)

    def farthest_rows(
        self, centers: np.ndarray, empty: np.ndarray, active: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Empty cells, and for each a row of its group, of those farthest from their centres."""
        needy = np.logical_or.reduceat(empty, self.bounds[:-1]) & active
        distances, labels = self.index.nearest(centers, bounds=self.bounds, active=needy)
        pairs = [np.empty((2, 0), np.intp)]
        for first, stop in zip(self.bounds[:-1][needy], self.bounds[1:][needy], strict=True):
            own = (distances * ((labels >= first) & (labels < stop)))[:, 0]
            cells = (first + np.flatnonzero(empty[first:stop]))[: len(own)]
            farthest = np.argpartition(own, -len(cells))[: -len(cells) - 1 : -1]
            pairs.append(np.stack([cells, farthest])[:, own[farthest] > 0])
        cells, rows = np.concatenate(pairs, axis=1)
        return cells, rows
