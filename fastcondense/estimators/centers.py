"""What `KMeans` and `MiniBatchKMeans` share."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastcondense.estimators.validation import checked_rows
from fastcondense.fitting.kmeans import Start
from fastcondense.inputs import (
    as_table,
    as_weights,
    check_choice,
    check_number,
    columns,
    float_type,
    reach_of,
    safe_scale,
)
from fastcondense.kernels import threads
from fastcondense.kernels.jit import frozen
from fastcondense.neighbors import all_distances
from fastcondense.rows.paths import ALGORITHMS
from fastcondense.rows.points import Points

_SCIKIT_LEARN_ALGORITHMS = ("lloyd", "elkan")


class Problem(NamedTuple):
    """Checked input. Its points are the user's times `unit`, which is 1 but for extreme values."""

    everything: Points
    counted: Points  # The rows of positive weight.
    unit: float


class CentersEstimator(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    n_clusters: int
    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    algorithm: str
    n_jobs: int | None
    cluster_centers_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """The index of each row's nearest centre."""
        check_is_fitted(self)
        with threads.use(self.n_jobs):
            points, _, unit = self._problem(X, None, self.cluster_centers_)
            return points.index(len(self.cluster_centers_)).assign(self.cluster_centers_ * unit)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's Euclidean distance to every centre."""
        check_is_fitted(self)
        with threads.use(self.n_jobs):
            rows = checked_rows(self, X, reset=False)
            reach = max(reach_of(rows, columns(X)), reach_of(self.cluster_centers_))
            return all_distances(rows, self.cluster_centers_, reach)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia."""
        check_is_fitted(self)
        with threads.use(self.n_jobs):
            points, _, unit = self._problem(X, sample_weight, self.cluster_centers_)
            return -points.assess(self.cluster_centers_ * unit)[0] / unit / unit

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _problem(self, X: Any, sample_weight: Any, fitted: np.ndarray | None) -> Problem:
        check_choice("algorithm", self.algorithm, ALGORITHMS + _SCIKIT_LEARN_ALGORITHMS)
        algorithm = self.algorithm if self.algorithm in ALGORITHMS else "auto"
        rows = checked_rows(self, X, reset=fitted is None)
        reach, dtype = reach_of(rows, columns(X)), float_type(rows)
        if fitted is not None:
            reach, dtype = max(reach, reach_of(fitted)), float_type(rows, fitted)
        elif not (isinstance(self.init, str) or callable(self.init)):
            reach = max(reach, reach_of(self._checked_start(self.init), name="init"))
        if (unit := safe_scale(reach)) != 1:
            rows = rows * np.float64(unit)
        weights = as_weights(sample_weight, len(rows))
        points = Points(frozen(rows, dtype), weights, reach * unit, algorithm)
        return Problem(points, points if weights.all() else points[np.flatnonzero(weights)], unit)

    def _starts(self, problem: Problem, runs_at_random: int) -> tuple[Start, int]:
        """Check the parameters. Return `init` in the problem's units, and how many runs to make."""
        check_number("n_clusters", self.n_clusters, 1, whole=True)
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol, 0)
        if self.n_init != "auto":
            check_number("n_init", self.n_init, 1, whole=True)
        if len(problem.everything) < self.n_clusters:
            raise ValueError(
                f"X has n_samples={len(problem.everything)}, under n_clusters={self.n_clusters}."
            )
        init, runs = self.init, runs_at_random if isinstance(self.n_init, str) else self.n_init
        if isinstance(init, str):
            check_choice("init", init, ("k-means++", "random"))
            return init, 1 if init == "k-means++" and self.n_init == "auto" else runs
        if not callable(init):
            return self._checked_start(init) * np.float64(problem.unit), 1

        def checked_init(X: np.ndarray, k: int, random_state: Any) -> np.ndarray:
            centers = self._checked_start(init(X, k, random_state=random_state))
            if reach_of(centers, name="init") > 2**16 * problem.everything.reach > 0:
                raise ValueError("init returned centres that lie far outside the data.")
            return centers.astype(X.dtype)

        return checked_init, runs

    def _checked_start(self, centers: Any) -> np.ndarray:
        centers, wanted = as_table(centers, "init"), (self.n_clusters, self.n_features_in_)
        if centers.shape != wanted:
            raise ValueError(
                f"init has shape {centers.shape}, but n_clusters and X's features make {wanted}."
            )
        return np.ascontiguousarray(centers)

    def _warn_of_empty_clusters(self, labels: np.ndarray) -> None:
        if (found := np.count_nonzero(np.bincount(labels))) < self.n_clusters:
            warnings.warn(
                f"Only {found} distinct clusters hold rows, of n_clusters={self.n_clusters}. "
                "X may have too few distinct rows.",
                ConvergenceWarning,
                stacklevel=3,
            )
