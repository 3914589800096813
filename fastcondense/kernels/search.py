"""The exact search for each row's m nearest centres: narrow, screen, settle.

*Narrow* drops the centres that a tree's boxes rule out. *Screen* computes a lower bound on the
distance to each centre left, a tile at a time. *Settle* measures by direct differences those whose
bound is not beaten. The answer is therefore the same with or without a tree or a basis.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from fastcondense.kernels.jit import helper, inline, parallel_kernel
from fastcondense.kernels.projection import UNDERFLOW, Frame, center_tile
from fastcondense.kernels.simd import (
    LANES,
    PANEL,
    convert,
    fma,
    load,
    lowest,
    maximum,
    minimum,
    registers,
    root,
    splat,
    store,
    view,
)
from fastcondense.kernels.tiles import add_products, empty_lanes, is_run, load_tile, tile_count
from fastcondense.kernels.tree import narrow
from fastcondense.kernels.vectors import squared_distance, squared_distances

NODE_TILES = (64, 8, 1)  # The sizes of the nodes at which candidates are narrowed.
_LEVELS = len(NODE_TILES)


class Tiling(NamedTuple):
    """The order in which a pass visits rows, and what is stored to speed it up."""

    order: np.ndarray  # (tiles, LANES) rows. A group repeats a row to fill its last tile.
    spans: np.ndarray  # (spans, 3): first tile, stop tile and group of each unit of work.
    tiles: np.ndarray  # (tiles, width + 1, LANES) projections, or none to make them on the way.
    boxes: np.ndarray  # (tiles, 2, width), or none to screen every centre.
    last: bool = True  # A long pass is cut into several calls, so that Ctrl-C can end it.


class Centers(NamedTuple):
    points: np.ndarray
    table: np.ndarray  # From `project_centers`.
    bounds: np.ndarray  # Rows of group g search points[bounds[g] : bounds[g + 1]].


class Workspace(NamedTuple):
    """One worker's buffers. `search_tile` leaves its answer in the first two."""

    found: np.ndarray  # (m, LANES) centres, nearest first
    squared: np.ndarray  # (m, LANES) squared distances to them
    keys: np.ndarray  # (m + 1, LANES) lowest bounds, with a candidate's position in the low bits
    scores: np.ndarray  # (centres, LANES) lower bounds
    tile: np.ndarray
    candidates: np.ndarray  # (levels + 1, centres): all, then those left at each level
    counts: np.ndarray  # (levels + 1,)
    projections: np.ndarray  # The candidates of each level, as tiles.
    corners: np.ndarray
    work: np.ndarray  # How many row-centre pairs were screened, and how many measured.


@helper
def make_workspace(tiling: Tiling, centers: Centers, m: int) -> Workspace:
    width, most = centers.table.shape[1] - 1, 0
    for group in range(len(centers.bounds) - 1):
        most = max(most, centers.bounds[group + 1] - centers.bounds[group])
    room = tile_count(most) + 1
    return Workspace(
        empty_lanes(m, np.int32),
        empty_lanes(m, np.float64),
        empty_lanes(m + 1, np.int32),
        empty_lanes(room * LANES, np.float32),
        empty_lanes(width + 1, np.float32),
        np.empty((_LEVELS + 1, room * LANES), np.uint32),
        np.empty(_LEVELS + 1, np.int64),
        empty_lanes(_LEVELS * room * width if len(tiling.boxes) else 0, np.float32),
        np.zeros((5, width), np.float32),
        np.zeros(2, np.int64),
    )


@parallel_kernel
def search(
    workers: int,
    X: np.ndarray,
    frame: Frame,
    tiling: Tiling,
    centers: Centers,
    indices: np.ndarray,
    distances: np.ndarray,
) -> np.ndarray:
    """Fill `indices` and Euclidean `distances`, each (rows, m). Return each worker's work.

    If `distances` is empty, few rows need to be measured at all. If there are as many answers for
    each group as X has rows, each group writes its own.
    """
    work = np.empty((workers, 2), np.int64)
    for worker in prange(workers):
        space = make_workspace(tiling, centers, indices.shape[1])
        for span in tiling.spans[worker::workers]:
            first = span[2] * len(X) if len(indices) > len(X) else 0
            for t in range(span[0], span[1]):
                search_tile(X, frame, tiling, centers, span, t, len(distances) > 0, space)
                _write(tiling.order[t], space, indices[first:], distances[first:])
        work[worker, 0], work[worker, 1] = space.work[0], space.work[1]
    return work


