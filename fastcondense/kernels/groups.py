"""Count and order rows by group. NumPy would make several row-long arrays for each."""

import numpy as np

from fastcondense.kernels.jit import allocating_kernel, inline, kernel
from fastcondense.kernels.random import uniform
from fastcondense.kernels.simd import empty

_STAYS_IN_CACHE = 2**12  # Rows that are dealt at a time.


@kernel
def weigh_groups(
    groups: np.ndarray, weights: np.ndarray, sizes: np.ndarray, totals: np.ndarray
) -> None:
    """Add up each group's rows and, unless `weights` is empty, its weight. Group -1 is left out."""
    for row in range(len(groups)):
        if groups[row] >= 0:
            sizes[groups[row]] += 1
            if len(weights):
                totals[groups[row]] += weights[row]


@kernel
def sort_by_group(
    groups: np.ndarray, bounds: np.ndarray, ends: np.ndarray, order: np.ndarray
) -> None:
    """List group g's rows in order[bounds[g] : bounds[g + 1]]. Its last fills what room is left.

    `ends` starts as a copy of `bounds`.
    """
    for row, group in enumerate(groups):
        order[ends[group]] = row
        ends[group] += 1
    for group in range(len(bounds) - 1):
        for place in range(ends[group], bounds[group + 1]):
            order[place] = order[place - 1]


@allocating_kernel
def interleave_groups(
    members: np.ndarray, bounds: np.ndarray, stream: int, order: np.ndarray
) -> None:
    """Shuffle each group's `members`, then merge them by how far through its group each is."""
    n, groups = len(order), len(bounds) - 1
    for group in range(groups):
        for at in range(bounds[group], bounds[group + 1]):
            other = at + np.intp(uniform(stream + at) * (bounds[group + 1] - at))
            members[at], members[other] = members[other], members[at]
    width = min(max(_STAYS_IN_CACHE, groups), n)
    starts, dealt, done = empty(width + 1, np.intp), empty(groups, np.intp), 0
    dealt[:] = 0
    for window in range(0, n, width):  # A counting sort, for a stretch of slots at a time.
        _find_starts(bounds, dealt, window, starts)
        for group in range(groups):
            own, turn = members[bounds[group] : bounds[group + 1]], dealt[group]
            while turn < len(own) and _slot(turn, len(own), n) < window + width:
                slot = _slot(turn, len(own), n) - window
                order[done + starts[slot]] = own[turn]
                starts[slot] += 1
                turn += 1
            dealt[group] = turn
        done += starts[width]


@inline
def _find_starts(bounds: np.ndarray, dealt: np.ndarray, window: int, starts: np.ndarray) -> None:
    """starts[i] = how many rows not yet dealt have a slot before `window + i`."""
    starts[:] = 0
    for group in range(len(dealt)):
        size = bounds[group + 1] - bounds[group]
        for turn in range(dealt[group], size):
            after = _slot(turn, size, bounds[-1]) - window + 1
            if after >= len(starts):
                break
            starts[after] += 1
    for slot in range(1, len(starts)):
        starts[slot] += starts[slot - 1]


@inline
def _slot(turn: int, size: int, n: int) -> int:
    """Where, of n places, a group of this size has that turn."""
    return int(turn * (n / size))
