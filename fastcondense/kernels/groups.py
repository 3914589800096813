"""Count, order and sample rows by group. NumPy would make several row-long arrays for each."""

import numpy as np

from fastcondense.kernels.jit import inline, kernel

_STAYS_IN_CACHE = 2**12  # Rows that are dealt at a time.


@kernel
def weigh_groups(
    groups: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's rows and, unless `weights` is empty, its weight. Group -1 is left out."""
    sizes, masses = np.zeros(count, np.intp), np.zeros(count)
    for row, group in enumerate(groups):
        if group >= 0:
            sizes[group] += 1
            if len(weights):
                masses[group] += weights[row]
    return sizes, masses


@kernel
def sort_by_group(groups: np.ndarray, bounds: np.ndarray, order: np.ndarray) -> None:
    """List group g's rows in order[bounds[g] : bounds[g + 1]]. Its last fills what room is left."""
    ends = bounds.copy()
    for row, group in enumerate(groups):
        order[ends[group]] = row
        ends[group] += 1
    for group in range(len(bounds) - 1):
        for place in range(ends[group], bounds[group + 1]):
            order[place] = order[place - 1]


@kernel
def deal_fairly(members: np.ndarray, bounds: np.ndarray, seed: int, order: np.ndarray) -> None:
    """Shuffle each group's `members`, then merge them by how far through its group each is."""
    n, groups = len(order), len(bounds) - 1
    for group in range(groups):
        first, stop = bounds[group], bounds[group + 1]
        for at in range(first, stop):
            other = at + np.intp(_uniform(seed, at) * (stop - at))
            members[at], members[other] = members[other], members[at]
    slots = max(_STAYS_IN_CACHE, groups)
    starts, dealt, done = np.empty(min(slots, n) + 1, np.intp), bounds[:-1].copy(), 0
    for window in range(0, n, slots):  # A counting sort, for a stretch of places at a time.
        width = min(slots, n - window)
        starts[:] = 0
        for placing in (False, True):
            for group in range(groups):
                first, stop, at = bounds[group], bounds[group + 1], dealt[group]
                pace = n / (stop - first)
                while at < stop and (at - first) * pace < window + width:
                    slot = np.intp((at - first) * pace) - window
                    if placing:
                        order[done + starts[slot]] = members[at]
                    starts[slot + (not placing)] += 1
                    at += 1
                if placing:
                    dealt[group] = at
            if not placing:
                for slot in range(width):
                    starts[slot + 1] += starts[slot]
        done += starts[width]


@kernel
def sample_by_cost(
    distances: np.ndarray,
    cells: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    quotas: np.ndarray,
    seed: int,
    chances: np.ndarray,
) -> None:
    """Draw about `quotas[g]` rows of group g. Set each one's chance, and 0 for those not drawn.

    Half the chance goes by squared distance, and half evenly to the cells. Cell c is of the group
    `owners[c]`. An infinite quota takes every row.
    """
    costs, cell_counts, masses = np.zeros(len(quotas)), np.zeros(len(quotas)), np.zeros(len(owners))
    for row, cell in enumerate(cells):
        costs[owners[cell]] += weights[row] * np.float64(distances[row]) ** 2
        masses[cell] += weights[row]
    for owner in owners:
        cell_counts[owner] += 1
    for row, cell in enumerate(cells):
        group, cost = owners[cell], weights[row] * np.float64(distances[row]) ** 2
        share = weights[row] / (masses[cell] * cell_counts[group])
        share += cost / costs[group] if cost else 0.0
        chance = min(share * quotas[group] / 2, 1.0) if quotas[group] < np.inf else 1.0
        chances[row] = chance if _uniform(seed, row) < chance else 0.0


@inline
def _uniform(seed: int, number: int) -> float:
    """That number of the seed's stream in [0, 1), by the mixing function of SplitMix64."""
    bits = np.uint64(seed) + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53