@inline
def _write(rows: np.ndarray, space: Workspace, indices: np.ndarray, distances: np.ndarray) -> None:
    for rank in range(len(space.found)):
        found, lengths = space.found[rank], space.squared[rank]
        if len(distances):
            store(lengths, 0, root(load(lengths, 0, LANES)))
        if len(space.found) == 1 and is_run(rows):
            store(indices.reshape(-1), rows[0], load(found, 0, LANES))
            if len(distances):
                rounded = convert(load(lengths, 0, LANES), distances.dtype)
                store(distances.reshape(-1), rows[0], rounded)
        elif len(distances):
            for lane in range(LANES):
                indices[rows[lane], rank], distances[rows[lane], rank] = found[lane], lengths[lane]
        else:
            for lane in range(LANES):
                if indices[rows[lane], rank] != found[lane]:  # Threads share these cache lines.
                    indices[rows[lane], rank] = found[lane]


@inline
def search_tile(
    X: np.ndarray,
    frame: Frame,
    tiling: Tiling,
    centers: Centers,
    span: np.ndarray,
    t: int,
    measure: bool,
    space: Workspace,
) -> None:
    """Search for the rows of tile `t`. A span's tiles must come in order."""
    level = _list_candidates(frame, tiling, centers, span, t, space)
    candidates = space.candidates[level, : -(-space.counts[level] // PANEL) * PANEL]
    if space.counts[level] == 1 and not measure:
        space.found[0, :] = candidates[0]
        return
    tile = tiling.tiles[t] if len(tiling.tiles) else space.tile
    if not len(tiling.tiles):
        center_tile(X, tiling.order[t], frame, tile)
    mask = PANEL - 1  # Enough low bits to hold a candidate's position.
    while mask < len(candidates) - 1:
        mask = 2 * mask + 1
    _screen(tile, centers.table, candidates, mask, space.scores, space.keys)
    space.work[0] += LANES * len(candidates)
    for rank in range(len(space.found)):
        for lane in range(LANES):
            space.found[rank, lane] = candidates[np.uint32(space.keys[rank, lane] & mask)]
    if measure or len(frame.basis) or _close_calls(space.keys, mask, tile[-1], frame.slack):
        _settle(X, tiling.order[t], centers.points, candidates, mask, frame.scale, space)


@inline
def _list_candidates(
    frame: Frame, tiling: Tiling, centers: Centers, span: np.ndarray, t: int, space: Workspace
) -> int:
    """Update the lists for tile `t`, padded by the table's last row. Return the level to screen."""
    lists, counts = space.candidates, space.counts
    padding = splat(np.uint32(len(centers.points)), LANES)
    if t == span[0]:
        first = centers.bounds[span[2]]
        counts[0] = centers.bounds[span[2] + 1] - first
        for i in range(counts[0]):
            lists[0, i] = first + i
        store(lists[0], counts[0], padding)
    if not len(tiling.boxes):
        return 0
    width, m = tiling.boxes.shape[2], len(space.found)
    for level in range(_LEVELS):
        if (t - span[0]) & (NODE_TILES[level] - 1):
            continue
        projections = space.projections[level * (len(space.projections) // _LEVELS) :]
        if level == 0 or not (t - span[0]) & (NODE_TILES[level - 1] - 1):  # A new parent.
            for i in range(tile_count(counts[level])):
                ids = lists[level, i * LANES :]
                load_tile(centers.table, ids, space.corners[4], -0.5, projections[i * width :])
        counts[level + 1] = narrow(
            tiling.boxes[t : min(t + NODE_TILES[level], span[1])],
            projections,
            lists[level, : counts[level]],
            m,
            frame.slack,
            space.scores,
            space.corners,
            lists[level + 1],
        )
        store(lists[level + 1], counts[level + 1], padding)
    return _LEVELS


@inline
def _screen(
    tile: np.ndarray,
    table: np.ndarray,
    candidates: np.ndarray,
    mask: int,
    scores: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Store every lower bound, and sift the lowest into `keys`.

    Positive floats sort as their bits do. With the position in the low bits, keeping the lowest
    few takes one integer minimum and maximum a rank, and no branch.
    """
    norms, unused = load(tile[-1], 0, LANES), splat(np.int32(2**31 - 1), LANES)
    for rank in range(len(keys)):
        store(keys[rank], 0, unused)
    for first in range(0, len(candidates), PANEL):
        ids = candidates[first:]
        sums, entrants = registers(norms, PANEL), registers(unused, PANEL)
        for p in range(PANEL):
            sums[p] = norms + table[ids[p], -1]
        add_products(sums, tile[:-1], table, ids)
        for p in range(PANEL):
            store(scores[first + p], 0, sums[p])
            entrants[p] = view(sums[p], np.int32) & ~mask | first + p
        for rank in range(len(keys)):
            holder = load(keys[rank], 0, LANES)
            for p in range(PANEL):
                holder, entrants[p] = minimum(holder, entrants[p]), maximum(holder, entrants[p])
            store(keys[rank], 0, holder)


@inline
def _close_calls(keys: np.ndarray, mask: int, norms: np.ndarray, slack: float) -> int:
    """The lanes in which rounding could have swapped two of the lowest bounds."""
    lanes = 0
    for rank in range(len(keys) - 1):
        bound = maximum(view(load(keys[rank], 0, LANES) | mask, np.float32), 0)
        at_most = fma(load(norms, 0, LANES), 8 * slack, bound + 16 * UNDERFLOW) * (1 + 8 * slack)
        lanes |= view(load(keys[rank + 1], 0, LANES) & ~mask, np.float32) <= at_most
    return lanes


@inline
def _settle(
    X: np.ndarray,
    rows: np.ndarray,
    points: np.ndarray,
    candidates: np.ndarray,
    mask: int,
    scale: float,
    space: Workspace,
) -> None:
    """Measure the m lowest bounds, then every other that could still beat them."""
    found, squared, keys, m = space.found, space.squared, space.keys, len(space.found)
    _measure_and_sort(X, rows, points, found, squared)
    space.work[1] += m * LANES

    limits = convert(load(squared[-1], 0, LANES) * scale * scale, np.float32)
    lanes = view(load(keys[m], 0, LANES) & ~mask, np.float32) <= limits
    if not lanes:
        return
    measured = load(keys[m - 1], 0, LANES)
    for position, center in enumerate(candidates):
        bounds = load(space.scores[position], 0, LANES)
        pending = (
            lanes & (bounds <= limits) & (view(bounds, np.int32) & ~mask | position > measured)
        )
        while pending:
            lane, pending = lowest(pending), pending & (pending - 1)
            if space.scores[position, lane] > squared[-1, lane] * scale * scale:
                continue
            distance = squared_distance(X[rows[lane]], points[center])
            space.work[1] += 1
            if _precedes(distance, center, squared[-1, lane], found[-1, lane]):
                _insert(found, squared, lane, m - 1, center, distance)


@inline
def _measure_and_sort(
    X: np.ndarray, rows: np.ndarray, points: np.ndarray, found: np.ndarray, squared: np.ndarray
) -> None:
    for rank in range(len(found)):
        squared_distances(X, rows, points, found[rank], squared[rank])
        lanes = load(squared[rank], 0, LANES) <= load(squared[rank - 1], 0, LANES) if rank else 0
        while lanes:
            lane, lanes = lowest(lanes), lanes & (lanes - 1)
            _insert(found, squared, lane, rank, found[rank, lane], squared[rank, lane])


@inline
def _insert(
    found: np.ndarray, squared: np.ndarray, lane: int, rank: int, center: int, distance: float
) -> None:
    """Put a centre at `rank` or, shifting others down, as far above as it belongs."""
    while rank and _precedes(distance, center, squared[rank - 1, lane], found[rank - 1, lane]):
        found[rank, lane], squared[rank, lane] = found[rank - 1, lane], squared[rank - 1, lane]
        rank -= 1
    found[rank, lane], squared[rank, lane] = center, distance


@inline
def _precedes(distance: float, center: int, other_distance: float, other: int) -> bool:
    return distance < other_distance or (distance == other_distance and center < other)
