"""Labelled rows in memory, and the passes that drivers run over them."""

import copy
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from fastcondense.data.clusters import Clusters
from fastcondense.data.points import Points
from fastcondense.inputs import max_abs_of
from fastcondense.kernels.forces import (
    COUNT_ONLY,
    Labelled,
    Links,
    Rule,
    Sums,
    empty_links,
    empty_sums,
    force_pass,
)
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.simd import LANES
from fastcondense.search.index import RowIndex
from fastcondense.search.ordering import bounds_of, by_group, group_sizes, group_weights

COUNT = Rule(COUNT_ONLY, 1)
_INDEX_BYTES_PER_ROW, _INDEX_BYTES = 44, 2**25


class Prototypes(NamedTuple):
    points: np.ndarray
    labels: np.ndarray  # Class numbers, int32.

    def take(self, which: np.ndarray) -> "Prototypes":
        return Prototypes(self.points[which], self.labels[which])


@dataclass
class MemoryDataset(Points):
    """Rows in `stratified_order`, so that any run of them is a stratified sample."""

    classes: np.ndarray  # Class numbers, int32.
    class_weights: np.ndarray
    latency: ClassVar[int] = 1
    _neighbours: np.ndarray | None = field(default=None, init=False)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        part = super().__getitem__(which)
        part.classes = self.classes[which]
        return part

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

    @property
    def room(self) -> float:
        """These rows are a copy already, so an index gets only what is left of 128 bytes per row."""
        return _INDEX_BYTES_PER_ROW + _INDEX_BYTES / max(len(self), 1)

    def with_points(self, X: np.ndarray) -> Self:
        """The same rows in other coordinates."""
        return replace(self, X=frozen(X), max_abs=max_abs_of(X))

    def hold_out(self, share: float, most: int) -> tuple[Self, Self]:
        """The rows less their last few, and those."""
        kept = len(self) - min(int(share * len(self)), most, len(self) - self.n_classes)
        return self[:kept], self[kept:]

    def class_sizes(self) -> np.ndarray:
        return group_sizes(self.classes, self.n_classes)

    def class_masses(self) -> np.ndarray:
        return group_weights(self.classes, self.weights, self.n_classes)

    def clusters(self, counts: np.ndarray, searches: float) -> Clusters:
        """Lloyd's pass within each class, for so many centres in each."""
        if len(counts) == 1:
            return super().clusters(counts, searches)
        typical = self.class_sizes() @ counts / len(self)
        index = RowIndex(
            self.X, self.max_abs, self.algorithm, typical, searches, self.classes, self.room
        )
        return Clusters(index, self.weights, bounds_of(counts))

    def remembering(self, m: int) -> Self:
        """These rows, with room to keep each one's m neighbours from a search for later passes."""
        rows = copy.copy(self)
        rows._neighbours = np.zeros((-(-len(self) // LANES), m, LANES), np.int32)
        return rows

    def run_of(self, start: int, stop: int) -> Self:
        """Rows that share what these remember. `start` must begin a tile."""
        part = self[start:stop]
        if self._neighbours is not None:
            part._neighbours = self._neighbours[start // LANES : -(-stop // LANES)]
        return part

    def neighbours(self, points: np.ndarray, m: int, cached: bool) -> np.ndarray:
        """Each row's m nearest points: as the last search left them, if asked to `cached`."""
        if not cached or self._neighbours is None:
            return self.index(len(points)).nearest(points, m)[1]
        return self._neighbours[:, :m].transpose(0, 2, 1).reshape(-1, m)[: len(self)]

    def batches(self, size: int, n_prototypes: int, visits: float, withheld: int = 0) -> list[Self]:
        """All but the last `withheld` rows, in runs of about `size`, for so many searches each."""
        stop = len(self) - withheld
        if size >= stop == len(self):
            return [self]
        tiles = -(-stop // LANES)
        count = min(-(-stop // size), tiles)
        batches = []
        bounds = np.minimum(LANES * (np.arange(count + 1) * tiles // count), stop)
        for start, end in pairwise(bounds):
            batches.append(self.run_of(start, end))
            batches[-1]._index = self.index(n_prototypes).part(start, end, visits)
        return batches

    def nearest_of_own_class(self, prototypes: Prototypes) -> tuple[np.ndarray, np.ndarray]:
        """Each row's distance to, and the index of, the nearest prototype that has its label."""
        order, counts = by_group(prototypes.labels), np.bincount(prototypes.labels)
        clusters = self.clusters(counts, searches=1)
        distances, found = clusters.index.nearest(prototypes.points[order], bounds=clusters.bounds)
        return distances[:, 0], order.astype(np.int32)[found[:, 0]]

    def class_counts(self, prototypes: Prototypes) -> csr_array:
        """The weight of each class in each cell, without class weights."""
        shape = len(prototypes.labels), self.n_classes
        if shape[0] * shape[1] <= max(2 * len(self), 2**16):
            return csr_array(self.forces(prototypes, COUNT, True, np.ones(shape[1])).counts)
        # With very many classes, nearly all of a dense table would be zeros.
        cells = self.index(shape[0]).assign(prototypes.points)
        return csr_array((self.weights, (cells, self.classes)), shape)

    def count_cells(self, prototypes: Prototypes, by_class: bool = False) -> Sums:
        """What falls in each prototype's cell."""
        return self.forces(prototypes, COUNT, by_class)

    def forces(
        self,
        prototypes: Prototypes,
        rule: Rule,
        by_class: bool = False,
        class_weights: np.ndarray | None = None,
    ) -> Sums:
        """One fused pass. Classes per cell are counted in full only if `by_class`."""
        return self.linked_forces(prototypes, rule, by_class, class_weights)[0]

    def linked_forces(
        self,
        prototypes: Prototypes,
        rule: Rule,
        by_class: bool = False,
        class_weights: np.ndarray | None = None,
    ) -> tuple[Sums, Links]:
        (k, d), links = prototypes.points.shape, empty_links(self.X, rule)
        if self._neighbours is not None and self._neighbours.shape == links.neighbours.shape:
            links = Links(self._neighbours, links.targets, links.strengths)
        elif rule.cached:
            rule = rule._replace(cached=False)
        sums = empty_sums(k, d, self.n_classes, rule, by_class)
        factors = self.class_weights if class_weights is None else class_weights
        labelled = Labelled(self.classes, self.weights, factors, prototypes.labels)
        self.index(k).run(
            force_pass, prototypes.points, rule, labelled, links, sums, searches=not rule.cached
        )
        return sums, links
