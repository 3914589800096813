"""Apply prototypes to new rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastcondense.inputs import (
    as_table,
    blocks,
    columns,
    dense,
    float_type,
    is_dask,
    max_abs_of,
    safe_scale,
)
from fastcondense.kernels import threads
from fastcondense.kernels.classifying import Model, classify_rows
from fastcondense.kernels.jit import frozen
from fastcondense.model.probability import log_distances, probabilities, tie_shares
from fastcondense.search import neighbors
from fastcondense.search.metric import Metric

_FEW_PRODUCTS, _FEW_ROWS = 2**17, 8  # Below either, setting up a search costs more than it saves.


class Predictor:
    """Classes are codes here. `factors` multiply each class's odds."""

    def __init__(
        self,
        metric: Metric,
        prototypes: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        sharpness: float,
        factors: np.ndarray,
        names: tuple[str, ...] | None,
    ) -> None:
        self._metric, self._codes, self._weights = metric, codes, weights
        self._points, self._sharpness, self._names = metric.transform(prototypes), sharpness, names
        self._max_abs, self._shares = max_abs_of(self._points), tie_shares(self._points, weights)
        self._by_class = np.argsort(codes, kind="stable")
        self._winners = self._unhidden(np.ones(len(factors)))
        self._row_shape = prototypes.shape[1:]
        self._few = max(_FEW_PRODUCTS // (len(prototypes) * (metric.n_components + 32)), _FEW_ROWS)
        self._factors, self._models = factors, dict[np.dtype, Model | None]()

    def few_classes(self, X: Any) -> np.ndarray | None:
        """A short cut for a few plain rows. None if X is anything else, bad input included."""
        if type(X) is not np.ndarray or X.shape[1:] != self._row_shape or len(X) > self._few:
            return None
        if X.dtype not in self._models:
            plain = X.dtype == float_type(X, self._points) and not np.ptp(self._factors)
            self._models[X.dtype] = self.model(self._factors, X.dtype) if plain else None
        model, codes = self._models[X.dtype], np.empty(len(X), np.intp)
        return codes if model and classify_rows(frozen(X), *model, codes) else None

    def classes(self, factors: np.ndarray, algorithm: str, X: Any) -> np.ndarray:
        if np.ptp(factors):
            parts = [part.argmax(axis=0) for part in self._probabilities(factors, X)]
        else:
            points, codes = self._points[self._winners], self._codes[self._winners]
            parts = [
                codes[neighbors.assign(rows, points, max_abs, algorithm)]
                for rows, max_abs in self._mapped(X)
            ]
        return np.concatenate([np.empty(0, np.intp), *parts])

    def probabilities(self, factors: np.ndarray, X: Any) -> np.ndarray:
        out, done = np.empty((as_table(X).shape[0], len(factors))), 0
        for part in self._probabilities(factors, X):
            out[done : done + part.shape[1]], done = part.T, done + part.shape[1]
        return out

    def nearest(self, X: Any, k: int, algorithm: str) -> tuple[np.ndarray, np.ndarray]:
        if is_dask(X):
            raise TypeError(
                "nearest would gather all of a Dask collection. Map it over partitions."
            )
        parts = [
            neighbors.nearest(rows, self._points, k, algorithm=algorithm, n_jobs=threads.count())
            for rows, _ in self._mapped(X)
        ]
        parts = parts or [neighbors.nearest(self._points[:0], self._points, k, algorithm=algorithm)]
        distances, indices = map(neighbors.joined, zip(*parts, strict=True))
        return distances, indices

    def model(self, factors: np.ndarray, dtype: np.dtype) -> Model:
        metric, kept = self._metric, self._unhidden(factors)
        matrix = np.empty((0, 0)) if metric.matrix is None else metric.matrix.T
        # The most probable class has the least D * factor ** (-1 / sharpness).
        handicaps = (factors / factors.max()) ** (-1 / self._sharpness)
        unit = safe_scale(self._max_abs)
        limit = metric.limit * unit
        return Model(
            frozen(self._points[kept] * unit, dtype),
            frozen(self._codes[kept], np.intp),
            frozen(handicaps[self._codes[kept]]),
            frozen(metric.offset, dtype),
            frozen(metric.scale * unit, dtype),
            frozen(matrix, dtype),
            limit,
        )

    def _unhidden(self, factors: np.ndarray) -> np.ndarray:
        """The prototypes with no heavier one in the same place; by class, as ties go in argmax."""
        order = self._by_class
        if not np.ptp(factors):
            return order[self._shares[order] == 1]
        return order[tie_shares(self._points, self._weights * factors[self._codes])[order] == 1]

    def _probabilities(self, factors: np.ndarray, X: Any) -> Iterator[np.ndarray]:
        """As (classes, rows), a block at a time."""
        order = self._by_class
        points, codes, shares = self._points[order], self._codes[order], self._shares[order]
        odds, tied = factors[codes] * shares, shares.min() < 1
        for rows, max_abs in self._mapped(X, len(factors)):
            for index, scaled in neighbors.indexes(rows, points, max_abs, "auto", len(factors)):
                logs, found = log_distances(index, scaled, codes)
                found_odds = odds[found] if tied else factors[:, None]
                yield probabilities(logs, self._sharpness, found_odds)

    def _mapped(self, X: Any, outputs: int = 1) -> Iterator[tuple[np.ndarray, float]]:
        """Checked rows in the metric's coordinates, a block at a time, and their max abs value."""
        table, names, (d,) = as_table(X), columns(X), self._row_shape
        if table.shape[1] != d:
            raise ValueError(f"X has {table.shape[1]} features, but the condensate has {d}.")
        if self._names and names is not None and names != self._names:
            raise ValueError(f"X has the columns {list(names)}, not {list(self._names)}.")
        max_abs, dtype = max_abs_of(table, self._names or names), float_type(table, self._points)
        for block in blocks(table.shape[0], max(d, 8 * outputs)):
            rows = frozen(self._metric.transform(frozen(dense(table[block]), dtype)))
            yield (
                rows,
                max(max_abs if self._metric.is_identity else max_abs_of(rows), self._max_abs),
            )
