"""A small training set for any model."""

from typing import Any

import numpy as np

from fastcondense.estimators.condensing import SHARED_DOCS, CondensingEstimator
from fastcondense.inputs import is_dask


class Condenser(CondensingEstimator):
    __doc__ = f"""Shrink a labelled data set to prototypes that stay on the data.

    It is a sampler in the sense of imbalanced-learn, and works in its Pipeline.
    {SHARED_DOCS.format(parameters="")}
    >>> fc.Condenser(12, random_state=0).fit_resample(X, y)[0].shape
    (12, 4)
    """

    _classifies = False

    def fit_resample(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any]:
        """Condense the rows, and return the result as a training set.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As in `fit`.

        Returns
        -------
        X_small, y_small : arrays, or frames and series if those were given
            The prototypes and their labels.
        """
        condensate = self.fit(X, y, sample_weight).condensate_
        return like_table(X, condensate.prototypes.copy()), _like_labels(y, condensate.labels)


def like_table(X: Any, points: np.ndarray) -> Any:
    X = getattr(X, "_meta", X)  # Dask's empty example of a partition.
    if hasattr(X, "iloc"):
        return type(X)(points, columns=X.columns)
    if hasattr(X, "to_series"):  # Polars
        return type(X)(points, schema=X.columns, orient="row")
    return points


def _like_labels(y: Any, labels: np.ndarray) -> Any:
    """A series or a frame of one column keeps its name, type and categories."""
    if is_dask(y):
        unknown_categories = hasattr(y, "cat") and not y.cat.known
        y = y._meta.cat.set_categories(np.unique(labels)) if unknown_categories else y._meta
    if hasattr(y, "columns"):
        return _like_labels(y[y.columns[0]], labels).to_frame()
    if hasattr(y, "iloc"):
        return type(y)(labels, name=y.name, dtype=y.dtype, copy=True)
    if hasattr(y, "to_frame"):  # Polars
        return type(y)(y.name, labels.tolist(), dtype=y.dtype)
    if hasattr(y, "categories"):
        return type(y)(labels, dtype=y.dtype)
    return labels.copy()
