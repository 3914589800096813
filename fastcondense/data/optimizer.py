"""Adam on prototypes in the host's memory, from the forces of one batch after another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fastcondense.data.dataset import COUNT, Batching, Dataset, Prototypes, Round
from fastcondense.kernels.adam import Adam
from fastcondense.kernels.forces import NEIGHBOURS, Rule, Sums
from fastcondense.kernels.simd import LANES

if TYPE_CHECKING:
    from fastcondense.data.memory import MemoryDataset

_REUSES = 2  # Visits for which a row's neighbours stay good without a new search.


class HostOptimizer:
    """It serves any dataset, at the cost of sending the prototypes to the rows in each step."""

    def __init__(self, dataset: Dataset, start: Prototypes, batches: Sequence[Any]) -> None:
        self._dataset, self._batches, self._dtype = dataset, batches, start.points.dtype
        self._adam, self._labels = Adam(start.points), start.labels.copy()
        self._active = self._seen = 0

    def step(self, rule: Rule, class_weights: np.ndarray, length: float, epsilon: float) -> None:
        number = self._adam.steps % len(self._batches)
        sums = self._forces(
            number, Prototypes(self._adam.positions, self._labels), rule, class_weights
        )
        size = len(self._batches[number])
        self._adam.step(sums.forces, length, epsilon * size)
        self._active, self._seen = self._active + sums.active[0], self._seen + size

    def end_round(self) -> Round:
        prototypes = Prototypes(self._adam.positions.astype(self._dtype), self._labels.copy())
        share, self._active, self._seen = self._active / self._seen, 0, 0
        return Round(prototypes, self._count(prototypes), share, self._adam.second_moments.copy())

    def neighbours(self, n: int, m: int) -> np.ndarray:
        return self._dataset.sample[:n].index(len(self._labels)).nearest(self._adam.positions, m)[1]

    def split(self, parent: int, twin: int, target: np.ndarray, share: float) -> None:
        adam = self._adam
        for state in (adam.positions, adam.first_moments, adam.second_moments, self._labels):
            state[twin] = state[parent]
        adam.positions[twin] += share * (target - adam.positions[twin])

    def _forces(self, number: int, prototypes: Prototypes, rule: Rule, weights: np.ndarray) -> Sums:
        return self._batches[number].forces(prototypes, rule, False, weights)

    def _count(self, prototypes: Prototypes) -> Sums:
        return self._dataset.forces(prototypes, COUNT)


class CachingOptimizer(HostOptimizer):
    """For rows in memory, which keep their neighbours from one search for the next few visits."""

    _dataset: "MemoryDataset"

    def __init__(self, dataset: "MemoryDataset", start: Prototypes, batching: Batching) -> None:
        (size, self._steps, rounds, withheld), k = batching, len(start.labels)
        count = -(-(len(dataset) - withheld) // size)
        # Where a round is all the visits that a search is good for, the score's search will do.
        self._scoring_refreshes = self._steps == _REUSES * count
        visits = (1 if self._scoring_refreshes else rounds / (_REUSES + 1)) * self._steps / count
        super().__init__(dataset, start, dataset.batches(size, k, max(visits, 1), withheld))
        self._cache = np.zeros((-(-len(dataset) // LANES), min(NEIGHBOURS, k), LANES), np.int32)
        self._caches = np.split(
            self._cache, np.cumsum([-(-len(b) // LANES) for b in self._batches])
        )
        self._reuses_left = np.zeros(len(self._batches), int)

    def neighbours(self, n: int, m: int) -> np.ndarray:
        if not self._scoring_refreshes:
            return super().neighbours(n, m)
        return self._cache[: -(-n // LANES), :m].transpose(0, 2, 1).reshape(-1, m)[:n]

    def split(self, parent: int, twin: int, target: np.ndarray, share: float) -> None:
        super().split(parent, twin, target, share)
        self._reuses_left[:] = 0

    def _forces(self, number: int, prototypes: Prototypes, rule: Rule, weights: np.ndarray) -> Sums:
        # Prototypes move too far in the first round for neighbours to stay good.
        cached = bool(self._adam.steps >= self._steps and self._reuses_left[number])
        self._reuses_left[number] = self._reuses_left[number] - 1 if cached else _REUSES
        rule, cache = rule._replace(cached=cached), self._caches[number]
        return self._batches[number].linked_forces(prototypes, rule, False, weights, cache)[0]

    def _count(self, prototypes: Prototypes) -> Sums:
        if not self._scoring_refreshes:
            return super()._count(prototypes)
        self._reuses_left[:] = _REUSES
        rule = COUNT._replace(neighbours=self._cache.shape[1])
        return self._dataset.linked_forces(prototypes, rule, cache=self._cache)[0]
