"""Exact k-means."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from fastcondense.cluster.kmeans import kmeans
from fastcondense.estimators.centers import CentersEstimator
from fastcondense.estimators.validation import unchanged_on_error
from fastcondense.inputs import as_generator
from fastcondense.kernels import threads
from fastcondense.progress import progress


@dataclass(eq=False, repr=False)
class KMeans(CentersEstimator):
    """Lloyd's k-means, with the parameters and attributes of scikit-learn's.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", array of shape (n_clusters, features), or callable
        A callable is given `(X, n_clusters, random_state)`.
    n_init : int or "auto"
        Runs, of which the best is kept. "auto" is 10 for "random" or a callable, and otherwise 1.
    max_iter : int
    tol : float
        Stop when the centres' squared shift is at most this times the mean variance of a feature.
    verbose : int
        Show a progress bar.
    random_state : int, Generator, RandomState or None
    copy_x : bool
        Accepted for scikit-learn's sake. X is never changed.
    algorithm : "auto", "brute", "kd_tree" or "projection"
        Changes the speed, never the answer. "lloyd" and "elkan" mean "auto".
    n_jobs : int or None
        Threads. None follows Numba's thread count. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, features)
    labels_ : array of shape (rows,)
    inertia_ : float
    n_iter_ : int
    """

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    verbose: int = 0
    random_state: Any = None
    copy_x: bool = True
    algorithm: str = "auto"
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rng = as_generator(self.random_state)
        with threads.use(self.n_jobs, X), unchanged_on_error(self):
            points, _, unit = problem = self._problem(X, sample_weight, None, rng)
            init, runs = self._starts(problem, runs_at_random=10)
            with progress(runs * self.max_iter, self.verbose) as report:
                best = kmeans(
                    points, self.n_clusters, init, runs, self.max_iter, self.tol, rng, report
                )
            self.cluster_centers_, self.inertia_ = best.centers / unit, best.inertia / unit / unit
            self.n_iter_ = best.n_iter
            self._label(problem, best.labels)
        self._warn_of_empty_clusters(self.labels_ if best.labels is None else best.labels)
        return self
