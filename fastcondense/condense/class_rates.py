"""How many rows of each class a training set gets: as many as keep the data's class rates."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fastcondense.cluster.allocation import apportion
from fastcondense.condense.budgets import wanted_counts

# Floors for rare classes: so many rows each, if all floors together are at most this share.
_FLOOR, _FLOOR_SHARE = 5, 0.05
_LEARNABLE = 32  # Rows that the default budget tries to give the rarest class...
_MOST_SHARE = 0.2  # ...without keeping more than this share of all rows.


def ample_total(n_rows: int) -> int:
    """The most rows that a default keeps. A learner of quadratic cost then takes linear time."""
    return min(16 * math.isqrt(n_rows), n_rows)


def training_counts(
    budget: Any,
    classes: np.ndarray,
    sizes: np.ndarray,
    masses: np.ndarray,
    found: int | None = None,
) -> np.ndarray:
    """For classes of so many rows and so much weight. A search may have `found` the total."""
    wanted, n_rows = wanted_counts(budget, sizes, classes), int(sizes.sum())
    if isinstance(budget, Mapping):
        return wanted
    total = int(wanted.sum()) if found is None or isinstance(budget, Real) else found
    rates = masses / masses.sum()
    if budget is None:
        rarest = min(rates.min(), sizes.min() / n_rows)  # Weight gives a class no more rows.
        most = min(ample_total(n_rows), _MOST_SHARE * n_rows, 1 / (rates / sizes).max())
        total = max(total, round(_LEARNABLE / max(rarest, _LEARNABLE / most)))
    floor = np.clip(int(_FLOOR_SHARE * total / len(sizes)), 1, _FLOOR)
    caps = np.maximum(sizes, np.rint(total * rates).astype(np.intp))  # Heavy rows may repeat.
    return apportion(total, np.maximum(total * rates, floor), caps)
