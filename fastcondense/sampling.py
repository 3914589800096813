"""Draw rows that are like those a condensate stands for."""

import numpy as np

from fastcondense.cells import Cells
from fastcondense.inputs import blocks
from fastcondense.kernels.linear import multiply
from fastcondense.population import Columns, Population


def rows_by_class(n: int, masses: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Whole numbers that sum to `n`, in proportion to `masses` but for their lower bounds."""
    dues, lifted = n * (masses / masses.sum()), np.zeros(len(masses), bool)
    while (short := dues < least).any():
        lifted |= short
        rest = np.where(lifted, 0, masses)
        dues = np.where(lifted, least, (n - least[lifted].sum()) * (rest / (rest.sum() or 1)))
    counts = dues.astype(np.intp)
    counts[np.argsort(counts - dues, kind="stable")[: n - counts.sum()]] += 1
    return counts


def draw(
    cells: Cells,
    population: Population,
    numbers: np.ndarray,
    counts: np.ndarray,
    dtype: np.dtype,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """`counts[c]` rows from the cells whose number is c, shuffled, and the cell of each."""
    rows = np.empty((counts.sum(), cells.means.shape[1]), dtype)
    sources = np.empty(len(rows), np.intp)
    places = np.split(rng.permutation(len(rows)), counts.cumsum()[:-1])
    for number, own_places in enumerate(places):
        own = np.flatnonzero((numbers == number) & (cells.weights > 0))
        chosen = sources[own_places] = own[_systematic(cells.weights[own], len(own_places), rng)]
        for block in blocks(rows[: len(chosen)]):
            rows[own_places[block]] = draw_from(cells, population, number, chosen[block], rng)
    return rows, sources


def draw_from(
    cells: Cells, population: Population, number: int, chosen: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A row from each of the `chosen` cells, which are all of class `number`."""
    scores = _correlated_normals(len(chosen), population.loadings[number], rng)
    return _values(scores, cells.means[chosen], cells.variances[chosen], population.columns)


def _systematic(weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Choose `n` times by weight, at even steps: each count is within 1 of its expectation."""
    ends = weights.cumsum()
    return ends[:-1].searchsorted((np.arange(n) + rng.random()) / n * ends[-1], "right")


def _correlated_normals(n: int, loadings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Factors that the columns share, and each column's own noise to bring its variance to 1."""
    loadings = loadings.astype(np.float64)
    own_variances = np.maximum(1 - np.square(loadings).sum(axis=0), 0)
    shared = multiply(rng.standard_normal((n, len(loadings))), loadings.T)
    return shared + np.sqrt(own_variances) * rng.standard_normal(shared.shape)


def _values(
    scores: np.ndarray, means: np.ndarray, variances: np.ndarray, columns: Columns
) -> np.ndarray:
    """Standard scores as values of each column's kind, within its range."""
    from scipy.special import ndtri  # Slow to import, and not needed to predict.

    values = means + scores * np.sqrt(variances)
    np.rint(values, out=values, where=columns.integer)
    binary = columns.binary & (columns.lows < columns.highs)
    lows, highs = columns.lows[binary], columns.highs[binary]
    # A threshold on the score gives the high value at its true rate, and keeps correlations.
    rates = np.clip((means[:, binary] - lows) / (highs - lows), 0, 1)
    values[:, binary] = np.where(scores[:, binary] > -ndtri(rates), highs, lows)
    return np.clip(values, columns.lows, columns.highs, out=values)
