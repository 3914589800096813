"""What condensing costs and saves, for each of several budgets."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from math import nan
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import column_or_1d

from fastcondense.data.moments import Moments, column_moments, pool_moments
from fastcondense.data.partitions import fits_in_memory, is_mapped
from fastcondense.estimators.condensed import seeded_condenser
from fastcondense.estimators.frames import like_table
from fastcondense.estimators.learners import Recipe, ask
from fastcondense.inputs import (
    as_generator,
    as_labels,
    as_table,
    blocks,
    check_number,
    columns,
    dense,
    encode_labels,
    float_type,
    is_dask,
    is_sparse,
    max_abs_of,
)
from fastcondense.kernels import threads
from fastcondense.model.condensate import Condensate
from fastcondense.search.ordering import stratified_order


class Result(NamedTuple):
    """One way to train the learner. Figures that do not apply to it are NaN."""

    method: str  # "condensed", "random" or "all rows"
    budget: Any
    rows: int
    bytes: int
    row_compression: float
    byte_compression: float
    accuracy: float
    balanced_accuracy: float
    train_seconds: float
    condense_seconds: float = nan
    purity: float = nan
    reconstruction_error: float = nan


_LAYOUT = {
    "method": ("method", "{}"),
    "budget": ("budget", "{}"),
    "rows": ("rows", "{:,}"),
    "bytes": ("bytes", "{:,}"),
    "row_compression": ("fewer rows", "{:,.1f}x"),
    "byte_compression": ("smaller", "{:,.1f}x"),
    "accuracy": ("accuracy", "{:.1%}"),
    "balanced_accuracy": ("balanced", "{:.1%}"),
    "purity": ("purity", "{:.1%}"),
    "reconstruction_error": ("error", "{:.1%}"),
    "condense_seconds": ("condense", "{:.3f} s"),
    "train_seconds": ("train", "{:.3f} s"),
}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The `results` of `evaluate`. It prints as a table."""

    results: tuple[Result, ...]

    def __repr__(self) -> str:
        table = []
        for field, (heading, template) in _LAYOUT.items():
            values = (getattr(result, field) for result in self.results)
            texts = [heading, *("" if v is None or v != v else template.format(v) for v in values)]
            align = str.ljust if field == "method" else str.rjust
            table.append([align(text, max(map(len, texts))) for text in texts])
        return "\n".join(map("  ".join, zip(*table, strict=True)))

    def to_frame(self) -> Any:
        """Tabulate the results.

        Returns
        -------
        pandas.DataFrame
            A row for each result.
        """
        import pandas as pd

        budgets = pd.Series([result.budget for result in self.results], dtype=object)
        return pd.DataFrame(self.results).assign(budget=budgets)[list(_LAYOUT)]


