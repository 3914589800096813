"""Mini-batch steps of the softmax rule."""

import math

import numpy as np

from fastcondense.data.dataset import Rows
from fastcondense.data.memory import MemoryDataset, Prototypes
from fastcondense.kernels.adam import BETA1, BETA2, adam_step
from fastcondense.kernels.forces import MIN_SMOOTHING, NEIGHBOURS, SOFTMAX, Rule, Sums

RATE = 0.4  # The first step, in square roots of the margin.

_FLOOR = 3e-3  # Adam's epsilon, relative to the force of all a prototype's rows.


class Descent:
    """Prototypes on the move, with Adam's state."""

    def __init__(self, rows: Rows, start: Prototypes, margin: float) -> None:
        self.positions, self.labels = start.points.astype(np.float64), start.labels.copy()
        self.first_moments, self.second_moments = (
            np.zeros(start.points.shape),
            np.zeros(len(self.labels)),
        )
        self.margin, self.steps = margin, 0
        plain, counts = rows.class_masses(), np.bincount(self.labels)
        weight_sums = plain * rows.class_weights
        # Without more weight, a rare class's prototypes are pushed off its few rows. A class is
        # not rare if the user's weights have made it so, or have already made up for it.
        rarity = np.minimum(*(m.sum() / counts.sum() / (m / counts) for m in (plain, weight_sums)))
        self.class_weights = rows.class_weights * np.sqrt(np.maximum(rarity, 1))
        self._load_per_row = weight_sums.sum() / counts.sum() / len(rows)
        self._dtype = start.points.dtype

    def prototypes(self) -> Prototypes:
        return Prototypes(self.positions.astype(self._dtype), self.labels.copy())

    def rule(self, temperature: float, fidelity: float = 0.0, errors: float = 0.0) -> Rule:
        """The higher the share of `errors`, the less is to be gained from a row that is far out."""
        neighbours, smoothing = min(NEIGHBOURS, len(self.labels)), max(MIN_SMOOTHING, 2 * errors)
        return Rule(SOFTMAX, neighbours, float(temperature), float(fidelity), float(smoothing))

    def step(self, batch: Rows, rule: Rule, rate: float) -> Sums:
        prototypes = Prototypes(self.positions, self.labels)
        sums = batch.forces(prototypes, rule, False, self.class_weights)
        self.follow(sums.forces, len(batch), rate)
        return sums

    def follow(self, forces: np.ndarray, batch_size: int, rate: float) -> None:
        self.steps += 1
        unit = math.sqrt(self.margin)
        floor = _FLOOR * unit * self._load_per_row * batch_size
        length = rate * unit * self.warm_up()
        adam_step(self.positions, forces, self.first_moments, self.second_moments, length, floor)

    def split(self, parent: int, twin: int, offset: np.ndarray) -> None:
        """Make `twin` a copy of `parent`, a little way off."""
        for state in (self.positions, self.labels, self.first_moments, self.second_moments):
            state[twin] = state[parent]
        self.positions[twin] += offset

    def warm_up(self) -> float:
        """Adam's correction for moments that start at zero."""
        return math.sqrt(1 - BETA2**self.steps) / (1 - BETA1**self.steps)


def typical_margin(rows: MemoryDataset, prototypes: Prototypes) -> float:
    """The median of D₃ - D₁, in squared distance: the scale of cells. 0 if there is none.

    Duplicates would make it 0, so values within rounding of that are left out.
    """
    k = len(prototypes.labels)
    squared = np.square(rows.index(k).nearest(prototypes.points, min(3, k))[0], dtype=np.float64)
    margins = squared[:, -1] - squared[:, 0]
    clear = margins > 16 * np.finfo(rows.X.dtype).eps * squared[:, -1]
    if not clear.any():
        return 0.0
    order = np.flatnonzero(clear)[margins[clear].argsort()]
    weight_sums = rows.weights[order].cumsum()
    return margins[order[(weight_sums / weight_sums[-1]).searchsorted(0.5)]]
