"""Replace prototypes by real rows of their own class."""

import numpy as np

from fastcondense.rows.labelled import LabelledRows, Prototypes


def snap(rows: LabelledRows, prototypes: Prototypes) -> np.ndarray:
    """A different row for each prototype: the nearest of those that it stands for."""
    distances, cells = rows.nearest_of_own_class(prototypes)
    least = np.full(len(prototypes.labels), np.inf, distances.dtype)
    np.minimum.at(least, cells, distances)
    closest = np.flatnonzero(distances == least[cells])
    chosen = np.full(len(least), -1)
    chosen[cells[closest]] = closest
    for idle in np.flatnonzero(chosen < 0):  # With no row, it takes the nearest free one.
        own = np.flatnonzero(rows.classes == prototypes.labels[idle])
        order = rows[own].index(1).nearest(prototypes.points[[idle]])[0][:, 0].argsort()
        chosen[idle] = own[order[np.isin(own[order], chosen).argmin()]]
    return chosen