def evaluate(
    X: Any,
    y: Any,
    budgets: Any = (0.005, 0.02, 0.08),
    estimator: Any = None,
    *,
    condenser: Any = None,
    train_on: str = "samples",
    n_samples: int | None = None,
    test_size: float = 0.25,
    test_data: tuple[Any, Any] | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Evaluation:
    """Score a learner on held-out rows, after training it in three ways.

    They are: from a condensate of each budget; on a stratified random subset of as many bytes as
    that condensate's file; and on all rows.

    Parameters
    ----------
    X, y : array-like
        The rows and their labels, dense or sparse, in memory.
    budgets : a value of `n_prototypes`, or several
        The sizes to try.
    estimator : classifier or None
        By default a random forest, which needs no scaling.
    condenser, train_on, n_samples : Condenser, str and int
        As in `CondensedClassifier`.
    test_size : float
        The share of each class to hold out. A class's last row is never held out.
    test_data : (X_test, y_test) or None
        Score on these, and hold nothing out.
    random_state : int, Generator, RandomState or None
        Give an int for results that repeat.
    n_jobs : int or None
        Threads for the default forest, and for a condenser that sets none.

    Returns
    -------
    Evaluation
        It prints as a table, and has `results` and `to_frame`.

    Examples
    --------
    >>> import fastcondense as fc
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> [result.method for result in fc.evaluate(X, y, 9).results]
    ['condensed', 'random', 'all rows']
    """
    single = isinstance(budgets, str | Mapping) or not isinstance(budgets, Iterable)
    budgets = [budgets] if single else list(budgets)
    if not budgets:
        raise ValueError("budgets is empty: give at least one.")
    rng = as_generator(random_state)
    seed = int(rng.integers(2**31))
    condenser = seeded_condenser(condenser, seed)
    with threads.use(n_jobs):
        if estimator is None:
            estimator = _Forest(random_state=seed, n_jobs=threads.count())
        recipe = Recipe(estimator, train_on, n_samples)
        recipe.check()
        if condenser.n_jobs is None:
            condenser.set_params(n_jobs=threads.count())
        trial = _Trial(*_split(X, y, test_size, test_data, rng), recipe)
        # Loading or compiling kernels is no cost of a budget.
        condenser.set_params(n_prototypes=budgets[0]).fit(*trial.train)
        results = []
        for budget in budgets:
            condensed = trial.condensed(condenser.set_params(n_prototypes=budget), rng)
            results += [condensed, trial.subset("random", budget, condensed.bytes)]
        return Evaluation((*results, trial.subset("all rows", None, trial.bytes)))


class _Forest(RandomForestClassifier):
    """It grows on threads but votes on one, as they would add the votes up in any order."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return super().fit(X, y, sample_weight).set_params(n_jobs=1)


class _Rows(NamedTuple):
    X: Any
    y: np.ndarray


def _split(
    X: Any, y: Any, test_size: float, test_data: Any, rng: np.random.Generator
) -> tuple[_Rows, _Rows]:
    """Training rows, in an order of which any start is a stratified subset, and test rows."""
    table, labels = _checked(X, y, "X")
    classes, codes = encode_labels(labels)
    order = stratified_order(codes, rng)

    def take(rows: np.ndarray) -> _Rows:
        return _Rows(like_table(X, table[rows]), labels[rows])

    if test_data is not None:
        X_test, y_test = test_data
        test_table, test_labels = _checked(X_test, y_test, "X_test")
        if test_table.shape[1] != table.shape[1] or columns(X_test) not in (None, columns(X)):
            raise ValueError("X_test must have the same columns as X.")
        return take(order), _Rows(like_table(X, test_table), test_labels)
    check_number("test_size", test_size, 0, 1, strict=True)
    kept = len(order) - max(round(test_size * len(order)), 1)
    if kept < len(classes):
        raise ValueError(f"test_size={test_size} leaves {kept} rows for {len(classes)} classes.")
    return take(order[:kept]), take(order[kept:])


def _checked(X: Any, y: Any, name: str) -> _Rows:
    if is_dask(X) or (is_mapped(X) and not fits_in_memory(X)):
        raise ValueError(
            f"evaluate also trains on all rows, so {name} must be in memory. Load it, or a part."
        )
    table, labels = as_table(X, name), as_labels(y)
    labels = labels if labels.ndim == 1 else column_or_1d(labels)
    max_abs_of(table, columns(X), name)
    if table.shape[0] != len(labels) or not len(labels):
        raise ValueError(f"{name} has {table.shape[0]} rows and {len(labels)} labels.")
    return _Rows(table, labels)


class _Trial:
    """Trains one learner in several ways on one split."""

    def __init__(self, train: _Rows, test: _Rows, recipe: Recipe) -> None:
        self.train, self.test, self.recipe = train, test, recipe
        self.bytes = _bytes_of(as_table(train.X)) + train.y.nbytes
        self._n_classes = len(encode_labels(train.y)[0])
        self._test_codes = encode_labels(test.y)[1]

    def condensed(self, condenser: Any, rng: np.random.Generator) -> Result:
        condensate, seconds = _timed(lambda: condenser.fit(*self.train).condensate_)
        condensate.sample(len(condensate), random_state=0)  # Loads what sampling needs.
        return Result(
            "condensed",
            condenser.n_prototypes,
            *self._sizes(len(condensate), len(condensate.to_bytes())),
            *self._scores(lambda: self.recipe.train(condensate, *self.train, rng)),
            seconds,
            float(condensate.purity),
            _reconstruction_error(condensate, as_table(self.test.X)),
        )

    def subset(self, method: str, budget: Any, size: int) -> Result:
        X, y = self.train
        n = min(max(size * len(y) // self.bytes, self._n_classes), len(y))
        scores = self._scores(lambda: clone(self.recipe.learner).fit(X[:n], y[:n]))
        return Result(method, budget, *self._sizes(n, n * self.bytes // len(y)), *scores)

    def _sizes(self, rows: int, size: int) -> tuple[int, int, float, float]:
        return rows, size, len(self.train.y) / rows, self.bytes / size

    def _scores(self, train: Callable[[], Any]) -> tuple[float, float, float]:
        model, seconds = _timed(train)
        right = ask(model, "predict", self.test.X) == self.test.y
        recalls = np.bincount(self._test_codes, right) / np.bincount(self._test_codes)
        return float(right.mean()), float(recalls.mean()), seconds


def _bytes_of(table: Any) -> int:
    parts = (table.data, table.indices, table.indptr) if is_sparse(table) else (table,)
    return sum(part.nbytes for part in parts)


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def _reconstruction_error(condensate: Condensate, X: Any) -> float:
    """The share of the rows' variance, in the metric, that is lost if each becomes a prototype."""

    def moments(block: slice) -> Moments:
        rows = dense(X[block]).astype(float_type(X, condensate.prototypes))
        means, variances = column_moments(condensate.metric.transform(rows), np.ones(len(rows)))
        return np.array([len(rows)]), means[None], variances[None]

    distances = condensate.nearest(X, n_jobs=threads.count())[0]
    variance = reduce(pool_moments, map(moments, blocks(*X.shape)))[2].sum()
    return float(np.square(distances, dtype=np.float64).mean() / variance) if variance else nan
