"""Checked rows to train on and rows to score on."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import column_or_1d

from fastcondense.data.partitions import fits_in_memory, is_mapped
from fastcondense.estimators.frames import like_table
from fastcondense.inputs import (
    as_labels,
    as_table,
    check_number,
    columns,
    encode_labels,
    is_dask,
    max_abs_of,
)
from fastcondense.search.ordering import stratified_order


class Rows(NamedTuple):
    X: Any
    y: np.ndarray


def split(
    X: Any, y: Any, test_size: float, test_data: Any, rng: np.random.Generator
) -> tuple[Rows, Rows]:
    """Training rows, in an order of which any start is a stratified subset, and test rows."""
    table, labels = _checked(X, y, "X")
    classes, codes = encode_labels(labels)
    order = stratified_order(codes, rng)

    def take(rows: np.ndarray) -> Rows:
        return Rows(like_table(X, table[rows]), labels[rows])

    if test_data is not None:
        X_test, y_test = test_data
        test_table, test_labels = _checked(X_test, y_test, "X_test")
        if test_table.shape[1] != table.shape[1] or columns(X_test) not in (None, columns(X)):
            raise ValueError("X_test must have the same columns as X.")
        return take(order), Rows(like_table(X, test_table), test_labels)
    check_number("test_size", test_size, 0, 1, strict=True)
    kept = len(order) - max(round(test_size * len(order)), 1)
    if kept < len(classes):
        raise ValueError(f"test_size={test_size} leaves {kept} rows for {len(classes)} classes.")
    return take(order[:kept]), take(order[kept:])


def _checked(X: Any, y: Any, name: str) -> Rows:
    if is_dask(X) or (is_mapped(X) and not fits_in_memory(X)):
        raise ValueError(
            f"evaluate also trains on all rows, so {name} must be in memory. Load it, or a part."
        )
    table, labels = as_table(X, name), as_labels(y)
    labels = labels if labels.ndim == 1 else column_or_1d(labels)
    max_abs_of(table, columns(X), name)
    if table.shape[0] != len(labels) or not len(labels):
        raise ValueError(f"{name} has {table.shape[0]} rows and {len(labels)} labels.")
    return Rows(table, labels)
