"""The scales of the softmax rule, which learning the metric and refining prototypes share."""

import math

import numpy as np

from fastcondense.data.dataset import Dataset, Prototypes
from fastcondense.data.memory import MemoryDataset
from fastcondense.kernels.forces import MIN_SMOOTHING, NEIGHBOURS, SOFTMAX, Rule

RATE = 0.4  # The first step, in cell widths.
TEMPERATURE = 0.35  # In margins.

_EPSILON = 3e-3  # Adam's, relative to the force of all a prototype's rows.


class Scales:
    """What a step's length and a row's pull are measured by, at the start."""

    def __init__(self, dataset: Dataset, start: Prototypes, probes: MemoryDataset) -> None:
        self.margin = _typical_margin(probes, start)
        self.width, self._neighbours = math.sqrt(self.margin), min(NEIGHBOURS, len(start.labels))
        plain, counts = dataset.class_weight_sums(), np.bincount(start.labels)
        weighted = plain * probes.class_weights
        # Without more weight, a rare class's prototypes are pushed off its few rows. A class is
        # not rare if the user's weights have made it so, or have already made up for it.
        rarity = np.minimum(*(w.sum() / counts.sum() / (w / counts) for w in (plain, weighted)))
        self.class_weights = probes.class_weights * np.sqrt(np.maximum(rarity, 1))
        self.epsilon = _EPSILON * self.width * (weighted.sum() / counts.sum() / len(dataset))

    def rule(self, temperature: float, fidelity: float = 0.0, errors: float = 0.0) -> Rule:
        """The higher the share of `errors`, the less is to be gained from a row that is far out."""
        smoothing = max(MIN_SMOOTHING, 2 * float(errors))
        return Rule(SOFTMAX, self._neighbours, float(temperature), float(fidelity), smoothing)


def _typical_margin(rows: MemoryDataset, prototypes: Prototypes) -> float:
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
    cumulative = rows.weights[order].cumsum()
    return margins[order[(cumulative / cumulative[-1]).searchsorted(0.5)]]
