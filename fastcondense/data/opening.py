"""From what a user passes to rows that drivers can use, in memory if they fit and else in place."""

from collections.abc import Callable
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from fastcondense.data.chunked import ChunkedDataset
from fastcondense.data.dataset import AnyPoints, Rows
from fastcondense.data.memory import MemoryDataset
from fastcondense.data.partitions import LocalStore, Store, fits_in_memory, float_rows
from fastcondense.data.points import Points
from fastcondense.data.scan import ClassCounts, count_classes, draw_sample
from fastcondense.data.table import Table, WorkingCopy, class_weights_for, make_table
from fastcondense.inputs import (
    as_weights,
    check_length,
    dense,
    float_type,
    is_dask,
    max_abs_of,
    safe_scale,
    text_names,
)
from fastcondense.kernels import threads
from fastcondense.kernels.jit import frozen
from fastcondense.search.metric import Metric
from fastcondense.search.ordering import group_sizes


def store_for(X: Any, y: Any, sample_weight: Any) -> Store | None:
    """A store, unless X is best copied into memory."""
    if _knows_its_length(X):
        check_length(X)
    if is_dask(X):
        from fastcondense.data.dask_store import DaskStore  # Dask is an extra.

        check_length(store := DaskStore(X, y, sample_weight))
        return store
    if fits_in_memory(X):
        return None
    return LocalStore(
        X, y, None if sample_weight is None else as_weights(sample_weight, X.shape[0])
    )


def _knows_its_length(X: Any) -> bool:
    """A Dask frame, or a filtered Dask array, must be computed to find out."""
    return isinstance(X.shape[0], Integral)


def answer(task: Callable[[Any], np.ndarray], X: Any, n_jobs: int | None) -> Any:
    """`task(X)`; for a Dask collection, lazily and a partition at a time."""
    if is_dask(X):
        from fastcondense.data.dask_store import lazily

        return lazily(task, X)
    with threads.use(n_jobs, X):
        return task(X)


def open_points(
    X: Any,
    sample_weight: Any,
    names: Any,
    k: int,
    max_abs: float,
    algorithm: str,
    rng: np.random.Generator,
) -> tuple[AnyPoints, float]:
    """The unlabelled rows of positive weight, for `k` centres that may lie as far as `max_abs`.

    They are multiplied by the second result, which is 1 but for extreme values.
    """
    if store := store_for(X, None, sample_weight):
        census = count_classes(store, names)
        X, classes, weights, _ = draw_sample(store, census, np.array([4 * k]), rng)
        max_abs, dtype = max(max_abs, census.max_abs), store.dtype
    else:
        X, weights = dense(X), as_weights(sample_weight, X.shape[0])
        max_abs, dtype = max(max_abs, max_abs_of(X, names)), float_type(X)
        if not weights.all():
            X, weights = float_rows(X, np.flatnonzero(weights)), weights[weights > 0]
    unit = safe_scale(max_abs)
    X = frozen(X, dtype) if unit == 1 else frozen(X * np.float64(unit))
    if not store:
        return Points(X, weights, max_abs * unit, algorithm), unit
    sample = MemoryDataset(X, weights, max_abs * unit, algorithm, classes, np.ones(1))
    metric = Metric("euclidean", np.zeros(X.shape[1]), np.full(X.shape[1], unit))
    return ChunkedDataset.over(store, census, sample, metric, 1.0), unit


class Source:
    """Labelled rows. Each step reads no more of them than it must, so that refusals come early."""

    copy: WorkingCopy

    def __init__(self, X: Any, y: Any, sample_weight: Any, class_weight: Any, names: Any) -> None:
        self._input, self._class_weight, self.names = (X, y, sample_weight), class_weight, names
        self.shape = (X if _knows_its_length(X) else self._store or X).shape

    @cached_property
    def _store(self) -> Store | None:
        return store_for(*self._input)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return text_names(self.names)

    @cached_property
    def census(self) -> ClassCounts:
        if self._store:
            return count_classes(self._store, self.names)
        X, y, sample_weight = self._input
        X = dense(X)
        table = self.table = make_table(
            X, max_abs_of(X, self.names), y, sample_weight, self._class_weight
        )
        return ClassCounts(table.max_abs, table.classes, group_sizes(table.codes), np.empty(0))

    def load(self, counts: np.ndarray, algorithm: str, rng: np.random.Generator) -> None:
        """Make the working copy: of all rows, or of enough to seed so many prototypes a class."""
        census, self.row_numbers = self.census, None
        if self._store:
            X, codes, weights, self.row_numbers = draw_sample(self._store, census, counts, rng)
            factors = class_weights_for(self._class_weight, census.classes, census.weight_sums)
            X, codes = X.astype(self._store.dtype, copy=False), codes.astype(np.int32)
            self.table = Table(X, census.max_abs, weights, None, codes, census.classes, factors)
        self.copy = WorkingCopy(self.table, algorithm, rng)

    @property
    def rows(self) -> Rows:
        """In the working copy's present metric."""
        copy = self.copy
        if not self._store:
            return copy.rows
        return ChunkedDataset.over(
            self._store, self.census, copy.rows, copy.metric, copy.weight_unit
        )
