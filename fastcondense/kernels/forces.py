"""The fused pass of refinement: search, find the active rows' forces, and count classes per cell.

Each row records which prototypes it acts on and how strongly. Each prototype then sums its own in
a fixed order, so there is no buffer per thread and the bits do not depend on their number.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from fastcondense.kernels.jit import helper, inline, loop_body, parallel_kernel, share
from fastcondense.kernels.search import Centers, Layout, make_workspace, measure_found, search_tile
from fastcondense.kernels.simd import LANES, convert, fma, load, lowest, minimum, splat, store
from fastcondense.kernels.sketch import Frame
from fastcondense.kernels.tiles import empty_lanes
from fastcondense.kernels.vectors import add_pull, lanes_within

COUNT_ONLY, PAIR, SOFTMAX = range(3)

NEIGHBOURS, LEAST_DOUBT = 6, 0.05  # Of the softmax rule.
_NEGLIGIBLE = 1e-3


class Rule(NamedTuple):
    kind: int
    neighbours: int
    temperature: float = 0.0  # In squared distance. The pair rule can do without one.
    fidelity: float = 0.0
    doubt: float = 0.0  # Added to a row's probability, so that mislabelled rows do not dominate.
    recall: bool = False  # Do not search, but measure the neighbours that `links` still holds.


class Labelled(NamedTuple):
    classes: np.ndarray  # Of each row.
    weights: np.ndarray  # Of each row.
    class_weights: np.ndarray
    labels: np.ndarray  # The class of each prototype.


class Links(NamedTuple):
    """What each row does to its neighbours."""

    neighbours: np.ndarray  # (neighbours, rows) the nearest prototypes, in order
    targets: np.ndarray  # (neighbours, rows) a prototype, or -1
    strengths: np.ndarray  # (neighbours, rows) positive pulls, negative pushes


class Sums(NamedTuple):
    """What a pass adds to. Sums over blocks of rows add up."""

    forces: np.ndarray  # (prototypes, features) Σ weight · strength · (x - c)
    loads: np.ndarray  # (prototypes,) the weight of the rows that act on each
    counts: np.ndarray  # (prototypes, classes) weight by class in each cell; or none
    hits: np.ndarray  # (prototypes, 2) weight in each cell of other classes, and of its label
    sizes: np.ndarray  # (prototypes,) rows in each cell
    active: np.ndarray  # (1,) rows that the rule acts on


@helper
def empty_links(X: np.ndarray, rule: Rule) -> Links:
    acting = (0 if rule.kind == COUNT_ONLY else rule.neighbours, len(X))
    neighbours = np.empty((rule.neighbours, len(X)), np.int32)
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


@parallel_kernel
def force_pass(
    workers: int,
    X: np.ndarray,
    frame: Frame,
    layout: Layout,
    centers: Centers,
    rule: Rule,
    labelled: Labelled,
    links: Links,
    sums: Sums,
) -> np.ndarray:
    """Fill `links` and add to `sums`. Return each worker's work, as `search` does."""
    work = np.empty((workers, 3), np.int64)
    for worker in prange(workers):
        _link_rows(worker, workers, X, frame, layout, centers, rule, labelled, links, work[worker])
    for worker in prange(workers if layout.last else 0):
        first, stop = share(worker, workers, len(centers.points))
        _sum_links(first, stop, X, centers.points, labelled, links, sums)
    for worker in range(workers):
        sums.active[0] += work[worker, 2]
    return work


@loop_body
def _link_rows(
    worker: int,
    workers: int,
    X: np.ndarray,
    frame: Frame,
    layout: Layout,
    centers: Centers,
    rule: Rule,
    labelled: Labelled,
    links: Links,
    work: np.ndarray,
) -> None:
    m, active = rule.neighbours, 0
    space = make_workspace(layout, centers, m)
    agrees, strengths = empty_lanes(m, X.dtype), empty_lanes(m, X.dtype)
    for span in layout.spans[worker::workers]:
        for t in range(span[0], span[1]):
            rows, found, squared = layout.order[t], space.found, space.squared
            if rule.recall:
                _recall(links.neighbours, rows, found)
                measure_found(X, rows, centers.points, found, squared)
            else:
                search_tile(X, frame, layout, centers, span, t, rule.kind != COUNT_ONLY, space)
            active += _link_tile(rows, found, squared, rule, labelled, agrees, strengths, links)
    work[0], work[1], work[2] = space.work[0], space.work[1], active


@inline
def _recall(neighbours: np.ndarray, rows: np.ndarray, found: np.ndarray) -> None:
    for rank in range(len(found)):
        for lane in range(LANES):
            found[rank, lane] = neighbours[rank, rows[lane]]


