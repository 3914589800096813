"""The rows that k-medoids starts from."""

from collections.abc import Callable

import numpy as np

from fastcondense.cluster.kmeans import kmeans
from fastcondense.cluster.medoids.dissimilarity import Dissimilarity
from fastcondense.cluster.medoids.swaps import Medoids
from fastcondense.progress import silent
from fastcondense.search.ordering import closest_rows

_LLOYD_ITERATIONS = 20
_TRIALS = 8
_SAMPLE_PER_MEDOID, _LEAST_SAMPLE = 16, 2**14
_REFRESHED = 256


def near_means(rows: Dissimilarity, k: int, rng: np.random.Generator) -> np.ndarray:
    """The row nearest to each centre of a short k-means, which is far cheaper than swaps."""
    centers = kmeans(rows.points, k, "k-means++", 1, _LLOYD_ITERATIONS, 0, rng, silent).centers
    distances, cells = (found[:, 0] for found in rows.points.index(k).nearest(centers))
    chosen = closest_rows(distances, cells, k)
    idle = chosen < 0  # An empty cell takes any free row.
    chosen[idle] = np.setdiff1d(np.arange(k), chosen)[: idle.sum()]
    return chosen


def at_random(rows: Dissimilarity, k: int, rng: np.random.Generator) -> np.ndarray:
    """Rows drawn by weight, without repeats."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.argpartition(rng.exponential(size=len(rows)) / rows.weights, k - 1)[:k]


def spread_out(rows: Dissimilarity, k: int, rng: np.random.Generator) -> np.ndarray:
    """k-medoids++: draw a few rows by their share of the loss, keep the best, and repeat."""
    if len(rows) > (size := max(_SAMPLE_PER_MEDOID * k, _LEAST_SAMPLE)):
        sample = rng.choice(len(rows), size, replace=False)
        return sample[spread_out(rows[sample], k, rng)]
    chosen, nearest = np.empty(k, np.intp), np.full((len(rows), 1), np.inf, rows.X.dtype)
    free, probabilities = np.ones(len(rows), bool), rows.weights
    for step in range(k):
        probabilities = probabilities if probabilities.any() else free
        trials = rng.choice(len(rows), _TRIALS, p=probabilities / probabilities.sum())
        after = np.minimum(rows.distances(trials), nearest)
        best = np.einsum("i,ij->j", rows.weights, after).argmin()
        chosen[step], nearest, free[trials[best]] = trials[best], after[:, [best]], False
        probabilities = rows.weights * nearest[:, 0] * free
    return chosen


def most_central(rows: Dissimilarity, k: int, rng: np.random.Generator) -> np.ndarray:
    """The rows with the least sums of distances to all rows."""
    return Medoids(rows, np.zeros(1, np.intp)).costs_as_medoid().argsort(kind="stable")[:k]


def build(rows: Dissimilarity, k: int, rng: np.random.Generator) -> np.ndarray:
    """PAM's start: add the row that lowers the loss most, k times.

    A row's gain can only fall, so an old gain is a bound, and few need to be scored again.
    """
    chosen, gains = most_central(rows, 1, rng), np.full(len(rows), np.inf)
    while len(chosen) < k:
        medoids, stale = Medoids(rows, chosen), np.ones(len(rows), bool)
        gains[chosen], stale[chosen] = -np.inf, False
        while stale[gains.argmax()]:
            waiting = np.flatnonzero(stale)
            swaps = medoids.best_swaps(waiting[gains[waiting].argsort()[-_REFRESHED:]])
            gains[swaps.rows], stale[swaps.rows] = swaps.gains, False
        chosen = np.append(chosen, gains.argmax())
    return chosen


STARTS: dict[str, Callable[[Dissimilarity, int, np.random.Generator], np.ndarray]] = {
    "k-medoids++": spread_out,
    "random": at_random,
    "heuristic": most_central,
    "build": build,
}
