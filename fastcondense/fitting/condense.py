"""The whole job: from a table and its labels to a condensate."""

from typing import NamedTuple

import numpy as np

from fastcondense.cells import summarise
from fastcondense.condensate import Condensate
from fastcondense.fitting.budget_search import SEARCHES, Curves, search_budgets
from fastcondense.fitting.budgets import class_budgets
from fastcondense.fitting.calibration import fit_class_factors
from fastcondense.fitting.metric import find_metric
from fastcondense.fitting.refinement import Refined
from fastcondense.fitting.scoring import purity, shares
from fastcondense.fitting.settings import Settings
from fastcondense.fitting.snapping import snap
from fastcondense.fitting.start import given_start
from fastcondense.fitting.training import train, train_from
from fastcondense.population import describe
from fastcondense.rows.table import Table, WorkingCopy


class Condensed(NamedTuple):
    condensate: Condensate
    refined: Refined
    budget_curves: Curves
    sample_indices: np.ndarray | None


def condense(table: Table, settings: Settings, rng: np.random.Generator) -> Condensed:
    copy = WorkingCopy(table, settings.algorithm, rng)
    searching = isinstance(settings.n_prototypes, str) and settings.n_prototypes in SEARCHES
    counts = class_budgets("sqrt" if searching else settings.n_prototypes, copy.rows, table.classes)
    copy.map(find_metric(copy.rows, counts.sum(), settings, rng))
    rows, metric = copy.rows, copy.metric
    curves: Curves = {}

    if settings.init is not None:
        start = given_start(settings.init, table, metric)
        rows.reach = max(rows.reach, float(np.abs(start.points).max()))
        refined, sharpness = train_from(start, rows, settings)
        layout = refined.prototypes
    else:
        if searching:
            counts, curves = search_budgets(rows, table.classes, settings, rng)
        refined, sharpness = train(rows, counts, settings, rng)
        layout = refined.prototypes.take(np.argsort(refined.prototypes.labels, kind="stable"))

    chosen = snap(rows, layout) if settings.snap else None
    if chosen is not None:
        layout, chosen = layout._replace(points=rows.X[chosen]), copy.order[chosen]
    largest, masses = rows.largest_classes(layout)
    own_cells = copy.in_table_order(rows.nearest_of_own_class(layout)[1])
    cells = summarise(table.X, table.weights, own_cells, copy.order[layout.labels])
    condensate = Condensate(
        metric.lift(layout.points, cells.means)
        if chosen is None
        else table.X[chosen].astype(rows.X.dtype),
        table.classes[layout.labels],
        purity(largest, masses, settings.purity),
        shares(largest, masses),
        metric,
        cells,
        describe(table.X, table.weights, own_cells, cells, layout.labels),
        sharpness,
        fit_class_factors(rows, layout, sharpness),
        table.feature_names,
    )
    return Condensed(condensate, refined, curves, chosen)
