"""The whole job: from labelled rows to a condensate."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from fastcondense.condense.budget_search import Curves, search_budgets
from fastcondense.condense.budgets import SEARCHES, class_budgets, wanted_counts
from fastcondense.condense.calibration import fit_class_factors
from fastcondense.condense.initialization import given_start
from fastcondense.condense.refinement import Refined
from fastcondense.condense.scoring import purity, shares
from fastcondense.condense.settings import Settings
from fastcondense.condense.snapping import snap
from fastcondense.condense.training import train, train_from
from fastcondense.data.opening import Source
from fastcondense.data.summary import summarise_source
from fastcondense.inputs import check_center_values
from fastcondense.metric.selection import find_metric
from fastcondense.model.condensate import Condensate


class Condensed(NamedTuple):
    condensate: Condensate
    refined: Refined
    budget_curves: Curves
    sample_indices: np.ndarray | None


def condense(source: Source, settings: Settings, rng: np.random.Generator) -> Condensed:
    budget, (n, d) = settings.n_prototypes if settings.init is None else "sqrt", source.shape
    if isinstance(budget, Integral):
        check_center_values(min(int(budget), n), d, "prototypes")
    classes = source.census.classes
    wanted = wanted_counts(budget, source.census.sizes, classes)
    check_center_values(wanted.sum(), d, "prototypes")
    source.load(wanted, settings.algorithm, rng)
    source.copy.map(find_metric(source.copy.rows, wanted.sum(), settings, rng))
    rows, metric, table = source.rows, source.copy.metric, source.table

    curves: Curves = {}
    if settings.init is not None:
        start = given_start(settings.init, table, metric)
        source.copy.rows.max_abs = max(rows.sample.max_abs, float(np.abs(start.points).max()))
        refined, sharpness = train_from(start, source.rows, settings)
        layout = refined.prototypes
    else:
        if budget in SEARCHES:
            counts, curves = search_budgets(rows, classes, settings, rng)
        else:
            counts = class_budgets(budget, rows, classes)
        refined, sharpness = train(rows, counts, settings, rng)
        layout = refined.prototypes.take(np.argsort(refined.prototypes.labels, kind="stable"))

    chosen = snap(rows.sample, layout) if settings.snap else None
    if chosen is not None:
        layout, chosen = layout._replace(points=rows.sample.X[chosen]), source.copy.order[chosen]
    cells, population = summarise_source(source, layout)
    if chosen is None:
        prototypes = metric.inverse_transform(layout.points, cells.means)
    else:
        prototypes = table.X[chosen].astype(layout.points.dtype)
        chosen = chosen if source.row_numbers is None else source.row_numbers[chosen]
    class_counts = source.rows.class_counts(layout)
    largest, weight_sums = class_counts.max(axis=1).toarray().ravel(), class_counts.sum(axis=1)
    condensate = Condensate(
        prototypes,
        classes[layout.labels],
        purity(largest, weight_sums, settings.purity),
        shares(largest, weight_sums),
        metric,
        cells,
        population,
        sharpness,
        fit_class_factors(rows.sample, layout, sharpness),
        source.feature_names,
    )
    return Condensed(condensate, refined, curves, chosen)
