"""scikit-learn's input checks, with errors that name the column, and without its copies."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from fastcondense.inputs import as_table, refuse_text


def checked_rows(estimator: Any, X: Any, reset: bool) -> np.ndarray:
    """A table of numbers of any type and layout, not yet known to be finite."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    try:
        return as_table(validate_data(estimator, X, reset=reset, ensure_all_finite=False))
    except (TypeError, ValueError):
        if hasattr(X, "shape") or len({np.size(row) for row in X or ()}) == 1:
            refuse_text(X)
        raise


def feature_names(estimator: Any) -> tuple[str, ...] | None:
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(names)


@contextlib.contextmanager
def unchanged_on_error(estimator: Any) -> Iterator[None]:
    """A fit that fails or is interrupted leaves the estimator as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise
