"""Partitions in Dask arrays and DataFrames. Only tasks touch the rows."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from fastcondense.inputs import as_table, as_weights, float_type
from fastcondense.rows.layout import bounds_of
from fastcondense.rows.partitions import Block, Partition, fold

_FAN_IN = 16


class DaskStore:
    latency = 4

    def __init__(self, X: Any, labels: Any, weights: Any) -> None:
        self._persisted: list[Any] = []
        tables = self._persist(as_table, _pieces(X))
        lengths, dtypes = zip(*dask.compute(*map(dask.delayed(_describe), tables)), strict=True)
        bounds = bounds_of(np.array(lengths)).tolist()
        self.shape, self.dtype = (bounds[-1], X.shape[1]), np.result_type(*dtypes)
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
        if column is None:
            return [None] * (len(bounds) - 1)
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
    example = function(
        np.zeros((1, X.shape[1]), X.dtype) if isinstance(X, da.Array) else _row_like(X)
    )
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    shared = dask.delayed(partial(_unless_empty, function, example[:0]), traverse=False)
    return da.concatenate(
        [
            da.from_delayed(shared(piece), (length, *example.shape[1:]), meta=example[:0])
            for piece, length in zip(_pieces(X), lengths, strict=True)
        ]
    )


def _unless_empty(function: Callable[[Any], np.ndarray], empty: np.ndarray, X: Any) -> np.ndarray:
    return function(X) if X.shape[0] else empty


def _row_like(frame: Any) -> Any:
    empty = frame._meta
    return type(empty)(np.zeros((1, empty.shape[1])), columns=empty.columns).astype(empty.dtypes)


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
