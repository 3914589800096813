"""What drivers may ask of rows, wherever the rows live.

A *pass* reads every row and returns sums whose size follows the prototypes, not the rows. What
needs the rows themselves, such as seeding, works on `Dataset.sample`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np

from fastcondense.data.cells import Cells
from fastcondense.data.clusters import MemoryClusters
from fastcondense.data.moments import Moments
from fastcondense.data.statistics import ColumnStatistics
from fastcondense.kernels.forces import COUNT_ONLY, Rule, Sums
from fastcondense.search.metric import Metric

if TYPE_CHECKING:
    from fastcondense.data.memory import MemoryDataset

COUNT = Rule(COUNT_ONLY, 1)  # No forces: a pass only counts what falls in each cell.


class Schema(NamedTuple):
    """What the columns and the target are. Rows with no target are all of one class."""

    feature_names: tuple[str, ...] | None
    classes: np.ndarray  # Sorted. A *code*, or encoded label, is a position in them.


class Prototypes(NamedTuple):
    points: np.ndarray  # In the dataset's metric.
    labels: np.ndarray  # Codes, int32.

    def take(self, which: np.ndarray) -> "Prototypes":
        return Prototypes(self.points[which], self.labels[which])


class Batching(NamedTuple):
    """The mini-batches that an optimiser will go through."""

    size: int
    steps: int  # In a round.
    rounds: int
    withheld: int  # So many last rows are scored, but exert no force.


class Round(NamedTuple):
    """Where an optimiser stands after a round of steps."""

    prototypes: Prototypes
    sums: Sums  # What falls in each cell, of all rows.
    active_share: float
    second_moments: np.ndarray  # Adam's: the mean squared force on each prototype.


class Optimizer(Protocol):
    """Adam on the prototypes. Its state stays with the rows until a round ends."""

    def step(self, rule: Rule, class_weights: np.ndarray, length: float, epsilon: float) -> None:
        """Follow the forces of the next batch. Adam's `epsilon` is given per row of the batch."""

    def end_round(self) -> Round: ...

    def neighbours(self, n: int, m: int) -> np.ndarray:
        """The m nearest prototypes of the sample's first n rows, as the last round left them."""

    def split(self, parent: int, twin: int, target: np.ndarray, share: float) -> None:
        """Make `twin` a copy of `parent`, moved by that share of the way to `target`."""


class Clusters(Protocol):
    """Lloyd's pass, in which class c has the centres from bounds[c] to bounds[c + 1]."""

    bounds: np.ndarray
    weight_sums: np.ndarray  # Of each cell, once `exact_means` has been called.

    @property
    def sample(self) -> MemoryClusters:
        """The same pass over the dataset's sample."""

    def means(self, centers: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Assign the rows of the active classes, and return every cell's mean."""

    def exact_means(self, centers: np.ndarray) -> np.ndarray:
        """The last means, without any rounding that has built up over the iterations."""


class Dataset(Protocol):
    """The rows of positive weight, as floats in a metric's coordinates. See `open_dataset`."""

    latency: int  # How many steps' worth of rows one step should take, as each has a cost.
    can_withhold: bool  # Whether the last rows of `sample` can be kept out of the batches.

    @property
    def sample(self) -> "MemoryDataset":
        """A stratified sample, or all rows. It has the schema, the metric and the class weights."""

    def __len__(self) -> int: ...

    def class_sizes(self) -> np.ndarray: ...

    def class_weight_sums(self) -> np.ndarray: ...

    def mapped(self, metric: Metric) -> Self:
        """The rows in this metric. Call it once: it may use up the dataset that it is called on."""

    def expect(self, n_centers: int, searches: float) -> None:
        """Prepare for about so many passes."""

    def batches(self, size: int, n_prototypes: int, visits: float) -> Sequence[Self]: ...

    def random_rows(self, size: int, rng: np.random.Generator) -> "MemoryDataset": ...

    def clusters(self, counts: np.ndarray, searches: float) -> Clusters: ...

    def optimizer(self, start: Prototypes, batching: Batching) -> Optimizer: ...

    def forces(
        self, prototypes: Prototypes, rule: Rule, by_class: bool = False, class_weights: Any = None
    ) -> Sums:
        """Search, sum the forces and count, in one pass. Each class is counted if `by_class`."""

    def class_counts(self, prototypes: Prototypes) -> Any:
        """A sparse table of each class's weight in each cell, without class weights."""

    def moments(self) -> Moments:
        """The number, mean and variance of all rows, without their weights, as one cell."""

    def assess(self, centers: np.ndarray) -> tuple[float, np.ndarray | None]:
        """The inertia and, if they are at hand, each row's nearest centre."""

    def summarise(self, prototypes: Prototypes) -> tuple[Cells, ColumnStatistics]:
        """Describe the rows that each prototype stands for, in the input's units."""
