"""How many prototypes each class gets."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastcondense.inputs import check_number
from fastcondense.kernels.seeding import distinct_rows
from fastcondense.rows.labelled import LabelledRows

_FLOOR = 0.5  # Of an even split.


def class_budgets(budget: Any, rows: LabelledRows, classes: np.ndarray) -> np.ndarray:
    """Prototypes for each class: at least one, and no more than it has distinct rows."""
    by_root = np.maximum(np.sqrt(rows.class_sizes() / 2).astype(np.intp), 1)
    if isinstance(budget, str) and budget == "sqrt":
        return count_distinct(rows, by_root)
    if isinstance(budget, Mapping):
        return count_distinct(rows, _from_dict(budget, classes, by_root))
    return split_total(_total(budget, len(rows), len(classes)), rows)


def split_total(total: int, rows: LabelledRows) -> np.ndarray:
    """By the square root of class size, with a floor so that rare classes stay in sight."""
    caps = rows.class_sizes()
    shares = np.sqrt(caps)
    shares = np.maximum(shares, _FLOOR * shares.sum() / (len(shares) - _FLOOR))
    while True:
        counts = apportion(total, shares, caps)
        distinct = count_distinct(rows, counts)
        if (distinct == counts).all():
            return counts
        caps = np.where(distinct < counts, distinct, caps)


def count_distinct(rows: LabelledRows, limits: np.ndarray) -> np.ndarray:
    """Distinct rows in each class, counted as far as its limit."""
    found = distinct_rows(rows.X, rows.classes, np.minimum(limits, rows.class_sizes()))
    return np.bincount(rows.classes[found], minlength=rows.n_classes)


def apportion(total: int, shares: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """Whole numbers from 1 to `caps` that sum to `total` if they can, in proportion to `shares`.

    This is Sainte-Laguë's method: a class's next seat has priority share / (seats + 1/2).
    """
    room = np.minimum(caps, total - len(caps) + 1) - 1
    owners = np.arange(len(caps)).repeat(room)
    seats = np.arange(len(owners)) - (room.cumsum() - room)[owners] + 1
    winners = np.argsort((seats + 0.5) / shares[owners], kind="stable")[: total - len(caps)]
    return 1 + np.bincount(owners[winners], minlength=len(caps))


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
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    for label, count in budget.items():
        if label not in numbers:
            raise ValueError(f"n_prototypes names the class {label!r}, which has no rows in y.")
        check_number(f"n_prototypes[{label!r}]", count, 1, whole=True)
        counts[numbers[label]] = min(count, 2**31)
    return counts
