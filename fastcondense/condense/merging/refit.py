"""Fit prototypes to pooled cells, through rows drawn from them."""

import math
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from fastcondense.condense.budgets import SEARCHES, wanted_counts
from fastcondense.condense.merging.pools import Pool
from fastcondense.condense.pipeline import Condensed, condense
from fastcondense.condense.settings import Settings
from fastcondense.data.opening import Source
from fastcondense.model.mixture import mixture_of
from fastcondense.model.sampling import draw_from, rows_by_class

_ROWS_PER_PROTOTYPE, _FEWEST_PER_PROTOTYPE, _VALUES = 100, 4, 2**24


def refuse_snap(settings: Settings) -> None:
    if settings.snap:
        raise ValueError("snap needs the rows themselves, and streams and merges do not keep them.")


def refit(pool: Pool, settings: Settings, class_weight: Any, rng: np.random.Generator) -> Condensed:
    """Budgets and counts refer to the rows that the cells stand for, not to those drawn."""
    budget, sizes = settings.n_prototypes, pool.class_sizes()
    counts = wanted_counts(budget, sizes, pool.classes)
    if isinstance(budget, Real):
        budget = int(counts.sum())
    elif budget not in SEARCHES:
        budget = dict(zip(pool.classes.tolist(), counts.tolist(), strict=True))
    X, codes, weights = _draw(pool, counts.sum(), rng)
    classes = _as_labels(pool.classes)
    source = Source(X, classes[codes], weights, class_weight, pool.names)
    smallest = math.ceil(settings.min_cell_size * len(X) / sizes.sum())
    result = condense(source, replace(settings, n_prototypes=budget, min_cell_size=smallest), rng)

    cells, labels = result.condensate.cells, classes.searchsorted(result.condensate.labels)
    true_counts = np.zeros_like(cells.counts)
    for number, size in enumerate(sizes):
        own = (labels == number) & (cells.weights > 0)
        least = np.full(own.sum(), own.sum() <= size)
        true_counts[own] = rows_by_class(size, cells.weights[own], least)
    shared = result.condensate.population._replace(columns=pool.population.columns)
    cells, labels = cells._replace(counts=true_counts), pool.classes[labels]
    condensate = replace(result.condensate, labels=labels, cells=cells, population=shared)
    return result._replace(condensate=condensate)


def _as_labels(classes: np.ndarray) -> np.ndarray:
    """A fit takes fractional floats for measurements, but the command saves such classes.

    Decimals pass and equal them, so `init` and dicts by class still apply.
    """
    if classes.dtype.kind == "f" and (classes % 1).any():
        return np.array([Decimal(label) for label in classes.tolist()])
    return classes


def _draw(
    pool: Pool, n_prototypes: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weighted rows: some from every cell, and from a cell of one row just that row."""
    cells, d = pool.cells, pool.cells.means.shape[1]
    each = np.clip(_VALUES / (n_prototypes * d), _FEWEST_PER_PROTOTYPE, _ROWS_PER_PROTOTYPE)
    wanted = max(each * n_prototypes, 2 * len(cells.counts))
    repeats = np.ceil(cells.counts * (wanted / cells.counts.sum())).astype(np.intp)
    repeats[cells.counts == 1] = 1
    sources = np.arange(len(repeats)).repeat(repeats)
    X = draw_from(mixture_of(cells, pool.population, pool.codes), sources, pool.dtype, rng)
    return X, pool.codes[sources], cells.weights[sources] / repeats[sources]
