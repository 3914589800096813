"""The pair rule of Zengin and Sezer (arXiv:2212.14229), with voting and selective advance."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from fastcondense.condense.refinement import Refiner
from fastcondense.condense.scoring import Scored, purity, shares, spare_last
from fastcondense.condense.settings import Settings
from fastcondense.data.dataset import COUNT, Dataset, Prototypes
from fastcondense.kernels.forces import PAIR, Rule

_ROUNDS, _RATE, _DECAY = 100, 0.5, 0.95
_SMOOTHING = 0.5  # The share of a mini-batch's step that comes from earlier batches.


class PairRefiner(Refiner):
    def __init__(self, rows: Dataset, start: Prototypes, settings: Settings) -> None:
        k = len(start.labels)
        if k > 1:
            self.rounds = _ROUNDS if settings.max_iter is None else settings.max_iter
        rows.expect(k, searches=self.rounds + 1)
        super().__init__(rows, start, settings)
        batches: Sequence[Dataset] = rows.batches(
            settings.batch_size or len(rows), k, visits=self.rounds
        )
        self._batches, self._smoothing = cycle(batches), _SMOOTHING * (len(batches) > 1)
        self._rule = Rule(PAIR, 2, float(settings.temperature or 0))
        self._velocities = np.zeros(start.points.shape)

    def score(self, prototypes: Prototypes) -> Scored:
        """Label each prototype by its cell's vote, and score by purity."""
        points, labels = prototypes
        sums = self.rows.forces(prototypes, COUNT, by_class=True)
        largest, own = sums.counts.max(axis=1), sums.counts[np.arange(len(labels)), labels]
        outvoted = spare_last(own < largest, labels, own)
        labels = np.where(outvoted, sums.counts.argmax(axis=1), labels).astype(np.int32)
        score = purity(largest, sums.counts.sum(axis=1), self.settings.purity)
        return Scored(Prototypes(points, labels), score, sums)

    def advance(self, t: int, stale: int) -> tuple[float, float]:
        rate = (self.settings.learning_rate or _RATE) * (self.settings.decay or _DECAY) ** t
        (points, labels), batch = self.current.prototypes, next(self._batches)
        sums = batch.forces(self.current.prototypes, self._rule)
        self._velocities *= self._smoothing
        self._velocities += (1 - self._smoothing) * shares(sums.forces, sums.loads[:, None])
        moved = (points + rate * self._velocities).astype(points.dtype)

        tried = self.rows.forces(Prototypes(moved, labels), COUNT, by_class=True)
        purer = _cell_purities(tried.counts) > _cell_purities(self.current.sums.counts)
        self.current = self.score(Prototypes(np.where(purer[:, None], moved, points), labels))
        return sums.active[0] / len(batch), rate


def _cell_purities(counts: np.ndarray) -> np.ndarray:
    return shares(counts.max(axis=1), counts.sum(axis=1))
