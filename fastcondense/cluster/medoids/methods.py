"""k-medoids: the swap search, and the alternating method."""

from collections.abc import Callable, Iterator

import numpy as np

from fastcondense.cluster.medoids.swaps import Medoids
from fastcondense.kernels.medoids import Swaps, choose_swaps
from fastcondense.kernels.pairwise import STORED

_DRAWN_PER_MEDOID, _FEWEST_DRAWN = 8, 1024
_SHORTLIST = 8  # One candidate in so many stays in play after the first look.
_CHEAP_PAIRS = 2**20  # Scoring so many row-candidate pairs costs less than making the swaps.
# Drawing ends when a round lowers the loss by less than this share: sooner if all rows come next.
_ROUGH, _FINE = 1e-3, 1e-4
# Up to so much work, in rows² · (features + 8), every row is tried: once, or until none helps.
_ALL_ONCE, _ALL_TO_THE_END = 2**36, 2**31

Method = Callable[[Medoids, np.random.Generator], Iterator[Medoids]]


def swap_search(medoids: Medoids, rng: np.random.Generator) -> Iterator[Medoids]:
    """The medoids after each round: first of drawn candidates, then of all, if affordable."""
    n, d = medoids.rows.X.shape
    count = max(_DRAWN_PER_MEDOID * len(medoids), _FEWEST_DRAWN)
    work = 0 if medoids.rows.kind == STORED or n <= 2 * count else n * n * (d + 8)
    while n > 2 * count:
        before, medoids = medoids, _descend(medoids, _draw(medoids, count, rng))
        yield medoids
        if medoids.loss >= (1 - (_ROUGH if work <= _ALL_ONCE else _FINE)) * before.loss:
            break
    while work <= _ALL_ONCE:
        before, medoids = medoids, _descend(medoids, np.arange(n))
        yield medoids
        if medoids is before or work > _ALL_TO_THE_END:
            break


def _draw(medoids: Medoids, count: int, rng: np.random.Generator) -> np.ndarray:
    """About `count` candidates: rows near a medoid, to adjust it, and far ones, to move one."""
    order, bounds = medoids.by_cell(medoids.distances[:, 0])
    closeness = np.empty(len(order))
    closeness[order] = 1 / np.sqrt(1 + np.arange(len(order)) - bounds[:-1].repeat(np.diff(bounds)))
    losses = medoids.rows.weights * medoids.distances[:, 0]
    probabilities = 0.75 * closeness / closeness.sum() + 0.25 * losses / (medoids.loss or 1)
    return np.flatnonzero(rng.random(len(order)) < count * probabilities)


def _descend(medoids: Medoids, candidates: np.ndarray) -> Medoids:
    """Swap until it no longer pays, looking again only at the most promising candidates."""
    keep = len(candidates) // _SHORTLIST
    fewest = max(2 * len(medoids), _CHEAP_PAIRS // len(medoids.rows), _FEWEST_DRAWN // _SHORTLIST)
    while medoids.loss and len(candidates := medoids.others(candidates)):
        swaps = medoids.best_swaps(candidates)
        if (better := _apply(medoids, swaps)) is None:
            break
        shortlist = swaps.changes.argsort()[: max(keep, fewest)]
        medoids, candidates, keep = better, swaps.rows[shortlist], keep // 2
    return medoids


def _apply(medoids: Medoids, swaps: Swaps) -> Medoids | None:
    """Make many swaps at once. If they clash and the loss does not fall, try the better half."""
    rounding = np.finfo(medoids.rows.X.dtype).eps * medoids.loss / len(medoids)
    order = swaps.changes.argsort()[: np.count_nonzero(swaps.changes < -rounding)]
    chosen = choose_swaps(swaps, order, medoids.cells, medoids.indices, medoids.removals())
    while len(chosen):
        if (trial := medoids.swapped(*chosen.T)).loss < medoids.loss:
            return trial
        chosen = chosen[: len(chosen) // 2]
    return None


def alternate(medoids: Medoids, rng: np.random.Generator) -> Iterator[Medoids]:
    """The medoids after each round of moving every one to the most central row of its cell."""
    while True:
        costs = medoids.costs_as_medoid()
        costs[medoids.indices[medoids.labels[medoids.indices] != np.arange(len(medoids))]] = np.inf
        order, bounds = medoids.by_cell(costs)
        cells = np.flatnonzero(np.diff(bounds))
        central = order[bounds[cells]]
        free = np.isfinite(costs[central])  # A medoid in another's cell cannot serve both.
        trial = medoids.swapped(cells[free], central[free])
        if trial.loss >= medoids.loss:
            yield medoids
            return
        yield (medoids := trial)


METHODS: dict[str, Method] = {"pam": swap_search, "alternate": alternate}
