"""Choose k rows S at the least energy distance from rows X (support points: Mak and Joseph, 2018).

That comes to minimising `2 · mean |s - x| - mean |s - s'|`. With the others in place, the best
candidate c for one of the k slots is the one with the least

    cost(c) = k · mean |c - x|  -  Σ |c - s'|     over the other slots' rows s'

Candidates are lanes, and each part of the rows is one worker's, so no sum crosses threads.
"""

from typing import NamedTuple

import numpy as np

from fastcondense.kernels.jit import inline
from fastcondense.kernels.pairwise import EUCLIDEAN, measure_panel
from fastcondense.kernels.parallel import parallel_kernel
from fastcondense.kernels.simd import (
    LANES,
    PANEL,
    convert,
    empty,
    fma,
    least,
    load,
    lowest,
    registers,
    root,
    splat,
    store,
    where,
)

SWEEPS = 6


class Parts(NamedTuple):
    """Part p has the entries from bounds[p] to bounds[p + 1] of each kind. Points are float32."""

    bounds: np.ndarray  # (parts + 1, 3): of tiles, targets and slots
    tiles: np.ndarray  # (tiles, features, LANES) the candidates
    room: np.ndarray  # (tiles, LANES) how many more slots each may fill; 0 for padding
    targets: np.ndarray  # (targets, features) the rows X
    weights: np.ndarray  # (targets,) which add up to k in each part
    slots: np.ndarray  # (slots,) tile * LANES + lane: the start, and then the answer


@parallel_kernel
def improve_slots(worker: int, workers: int, parts: Parts) -> None:
    """Put the best candidate in each slot in turn, until none changes or for a few sweeps."""
    for part in range(worker, len(parts.bounds) - 1, workers):
        first, stop = parts.bounds[part], parts.bounds[part + 1]
        tiles, slots = parts.tiles[first[0] : stop[0]], parts.slots[first[2] : stop[2]]
        costs = empty((len(tiles), LANES), np.float32)
        targets = parts.targets[first[1] : stop[1]]
        _attract(tiles, targets, parts.weights[first[1] :], empty(PANEL, np.uint32), costs)
        distances = empty((len(slots), len(tiles), LANES), np.float32)
        _sweep(tiles, parts.room[first[0] : stop[0]], slots, first[0] * LANES, costs, distances)


@inline
def _attract(
    tiles: np.ndarray, targets: np.ndarray, weights: np.ndarray, rows: np.ndarray, costs: np.ndarray
) -> None:
    """costs = Σ weight · |candidate - target|"""
    zero = splat(np.float32(0), LANES)
    distances = registers(zero, PANEL)
    for t in range(len(tiles)):
        total = splat(0.0, LANES)
        for start in range(0, len(targets), PANEL):
            for p in range(PANEL):
                rows[p] = min(start + p, len(targets) - 1)
            measure_panel(distances, EUCLIDEAN, tiles[t], targets, rows)
            panel = zero
            for p in range(PANEL):
                panel = fma(distances[p], weights[rows[p]] * (start + p < len(targets)), panel)
            total = total + convert(panel, np.float64)
        store(costs[t], 0, convert(total, np.float32))


@inline
def _sweep(
    tiles: np.ndarray,
    room: np.ndarray,
    slots: np.ndarray,
    offset: int,
    costs: np.ndarray,
    distances: np.ndarray,
) -> None:
    """`distances[j]` holds those from slot j's row, and `costs` has all of them subtracted."""
    unchanged = 0
    for turn in range((1 + SWEEPS) * len(slots)):
        j = turn % len(slots)
        held = best = slots[j] - offset
        if turn >= len(slots):
            room[held // LANES, held % LANES] += 1
            best = _cheapest(costs, distances[j], room, held)
            room[best // LANES, best % LANES] -= 1
            unchanged = unchanged + 1 if best == held else 0
        if unchanged == len(slots):
            break
        if not unchanged:
            slots[j] = best + offset
            _repel(tiles, best, turn >= len(slots), distances[j], costs)


@inline
def _cheapest(costs: np.ndarray, freed: np.ndarray, room: np.ndarray, held: int) -> int:
    """The candidate of least cost once a slot's distances are `freed`. Its holder wins a tie."""
    best, lowest_cost = held, costs[held // LANES, held % LANES]
    for t in range(len(costs)):
        cost = where(
            load(room[t], 0, LANES) > 0, load(costs[t], 0, LANES) + load(freed[t], 0, LANES), np.inf
        )
        if cost < lowest_cost:
            lowest_cost = least(cost)
            best = t * LANES + lowest(cost <= lowest_cost)
    return best


@inline
def _repel(
    tiles: np.ndarray, chosen: int, replaces: bool, distances: np.ndarray, costs: np.ndarray
) -> None:
    """Make `distances` those from the chosen candidate, and keep `costs` in step."""
    for t in range(len(tiles)):
        squared = splat(np.float32(0), LANES)
        for j in range(tiles.shape[1]):
            gap = load(tiles[t, j], 0, LANES) - tiles[chosen // LANES, j, chosen % LANES]
            squared = fma(gap, gap, squared)
        change = root(squared) - load(distances[t], 0, LANES) if replaces else root(squared)
        store(costs[t], 0, load(costs[t], 0, LANES) - change)
        store(distances[t], 0, root(squared))
