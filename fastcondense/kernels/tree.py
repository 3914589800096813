"""The KD-tree over rows. It is only an order: a run of tiles is a node, with a bounding box."""

import numpy as np

from fastcondense.kernels.jit import helper, inline
from fastcondense.kernels.parallel import light_kernel, parallel_kernel, share
from fastcondense.kernels.projection import UNDERFLOW
from fastcondense.kernels.simd import (
    LANES,
    absolute,
    empty,
    fma,
    least,
    load,
    lowest,
    minimum,
    splat,
    store,
)
from fastcondense.kernels.tiles import tile_count
from fastcondense.kernels.vectors import first_lanes

FANOUT = 2
_BINS = 256
_PROBES = 32


@parallel_kernel
def split_nodes(
    worker: int,
    workers: int,
    X: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    size: int,
    leaf: int,
) -> None:
    """Reorder each node's rows so that runs of `size / FANOUT`, and on down to `leaf`, are compact.

    `nodes` holds ranges of the flat `order`, each of at most `size` rows.
    """
    for node in range(worker, len(nodes), workers):
        _split(X, order[nodes[node, 0] : nodes[node, 1]], size, leaf)


@helper
def _split(X: np.ndarray, rows: np.ndarray, size: int, leaf: int) -> None:
    moved, bins = empty(len(rows), np.uint32), empty(len(rows), np.uint8)
    starts, moments = empty(_BINS + 1, np.uint32), empty((2, X.shape[1]), np.float64)
    while size > leaf:
        for first in range(0, len(rows) - size // FANOUT, size):
            _sort_roughly(X, rows[first : first + size], moved, bins, starts, moments)
        size //= FANOUT


@inline
def _sort_roughly(
    X: np.ndarray,
    rows: np.ndarray,
    moved: np.ndarray,
    bins: np.ndarray,
    starts: np.ndarray,
    moments: np.ndarray,
) -> None:
    """One counting sort along the widest feature. Any order is right; this one prunes well."""
    feature, low, high = _widest_feature(X, rows[:: -(-len(rows) // _PROBES)], moments)
    if not high > low:
        return
    top = min(_BINS, len(rows) // 4) - 1
    scale = top / (high - low)
    starts[: top + 2] = 0
    for i in range(len(rows)):
        bins[i] = min(max((X[rows[i], feature] - low) * scale, 0.0), top)
    for i in range(len(rows)):
        starts[bins[i] + 1] += 1
    for b in range(top):
        starts[b + 1] += starts[b]
    for i in range(len(rows)):
        moved[starts[bins[i]]] = rows[i]
        starts[bins[i]] += 1
    for i in range(len(rows)):
        rows[i] = moved[i]


@inline
def _widest_feature(
    X: np.ndarray, probes: np.ndarray, moments: np.ndarray
) -> tuple[int, float, float]:
    """The feature with most variance, and its range, from a few rows."""
    sums, squares = moments[0], moments[1]
    sums[:], squares[:] = 0, 0
    for row in probes:
        for j in range(len(sums)):
            gap = np.float64(X[row, j]) - X[probes[0], j]
            sums[j], squares[j] = sums[j] + gap, squares[j] + gap * gap
    widest, most, low, high = 0, 0.0, np.inf, -np.inf
    for j in range(len(sums)):
        if squares[j] - sums[j] * sums[j] / len(probes) > most:
            widest, most = j, squares[j] - sums[j] * sums[j] / len(probes)
    for row in probes:
        low, high = min(low, X[row, widest]), max(high, X[row, widest])
    return widest, low, high


@light_kernel
def bound_tiles(worker: int, workers: int, tiles: np.ndarray, boxes: np.ndarray) -> None:
    """boxes[t] = (low corner, -high corner), so that the union of boxes is their minimum."""
    for t in range(*share(worker, workers, len(tiles))):
        for j in range(boxes.shape[2]):
            values = load(tiles[t, j], 0, LANES)
            boxes[t, 0, j], boxes[t, 1, j] = least(values), least(values * -1)


@inline
def narrow(
    boxes: np.ndarray,
    projections: np.ndarray,
    candidates: np.ndarray,
    m: int,
    slack: float,
    gaps: np.ndarray,
    corners: np.ndarray,
    kept: np.ndarray,
) -> int:
    """Keep the candidates that may be among the m nearest somewhere in the boxes; count them.

    With the boxes' union at middle b and half-widths h, and z the m candidates nearest to b, c
    loses to every z throughout if |b - c|² - |b - z|² > 2 Σ h |c - z| for each of them.
    `projections` holds the candidates as tiles; `gaps` and `corners` are working space.
    """
    width, n_tiles = boxes.shape[2], tile_count(len(candidates))
    middle, half, z_middle, z_half = corners[0], corners[1], corners[2], corners[3]
    middle[:], half[:], z_middle[:], z_half[:] = np.inf, np.inf, np.inf, np.inf
    for box in boxes:
        for j in range(width):
            middle[j], half[j] = min(middle[j], box[0, j]), min(half[j], box[1, j])
    _centre_box(middle, half)

    for t in range(n_tiles):
        gap = splat(np.float32(0), LANES)
        for j in range(width):
            step = load(projections[t * width + j], 0, LANES) - middle[j]
            gap = fma(step, step, gap)
        store(gaps[t], 0, gap)
    gaps[n_tiles - 1, len(candidates) - (n_tiles - 1) * LANES :] = np.inf

    radius = 0.0
    for _ in range(m):
        t, lane, radius = _take_smallest(gaps[:n_tiles])
        for j in range(width):
            z = projections[t * width + j, lane]
            z_middle[j], z_half[j] = min(z_middle[j], z), min(z_half[j], -z)
    _centre_box(z_middle, z_half)

    limit = radius * (1 + 4 * slack) + 4 * UNDERFLOW
    for j in range(width):
        limit += 2 * half[j] * z_half[j] * (1 + 4 * slack)
        limit += 8 * slack * (middle[j] * middle[j] + half[j] * half[j])
    count = 0
    for t in range(n_tiles):
        lean = splat(np.float32(0), LANES)
        for j in range(width):
            lean = fma(
                absolute(load(projections[t * width + j], 0, LANES) - z_middle[j]), half[j], lean
            )
        lead = fma(lean, -2 - 8 * slack, load(gaps[t], 0, LANES) * (1 - 4 * slack))
        stays = ~(lead > limit) & first_lanes(len(candidates) - t * LANES)
        while stays:
            kept[count] = candidates[t * LANES + lowest(stays)]
            count, stays = count + 1, stays & (stays - 1)
    return count


@inline
def _centre_box(low: np.ndarray, minus_high: np.ndarray) -> None:
    """Turn a box's corners into its middle and half-widths, in place."""
    for j in range(len(low)):
        low[j], minus_high[j] = (low[j] - minus_high[j]) / 2, -(low[j] + minus_high[j]) / 2


@inline
def _take_smallest(gaps: np.ndarray) -> tuple[int, int, float]:
    """The place and value of the smallest gap. It becomes nan, which fails every comparison."""
    smallest = splat(np.float32(np.inf), LANES)
    for t in range(len(gaps)):
        smallest = minimum(load(gaps[t], 0, LANES), smallest)
    value, t = least(smallest), 0
    while not load(gaps[t], 0, LANES) <= value:
        t += 1
    lane = lowest(load(gaps[t], 0, LANES) <= value)
    gaps[t, lane] = np.nan
    return t, lane, value
