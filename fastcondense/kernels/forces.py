"""The fused pass of refinement: search, find the active rows' forces, and count classes per cell.

Each row records which prototypes it acts on and how strongly. Each prototype then sums its own in
a fixed order, so there is no buffer per thread and the bits do not depend on their number.
"""

from typing import Any, NamedTuple

import numpy as np

from fastcondense.kernels.jit import helper, inline, kernel
from fastcondense.kernels.parallel import on_team, share
from fastcondense.kernels.projection import Frame
from fastcondense.kernels.search import Centers, Tiling, add_work, make_workspace, search_tile
from fastcondense.kernels.simd import (
    LANES,
    convert,
    count_set,
    empty,
    fma,
    load,
    load_part,
    lowest,
    minimum,
    pointer_to,
    splat,
    store,
    where,
)
from fastcondense.kernels.tiles import is_run, run_of_rows
from fastcondense.kernels.vectors import add_pull, first_lanes, lanes_within, squared_distances

COUNT_ONLY, PAIR, SOFTMAX = range(3)

NEIGHBOURS, MIN_SMOOTHING = 6, 0.05  # Of the softmax rule.
NEGLIGIBLE = 1e-3  # A weaker link does not act.


class Rule(NamedTuple):
    kind: int
    neighbours: int
    temperature: float = 0.0  # In squared distance. The pair rule can do without one.
    fidelity: float = 0.0
    smoothing: float = (
        0.0  # Added to a row's probability, so that mislabelled rows do not dominate.
    )
    cached: bool = False  # Do not search, but measure the neighbours that `links` still holds.


class Labelled(NamedTuple):
    classes: np.ndarray  # Of each row.
    weights: np.ndarray  # Of each row.
    class_weights: np.ndarray
    labels: np.ndarray  # The class of each prototype.


class Links(NamedTuple):
    """What each row does to its neighbours. Each is (tiles, neighbours, LANES), in X's order."""

    neighbours: np.ndarray  # The nearest prototypes at the last search, in order.
    targets: np.ndarray  # A prototype, or -1.
    strengths: np.ndarray  # Positive pulls, negative pushes.


class Sums(NamedTuple):
    """What a pass adds to. Sums over blocks of rows add up. Cells are counted by COUNT_ONLY."""

    forces: np.ndarray  # (prototypes, features) Σ weight · strength · (x - c)
    loads: np.ndarray  # (prototypes,) the weight of the rows that act on each
    counts: np.ndarray  # (prototypes, classes) weight by class in each cell; or none
    hits: np.ndarray  # (prototypes, 2) weight in each cell of other classes, and of its label
    sizes: np.ndarray  # (prototypes,) rows in each cell
    active: np.ndarray  # (1,) rows that the rule acts on

    def accuracy(self) -> float:
        return self.hits[:, 1].sum() / self.hits.sum()


