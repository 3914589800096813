"""Partitions in Dask arrays and DataFrames. Only tasks touch the rows."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from fastcondense.data.partitions import Block, Partition, fold
from fastcondense.inputs import as_table, as_weights, encode_labels, float_type
from fastcondense.search.ordering import bounds_of

_FAN_IN = 16


class DaskStore:
    latency = 4

    def __init__(self, X: Any, labels: Any, weights: Any) -> None:
        self._persisted: list[Any] = []
        pieces = _pieces(X)
        tables = self._persist(partial(_in_partition, as_table), range(len(pieces)), pieces)
        lengths, dtypes = zip(*dask.compute(*map(dask.delayed(_describe), tables)), strict=True)
        bounds = bounds_of(np.array(lengths)).tolist()
        self.shape, self.dtype = (bounds[-1], X.shape[1]), np.result_type(*dtypes)
        if isinstance(labels, list | tuple) and np.asarray(labels).dtype.kind == "U":
            encode_labels(np.array(labels, object).ravel())  # A NaN among text has become text.
        beside = self._cut(labels, bounds, "y"), self._cut(weights, bounds, "sample_weight")
        self._partitions = self._persist(_partition, tables, *beside, bounds)

    def run(self, task: Callable[[Partition], Any], combine: Callable[[Any, Any], Any]) -> Any:
        shared = dask.delayed(task, traverse=False)  # Its prototypes are sent once, not per task.
        results = [shared(partition) for partition in self._partitions]
        while len(results) > 1:
            results = [
                dask.delayed(partial(fold, combine=combine))(results[first : first + _FAN_IN])
                for first in range(0, len(results), _FAN_IN)
            ]
        return results[0].compute(optimize_graph=False)

    def update(self, task: Callable[[Partition], Partition]) -> None:
        self._partitions = self._persist(task, self._partitions)

    def take(self, rows: np.ndarray) -> Block:
        raise TypeError(
            "Dask cannot pick out rows at random. Use KMeans, or partial_fit on each partition."
        )

    def _persist(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Every stage is held to the end: a scheduler drops the tasks that wait for a freed one."""
        self._persisted.append(dask.persist(*map(dask.delayed(function), *arguments)))
        return self._persisted[-1]

    def _cut(self, column: Any, bounds: list[int], name: str) -> list[Any]:
        """A value for each row, from any container, in pieces as long as X's."""
        if column is None or (name == "sample_weight" and np.isscalar(column)):
            return [column] * (len(bounds) - 1)
        shape = np.shape(column)
        if shape[1:] not in ((), (1,)):
            raise ValueError(f"{name} must have one value per row, not {shape[1:]}.")
        if dask.is_dask_collection(column):
            pieces = self._persist(np.ravel, _pieces(column))
            own = bounds_of(np.array(dask.compute(*map(dask.delayed(len), pieces)))).tolist()
        else:
            values = np.ravel(column)
            own = [*bounds[:-1], len(values)]
            pieces = [dask.delayed(values[a:b], traverse=False) for a, b in pairwise(own)]
        if own[-1] != bounds[-1]:
            raise ValueError(f"X has {bounds[-1]} rows, but {name} has {own[-1]} values.")
        if own == bounds:
            return list(pieces)
        return [
            dask.delayed(np.concatenate)(
                [
                    piece[max(start - first, 0) : stop - first]
                    for piece, (first, last) in zip(pieces, pairwise(own), strict=True)
                    if first <= stop and start <= last
                ]
            )
            for start, stop in pairwise(bounds)
        ]


def lazily(function: Callable[[Any], np.ndarray], X: Any) -> da.Array:
    """`function` of each partition of X's rows, as a Dask array that is not yet computed."""
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and features, not {X.ndim}.")
    example = function(
        np.zeros((1, X.shape[1]), X.dtype) if isinstance(X, da.Array) else _row_like(X)
    )
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    task = partial(_in_partition, partial(_unless_empty, function, example[:0]))
    shared = dask.delayed(task, traverse=False)
    return da.concatenate(
        [
            da.from_delayed(shared(i, piece), (length, *example.shape[1:]), meta=example[:0])
            for i, (piece, length) in enumerate(zip(_pieces(X), lengths, strict=True))
        ]
    )


def _in_partition(function: Callable[[Any], Any], number: int, X: Any) -> Any:
    """An error's row number is within the partition, as those before it may not be counted yet."""
    try:
        return function(X)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def _unless_empty(function: Callable[[Any], np.ndarray], empty: np.ndarray, X: Any) -> np.ndarray:
    return function(X) if X.shape[0] else empty


def _row_like(frame: Any) -> Any:
    """Columns of other types than numbers may have no 0, so theirs is a float."""
    empty = frame._meta
    types = {name: dtype for name, dtype in empty.dtypes.items() if dtype.kind in "biuf"}
    return type(empty)(np.zeros((1, empty.shape[1])), columns=empty.columns).astype(types)


def _pieces(collection: Any) -> list[Any]:
    """One delayed piece for each run of whole rows."""
    if isinstance(collection, da.Array):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(collection.to_delayed().ravel())
    return collection.to_delayed()


def _describe(table: np.ndarray) -> tuple[int, np.dtype]:
    return table.shape[0], float_type(table)


def _partition(X: np.ndarray, labels: Any, weights: Any, first_row: int) -> Partition:
    weights = None if weights is None else as_weights(weights, X.shape[0], may_be_zero=True)
    return Partition(X, labels, weights, first_row)
