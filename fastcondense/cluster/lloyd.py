"""Lloyd's iteration, for one group of rows or for every class in step."""

from collections.abc import Callable

import numpy as np

from fastcondense.data.dataset import Clusters
from fastcondense.progress import silent


def lloyd(
    clusters: Clusters,
    centers: np.ndarray,
    max_iter: int,
    tolerance: float = 0.0,
    report: Callable[..., None] = silent,
) -> tuple[np.ndarray, int]:
    """The centres, and the iterations run.

    A group stops once the squared shift of its centres is at most `tolerance`. When no row
    changes cell, that shift is exactly 0.
    """
    active, n_iter = np.ones(len(clusters.bounds) - 1, bool), 0
    while n_iter < max_iter and active.any():
        means = clusters.means(centers, active)
        moves = np.subtract(means, centers, dtype=np.float64)
        shifts = np.add.reduceat(np.einsum("kd,kd->k", moves, moves), clusters.bounds[:-1])
        centers, active, n_iter = means, active & (shifts > tolerance), n_iter + 1
        report(shift=shifts[0])
    return clusters.exact_means(centers), n_iter
