"""From cells to the Gaussians that rows are drawn from."""

from functools import cache
from statistics import NormalDist

import numpy as np

from fastcondense.data.cells import Cells
from fastcondense.data.statistics import ColumnStatistics
from fastcondense.kernels.drawing import Mixture
from fastcondense.kernels.jit import frozen

_CLEAR = 4  # Deviations from a bound, beyond which clipping changes nothing.
_STEPS = 1024  # Of the table, which goes by the root of the clearance.


def mixture_of(cells: Cells, statistics: ColumnStatistics, codes: np.ndarray) -> Mixture:
    """Cell j is of class `codes[j]`."""
    lows, highs, integer, binary = statistics.columns
    binary = np.flatnonzero(binary & (lows < highs))
    loadings = frozen(statistics.loadings, np.float32)
    shared_variances = np.einsum("cfj,cfj->cj", loadings, loadings)
    centers, widths = _before_clipping(cells.means, np.sqrt(cells.variances), lows, highs)
    return Mixture(
        frozen(codes, np.intp),
        frozen(centers),
        frozen(widths),
        loadings,
        np.sqrt(np.maximum(1 - shared_variances, 0)),
        frozen(lows),
        frozen(highs),
        np.flatnonzero(integer),
        binary,
        frozen(_thresholds(cells.means[:, binary], lows[binary], highs[binary])),
    )


def _before_clipping(
    means: np.ndarray, deviations: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The centres and widths of Gaussians that have these moments once clipped to the bounds.

    That is exact where only one bound is near. The Gaussian of a column that is mostly 0 lies well
    below 0, so most of its draws are 0 too.
    """
    centers, widths = means.copy(), deviations.copy()
    retreats, widenings = _clipped_normals()
    for outward, room in ((-1, means - lows), (1, highs - means)):
        clearances = room / np.where(deviations > 0, deviations, np.inf)
        steps = (np.sqrt(clearances.clip(0, _CLEAR) / _CLEAR) * _STEPS + 0.5).astype(np.intp)
        centers += outward * deviations * retreats[steps]
        widths *= widenings[steps]
    return centers, widths


@cache
def _clipped_normals() -> tuple[np.ndarray, np.ndarray]:
    """How far the centre retreats, and the width, by the root of a clipped normal's clearance.

    The clearance is the mean of max(0, z + t). All three are in units of that variable's deviation.
    """
    t, normal = np.linspace(-6, _CLEAR + 1, 400), NormalDist()
    above, density = np.vectorize(normal.cdf)(t), np.vectorize(normal.pdf)(t)
    mean = t * above + density
    deviation = np.sqrt(t * mean + above - mean**2)
    grid = _CLEAR * np.linspace(0, 1, _STEPS + 1) ** 2
    retreats = np.interp(grid, mean / deviation, (mean - t) / deviation)
    return retreats, np.interp(grid, mean / deviation, 1 / deviation)


def _thresholds(means: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """A threshold on the score gives the high value at its true rate, and keeps correlations."""
    if not means.size:
        return means
    from scipy.special import ndtri  # Slow to import, and not needed to predict.

    return -ndtri(np.clip((means - lows) / (highs - lows), 0, 1))
