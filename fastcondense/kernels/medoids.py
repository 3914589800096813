"""What swapping a medoid for another row would do to the loss, without a matrix of distances.

Let a row lie at d1 and d2 from its nearest two medoids, and at d from a candidate. Putting the
candidate in the place of medoid m changes the loss by cost(m) - gain, where

    gain    = Σ weight · max(d1 - d, 0)            over all rows
    cost(m) = Σ weight · (clip(d, d1, d2) - d1)    over the rows of m's cell

Candidates are lanes, so no sum crosses lanes or threads.
"""

from typing import Any, NamedTuple

import numpy as np

from fastcondense.kernels.jit import allocating_kernel, inline, kernel
from fastcondense.kernels.pairwise import SQUARED, STORED, measure_panel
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
    maximum,
    minimum,
    registers,
    splat,
    store,
)
from fastcondense.kernels.tiles import load_tile

# The columns of `Members.facts`. The horizon is d2, as a squared distance between projections.
FACTS = _D1, _D2, _WEIGHT, _RADIUS, _HORIZON = range(5)


class Geometry(NamedTuple):
    """Rows, and what measures them. Projections, if they have columns, are never farther apart."""

    X: np.ndarray
    kind: int
    projections: np.ndarray


class Members(NamedTuple):
    """The rows, cell by cell, and in each cell by falling radius. A panel of padding follows.

    A candidate that is beyond a row's *radius* from that row's medoid has d >= d2.
    """

    medoids: np.ndarray
    bounds: np.ndarray  # Cell m is rows[bounds[m] : bounds[m + 1]].
    rows: np.ndarray
    facts: np.ndarray  # (rows, FACTS)
    tails: np.ndarray  # Σ weight · (d2 - d1), from this row to the end of its cell


@kernel
def describe_members(
    members: Members,
    distances: np.ndarray,
    weights: np.ndarray,
    radii: np.ndarray,
    horizons: np.ndarray,
) -> None:
    """Fill in the facts and the tails."""
    for cell in range(len(members.bounds) - 1):
        tail = 0.0
        for at in range(members.bounds[cell + 1] - 1, members.bounds[cell] - 1, -1):
            row, facts = members.rows[at], members.facts[at]
            facts[_D1], facts[_D2] = distances[row, 0], distances[row, 1]
            facts[_WEIGHT], facts[_RADIUS] = weights[row], radii[row]
            facts[_HORIZON] = horizons[row]
            tail += weights[row] * (facts[_D2] - facts[_D1])
            members.tails[at] = tail


class Jobs(NamedTuple):
    """A job meets a tile of candidates with a run of cells. Its answers have a lane each."""

    candidates: np.ndarray  # (jobs, LANES) rows
    cells: np.ndarray  # (jobs, 2): first and stop
    gains: np.ndarray  # in those cells
    costs: np.ndarray  # the least of their costs
    cheapest: np.ndarray  # the cell with that cost


class _Scratch(NamedTuple):
    """A worker's candidates and their projections, and the members of a cell that are near them."""

    tile: np.ndarray
    projections: np.ndarray
    rows: np.ndarray
    facts: np.ndarray


@parallel_kernel
def score_swaps(
    worker: int, workers: int, geometry: Geometry, members: Members, jobs: Jobs
) -> None:
    X, kind, projections = geometry
    room = PANEL + (np.diff(members.bounds).max() if projections.size else 0)
    scratch = _Scratch(
        empty((X.shape[1], LANES), X.dtype),
        empty((projections.shape[1], LANES), X.dtype),
        members.rows[:room].copy(),
        members.facts[:room].copy(),
    )
    no_shift = np.zeros(X.shape[1], X.dtype)
    for job in range(worker, len(jobs.cells), workers):
        candidates = jobs.candidates[job]
        if kind == STORED:
            _load_columns(X, candidates, scratch.tile)
        else:
            load_tile(X, candidates, no_shift, 1.0, scratch.tile)
            load_tile(
                projections, candidates, no_shift[: projections.shape[1]], 1.0, scratch.projections
            )
        _score_tile(geometry, members, scratch, jobs, job)


@inline
def _load_columns(matrix: np.ndarray, columns: np.ndarray, tile: np.ndarray) -> None:
    for row in range(len(matrix)):
        for lane in range(LANES):
            tile[row, lane] = matrix[row, columns[lane]]


