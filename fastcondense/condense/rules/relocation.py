"""Move idle prototypes to where the errors are, across classes."""

import numpy as np

from fastcondense.data.dataset import Optimizer, Round
from fastcondense.data.memory import MemoryDataset

_QUIET = 0.01  # Of the mean squared force.
_NUDGE = 0.3
_FEWEST_ERRORS = 3


def relocate(
    optimizer: Optimizer, last: Round, rows: MemoryDataset, class_weights: np.ndarray
) -> None:
    """A prototype is idle if it feels next to no force, and no row would be wrong without it.

    It becomes the twin of the prototype that misses most rows, nudged toward those. A newcomer
    put on the rows themselves would take over its neighbours' cells, as they have left the data.
    """
    labels, k = last.prototypes.labels.copy(), len(last.second_moments)
    quiet = last.second_moments < _QUIET * last.second_moments.mean()
    if not quiet.any():
        return
    neighbours = optimizer.neighbours(len(rows), min(4, k))
    agree = labels[neighbours] == rows.codes[:, None]
    first, second = neighbours[:, 0], neighbours[:, 1]
    quiet[first[agree[:, 0] & ~agree[:, 1]]] = False

    missed = np.flatnonzero(~agree[:, 0] & agree.any(axis=1))
    owners = neighbours[missed, agree[missed].argmax(axis=1)]
    weights = rows.weights[missed] * class_weights[rows.codes[missed]]
    errors = np.bincount(owners, weights, k) * (np.bincount(owners, minlength=k) >= _FEWEST_ERRORS)
    for idle in np.flatnonzero(quiet):
        if errors.any() and quiet[idle] and np.count_nonzero(labels == labels[idle]) > 1:
            quiet[second[first == idle]] = False  # They take over its rows.
            busy = errors.argmax()
            target = np.average(rows.X[missed[owners == busy]], 0, weights[owners == busy])
            optimizer.split(int(busy), int(idle), target, _NUDGE)
            labels[idle] = labels[busy]
            errors[busy], errors[idle], quiet[busy] = 0, 0, False
