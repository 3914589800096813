"""Draw rows that are like those a condensate stands for."""

import numpy as np

from fastcondense.inputs import blocks
from fastcondense.kernels.drawing import Mixture, draw_rows, normal_quantiles
from fastcondense.search.ordering import by_group


def rows_by_class(n: int, weight_sums: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Whole numbers that sum to `n`, in proportion to `weight_sums` but for their lower bounds."""
    if n > 2**53:  # Floats could not share them out exactly.
        raise ValueError(f"n={n} is more rows than memory can hold.")
    dues, lifted = n * (weight_sums / weight_sums.sum()), np.zeros(len(weight_sums), bool)
    while (short := dues < least).any():
        lifted |= short
        rest = np.where(lifted, 0, weight_sums)
        dues = np.where(lifted, least, (n - least[lifted].sum()) * (rest / (rest.sum() or 1)))
    counts = dues.astype(np.intp)
    counts[np.argsort(counts - dues, kind="stable")[: n - counts.sum()]] += 1
    return counts


def draw(
    mixture: Mixture,
    weights: np.ndarray,
    counts: np.ndarray,
    dtype: np.dtype,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """`counts[c]` rows from the cells of class c, by their `weights`, and the cell of each."""
    sources = _systematic(weights, mixture.codes, counts, rng)
    rng.shuffle(sources)
    return draw_from(mixture, sources, dtype, rng), sources


def draw_from(
    mixture: Mixture, sources: np.ndarray, dtype: np.dtype, rng: np.random.Generator
) -> np.ndarray:
    """A row from each cell in `sources`."""
    rows = np.empty((len(sources), len(mixture.lows)), dtype)
    for block in blocks(*rows.shape):
        seed = int(rng.integers(2**62))
        draw_rows(rows[block], sources[block], mixture, seed, normal_quantiles())
    return rows


def _systematic(
    weights: np.ndarray, codes: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Choose `counts[c]` cells of class c at even steps: each within 1 of its due by weight."""
    order = by_group(codes)
    order = order[weights[order] > 0]
    weights, codes = weights[order], codes[order]
    dues = weights / np.bincount(codes, weights)[codes] * counts[codes]
    ends, stops = (dues.cumsum() + rng.random()).astype(np.intp), counts.cumsum()
    # Rounding must not move a row to another class.
    ends = np.minimum(np.maximum(ends, (stops - counts)[codes]), stops[codes])
    ends[np.bincount(codes).cumsum() - 1] = stops
    ends[1:] -= ends[:-1]
    return order.repeat(ends)