@helper
def empty_links(X: np.ndarray, rule: Rule) -> Links:
    tiles, m = -(-len(X) // LANES), rule.neighbours
    acting = (0 if rule.kind == COUNT_ONLY else tiles, m, LANES)
    neighbours = np.empty((tiles, m, LANES), np.int32)
    neighbours[-1:] = 0  # Lanes past the last row are measured too.
    return Links(neighbours, np.empty(acting, np.int32), np.empty(acting, X.dtype))


@helper
def empty_sums(k: int, features: int, classes: int, rule: Rule, by_class: bool) -> Sums:
    return Sums(
        np.zeros((0 if rule.kind == COUNT_ONLY else k, features)),
        np.zeros(k),
        np.zeros((k if by_class else 0, classes)),
        np.zeros((k, 2)),
        np.zeros(k, np.int64),
        np.zeros(1, np.int64),
    )


@kernel
def force_pass(team: np.ndarray, arguments: tuple) -> None:
    """Fill `links` and add to `sums`. The first five arguments are those of `search`."""
    X, frame, tiling, centers, work, rule, labelled, links, sums = arguments
    _link_rows(team, (X, frame, tiling, centers, work, rule, labelled, links))
    if not tiling.calls_left:
        _sum_links(team, (X, centers.points, rule.kind, labelled, links, sums))
        for worker in range(len(work)):
            sums.active[0] += work[worker, 2]


@on_team
def _link_rows(
    worker: int,
    workers: int,
    X: np.ndarray,
    frame: Frame,
    tiling: Tiling,
    centers: Centers,
    work: np.ndarray,
    rule: Rule,
    labelled: Labelled,
    links: Links,
) -> None:
    m = rule.neighbours
    space = make_workspace(tiling, centers, m)
    state = pointer_to((X, frame, tiling, centers, pointer_to(space)))
    agrees, strengths = empty((m, LANES), X.dtype), empty((m, LANES), X.dtype)
    targets, in_order = empty((m, LANES), np.int32), empty(LANES, np.uint32)
    for span in range(worker, len(tiling.spans), workers):
        for t in range(tiling.spans[span, 0], tiling.spans[span, 1]):
            rows, found, squared = tiling.order[t], space.found, space.squared
            if rule.cached:
                rows, found = in_order, links.neighbours[t]
                run_of_rows(t, len(X), rows)
                for rank in range(len(found)):
                    squared_distances(X, rows, centers.points, found[rank], squared[rank])
            else:
                search_tile(state, span, t, rule.kind != COUNT_ONLY)
                _record(found, rows, links.neighbours)
            if rule.kind != COUNT_ONLY:
                _compare_labels(rows, found, labelled.classes, labelled.labels, targets, agrees)
                space.work[2] += _link_tile(rows, found, squared, rule, agrees, targets, strengths)
                _record(targets, rows, links.targets)
                _record(strengths, rows, links.strengths)
    add_work(space, work[worker])


@inline
def _record(values: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    """Put a tile's values, (neighbours, LANES), where its rows are in X's own order."""
    if is_run(rows):
        for rank in range(len(values)):
            store(table[rows[0] // LANES, rank], 0, load(values[rank], 0, LANES))
    else:
        for lane in range(LANES - 1, -1, -1):  # A row goes after the copies of it that pad a tile.
            own = table[rows[lane] // LANES]
            for rank in range(len(values)):
                own[rank, rows[lane] % LANES] = values[rank, lane]


@inline
def _compare_labels(
    rows: np.ndarray,
    found: np.ndarray,
    codes: np.ndarray,
    labels: np.ndarray,
    spare: np.ndarray,
    agrees: np.ndarray,
) -> None:
    """agrees[rank, lane] is 1 where that neighbour has the row's class, and otherwise 0."""
    for lane in range(LANES):
        spare[0, lane] = codes[rows[lane]]
    classes = load(spare[0], 0, LANES)
    for rank in range(len(found)):
        for lane in range(LANES):
            spare[rank, lane] = labels[np.uint32(found[rank, lane])]
    for rank in range(len(found)):
        differs = load(spare[rank], 0, LANES) != classes
        store(agrees[rank], 0, where(~differs, splat(agrees.dtype.type(1), LANES), 0))


@inline
def _link_tile(
    rows: np.ndarray,
    found: np.ndarray,
    squared: np.ndarray,
    rule: Rule,
    agrees: np.ndarray,
    targets: np.ndarray,
    strengths: np.ndarray,
) -> int:
    """Fill a tile's `targets` and `strengths`. Return how many of its rows are active."""
    agreeing = splat(agrees.dtype.type(0), LANES)
    for rank in range(len(found)):
        agreeing = agreeing + load(agrees[rank], 0, LANES)
    active = (agreeing > 0) & (agreeing < len(found))
    if rule.kind == PAIR:
        _pair_strengths(squared, agrees, rule.temperature, strengths)
    else:
        _softmax_strengths(squared, agrees, rule, strengths)
    for rank in range(len(found)):
        strength = load(strengths[rank], 0, LANES)
        acts = active if rule.kind == PAIR else (strength * strength > NEGLIGIBLE**2)
        store(targets[rank], 0, where(acts, load(found[rank], 0, LANES), -1))
    # A lane that repeats the row before it only pads the tile.
    not_padding = (load(rows, 0, LANES) != load_part(rows, 1, LANES)) << 1 | 1
    return count_set(active & not_padding)


@inline
def _pair_strengths(
    squared: np.ndarray, agrees: np.ndarray, temperature: float, strengths: np.ndarray
) -> None:
    """±w, where w = 1 - D / (D₁ + D₂) or, given a temperature, a softmax over the two."""
    for lane in range(LANES):
        first, second = squared[0, lane], squared[1, lane]
        if temperature > 0:
            nearer = 1 / (1 + np.exp((first - second) / temperature))
        else:
            nearer = second / (first + second) if second > 0 else 0.5
        strengths[0, lane] = nearer * (2 * agrees[0, lane] - 1)
        strengths[1, lane] = (1 - nearer) * (2 * agrees[1, lane] - 1)


@inline
def _softmax_strengths(
    squared: np.ndarray, agrees: np.ndarray, rule: Rule, strengths: np.ndarray
) -> None:
    """Pⱼ ([agrees] - p) / (p + smoothing), plus `fidelity` on the nearest prototype that agrees."""
    nearest = nearest_own = splat(np.inf, LANES)
    for rank in range(len(squared)):  # Cached neighbours are in no order.
        distance = load(squared[rank], 0, LANES)
        nearest = minimum(nearest, distance)
        nearest_own = minimum(
            nearest_own, where(load(agrees[rank], 0, LANES) > 0, distance, np.inf)
        )
    everyone = own = splat(agrees.dtype.type(0), LANES)
    for rank in range(len(squared)):
        excess = minimum((load(squared[rank], 0, LANES) - nearest) * (1 / rule.temperature), 40)
        weight = _exp_of_minus(convert(excess, agrees.dtype))
        store(strengths[rank], 0, weight)
        everyone, own = everyone + weight, fma(weight, load(agrees[rank], 0, LANES), own)
    p, unspent = own / everyone, -1
    for rank in range(len(squared)):
        agree = load(agrees[rank], 0, LANES)
        strength = load(strengths[rank], 0, LANES) * (agree - p) / (everyone * (p + rule.smoothing))
        pulled = unspent & (agree > 0) & (load(squared[rank], 0, LANES) <= nearest_own)
        store(strengths[rank], 0, where(pulled, strength + rule.fidelity, strength))
        unspent &= ~pulled


@inline
def _exp_of_minus(t: Any) -> Any:
    """exp(-t) to five digits for t in [0, 40]: a Taylor series for t / 64, squared six times."""
    x = t * (-1 / 64)
    result = fma(fma(fma(fma(fma(x, 1 / 120, 1 / 24), x, 1 / 6), x, 1 / 2), x, 1), x, 1)
    for _ in range(6):
        result = result * result
    return result


@on_team
def _sum_links(
    worker: int,
    workers: int,
    X: np.ndarray,
    points: np.ndarray,
    kind: int,
    labelled: Labelled,
    links: Links,
    sums: Sums,
) -> None:
    first, stop = share(worker, workers, len(points))
    if kind == COUNT_ONLY:
        _count_cells(first, stop, labelled, links, sums)
    else:
        _sum_forces(first, stop, X, points, labelled, links, sums)


@inline
def _count_cells(first: int, stop: int, labelled: Labelled, links: Links, sums: Sums) -> None:
    """Count what falls to the prototypes from `first` to `stop`."""
    for t in range(len(links.neighbours)):
        cells = links.neighbours[t, 0]
        lanes = linked_lanes(cells, first, stop, len(labelled.classes) - t * LANES)
        while lanes:
            lane, lanes = np.uint32(lowest(lanes)), lanes & (lanes - 1)
            row, cell = np.uint32(t * LANES + lane), np.uint32(cells[lane])
            own, weight = labelled.classes[row], _weight_of(labelled, row)
            sums.hits[cell, np.uint32(own == labelled.labels[cell])] += weight
            sums.sizes[cell] += 1
            if len(sums.counts):
                sums.counts[cell, own] += weight


@inline
def _sum_forces(
    first: int,
    stop: int,
    X: np.ndarray,
    points: np.ndarray,
    labelled: Labelled,
    links: Links,
    sums: Sums,
) -> None:
    """Sum what acts on the prototypes from `first` to `stop`."""
    for t in range(len(links.targets)):
        for rank in range(links.targets.shape[1]):
            targets, strengths = links.targets[t, rank], links.strengths[t, rank]
            lanes = linked_lanes(targets, first, stop, len(X) - t * LANES)
            while lanes:
                lane, lanes = np.uint32(lowest(lanes)), lanes & (lanes - 1)
                row, target = np.uint32(t * LANES + lane), np.uint32(targets[lane])
                weight = _weight_of(labelled, row)
                add_pull(sums.forces[target], X[row], points[target], weight * strengths[lane])
                sums.loads[target] += weight


@inline
def linked_lanes(targets: np.ndarray, first: int, stop: int, rows_left: int) -> int:
    """The lanes of a tile that hold a row, and a target from `first` to `stop`."""
    return lanes_within(targets, 0, first, stop) & first_lanes(rows_left)


@inline
def _weight_of(labelled: Labelled, row: Any) -> float:
    return labelled.weights[row] * labelled.class_weights[np.uint32(labelled.classes[row])]
