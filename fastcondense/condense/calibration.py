"""Fit how distances become class probabilities."""

import numpy as np

from fastcondense.data.dataset import Prototypes
from fastcondense.data.memory import MemoryDataset
from fastcondense.model.probability import log_distances, probabilities
from fastcondense.search.ordering import by_group

_LOWEST, _HIGHEST, _HALVINGS = 0.01, 1e4, 10
_CONTENDERS = 8  # Classes further down the list have no say.
_VALUES = 2**20
_POWERS = (1, 0.5, 2, 0.25, 0)  # The earlier is taken, unless a later one gains more than a row.


def fit_sharpness(rows: MemoryDataset, prototypes: Prototypes) -> float:
    """The sharpness at which the mean confidence equals the accuracy on these rows.

    They should not have moved the prototypes. Half an error is added, so that rows without any do
    not mean certainty.
    """
    rows = rows[: _VALUES // rows.n_classes + 1]
    if not len(rows) or rows.n_classes == 1:
        return 1.0
    logs, weights = _logs_and_weights(rows, prototypes)
    right = weights[logs[rows.codes, np.arange(len(rows))] == 0].sum()
    target = (right * len(rows) + 0.5) / (len(rows) + 1)
    if (contenders := int(_CONTENDERS / target)) < len(logs):
        logs = np.partition(logs, contenders, axis=0)[:contenders]
    low, high = _LOWEST, _HIGHEST
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        confidence = (probabilities(logs, middle).max(axis=0) * weights).sum()
        low, high = (middle, high) if confidence < target else (low, middle)
    return float(np.sqrt(low * high))


def fit_class_factors(rows: MemoryDataset, prototypes: Prototypes, sharpness: float) -> np.ndarray:
    """The power of the class weights that gives the best weighted accuracy.

    Refined prototypes have moved for the weights, so a lower power may do better than 1.
    """
    if not np.ptp(rows.class_weights):
        return np.ones(rows.n_classes)
    rows = rows[: _VALUES // rows.n_classes + 1]
    logs, weights = _logs_and_weights(rows, prototypes)

    def hits(factors: np.ndarray) -> float:
        chosen = probabilities(logs, sharpness, factors[:, None]).argmax(axis=0)
        return weights[chosen == rows.codes].sum()

    candidates = [rows.class_weights**power for power in _POWERS]
    scores = np.array([hits(factors) for factors in candidates])
    return candidates[np.argmax(scores >= scores.max() - 1 / len(rows))]


def _logs_and_weights(rows: MemoryDataset, prototypes: Prototypes) -> tuple[np.ndarray, np.ndarray]:
    """The rows' `log_distances`, and their weights as shares."""
    weights, by_class = rows.weights * rows.class_weights[rows.codes], by_group(prototypes.labels)
    return log_distances(rows.index(1), *prototypes.take(by_class))[0], weights / weights.sum()
