"""Merge condensates that were made apart."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fastcondense.condensate import Condensate
from fastcondense.fitting.settings import Settings
from fastcondense.inputs import as_generator
from fastcondense.kernels import threads
from fastcondense.merging.pools import join, pool_of
from fastcondense.merging.refit import refit, refuse_snap


def merge(
    condensates: Iterable[Condensate],
    n_prototypes: Any = None,
    *,
    class_weight: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    **parameters: Any,
) -> Condensate:
    """One condensate from several, without their rows.

    They may hold different classes and have different metrics; the result finds its own.

    Parameters
    ----------
    condensates : of the same features, with labels of the same type
    n_prototypes : as in the estimators, or None
        A float is a share of all the sites' rows. None keeps every cell, each with a prototype.
    class_weight, random_state, n_jobs, **parameters : as in `PrototypeClassifier`
    """
    sites = list(condensates) if isinstance(condensates, Iterable) else []
    if not sites or not all(isinstance(site, Condensate) for site in sites):
        raise ValueError("merge needs a list of one or more Condensate objects.")
    if "class_prior" in parameters:
        raise ValueError("class_prior is no part of a condensate. Pass it to predict.")
    settings, rng = Settings(classifier=True, **parameters), as_generator(random_state)
    refuse_snap(settings)
    with threads.use(n_jobs):
        pool = join([pool_of(site) for site in sites])
        if n_prototypes is not None or settings.init is not None:
            budget = "sqrt" if n_prototypes is None else n_prototypes
            settings = replace(settings, n_prototypes=budget)
            return refit(pool, settings, class_weight, rng).condensate
        if settings.rule == "pair" or settings.min_cell_size:
            raise ValueError("The pair rule and min_cell_size change cells, so give a budget.")
        labels = pool.classes[pool.numbers]
        settings = replace(settings, n_prototypes=len(labels), init=(pool.cells.means, labels))
        merged = refit(pool, settings, class_weight, rng).condensate
    return replace(merged, cells=pool.cells)
