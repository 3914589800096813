"""What `Condenser` and `PrototypeClassifier` share: their parameters, and `fit`."""

from dataclasses import fields
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from fastcondense.condense.merging.pools import join, pool_of, pool_of_rows
from fastcondense.condense.merging.streams import Stream
from fastcondense.condense.pipeline import Condensed, condense
from fastcondense.condense.settings import Parameters, Settings
from fastcondense.estimators.validation import checked_labels, checked_rows, unchanged_on_error
from fastcondense.inputs import as_generator, as_table, as_weights, columns, dense, is_dask
from fastcondense.kernels import threads

SHARED_DOCS = """
    Parameters
    ----------
    n_prototypes : int, float, dict, "sqrt", "elbow", "silhouette" or "auto"
        A total; a share of the rows; a count by class; √(rows / 2) for each class; each class's
        elbow of inertia, or best silhouette; or the smallest total that is accurate enough.
    budget_tolerance : float
        How far under the best held-out accuracy that of "auto" may be.
    rule : "softmax", "pair" or None
        How to refine the k-means centres of each class, if at all.
    metric : {{"auto", "euclidean", "standardized", "learned"}}
        The distance. Prototypes are always in the input's own columns and units.
    n_components : int or None
        The most dimensions that the metric may have.
    fidelity : float or None
        The softmax rule's k-means pull. By default 0.3, and 0 in a classifier that does not snap.
    learning_rate : float or None
        The first step: 0.4 cell widths for the softmax rule, 0.5 mean forces for the pair rule.
    decay : float or None
        The step's factor each round. By default the softmax rule's step falls linearly to 0, and
        the pair rule's by 0.95.
    temperature : float or None
        Of the softmax, in squared distance. By default the softmax rule finds its own, and the pair
        rule uses the published weights.
    batch_size : int or None
        By default an eighth of the rows or fewer for the softmax rule, and all for the pair rule.
    max_iter : int or None
        The most rounds. Each ends by scoring the prototypes on all rows.
    patience : int
        Stop after so many rounds without a new best. The best is what is kept.
    purity : {{"weighted", "mean"}}
        How cells are averaged in the pair rule's score and in `condensate_.purity`.
    min_cell_size : int
        Drop prototypes that are nearest to fewer rows, but never a class's last.
    init : Condensate, (prototypes, labels) or None
        Start from these, in place of k-means and `n_prototypes`.
    snap : bool
        Replace each prototype by a real row of its class.
    class_weight : dict, "balanced" or None
        How much a row of each class counts. "balanced" makes all classes count the same.
    algorithm : {{"auto", "brute", "kd_tree", "projection"}}
        The search path. It changes the speed, never the answer.
    device : str, torch.device or None
        Fit on this PyTorch device, such as "cuda". None uses the CPU, or the GPU that X is on.
    random_state : int, Generator, RandomState or None
        Give an int for results that repeat.
    n_jobs : int or None
        The number of threads, which never changes the result. None uses all the cores.
    verbose : int
        Show a progress bar, if not 0.{parameters}

    Attributes
    ----------
    condensate_ : Condensate
        The prototypes and their cells.
    classes_ : array
        The distinct labels, sorted.
    history_ : dict of arrays "score", "active_share" and "step_size"
        Entry 0 is the start, and entry t is round t.
    n_iter_, best_iter_ : int
        The length of `history_`, and the entry that was kept.
    budget_curves_ : dict
        What a searched budget was read from: a curve for each class or, under None, for "auto".
    sample_indices_ : array, or None without `snap`
        The rows of X that the prototypes are.

    Examples
    --------
    >>> import fastcondense as fc
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)"""

_RESULTS = ("condensate_", "history_", "n_iter_", "best_iter_", "budget_curves_", "sample_indices_")


class CondensingEstimator(Parameters, BaseEstimator):
    _classifies: ClassVar[bool]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Condense the rows.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            Dense, sparse, on disk or in Dask. It is never changed.
        y : array-like of shape (rows,)
            The class of each row.
        sample_weight : array-like of shape (rows,) or None
            Rows of weight 0 are as good as absent.

        Returns
        -------
        self
            The fitted estimator.
        """
        settings, rng = self._settings(), as_generator(self.random_state)
        with threads.use(self.n_jobs, X), unchanged_on_error(self):
            rows = checked_rows(self, X, reset=True)
            labels = checked_labels(self, y, rows)
            result = condense(rows, labels, sample_weight, settings, rng, names=columns(X))
        self.__dict__.update(_attributes(result))
        self.classes_ = result.condensate.classes.copy()
        self._stream: Stream | None = None
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch, or nothing if it is refused. The prototypes are fitted when next used.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            A batch, in memory.
        y : array-like of shape (rows,)
            The class of each row.
        classes : array-like or None
            Classes may appear at any time, so this is needed only to refuse other labels.
        sample_weight : array-like of shape (rows,) or None
            Rows of weight 0 are as good as absent.

        Returns
        -------
        self
            The fitted estimator.
        """
        with threads.use(self.n_jobs, X), unchanged_on_error(self):
            stream, fitted = getattr(self, "_stream", None), hasattr(self, "classes_")
            rows = checked_rows(self, X, reset=not fitted)
            if is_dask(rows):
                raise ValueError("A batch must be in memory. Pass Dask collections to fit.")
            labels = checked_labels(self, y, rows)
            weights = as_weights(sample_weight, len(labels), may_be_zero=fitted)
            if not weights.any():
                return self
            batch = pool_of_rows(dense(as_table(rows)), labels, weights, columns(X))
            if classes is not None and (stray := set(batch.classes.tolist()) - set(classes)):
                raise ValueError(f"y holds the label {stray.pop()!r}, which is not in classes.")
            earlier = [stream.pool] if stream else [pool_of(self.condensate_)] if fitted else []
            seed = stream.seed if stream else int(as_generator(self.random_state).integers(2**63))
            origins = ["the earlier rows"] * len(earlier) + ["this batch"]
            pool = join([*earlier, batch], origins)
            self._stream = Stream(pool, self._settings(), seed).settled()
        for name in _RESULTS:
            self.__dict__.pop(name, None)
        self.classes_ = pool.classes
        return self

    def __getattr__(self, name: str) -> Any:
        """After `partial_fit`, the results are computed on first use."""
        if name not in _RESULTS or vars(self).get("_stream") is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        with threads.use(self.n_jobs):
            return _attributes(vars(self)["_stream"].condensed)[name]

    def _settings(self) -> Settings:
        parameters = {field.name: getattr(self, field.name) for field in fields(Parameters)}
        return Settings(classifier=self._classifies, **parameters)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags


def _attributes(result: Condensed) -> dict[str, Any]:
    condensate, (_, history, best_round), curves, indices = result
    values = condensate, history, len(history["score"]), best_round, curves, indices
    return dict(zip(_RESULTS, values, strict=True))
