"""Labelled rows in memory, and the passes that drivers run over them."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from fastcondense.kernels.forces import COUNT_ONLY, Labelled, Links, Rule, Sums, force_pass
from fastcondense.kernels.simd import LANES
from fastcondense.rows.clusters import Clusters
from fastcondense.rows.index import RowIndex
from fastcondense.rows.layout import bounds_of

COUNT = Rule(COUNT_ONLY, 1)


class Prototypes(NamedTuple):
    points: np.ndarray
    labels: np.ndarray  # Class numbers, int32.

    def take(self, which: np.ndarray) -> "Prototypes":
        return Prototypes(self.points[which], self.labels[which])


@dataclass
class LabelledRows:
    """Rows in random order, so that any run of them is a fair sample."""

    X: np.ndarray
    classes: np.ndarray  # Class numbers, int32.
    weights: np.ndarray  # Positive.
    class_weights: np.ndarray
    reach: float
    algorithm: str
    _index: RowIndex | None = field(default=None, init=False)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, which: slice) -> Self:
        return replace(
            self, X=self.X[which], classes=self.classes[which], weights=self.weights[which]
        )

    @property
    def n_classes(self) -> int:
        return len(self.class_weights)

    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=self.n_classes)

    def class_masses(self) -> np.ndarray:
        return np.bincount(self.classes, self.weights, self.n_classes)

    def index(self, n_prototypes: int, searches: float = 1) -> RowIndex:
        """The index for searches among all prototypes. The first call decides its path."""
        if self._index is None:
            self._index = RowIndex(self.X, self.reach, self.algorithm, n_prototypes, searches)
        return self._index

    def clusters(self, counts: np.ndarray, searches: float) -> Clusters:
        """Lloyd's pass within each class, for so many centres in each."""
        typical = self.class_sizes() @ counts / len(self)
        index = RowIndex(self.X, self.reach, self.algorithm, typical, searches, self.classes)
        return Clusters(index, self.weights, bounds_of(counts))

    def batches(self, size: int, n_prototypes: int, visits: float) -> list[Self]:
        """Equal runs of about `size` rows, in whole tiles, each to be searched `visits` times."""
        tiles = -(-len(self) // LANES)
        count = min(-(-len(self) // size), tiles)
        batches = []
        for start, stop in pairwise(LANES * (np.arange(count + 1) * tiles // count)):
            batches.append(self[start:stop])
            batches[-1]._index = self.index(n_prototypes).part(start, stop, visits)
        return batches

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
        links = Links(
            np.empty(n, np.int32),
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
        self.index(k).run(force_pass, prototypes.points, rule, labelled, links, sums)
        return sums, links
