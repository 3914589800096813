"""What swapping a medoid for another row would do to the loss, without a matrix of distances.

Let a row lie at d1 and d2 from its nearest two medoids, and at d from a candidate. Putting the
candidate in the place of medoid m changes the loss by cost(m) - gain, where

    gain    = Σ weight · max(d1 - d, 0)            over all rows
    cost(m) = Σ weight · (clip(d, d1, d2) - d1)    over the rows of m's cell

Candidates are lanes, so no sum crosses lanes or threads.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from fastcondense.kernels.jit import helper, inline, kernel, parallel_kernel
from fastcondense.kernels.pairwise import STORED, measure_panel
from fastcondense.kernels.simd import (
    LANES,
    PANEL,
    convert,
    fma,
    least,
    load,
    lowest,
    maximum,
    minimum,
    registers,
    splat,
    store,
)
from fastcondense.kernels.tiles import empty_lanes, load_tile


class Members(NamedTuple):
    """The rows, cell by cell, and in each cell by falling reach. A panel of padding follows.

    A candidate that is beyond a row's *reach* from that row's medoid has d >= d2.
    """

    medoids: np.ndarray
    bounds: np.ndarray  # Cell m is rows[bounds[m] : bounds[m + 1]].
    rows: np.ndarray
    facts: np.ndarray  # (rows, 4): d1, d2, weight, reach
    tails: np.ndarray  # Σ weight · (d2 - d1), from this row to the end of its cell


@kernel
def describe_members(
    members: Members, distances: np.ndarray, weights: np.ndarray, reach: np.ndarray
) -> None:
    """Fill in the facts and the tails."""
    for cell in range(len(members.bounds) - 1):
        tail = 0.0
        for at in range(members.bounds[cell + 1] - 1, members.bounds[cell] - 1, -1):
            row, facts = members.rows[at], members.facts[at]
            facts[0], facts[1] = distances[row, 0], distances[row, 1]
            facts[2], facts[3] = weights[row], reach[row]
            tail += weights[row] * (facts[1] - facts[0])
            members.tails[at] = tail


class Jobs(NamedTuple):
    """A job meets a tile of candidates with a run of cells. Its answers have a lane each."""

    candidates: np.ndarray  # (jobs, LANES) rows
    cells: np.ndarray  # (jobs, 2): first and stop
    gains: np.ndarray  # in those cells
    costs: np.ndarray  # the least of their costs
    cheapest: np.ndarray  # the cell with that cost


@parallel_kernel
def score_swaps(workers: int, X: np.ndarray, kind: int, members: Members, jobs: Jobs) -> None:
    for worker in prange(workers):
        _do_jobs(worker, workers, X, kind, members, jobs)


@helper
def _do_jobs(
    worker: int, workers: int, X: np.ndarray, kind: int, members: Members, jobs: Jobs
) -> None:
    tile, no_shift = empty_lanes(X.shape[1], X.dtype), np.zeros(X.shape[1], X.dtype)
    for job in range(worker, len(jobs.cells), workers):
        if kind == STORED:
            _load_columns(X, jobs.candidates[job], tile)
        else:
            load_tile(X, jobs.candidates[job], no_shift, 1.0, tile)
        _score_tile(X, kind, members, tile, jobs, job)


@inline
def _load_columns(matrix: np.ndarray, columns: np.ndarray, tile: np.ndarray) -> None:
    for row in range(len(matrix)):
        for lane in range(LANES):
            tile[row, lane] = matrix[row, columns[lane]]


@inline
def _score_tile(
    X: np.ndarray, kind: int, members: Members, tile: np.ndarray, jobs: Jobs, job: int
) -> None:
    first, stop = jobs.cells[job]
    gains, costs, cheapest = jobs.gains[job], jobs.costs[job], jobs.cheapest[job]
    to_medoids = registers(splat(X.dtype.type(0), LANES), PANEL)
    gains[:], costs[:], cheapest[:] = 0, np.inf, first
    for cell in range(first, stop):
        p = (cell - first) % PANEL
        if p == 0:
            measure_panel(to_medoids, kind, tile, X, members.medoids[cell:])
        gain, cost = _score_cell(X, kind, members, tile, cell, least(to_medoids[p]))
        store(gains, 0, load(gains, 0, LANES) + gain)
        lanes = cost < load(costs, 0, LANES)
        store(costs, 0, minimum(cost, load(costs, 0, LANES)))
        while lanes:
            cheapest[lowest(lanes)], lanes = cell, lanes & (lanes - 1)


@inline
def _score_cell(
    X: np.ndarray, kind: int, members: Members, tile: np.ndarray, cell: int, gap: float
) -> tuple[Any, Any]:
    """One cell's gain and cost, for candidates that are at least `gap` from its medoid."""
    zero = splat(X.dtype.type(0), LANES)
    distances = registers(zero, PANEL)
    gain = cost = splat(0.0, LANES)
    at, stop = members.bounds[cell], members.bounds[cell + 1]
    while at < stop and members.facts[at, 3] > gap:
        measure_panel(distances, kind, tile, X, members.rows[at:])
        facts, fall, rise = members.facts[at:], zero, zero
        for p in range(PANEL):
            weight = facts[p, 2] if at + p < stop else X.dtype.type(0)
            change = minimum(distances[p], facts[p, 1]) - facts[p, 0]
            fall, rise = (
                fma(minimum(change, 0), weight, fall),
                fma(maximum(change, 0), weight, rise),
            )
        gain, cost = gain - convert(fall, np.float64), cost + convert(rise, np.float64)
        at += PANEL
    return gain, cost + (members.tails[at] if at < stop else 0.0)


class Swaps(NamedTuple):
    """The best swap for each of some rows."""

    rows: np.ndarray
    changes: np.ndarray  # in the loss
    replaced: np.ndarray  # the cell whose medoid goes
    gains: np.ndarray


@kernel
def choose_swaps(
    swaps: Swaps, order: np.ndarray, cells: np.ndarray, medoids: np.ndarray, removals: np.ndarray
) -> np.ndarray:
    """Take swaps in `order`, but none that meets an earlier one. Return rows of (cell, row).

    `cells` has each row's nearest two cells, and `removals` the cost of dropping each medoid.
    """
    busy, chosen = np.zeros(len(medoids), np.bool_), np.empty((len(medoids), 2), np.int64)
    count = 0
    for i in order:
        row, cell = swaps.rows[i], swaps.replaced[i]
        home, next_door = cells[row]
        if busy[home] or (cell != home and busy[next_door]):
            continue
        if busy[cell]:  # Many rows want the same idle medoid. Another may be nearly as cheap.
            cell = _cheapest_free(removals, busy, home)
            if cell == home or removals[cell] >= swaps.gains[i]:
                continue
        busy[home] = True
        if cell != home:  # A long move unsettles the neighbours at both ends.
            busy[next_door] = busy[cell] = busy[cells[medoids[cell], 1]] = True
        chosen[count, 0], chosen[count, 1] = cell, row
        count += 1
    return chosen[:count]


@inline
def _cheapest_free(removals: np.ndarray, busy: np.ndarray, best: int) -> int:
    for cell in range(len(removals)):
        if removals[cell] < removals[best] and not busy[cell]:
            best = cell
    return best
