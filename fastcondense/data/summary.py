"""Summarise the rows that each prototype stands for, wherever they live."""

from functools import partial

import numpy as np

from fastcondense.data.cells import Cells, summarise
from fastcondense.data.chunked import SpreadRows
from fastcondense.data.memory import LabelledRows, Prototypes
from fastcondense.data.moments import cell_moments, pool_moments
from fastcondense.data.opening import Source
from fastcondense.data.partitions import Block
from fastcondense.data.statistics import (
    Columns,
    Population,
    describe,
    describe_columns,
    pool_columns,
)
from fastcondense.inputs import dense, float_type


def summarise_source(source: Source, layout: Prototypes) -> tuple[Cells, Population]:
    copy, table, rows = source.copy, source.table, source.rows
    own_cells = copy.in_table_order(copy.rows.nearest_of_own_class(layout)[1])
    cells = summarise(table.X, table.weights, own_cells, copy.order[layout.labels])
    population = describe(table.X, table.weights, own_cells, cells, layout.labels)
    if not isinstance(rows, SpreadRows):
        return cells, population
    # That was only the sample, which will do for correlations.
    cells, columns = rows.run(partial(_of_block, layout, cells.means), _pool, len(layout.labels))
    return cells.rounded_to(float_type(table.X)), population._replace(columns=columns)


def _of_block(
    layout: Prototypes, anchors: np.ndarray, block: Block, rows: LabelledRows
) -> tuple[Cells, Columns]:
    X, cells = dense(block.X), rows.nearest_of_own_class(layout)[1]
    counts = np.bincount(cells, minlength=len(anchors))
    summary = Cells(counts, *cell_moments(X, block.weights, cells, anchors))
    return summary, describe_columns(X, cells)


def _pool(a: tuple[Cells, Columns], b: tuple[Cells, Columns]) -> tuple[Cells, Columns]:
    cells = Cells(a[0].counts + b[0].counts, *pool_moments(a[0][1:], b[0][1:]))
    return cells, pool_columns([a[1], b[1]])
