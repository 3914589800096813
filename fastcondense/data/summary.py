"""Summarise the rows that each prototype stands for, wherever they live."""

from functools import partial

import numpy as np

from fastcondense.data.cells import Cells, summarise
from fastcondense.data.chunked import ChunkedDataset
from fastcondense.data.memory import MemoryDataset, Prototypes
from fastcondense.data.moments import cell_moments, pool_moments
from fastcondense.data.opening import Source
from fastcondense.data.partitions import Block
from fastcondense.data.statistics import (
    Columns,
    ColumnStatistics,
    describe,
    describe_columns,
    pool_columns,
)
from fastcondense.inputs import dense, float_type


def summarise_source(source: Source, prototypes: Prototypes) -> tuple[Cells, ColumnStatistics]:
    copy, table, rows = source.copy, source.table, source.rows
    own_cells = copy.in_table_order(copy.rows.nearest_of_own_class(prototypes)[1])
    cells = summarise(table.X, table.weights, own_cells, copy.order[prototypes.labels])
    population = describe(table.X, table.weights, own_cells, cells, prototypes.labels)
    if not isinstance(rows, ChunkedDataset):
        return cells, population
    # That was only the sample, which will do for correlations.
    cells, columns = rows.run(
        partial(_of_block, prototypes, cells.means), _pool, len(prototypes.labels)
    )
    return cells.rounded_to(float_type(table.X)), population._replace(columns=columns)


def _of_block(
    prototypes: Prototypes, anchors: np.ndarray, block: Block, rows: MemoryDataset
) -> tuple[Cells, Columns]:
    X, cells = dense(block.X), rows.nearest_of_own_class(prototypes)[1]
    counts = np.bincount(cells, minlength=len(anchors))
    summary = Cells(counts, *cell_moments(X, block.weights, cells, anchors))
    return summary, describe_columns(X, cells)


def _pool(a: tuple[Cells, Columns], b: tuple[Cells, Columns]) -> tuple[Cells, Columns]:
    cells = Cells(a[0].counts + b[0].counts, *pool_moments(a[0][1:], b[0][1:]))
    return cells, pool_columns([a[1], b[1]])
