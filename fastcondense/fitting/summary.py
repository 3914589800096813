"""Summarise the rows that each prototype stands for, wherever they live."""

from functools import partial

import numpy as np

from fastcondense.cells import Cells, summarise
from fastcondense.inputs import dense
from fastcondense.rows.labelled import LabelledRows, Prototypes
from fastcondense.rows.moments import cell_moments, pool_moments
from fastcondense.rows.partitions import Block
from fastcondense.rows.sources import Source
from fastcondense.rows.spread import SpreadRows


def summarise_source(source: Source, layout: Prototypes) -> Cells:
    copy, table, rows = source.copy, source.table, source.rows
    own_cells = copy.in_table_order(copy.rows.nearest_of_own_class(layout)[1])
    cells = summarise(table.X, table.weights, own_cells, copy.order[layout.labels])
    if isinstance(rows, SpreadRows):  # That was only its sample.
        cells = rows.run(partial(_of_block, layout, cells.means), _pool, len(layout.labels))
    return cells


def _of_block(layout: Prototypes, anchors: np.ndarray, block: Block, rows: LabelledRows) -> Cells:
    cells = rows.nearest_of_own_class(layout)[1]
    counts = np.bincount(cells, minlength=len(anchors))
    return Cells(counts, *cell_moments(dense(block.X), block.weights, cells, anchors))


def _pool(a: Cells, b: Cells) -> Cells:
    return Cells(a.counts + b.counts, *pool_moments(a[1:], b[1:]))
