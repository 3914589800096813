"""Labelled rows in memory, and the passes that drivers run over them."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from fastcondense.inputs import reach_of
from fastcondense.kernels.forces import COUNT_ONLY, SOFTMAX, Labelled, Links, Rule, Sums, force_pass
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.simd import LANES
from fastcondense.rows.clusters import Clusters
from fastcondense.rows.index import RowIndex
from fastcondense.rows.layout import bounds_of, by_group
from fastcondense.rows.points import Points

COUNT = Rule(COUNT_ONLY, 1)


class Prototypes(NamedTuple):
    points: np.ndarray
    labels: np.ndarray  # Class numbers, int32.

    def take(self, which: np.ndarray) -> "Prototypes":
        return Prototypes(self.points[which], self.labels[which])


@dataclass
class LabelledRows(Points):
    """Rows in `fair_order`, so that any run of them is a stratified sample."""

    classes: np.ndarray  # Class numbers, int32.
    class_weights: np.ndarray
    _neighbours: np.ndarray | None = field(default=None, init=False)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        part = super().__getitem__(which)
        part.classes = self.classes[which]
        return part

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

    def with_points(self, X: np.ndarray) -> Self:
        """The same rows in other coordinates."""
        return replace(self, X=frozen(X), reach=reach_of(X))

    def hold_out(self, share: float, most: int) -> tuple[Self, Self]:
        """The rows less their last few, and those."""
        kept = len(self) - min(int(share * len(self)), most, len(self) - self.n_classes)
        return self[:kept], self[kept:]

    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=self.n_classes)

    def class_masses(self) -> np.ndarray:
        return np.bincount(self.classes, self.weights, self.n_classes)

    def clusters(self, counts: np.ndarray, searches: float) -> Clusters:
        """Lloyd's pass within each class, for so many centres in each."""
        typical = self.class_sizes() @ counts / len(self)
        index = RowIndex(self.X, self.reach, self.algorithm, typical, searches, self.classes)
        return Clusters(index, self.weights, bounds_of(counts))

    def batches(
        self, size: int, n_prototypes: int, visits: float, stop: int | None = None
    ) -> list[Self]:
        """Rows up to `stop` in runs of about `size`, each to be searched `visits` times."""
        stop = len(self) if stop is None else stop
        if size >= stop == len(self):
            return [self]
        tiles = -(-stop // LANES)
        count = min(-(-stop // size), tiles)
        batches = []
        for start, end in pairwise(
            np.minimum(LANES * (np.arange(count + 1) * tiles // count), stop)
        ):
            batches.append(self[start:end])
            batches[-1]._index = self.index(n_prototypes).part(start, end, visits)
        return batches

    def nearest_of_own_class(self, prototypes: Prototypes) -> tuple[np.ndarray, np.ndarray]:
        """Each row's distance to, and the index of, the nearest prototype that has its label."""
        order, counts = by_group(prototypes.labels), np.bincount(prototypes.labels)
        clusters = self.clusters(counts, searches=1)
        distances, found = clusters.index.nearest(prototypes.points[order], bounds=clusters.bounds)
        return distances[:, 0], order.astype(np.int32)[found[:, 0]]

    def largest_classes(self, prototypes: Prototypes) -> tuple[np.ndarray, np.ndarray]:
        """The weight of each cell's largest class, and of the whole cell, without class weights."""
        k = len(prototypes.labels)
        if k * self.n_classes <= max(2 * len(self), 2**16):
            counts = self.forces(prototypes, COUNT, True, np.ones(self.n_classes))[0].counts
            return counts.max(axis=1), counts.sum(axis=1)
        # With very many classes, nearly all of that table would be zeros.
        cells = self.index(k).assign(prototypes.points)
        keys, pairs = np.unique(
            cells * np.int64(self.n_classes) + self.classes, return_inverse=True
        )
        largest = np.zeros(k)
        np.maximum.at(largest, keys // self.n_classes, np.bincount(pairs, self.weights))
        return largest, np.bincount(cells, self.weights, k)

    def tally(self, prototypes: Prototypes, by_class: bool = False) -> Sums:
        """What falls in each prototype's cell."""
        return self.forces(prototypes, COUNT, by_class)[0]

    def forces(
        self,
        prototypes: Prototypes,
        rule: Rule,
        by_class: bool = False,
        class_weights: np.ndarray | None = None,
    ) -> tuple[Sums, Links]:
        """One fused pass. Classes per cell are counted in full only if `by_class`."""
        (k, d), n = prototypes.points.shape, len(self)
        acting = 0 if rule.kind == COUNT_ONLY else 1
        if not rule.recall or self._neighbours is None:
            neighbours, rule = np.empty((rule.neighbours, n), np.int32), rule._replace(recall=False)
        else:
            neighbours = self._neighbours
        if rule.kind == SOFTMAX:
            self._neighbours = neighbours
        links = Links(
            neighbours,
            np.empty((acting * rule.neighbours, n), np.int32),
            np.empty((acting * rule.neighbours, n), self.X.dtype),
        )
        sums = Sums(
            np.zeros((acting * k, d)),
            np.zeros(k),
            np.zeros((by_class * k, self.n_classes)),
            np.zeros((k, 2)),
            np.zeros(k, np.int64),
            np.zeros(1, np.int64),
        )
        factors = self.class_weights if class_weights is None else class_weights
        labelled = Labelled(self.classes, self.weights, factors, prototypes.labels)
        self.index(k).run(
            force_pass, prototypes.points, rule, labelled, links, sums, searches=not rule.recall
        )
        return sums, links


def fair_order(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A shuffle that begins with a row of every class, then spreads each class evenly."""
    shuffled = rng.permutation(len(classes)).astype(np.int32)
    shuffled, sizes = shuffled[by_group(classes[shuffled])], np.bincount(classes)
    places = np.arange(len(classes)) - bounds_of(sizes)[:-1].repeat(sizes)
    return shuffled[np.argsort(places / sizes.repeat(sizes), kind="stable")]
