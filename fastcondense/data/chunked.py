"""The drivers' passes over rows in a store: the same passes, block by block, added up."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastcondense.data.clusters import Clusters
from fastcondense.data.memory import COUNT, MemoryDataset, Prototypes
from fastcondense.data.moments import pool_moments
from fastcondense.data.partitions import BLOCK_VALUES, Batch, Block, Partition, Store, fold, read
from fastcondense.data.scan import ClassCounts
from fastcondense.inputs import dense, max_abs_of
from fastcondense.kernels.forces import Rule, Sums
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.means import CellSums
from fastcondense.search.metric import Metric


class Reader(NamedTuple):
    """How a block becomes rows in memory. It goes to wherever the block is."""

    metric: Metric
    dtype: np.dtype
    weight_unit: float
    max_abs: float
    algorithm: str
    class_weights: np.ndarray
    batch: Batch | None = None

    def rows(self, block: Block) -> MemoryDataset:
        X = frozen(self.metric.transform(frozen(dense(block.X), self.dtype)))
        max_abs = self.max_abs if self.metric.is_identity else max(self.max_abs, max_abs_of(X))
        weights, classes = block.weights * self.weight_unit, block.labels.astype(np.int32)
        return MemoryDataset(X, weights, max_abs, self.algorithm, classes, self.class_weights)


@dataclass
class ChunkedDataset:
    """Rows in a store, and a sample of them in memory for seeding and such."""

    store: Store
    census: ClassCounts
    reader: Reader
    sample: MemoryDataset

    @classmethod
    def over(
        cls,
        store: Store,
        census: ClassCounts,
        sample: MemoryDataset,
        metric: Metric,
        weight_unit: float,
    ) -> Self:
        """Rows read as the sample was: mapped by `metric`, their weights times `weight_unit`."""
        alike = sample.max_abs, sample.algorithm, sample.class_weights
        return cls(store, census, Reader(metric, sample.X.dtype, weight_unit, *alike), sample)

    def __len__(self) -> int:
        return int(self.census.sizes.sum()) // (self.reader.batch or Batch(0, 1)).total

    @property
    def n_classes(self) -> int:
        return len(self.census.classes)

    @property
    def class_weights(self) -> np.ndarray:
        return self.reader.class_weights

    @property
    def latency(self) -> int:
        return self.store.latency

    def class_sizes(self) -> np.ndarray:
        return self.census.sizes

    def class_masses(self) -> np.ndarray:
        return self.census.weight_sums * self.reader.weight_unit

    def expect(self, n_centers: int, searches: float) -> None:
        """Nothing outlives a pass, so there is nothing to prepare."""

    def remembering(self, m: int) -> Self:
        return self

    def batches(self, size: int, n_prototypes: int, visits: float, withheld: int = 0) -> list[Self]:
        count = -(-len(self) // size)
        return [
            replace(self, reader=self.reader._replace(batch=Batch(i, count))) for i in range(count)
        ]

    def clusters(self, counts: np.ndarray, searches: float) -> "ChunkedClusters":
        return ChunkedClusters(self, self.sample.clusters(counts, 1))

    def count_cells(self, prototypes: Prototypes, by_class: bool = False) -> Sums:
        return self.forces(prototypes, COUNT, by_class)

    def forces(self, prototypes: Prototypes, rule: Rule, *options: Any) -> Sums:
        prototypes = prototypes._replace(points=prototypes.points.astype(self.reader.dtype))
        sums = self._each(
            "forces", (prototypes, rule, *options), _add_fields, len(prototypes.labels)
        )
        return sums or self.sample[:1].forces(prototypes, rule, *options)  # A batch may be empty.

    def class_counts(self, prototypes: Prototypes) -> Any:
        return self._each("class_counts", (prototypes,), operator.add, len(prototypes.labels))

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._each("moments", (), pool_moments, 1)

    def __getitem__(self, which: np.ndarray) -> MemoryDataset:
        """Some rows by number, for mini-batch k-means."""
        return self.reader.rows(self.store.take(which))

    def assess(self, centers: np.ndarray) -> tuple[float, None]:
        """The inertia. Labels are for whoever wants them to compute."""
        return self._each("inertia", (centers,), operator.add, len(centers)), None

    def run(self, function: Callable[[Block, MemoryDataset], Any], combine: Any, k: int) -> Any:
        """Combine `function` of every block, which is large beside the sums of `k` centres."""
        values = max(BLOCK_VALUES, 4 * k * self.store.shape[1])
        return self.store.run(
            partial(_over_blocks, self.reader, values, function, combine), combine
        )

    def _each(self, method: str, args: tuple, combine: Any, k: int) -> Any:
        return self.run(partial(_call, method, args), combine, k)


class ChunkedClusters:
    """Lloyd's pass over a store. Empty cells are filled from the sample."""

    def __init__(self, rows: ChunkedDataset, sample: Clusters) -> None:
        self._rows, self.sample, self.bounds = rows, sample, sample.bounds

    def means(self, centers: np.ndarray, active: np.ndarray) -> np.ndarray:
        task = partial(_cell_sums, centers, np.diff(self.bounds))
        offsets, self.weight_sums = self._rows.run(task, _add_fields, len(centers))
        moves = offsets / np.where(self.weight_sums > 0, self.weight_sums, 1)[:, None]
        # A settled centre must not keep moving by its last bit.
        moves[np.abs(moves) <= np.spacing(np.abs(centers))] = 0
        moves *= active.repeat(np.diff(self.bounds))[:, None]
        means = (centers + moves).astype(centers.dtype)
        if not self.weight_sums.all():
            cells, rows = self.sample.farthest_rows(centers, self.weight_sums == 0, active)
            means[cells] = self.sample.index.X[rows]
        return means

    def exact_means(self, centers: np.ndarray) -> np.ndarray:
        """Every pass sums afresh."""
        return centers


def _over_blocks(reader: Reader, values: int, function: Any, combine: Any, part: Partition) -> Any:
    results = (function(block, reader.rows(block)) for block in read(part, values, reader.batch))
    return fold(results, combine)


def _call(method: str, args: tuple, block: Block, rows: MemoryDataset) -> Any:
    return getattr(rows, method)(*args)


def _cell_sums(
    centers: np.ndarray, counts: np.ndarray, block: Block, rows: MemoryDataset
) -> tuple[np.ndarray, np.ndarray]:
    sums: CellSums = rows.clusters(counts, 1).sums(centers)
    return sums.offsets, sums.weight_sums


def _add_fields(a: Any, b: Any) -> Any:
    """Tasks may be run again, so their results are never changed in place."""
    return getattr(a, "_make", tuple)(map(operator.add, a, b))
