"""A user's labelled table, and the one working copy that a fit makes of it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastcondense.data.memory import MemoryDataset
from fastcondense.data.partitions import float_rows
from fastcondense.inputs import as_weights, blocks, check_number, encode_labels, safe_scale
from fastcondense.kernels.jit import frozen
from fastcondense.search.metric import Metric
from fastcondense.search.ordering import group_weights, stratified_order


class Table(NamedTuple):
    X: np.ndarray  # Finite numbers, of any type and layout.
    max_abs: float
    weights: np.ndarray
    counted: np.ndarray | None  # The rows of positive weight, if not all.
    codes: np.ndarray  # The class of each of those.
    classes: np.ndarray
    class_weights: np.ndarray


def make_table(
    X: np.ndarray, max_abs: float, y: np.ndarray, sample_weight: Any, class_weight: Any
) -> Table:
    weights = as_weights(sample_weight, X.shape[0])
    counted = None if weights.all() else np.flatnonzero(weights)
    which = slice(None) if counted is None else counted
    classes, codes = encode_labels(y[which])
    factors = class_weights_for(
        class_weight, classes, group_weights(codes, weights[which], len(classes))
    )
    return Table(X, max_abs, weights, counted, codes, classes, factors)


def class_weights_for(
    class_weight: Any, classes: np.ndarray, weight_sums: np.ndarray
) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return weight_sums.mean() / weight_sums
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    labels = classes.tolist()
    # As in scikit-learn, a fold may lack a class; but a stray key beside a missing one is a slip.
    if (stray := set(class_weight) - set(labels)) and set(labels) - set(class_weight):
        raise ValueError(f"class_weight names the class {stray.pop()!r}, which has no rows in y.")
    for label, weight in class_weight.items():
        check_number(f"class_weight[{label!r}]", weight, 0, strict=True)
    return np.array([class_weight.get(label, 1) for label in labels], np.float64)


class WorkingCopy:
    """The rows that count, as floats, in fair order and in a metric's coordinates."""

    def __init__(self, table: Table, algorithm: str, rng: np.random.Generator) -> None:
        order = stratified_order(table.codes, rng)
        self.order = order if table.counted is None else table.counted[order]
        self._length, self._unit = table.X.shape[0], safe_scale(table.max_abs)
        self._points = float_rows(table.X, self.order)
        if self._unit != 1:
            self._points *= self._unit
        self.metric = self._in_units(Metric.euclidean(table.X.shape[1]))
        weights, heaviest = table.weights, table.weights.max()
        self.weight_unit = 2.0 ** -np.frexp(heaviest)[1]
        # Most tables have even weights, which need no shuffling.
        weights = weights[: len(order)].copy() if weights.min() == heaviest else weights[self.order]
        weights *= self.weight_unit
        self.rows = MemoryDataset(
            frozen(self._points),
            weights,
            table.max_abs * self._unit,
            algorithm,
            table.codes.take(order),
            table.class_weights,
        )

    def map(self, metric: Metric) -> None:
        """Move the rows to the metric's coordinates, in place. Call it once."""
        self.metric = self._in_units(metric)
        if not metric.is_identity:
            n, width = len(self._points), metric.n_components
            mapped = self._points.ravel()[: n * width].reshape(n, width)
            for block in blocks(self._points):
                mapped[block] = metric.transform(self._points[block])
            self.rows = self.rows.with_points(mapped)

    def _in_units(self, metric: Metric) -> Metric:
        if metric.scale.max() > np.finfo(float).max / max(self._unit, 1):
            raise ValueError("X varies too little for float64 to scale. Multiply it by a constant.")
        return replace(metric, offset=metric.offset / self._unit, scale=metric.scale * self._unit)

    def in_table_order(self, values: np.ndarray) -> np.ndarray:
        """One value for each row of the table, and -1 for those that do not count."""
        spread = np.full(self._length, -1, values.dtype)
        spread[self.order] = values
        return spread