@inline
def _link_tile(
    rows: np.ndarray,
    found: np.ndarray,
    squared: np.ndarray,
    rule: Rule,
    labelled: Labelled,
    agrees: np.ndarray,
    strengths: np.ndarray,
    links: Links,
) -> int:
    """Record a tile's links. Return how many of its rows are active."""
    for rank in range(len(found)):
        for lane in range(LANES):
            links.neighbours[rank, rows[lane]] = found[rank, lane]
    if rule.kind == COUNT_ONLY:
        return 0
    agreeing = splat(agrees.dtype.type(0), LANES)
    for rank in range(len(found)):
        for lane in range(LANES):
            agrees[rank, lane] = labelled.labels[found[rank, lane]] == labelled.classes[rows[lane]]
        agreeing = agreeing + load(agrees[rank], 0, LANES)
    active = (agreeing > 0) & (agreeing < len(found))
    if rule.kind == PAIR:
        _pair_strengths(squared, agrees, rule.temperature, strengths)
    else:
        _softmax_strengths(squared, agrees, rule, strengths)
    for rank in range(len(found)):
        strength = load(strengths[rank], 0, LANES)
        acts = active if rule.kind == PAIR else (strength * strength > _NEGLIGIBLE**2)
        for lane in range(LANES):
            links.targets[rank, rows[lane]] = found[rank, lane] | (acts >> lane & 1) - 1
            links.strengths[rank, rows[lane]] = strengths[rank, lane]
    count = active & 1
    for lane in range(1, LANES):
        count += (active >> lane & 1) * (rows[lane] != rows[lane - 1])
    return count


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
    squared: np.ndarray,
    agrees: np.ndarray,
    rule: Rule,
    strengths: np.ndarray,
) -> None:
    """Pⱼ ([agrees] - p) / (p + doubt), plus `fidelity` on the nearest prototype that agrees."""
    nearest = load(squared[0], 0, LANES)
    everyone = own = splat(agrees.dtype.type(0), LANES)
    for rank in range(len(squared)):
        excess = minimum((load(squared[rank], 0, LANES) - nearest) * (1 / rule.temperature), 40)
        weight = _exp_of_minus(convert(excess, agrees.dtype))
        store(strengths[rank], 0, weight)
        everyone, own = everyone + weight, fma(weight, load(agrees[rank], 0, LANES), own)
    p = own / everyone
    unspent = splat(agrees.dtype.type(rule.fidelity), LANES)
    for rank in range(len(squared)):
        agree = load(agrees[rank], 0, LANES)
        strength = load(strengths[rank], 0, LANES) * (agree - p) / (everyone * (p + rule.doubt))
        store(strengths[rank], 0, fma(agree, unspent, strength))
        unspent = unspent - agree * unspent


@inline
def _exp_of_minus(t: Any) -> Any:
    """exp(-t) to five digits for t in [0, 40]: a Taylor series for t / 64, squared six times."""
    x = t * (-1 / 64)
    result = fma(fma(fma(fma(fma(x, 1 / 120, 1 / 24), x, 1 / 6), x, 1 / 2), x, 1), x, 1)
    for _ in range(6):
        result = result * result
    return result


@inline
def _sum_links(
    first: int,
    stop: int,
    X: np.ndarray,
    points: np.ndarray,
    labelled: Labelled,
    links: Links,
    sums: Sums,
) -> None:
    """Sum what acts on, and falls to, the prototypes from `first` to `stop`."""
    for start in range(0, len(X), LANES):
        lanes = lanes_within(links.neighbours[0], start, first, stop)
        while lanes:
            row, lanes = start + lowest(lanes), lanes & (lanes - 1)
            cell, own = links.neighbours[0, row], labelled.classes[row]
            sums.hits[cell, np.intp(own == labelled.labels[cell])] += _weight(labelled, row)
            sums.sizes[cell] += 1
            if len(sums.counts):
                sums.counts[cell, own] += _weight(labelled, row)
        for rank in range(len(links.targets)):
            lanes = lanes_within(links.targets[rank], start, first, stop)
            while lanes:
                row, lanes = start + lowest(lanes), lanes & (lanes - 1)
                target, weight = links.targets[rank, row], _weight(labelled, row)
                strength = weight * links.strengths[rank, row]
                add_pull(sums.forces[target], X[row], points[target], strength)
                sums.loads[target] += weight


@inline
def _weight(labelled: Labelled, row: int) -> float:
    return labelled.weights[row] * labelled.class_weights[labelled.classes[row]]
