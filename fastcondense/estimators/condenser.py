"""A small training set for any model."""

from typing import Any

import numpy as np

from fastcondense.estimators.condensing import SHARED_DOCS, CondensingEstimator
from fastcondense.inputs import encode_labels


class Condenser(CondensingEstimator):
    __doc__ = f"""Shrink a labelled data set to prototypes that stay on the data.

    It is a sampler in the sense of imbalanced-learn, and works in its Pipeline.
    {SHARED_DOCS.format(parameters="")}"""

    _classifies = False

    def fit_resample(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Any, Any]:
        """The prototypes and their labels. Frames and series come back as such."""
        condensate = self.fit(X, y, sample_weight).condensate_
        return _like_table(X, condensate.prototypes.copy()), _like_labels(y, condensate.labels)


def _like_table(X: Any, points: np.ndarray) -> Any:
    if hasattr(X, "iloc"):
        return type(X)(points, columns=X.columns)
    if hasattr(X, "to_series"):  # Polars
        return type(X)(points, schema=X.columns, orient="row")
    return points


def _like_labels(y: Any, labels: np.ndarray) -> Any:
    """A series gives up rows of its own, which keeps its name, type and categories."""
    if not hasattr(y, "to_numpy"):
        return labels.copy()
    classes, numbers = encode_labels(np.asarray(y).ravel())
    examples = np.empty(len(classes), np.intp)
    examples[numbers] = np.arange(len(numbers))
    rows = examples[classes.searchsorted(labels)]
    return y.iloc[rows].reset_index(drop=True) if hasattr(y, "iloc") else y[rows]
