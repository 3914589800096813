"""Move idle prototypes to where the errors are, across classes."""

import numpy as np

from fastcondense.data.memory import MemoryDataset
from fastcondense.data.optimizer import Descent

_QUIET = 0.01  # Of the mean squared force.
_NUDGE = 0.3
_FEWEST_ERRORS = 3


def relocate(descent: Descent, rows: MemoryDataset, cached: bool) -> bool:
    """Say whether any moved.

    A prototype is idle if it feels next to no force, and no row would be wrong without it.

    It becomes the twin of the prototype that misses most rows, nudged toward those. A newcomer
    put on the rows themselves would take over its neighbours' cells, as they have left the data.
    """
    labels, k = descent.labels, len(descent.labels)
    quiet = descent.second_moments < _QUIET * descent.second_moments.mean()
    if not quiet.any():
        return False
    neighbours = rows.neighbours(descent.positions, min(4, k), cached)
    agree = labels[neighbours] == rows.classes[:, None]
    first, second = neighbours[:, 0], neighbours[:, 1]
    quiet[first[agree[:, 0] & ~agree[:, 1]]] = False

    missed = np.flatnonzero(~agree[:, 0] & agree.any(axis=1))
    owners = neighbours[missed, agree[missed].argmax(axis=1)]
    weights = rows.weights[missed] * descent.class_weights[rows.classes[missed]]
    errors = np.bincount(owners, weights, k) * (np.bincount(owners, minlength=k) >= _FEWEST_ERRORS)
    wanted = np.count_nonzero(errors)
    for idle in np.flatnonzero(quiet):
        if errors.any() and quiet[idle] and np.count_nonzero(labels == labels[idle]) > 1:
            quiet[second[first == idle]] = False  # They take over its rows.
            busy = errors.argmax()
            target = np.average(rows.X[missed[owners == busy]], 0, weights[owners == busy])
            descent.split(int(busy), int(idle), _NUDGE * (target - descent.positions[busy]))
            errors[busy], errors[idle], quiet[busy] = 0, 0, False
    return bool(np.count_nonzero(errors) < wanted)
