"""The order in which passes visit rows: by group, in whole tiles, and as a KD-tree if wanted."""

import numpy as np

from fastcondense.kernels import threads
from fastcondense.kernels.simd import LANES
from fastcondense.kernels.tree import FANOUT, split_nodes

_CACHED_ROWS = 2**14  # A node this small is split to the end while its rows are in cache.


def tile_order(n: int, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Rows as (tiles, LANES), and each group's bounds in tiles. A group's last row pads it."""
    if groups is None:
        order = np.arange(n + -n % LANES, dtype=np.uint32)
        order[n:] = n - 1
        return order.reshape(-1, LANES), np.array([0, len(order) // LANES])
    sizes, rows = np.bincount(groups), by_group(groups)
    ends = np.repeat(sizes.cumsum(), -sizes % LANES)
    order = np.insert(rows.astype(np.uint32), ends, rows[ends - 1])
    return order.reshape(-1, LANES), bounds_of(-(-sizes // LANES))


def sort_as_trees(X: np.ndarray, order: np.ndarray, sizes: np.ndarray) -> None:
    """Reorder each group's rows, in place, so that every aligned run of tiles is compact."""
    bounds, size, flat = bounds_of(sizes + -sizes % LANES), LANES, order.ravel()
    ends = bounds[:-1] + sizes
    while size < sizes.max():
        size *= FANOUT
    while size > LANES:
        nodes = cut(bounds, size)
        nodes[:, 1] = np.minimum(nodes[:, 1], ends[nodes[:, 2]])
        to_the_end = size <= _CACHED_ROWS and len(nodes) >= 2 * threads.count()
        leaf = LANES if to_the_end else size // FANOUT
        split_nodes(X, flat, nodes, size, leaf)
        size = leaf
    for end, stop in zip(ends, bounds[1:], strict=True):
        flat[end:stop] = flat[end - 1]  # Copies of a row must share a tile, and so a thread.


def by_group(groups: np.ndarray) -> np.ndarray:
    """A stable argsort, which NumPy does in linear time on short integers."""
    return np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")


def bounds_of(counts: np.ndarray) -> np.ndarray:
    """Where each of these consecutive ranges starts, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(counts)])


def cut(bounds: np.ndarray, size: int) -> np.ndarray:
    """Cut ranges into pieces of at most `size`: a row (start, stop, range's number) for each."""
    counts = -(-(bounds[1:] - bounds[:-1]) // size)
    owner = np.arange(len(counts)).repeat(counts)
    pieces = np.empty((len(owner), 3), np.intp)
    pieces[:, 0] = (bounds[:-1] - size * (counts.cumsum() - counts))[owner]
    pieces[:, 0] += size * np.arange(len(owner))
    pieces[:, 1], pieces[:, 2] = np.minimum(pieces[:, 0] + size, bounds[owner + 1]), owner
    return pieces
