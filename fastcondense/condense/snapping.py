"""Replace prototypes by real rows of their own class."""

import numpy as np

from fastcondense.data.memory import MemoryDataset, Prototypes


def snap(rows: MemoryDataset, prototypes: Prototypes) -> np.ndarray:
    """A different row for each prototype: the nearest of those that it stands for."""
    distances, cells = rows.nearest_of_own_class(prototypes)
    chosen = closest_rows(distances, cells, len(prototypes.labels))
    for idle in np.flatnonzero(chosen < 0):  # With no row, it takes the nearest free one.
        own = np.flatnonzero(rows.classes == prototypes.labels[idle])
        order = rows[own].index(1).nearest(prototypes.points[[idle]])[0][:, 0].argsort()
        chosen[idle] = own[order[np.isin(own[order], chosen).argmin()]]
    return chosen


def closest_rows(distances: np.ndarray, cells: np.ndarray, n_cells: int) -> np.ndarray:
    """For each cell, the first of its rows at the least distance, or -1 if it has none."""
    least = np.full(n_cells, np.inf, distances.dtype)
    np.minimum.at(least, cells, distances)
    chosen, closest = np.full(n_cells, -1), np.flatnonzero(distances == least[cells])[::-1]
    chosen[cells[closest]] = closest
    return chosen
