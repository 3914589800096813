"""Passes over the rows of a set of medoids: what each swap would do, and who is most central."""

from functools import cached_property
from typing import Self

import numpy as np

from fastcondense.cluster.medoids.dissimilarity import Dissimilarity
from fastcondense.kernels import threads
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.medoids import (
    FACTS,
    Geometry,
    Jobs,
    Members,
    Swaps,
    describe_members,
    score_swaps,
)
from fastcondense.kernels.pairwise import STORED
from fastcondense.kernels.simd import LANES, PANEL
from fastcondense.search.ordering import bounds_of, by_group, sort_as_trees, tile_order

_JOBS = 128  # A few candidates are scored on parts of the cells, so that many threads find work.
_FEWEST_IN_A_TREE = 128  # Fewer candidates are scored sooner than a tree is built.
_FEWEST_TO_SIFT = 32  # With fewer medoids, most rows are near one of a tile's candidates.
_VALUES_PER_CALL = 2**32  # For each thread. It keeps a call short enough for Ctrl-C.


class Medoids:
    """The rows `indices` as medoids, and where every row stands to them."""

    def __init__(self, rows: Dissimilarity, indices: np.ndarray) -> None:
        self.rows, self.indices = rows, indices
        self.distances, self.cells = rows.nearest(indices)
        self.labels = self.cells[:, 0]

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def loss(self) -> float:
        return self.rows.total(self.distances[:, 0])

    def swapped(self, cells: np.ndarray, rows: np.ndarray) -> Self:
        indices = self.indices.copy()
        indices[cells] = rows
        return type(self)(self.rows, indices)

    def others(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that are not medoids."""
        free = np.ones(len(self.rows), bool)
        free[self.indices] = False
        return rows[free[rows]]

    def removals(self) -> np.ndarray:
        """What dropping each medoid would add to the loss."""
        bounds = self._members.bounds
        return np.where(bounds[1:] > bounds[:-1], self._members.tails[bounds[:-1]], 0)

    def best_swaps(self, candidates: np.ndarray) -> Swaps:
        """For each candidate, in some order, the medoid that it would best replace."""
        tiles = self._compact_tiles(candidates)
        parts = 1 if self.rows.kind == STORED else int(np.clip(_JOBS // len(tiles), 1, len(self)))
        cuts = np.arange(parts + 1) * len(self) // parts
        runs = np.array([cuts[:-1], cuts[1:]]).T.repeat(len(tiles), axis=0)
        jobs = _score(self._geometry, self._members, np.tile(tiles, (parts, 1)), runs)
        rows = tiles.ravel()[: len(candidates)].astype(np.intp)
        gains, costs, cells = (answer.reshape(parts, -1)[:, : len(rows)] for answer in jobs[2:])
        best, gains = (costs.argmin(axis=0), np.arange(len(rows))), gains.sum(axis=0)
        return Swaps(rows, costs[best] - gains, cells[best], gains)

    def costs_as_medoid(self) -> np.ndarray:
        """For each row, the loss of its cell if it were that cell's medoid."""
        unbounded = np.full_like(self.distances, (0, np.inf))  # Then a cost is a sum of distances.
        tiles, bounds = tile_order(len(self.rows), self.labels)
        cells = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        geometry, runs = self.rows.geometry(projected=False), np.column_stack([cells, cells + 1])
        jobs = _score(geometry, self._arrange(geometry, unbounded), tiles, runs)
        costs = np.empty(len(self.rows))
        costs[tiles] = jobs.costs
        return costs

    def by_cell(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order of cell and then of key, and each cell's bounds."""
        order = keys.argsort()
        sizes = np.bincount(self.labels, minlength=len(self))
        return order[by_group(self.labels[order])], bounds_of(sizes)

    @cached_property
    def _geometry(self) -> Geometry:
        return self.rows.geometry(projected=len(self) >= _FEWEST_TO_SIFT)

    @cached_property
    def _members(self) -> Members:
        return self._arrange(self._geometry, self.distances)

    def _arrange(self, geometry: Geometry, distances: np.ndarray) -> Members:
        radii = self.rows.radii(distances)
        order, bounds = self.by_cell(-radii)
        rows = _padded(order)
        facts = np.zeros((len(rows), len(FACTS)), distances.dtype)
        members = Members(_padded(self.indices), bounds, rows, facts, np.zeros(len(rows)))
        horizons = (
            self.rows.between_projections(distances[:, 1]) if geometry.projections.size else radii
        )
        describe_members(members, distances, frozen(self.rows.weights), radii, horizons)
        return members

    def _compact_tiles(self, candidates: np.ndarray) -> np.ndarray:
        """A tile skips the cells that are far from all its lanes, so those should be close."""
        order = tile_order(len(candidates), None)[0]
        if self.rows.kind == STORED:
            return np.sort(candidates)[order].astype(np.uint32)
        if not _FEWEST_IN_A_TREE <= len(candidates) < LANES * len(self):
            return candidates[np.lexsort(self.cells[candidates].T[::-1])][order].astype(np.uint32)
        tiles = candidates[order].astype(np.uint32)
        X, _, projections = self._geometry
        sort_as_trees(projections if projections.size else X, tiles, np.array([len(candidates)]))
        return tiles


def _score(geometry: Geometry, members: Members, tiles: np.ndarray, cells: np.ndarray) -> Jobs:
    answers = (np.empty(tiles.shape, dtype) for dtype in (float, float, np.int32))
    jobs, d = Jobs(tiles, cells, *answers), geometry.X.shape[1]
    rows = max(np.diff(members.bounds[cells]).max(), 1)  # The most that a job meets.
    each = rows * LANES * (LANES if geometry.kind == STORED else d)
    size = max(_VALUES_PER_CALL // each, 1) * threads.count()
    for start in range(0, len(tiles), size):
        score_swaps(geometry, members, Jobs(*(field[start : start + size] for field in jobs)))
    return jobs


def _padded(rows: np.ndarray) -> np.ndarray:
    return np.concatenate([rows, np.zeros(PANEL, rows.dtype)]).astype(np.uint32)
