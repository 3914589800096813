"""The whole job: from labelled rows to a condensate."""

from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastcondense.condense.budget_search import Curves, choose_counts
from fastcondense.condense.budgets import checked_counts
from fastcondense.condense.calibration import fit_class_factors
from fastcondense.condense.initialization import given_start
from fastcondense.condense.refinement import Refined
from fastcondense.condense.scoring import purity, shares
from fastcondense.condense.settings import Settings
from fastcondense.condense.snapping import snap
from fastcondense.condense.training import train, train_from
from fastcondense.data.dataset import Dataset, Prototypes
from fastcondense.data.opening import open_dataset
from fastcondense.inputs import check_center_values
from fastcondense.metric.selection import find_metric
from fastcondense.model.condensate import Condensate


class Condensed(NamedTuple):
    condensate: Condensate
    refined: Refined
    budget_curves: Curves
    sample_indices: np.ndarray | None


def condense(
    X: Any,
    y: Any,
    sample_weight: Any,
    settings: Settings,
    rng: np.random.Generator,
    **described: Any,
) -> Condensed:
    """The columns' `names` and the `classes` may be `described`, as in `open_dataset`."""
    budget = settings.n_prototypes if settings.init is None else "sqrt"
    if isinstance(budget, Integral) and isinstance(X.shape[0], Integral):  # Before a row is read.
        check_center_values(min(int(budget), int(X.shape[0])), X.shape[1], "prototypes")
    wanted = partial(checked_counts, budget, X.shape[1])
    options = {name: getattr(settings, name) for name in ("class_weight", "algorithm", "device")}
    dataset = open_dataset(X, y, sample_weight, rng, budget=wanted, **options, **described)

    total = wanted(dataset.sample.schema.classes, dataset.class_sizes()).sum()
    choice = settings.metric, settings.n_components, settings.classifier
    if settings.resumed:
        metric = settings.resumed.metric.in_units(1 / dataset.sample.metric.scale[0])
    else:
        metric = find_metric(dataset.sample, *choice, total, rng)
    dataset = dataset.mapped(metric)

    curves: Curves = {}
    if settings.init is None:
        counts, curves = choose_counts(dataset, settings, rng)
        refined, sharpness = train(dataset, counts, settings, rng)
        prototypes = refined.prototypes.take(np.argsort(refined.prototypes.labels, kind="stable"))
    else:
        refined, sharpness = train_from(
            given_start(settings.init, dataset.sample), dataset, settings
        )
        prototypes = refined.prototypes

    originals = indices = None
    if settings.snap:
        chosen = snap(dataset.sample, prototypes)
        prototypes = prototypes._replace(points=dataset.sample.X[chosen])
        originals, indices = dataset.sample.originals(chosen)
    condensate = _summarise(dataset, prototypes, originals, sharpness, settings.purity)
    return Condensed(condensate, refined, curves, indices)


def _summarise(
    dataset: Dataset,
    prototypes: Prototypes,
    originals: np.ndarray | None,
    sharpness: float,
    averaging: str,
) -> Condensate:
    sample, (cells, statistics) = dataset.sample, dataset.summarise(prototypes)
    counts = dataset.class_counts(prototypes)
    largest, totals = counts.max(axis=1).toarray().ravel(), counts.sum(axis=1)
    if originals is None:
        originals = sample.metric.inverse_transform(prototypes.points, cells.means)
    return Condensate(
        originals,
        sample.schema.classes[prototypes.labels],
        purity(largest, totals, averaging),
        shares(largest, totals),
        sample.metric,
        cells,
        statistics,
        sharpness,
        fit_class_factors(sample, prototypes, sharpness),
        sample.schema.feature_names,
    )