@inline
def _score_tile(
    geometry: Geometry, members: Members, scratch: _Scratch, jobs: Jobs, job: int
) -> None:
    X, kind, _ = geometry
    first, stop = jobs.cells[job]
    gains, costs, cheapest = jobs.gains[job], jobs.costs[job], jobs.cheapest[job]
    to_medoids = registers(splat(X.dtype.type(0), LANES), PANEL)
    gains[:], costs[:], cheapest[:] = 0, np.inf, first
    for cell in range(first, stop):
        p = (cell - first) % PANEL
        if p == 0:
            measure_panel(to_medoids, kind, scratch.tile, X, members.medoids[cell:])
        gain, cost = _score_cell(geometry, members, scratch, cell, least(to_medoids[p]))
        store(gains, 0, load(gains, 0, LANES) + gain)
        lanes = cost < load(costs, 0, LANES)
        store(costs, 0, minimum(cost, load(costs, 0, LANES)))
        while lanes:
            cheapest[lowest(lanes)], lanes = cell, lanes & (lanes - 1)


@inline
def _score_cell(
    geometry: Geometry, members: Members, scratch: _Scratch, cell: int, gap: float
) -> tuple[Any, Any]:
    """One cell's gain and cost, for candidates that are at least `gap` from its medoid."""
    start, stop = members.bounds[cell], members.bounds[cell + 1]
    end = start
    while end < stop and members.facts[end, _RADIUS] > gap:
        end += PANEL
    rows, facts, count = members.rows[start:], members.facts[start:], min(end, stop) - start
    unaffected = members.tails[end] if end < stop else 0.0
    if geometry.projections.size:
        count, sifted_out = _sift(geometry.projections, rows, facts, count, scratch)
        rows, facts, unaffected = scratch.rows, scratch.facts, unaffected + sifted_out
    gain, cost = _score_rows(geometry, rows, facts, count, scratch.tile)
    return gain, cost + unaffected


@inline
def _sift(
    projections: np.ndarray, rows: np.ndarray, facts: np.ndarray, count: int, scratch: _Scratch
) -> tuple[int, float]:
    """Copy to the scratch the rows that may have d < d2. Return how many, and the others' cost."""
    bounds = registers(splat(projections.dtype.type(0), LANES), PANEL)
    kept, cost = 0, 0.0
    for at in range(0, count, PANEL):
        measure_panel(bounds, SQUARED, scratch.projections, projections, rows[at:])
        near = 0
        for p in range(PANEL):
            near |= ((bounds[p] < facts[at + p, _HORIZON]) != 0) << p
        for row in range(at, min(at + PANEL, count)):
            scratch.rows[kept] = rows[row]
            for fact in range(_RADIUS):  # Scoring needs only those before it.
                scratch.facts[kept, fact] = facts[row, fact]
            cost += 0.0 if near & 1 else facts[row, _WEIGHT] * (facts[row, _D2] - facts[row, _D1])
            kept, near = kept + (near & 1), near >> 1
    return kept, cost


@inline
def _score_rows(
    geometry: Geometry, rows: np.ndarray, facts: np.ndarray, count: int, tile: np.ndarray
) -> tuple[Any, Any]:
    zero = splat(tile.dtype.type(0), LANES)
    distances = registers(zero, PANEL)
    gain = cost = splat(0.0, LANES)
    for at in range(0, count, PANEL):
        measure_panel(distances, geometry.kind, tile, geometry.X, rows[at:])
        panel, fall, rise = facts[at:], zero, zero
        for p in range(PANEL):
            weight = panel[p, _WEIGHT] if at + p < count else tile.dtype.type(0)
            change = minimum(distances[p], panel[p, _D2]) - panel[p, _D1]
            fall = fma(minimum(change, 0), weight, fall)
            rise = fma(maximum(change, 0), weight, rise)
        gain, cost = gain - convert(fall, np.float64), cost + convert(rise, np.float64)
    return gain, cost


class Swaps(NamedTuple):
    """The best swap for each of some rows."""

    rows: np.ndarray
    changes: np.ndarray  # in the loss
    replaced: np.ndarray  # the cell whose medoid goes
    gains: np.ndarray


@allocating_kernel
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
