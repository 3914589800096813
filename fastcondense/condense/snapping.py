"""Replace prototypes by real rows of their own class."""

import numpy as np

from fastcondense.data.dataset import Prototypes
from fastcondense.data.memory import MemoryDataset
from fastcondense.search.ordering import closest_rows


def snap(rows: MemoryDataset, prototypes: Prototypes) -> np.ndarray:
    """A different row for each prototype: the nearest of those that it stands for."""
    distances, cells = rows.nearest_of_own_class(prototypes)
    chosen = closest_rows(distances, cells, len(prototypes.labels))
    for idle in np.flatnonzero(chosen < 0):  # With no row, it takes the nearest free one.
        own = np.flatnonzero(rows.codes == prototypes.labels[idle])
        order = rows[own].index(1).nearest(prototypes.points[[idle]])[0][:, 0].argsort()
        chosen[idle] = own[order[np.isin(own[order], chosen).argmin()]]
    return chosen
