"""Learn a Mahalanobis metric: move a square map with the prototypes, down the same gradient."""

import numpy as np

from fastcondense.data.dataset import Prototypes
from fastcondense.data.memory import MemoryDataset
from fastcondense.kernels.adam import Adam
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.linear import multiply
from fastcondense.kernels.metric_gradient import link_scatter
from fastcondense.metric.scales import RATE, TEMPERATURE, Scales

_STEPS, _BATCH, _PASSES = 80, 1024, 16
_MAP_RATE = 0.25
_COLUMN_EMPHASIS = 9  # Weighing columns has few unknowns, so it may go faster than mixing them.
# Toward the identity, each step. A wide map has far more unknowns to hold in check.
_SHRINKAGE, _WIDE_SHRINKAGE, _WIDE = 0.003, 0.02, 64


def learn_map(rows: MemoryDataset, start: Prototypes) -> tuple[np.ndarray, Prototypes]:
    """A square map, and the prototypes in its coordinates."""
    head = rows[: 2 * _BATCH]
    scales, adam = Scales(rows, start, head), Adam(start.points)
    linear_map = _LinearMap(head.X - start.points[head.index(1).assign(start.points)])
    if not (scales.margin and linear_map.size):
        return linear_map.matrix, start
    rule, prototypes = scales.rule(TEMPERATURE * scales.margin), start
    batches = rows.batches(min(_BATCH, max(len(rows) // 4, 256)), len(start.labels), 1)
    steps = min(_STEPS, _PASSES * len(batches))
    for t in range(steps):
        batch, left = batches[t % len(batches)], 1 - t / steps
        batch = batch.with_points(multiply(batch.X, linear_map.matrix))
        sums, links = batch.linked_forces(prototypes, rule, False, scales.class_weights)
        adam.step(sums.forces, RATE * left * scales.width, scales.epsilon * len(batch))
        weights = batch.weights * scales.class_weights[batch.codes]
        scatter = link_scatter(batch.X, frozen(prototypes.points), weights, links, sums.forces)
        adam.positions = multiply(adam.positions, linear_map.step(scatter, left))
        prototypes = start._replace(points=adam.positions.astype(rows.X.dtype))
    return linear_map.matrix, prototypes


class _LinearMap:
    """The map, with Adam's state. Steps multiply it, and keep the size of cells as it was."""

    def __init__(self, residuals: np.ndarray) -> None:
        columns = residuals.T.astype(np.float64)
        self._spread = multiply(columns, columns)
        self.size, self._identity = np.trace(self._spread), np.eye(len(columns))
        self.matrix, self._adam = self._identity, Adam(np.zeros((1, self._identity.size)))

    def step(self, scatter: np.ndarray, left: float) -> np.ndarray:
        """Shrink the directions in which rows pull, and stretch those in which they push."""
        d = len(scatter)
        gradient = (scatter + scatter.T) / 2 - self._spread * (np.trace(scatter) / self.size)
        gradient.flat[:: d + 1] *= _COLUMN_EMPHASIS
        self._adam.positions[:] = 0  # Then it holds one step alone.
        self._adam.step(gradient.reshape(1, -1), _MAP_RATE * np.sqrt(d), np.finfo(float).tiny)
        shrinkage = _SHRINKAGE if d < _WIDE else _WIDE_SHRINKAGE
        gram = multiply(self.matrix, self.matrix)
        move = self._adam.positions.reshape(d, d)
        move += shrinkage * (gram * (d / np.trace(gram)) - self._identity)
        change = self._identity - left * move / max(1, 2 * np.abs(move).max())
        spread = multiply(multiply(change, self._spread), change)
        growth = np.trace(spread) / self.size
        self._spread, change = spread / growth, change / np.sqrt(growth)
        self.matrix = multiply(change, self.matrix.T)
        return change
