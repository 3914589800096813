"""Fit how distances become class probabilities."""

import numpy as np

from fastcondense.probability import log_distances, probabilities
from fastcondense.rows.labelled import LabelledRows, Prototypes

_LOWEST, _HIGHEST, _HALVINGS = 0.01, 1e4, 10
_CONTENDERS = 8  # Classes further down the list have no say.
_VALUES = 2**21
_POWERS = (0, 0.25, 0.5, 1, 2)


def fit_sharpness(rows: LabelledRows, prototypes: Prototypes) -> float:
    """The sharpness at which the mean confidence equals the accuracy on these rows.

    They should not have moved the prototypes. Half an error is added, so that rows without any do
    not mean certainty.
    """
    rows = rows[: _VALUES // rows.n_classes + 1]
    if not len(rows) or rows.n_classes == 1:
        return 1.0
    logs = log_distances(rows.index(1), *prototypes)[0]
    weights = rows.weights * rows.class_weights[rows.classes]
    right = np.average(logs[np.arange(len(rows)), rows.classes] == 0, weights=weights)
    target = (right * len(rows) + 0.5) / (len(rows) + 1)
    logs = np.sort(logs, axis=1)[:, : max(_CONTENDERS, int(8 / target))]
    low, high = _LOWEST, _HIGHEST
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        confidence = (probabilities(logs, middle, 1.0)[:, 0] * weights).sum() / weights.sum()
        low, high = (middle, high) if confidence < target else (low, middle)
    return float(np.sqrt(low * high))


def fit_class_factors(rows: LabelledRows, prototypes: Prototypes, sharpness: float) -> np.ndarray:
    """The power of the class weights that gives the best weighted accuracy.

    k-means centres know nothing of the weights, while refined prototypes have moved for them, and
    to apply them again in full would count them twice.
    """
    if not np.ptp(rows.class_weights):
        return np.ones(rows.n_classes)
    rows = rows[: _VALUES // rows.n_classes + 1]
    logs = log_distances(rows.index(1), *prototypes)[0]
    weights = rows.weights * rows.class_weights[rows.classes]

    def hits(factors: np.ndarray) -> float:
        return weights[probabilities(logs, sharpness, factors).argmax(axis=1) == rows.classes].sum()

    return max((rows.class_weights**power for power in _POWERS), key=hits)
