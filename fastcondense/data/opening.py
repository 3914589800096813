"""From what a user passes to a `Dataset`: in memory if the rows fit, and else where they are."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from fastcondense.data.chunked import ChunkedDataset
from fastcondense.data.classes import ClassCounts, class_weights_for, count_classes
from fastcondense.data.dataset import Dataset, Schema
from fastcondense.data.memory import MemoryDataset, Origin
from fastcondense.data.partitions import LocalStore, Store, fits_in_memory, float_rows
from fastcondense.data.scan import draw_sample, first_scan, sampling_rates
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
from fastcondense.search.ordering import stratified_order


def open_dataset(
    X: Any,
    y: Any,
    sample_weight: Any,
    rng: np.random.Generator,
    *,
    budget: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda _, sizes: np.ones(len(sizes)),
    names: Any = None,
    classes: np.ndarray | None = None,
    class_weight: Any = None,
    algorithm: str = "auto",
    max_abs: float = 0.0,
) -> Dataset:
    """Check the rows, and make the one working copy that a fit needs: of all, or of a sample.

    `budget` is given the classes and their sizes, and returns each one's prototypes; it may refuse
    them before anything is copied. Given `classes`, y holds codes. Centres may lie as far out as
    `max_abs`. The metric starts as a multiplication, by 1 unless the values are extreme.
    """
    if store := _store_for(X, y, sample_weight):
        counts = first_scan(store, names)
    else:
        X, weights = dense(X), as_weights(sample_weight, X.shape[0])
        order, row_numbers = None if weights.all() else np.flatnonzero(weights), None
        counts, codes = _scan_in_memory(X, y, weights, order, names)
    schema = Schema(
        text_names(names), counts.classes if classes is None else classes[counts.classes]
    )
    class_weights = class_weights_for(class_weight, schema.classes, counts.weight_sums)
    wanted = budget(schema.classes, counts.sizes)
    if store:
        rates = sampling_rates(counts.sizes, wanted, store.shape[1])
        X, codes, weights, row_numbers = draw_sample(store, rates, rng)
        X, codes, order = X.astype(store.dtype, copy=False), codes.astype(np.int32), None

    if y is not None:  # k-means needs no batches, so it can do without a shuffle and its copy.
        shuffle = stratified_order(codes, rng)
        codes, order = codes.take(shuffle), shuffle if order is None else order[shuffle]
    unit = safe_scale(max_abs := max(max_abs, counts.max_abs))
    weight_unit = 1.0 if y is None else 2.0 ** -np.frexp(weights.max())[1]
    points = X if order is None else float_rows(X, order)
    if unit != 1:  # In place, where the rows are a float64 copy already.
        points = np.multiply(
            points, np.float64(unit), None if order is None or points.itemsize < 8 else points
        )
    rows = MemoryDataset(
        frozen(points, float_type(points)),
        weights if order is None else weights.take(order) * weight_unit,
        max_abs * unit,
        algorithm,
        codes,
        class_weights,
        schema,
        Metric.euclidean(X.shape[1]).in_units(unit),
    )
    if y is not None and order is not None:
        rows.origin = Origin(X, weights, order, row_numbers, points)
    return ChunkedDataset(store, counts, rows, weight_unit) if store else rows


def class_sizes(X: Any, y: Any, sample_weight: Any, names: Any) -> np.ndarray:
    """The rows of positive weight in each class, without a copy of X."""
    store = _store_for(X, y, sample_weight) or LocalStore(X, y, as_weights(sample_weight, len(y)))
    return first_scan(store, names).sizes


def _scan_in_memory(
    X: np.ndarray, y: Any, weights: np.ndarray, counted: np.ndarray | None, names: Any
) -> tuple[ClassCounts, np.ndarray]:
    which, max_abs = slice(None) if counted is None else counted, max_abs_of(X, names)
    if y is not None:
        return count_classes(y[which], weights[which], max_abs)
    codes = np.broadcast_to(np.int32(0), len(X if counted is None else counted))
    return ClassCounts(codes[:1], np.array([len(codes)]), np.ones(1), max_abs), codes


def _store_for(X: Any, y: Any, sample_weight: Any) -> Store | None:
    """A store, unless X is best copied into memory."""
    if isinstance(X.shape[0], Integral):  # A Dask frame must be computed to find its length.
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


def answer(task: Callable[[Any], np.ndarray], X: Any, n_jobs: int | None) -> Any:
    """`task(X)`; for a Dask collection, lazily and a partition at a time."""
    if is_dask(X):
        from fastcondense.data.dask_store import lazily

        return lazily(task, X)
    with threads.use(n_jobs, X):
        return task(X)
