"""How many prototypes each class gets."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastcondense.data.dataset import Rows
from fastcondense.data.memory import MemoryDataset
from fastcondense.inputs import check_number
from fastcondense.kernels.seeding import distinct_rows

SEARCHES = ("elbow", "silhouette", "auto")

_FLOOR = 0.5  # Of an even split.


def wanted_counts(budget: Any, sizes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Prototypes for classes of these sizes: at least one each, and no more than their rows."""
    by_root = np.maximum(np.sqrt(sizes / 2).astype(np.intp), 1)
    if isinstance(budget, str) and budget in ("sqrt", *SEARCHES):
        return by_root
    if isinstance(budget, Mapping):
        return np.minimum(_from_dict(budget, classes, by_root), sizes)
    return apportion(_total(budget, sizes.sum(), len(classes)), _shares(sizes), sizes)


def class_budgets(budget: Any, rows: Rows, classes: np.ndarray) -> np.ndarray:
    """The same, but no more than a class has distinct rows. The rest of a total goes to others."""
    if isinstance(budget, Real):
        return split_total(_total(budget, len(rows), len(classes)), rows)
    return count_distinct(rows.sample, wanted_counts(budget, rows.class_sizes(), classes))


def split_total(total: int, rows: Rows) -> np.ndarray:
    caps = rows.class_sizes()
    shares = _shares(caps)
    while True:
        counts = apportion(total, shares, caps)
        distinct = count_distinct(rows.sample, counts)
        if (distinct == counts).all():
            return counts
        caps = np.where(distinct < counts, distinct, caps)


def _shares(sizes: np.ndarray) -> np.ndarray:
    """The square root of class size, with a floor so that rare classes stay in sight."""
    roots = np.sqrt(sizes)
    return np.maximum(roots, _FLOOR * roots.sum() / (len(roots) - _FLOOR))


def count_distinct(rows: MemoryDataset, limits: np.ndarray) -> np.ndarray:
    """Distinct rows in each class, counted as far as its limit."""
    found = distinct_rows(rows.X, rows.classes, np.minimum(limits, rows.class_sizes()))
    return np.bincount(rows.classes[found], minlength=rows.n_classes)


def apportion(total: int, shares: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """Whole numbers from 1 to `caps` that sum to `total` if they can, in proportion to `shares`.

    This is Sainte-Laguë's method: a class's next seat has priority share / (seats + 1/2).
    """
    low, high = 0.0, (caps / shares).max()

    def seats(level: float) -> np.ndarray:
        return np.minimum(np.maximum((level * shares + 0.5).astype(np.intp), 1), caps)

    counts, most = seats(low), seats(high)
    while (most - counts).max() > 1:
        middle = (low + high) / 2
        if (trial := seats(middle)).sum() <= total:
            low, counts = middle, trial
        else:
            high, most = middle, trial
    priorities = np.where(counts < most, shares / (counts + 0.5), 0)
    winners = np.argsort(-priorities, kind="stable")[: total - counts.sum()]
    counts[winners] += priorities[winners] > 0
    return counts


def _total(budget: Any, n_rows: int, n_classes: int) -> int:
    if isinstance(budget, Integral) and not isinstance(budget, bool):
        if budget < n_classes:
            raise ValueError(
                f"n_prototypes={budget} is too few: {n_classes} classes need at least {n_classes}."
            )
        return min(int(budget), n_rows)
    if isinstance(budget, Real) and not isinstance(budget, bool) and 0 < float(budget) <= 1:
        return max(round(float(budget) * n_rows), n_classes)
    raise ValueError(
        "n_prototypes must be an int (a total), a float in (0, 1] (a share of the rows), "
        f"a dict by class, 'sqrt', 'elbow', 'silhouette' or 'auto', not {budget!r}."
    )


def _from_dict(budget: Mapping, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    codes = {label: number for number, label in enumerate(classes.tolist())}
    for label, count in budget.items():
        if label not in codes:
            raise ValueError(f"n_prototypes names the class {label!r}, which has no rows in y.")
        check_number(f"n_prototypes[{label!r}]", count, 1, whole=True)
        counts[codes[label]] = min(count, 2**31)
    return counts
