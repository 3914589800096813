"""Lloyd's pass over rows in memory."""

import numpy as np

from fastcondense.kernels.jit import frozen
from fastcondense.kernels.means import CellSums, move_rows
from fastcondense.rows.index import RowIndex


class Clusters:
    """Which centre each row has, kept between iterations so that only changes cost anything.

    Group g of the index's rows has centres bounds[g] : bounds[g + 1].
    """

    def __init__(self, index: RowIndex, weights: np.ndarray, bounds: np.ndarray) -> None:
        self.index, self.weights, self.bounds = index, frozen(weights), bounds
        self._labels = np.full(len(weights), -1, np.int32)
        self._sums: CellSums | None = None

    def means(self, centers: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Assign the rows of the active groups, and return every cell's mean."""
        if self._sums is None:
            self._sums, self._summed = empty_sums(centers), self._labels.copy()
        self.index.assign(centers, self._labels, bounds=self.bounds, active=active)
        means = centers.copy()
        self._move(self._sums, means)
        if not self._sums.sizes.all() and self._fill_empty(centers, self._sums.sizes == 0, active):
            self._move(self._sums, means)
        return means

    def exact_means(self, centers: np.ndarray) -> np.ndarray:
        """The same means summed afresh, without the rounding that passing rows left behind."""
        means = centers.copy()
        self._summed.fill(-1)
        self._sums = empty_sums(centers)
        self._move(self._sums, means)
        self.masses = self._sums.masses
        return means

    def _move(self, sums: CellSums, means: np.ndarray) -> None:
        move_rows(self.index.X, self.weights, self._summed, self._labels, sums, means)
        np.copyto(self._summed, self._labels)

    def _fill_empty(self, centers: np.ndarray, empty: np.ndarray, active: np.ndarray) -> bool:
        """Give each empty cell one of the rows farthest from their centres. Say if any was."""
        needy = np.logical_or.reduceat(empty, self.bounds[:-1]) & active
        distances = self.index.nearest(centers, bounds=self.bounds, active=needy)[0][:, 0]
        for first, stop in zip(self.bounds[:-1][needy], self.bounds[1:][needy], strict=True):
            cells = first + np.flatnonzero(empty[first:stop])
            own = distances * ((self._labels >= first) & (self._labels < stop))
            farthest = np.argpartition(own, -len(cells))[: -len(cells) - 1 : -1]
            apart = own[farthest] > 0
            self._labels[farthest[apart]] = cells[apart]
        return bool(distances.any())


def empty_sums(anchors: np.ndarray) -> CellSums:
    k = len(anchors)
    return CellSums(anchors.copy(), np.zeros(anchors.shape), np.zeros(k), np.zeros(k, np.int64))
