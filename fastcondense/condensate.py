"""The result of condensing."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastcondense.cells import Cells
from fastcondense.inputs import as_table, blocks, columns, float_type, reach_of
from fastcondense.kernels import threads
from fastcondense.kernels.jit import frozen
from fastcondense.neighbors import nearest
from fastcondense.probability import log_distances, probabilities, tie_shares
from fastcondense.rows.index import RowIndex
from fastcondense.space import Metric

_BLOCK_VALUES = 2**23


@dataclass(frozen=True, eq=False, repr=False)
class Condensate:
    """Labelled prototypes that do the work of a data set's rows. It is immutable.

    Attributes
    ----------
    prototypes : array of shape (prototypes, features), in the input's columns and units
    labels : array of shape (prototypes,)
    weights : array of shape (prototypes,)
        The weight of the rows of its own class that each stands for.
    purity : float
        The mean of `cell_purity`, by default weighted by the cells' sizes.
    cell_purity : array of shape (prototypes,)
        The share of the largest class among all the rows nearest to each; 0 if none is.
    classes : the distinct labels, sorted
    metric : Metric
    cells : Cells
    sharpness : float
        The exponent in `predict_proba`.
    class_factors : array of shape (classes,)
        What class weights multiply each class's odds by.
    feature_names : tuple of str, or None
    """

    prototypes: np.ndarray
    labels: np.ndarray
    purity: float
    cell_purity: np.ndarray
    metric: Metric
    cells: Cells
    sharpness: float
    class_factors: np.ndarray
    feature_names: tuple[str, ...] | None

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.cells, *vars(self.metric).values()):
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return (
            f"Condensate({len(self)} prototypes, {self.prototypes.shape[1]} features, "
            f"{len(self.classes)} classes, purity={self.purity:.3f}, metric={self.metric})"
        )

    @property
    def weights(self) -> np.ndarray:
        return self.cells.weights

    @cached_property
    def classes(self) -> np.ndarray:
        return frozen(np.unique(self.labels))

    def nearest(
        self, X: Any, k: int = 1, *, algorithm: str = "auto", n_jobs: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Distances, in the metric, to each row's `k` nearest prototypes, and their indices."""
        with threads.use(n_jobs):
            parts = [
                nearest(rows, self._points, k, algorithm=algorithm, n_jobs=threads.count())
                for rows, _ in self._mapped(X)
            ]
        return np.concatenate([part[0] for part in parts]), np.concatenate(
            [part[1] for part in parts]
        )

    def predict(
        self,
        X: Any,
        *,
        class_prior: Any = None,
        algorithm: str = "auto",
        n_jobs: int | None = None,
    ) -> np.ndarray:
        """The most probable class: the nearest prototype's, unless weights or a prior tilt it."""
        factors, numbers = self._factors(class_prior), [np.empty(0, np.intp)]
        with threads.use(n_jobs):
            if np.ptp(factors):
                numbers += [p.argmax(axis=1) for p in self._probabilities(X, factors)]
            else:
                winners = self._winners
                for rows, reach in self._mapped(X):
                    if len(rows):
                        found = RowIndex(rows, reach, algorithm, len(self)).assign(
                            self._points[winners]
                        )
                        numbers.append(self._numbers[winners][found])
        return self.classes[np.concatenate(numbers)]

    def predict_proba(
        self, X: Any, *, class_prior: Any = None, n_jobs: int | None = None
    ) -> np.ndarray:
        """Calibrated probabilities, with a column for each of `classes`. None is exactly 0.

        `class_prior` gives the classes' rates where the model is used, if they differ from those
        in training: a dict by class, or a sequence in the order of `classes`.
        """
        with threads.use(n_jobs):
            parts = list(self._probabilities(X, self._factors(class_prior)))
        return np.concatenate([np.empty((0, len(self.classes))), *parts])

    @cached_property
    def _numbers(self) -> np.ndarray:
        return self.classes.searchsorted(self.labels)

    @cached_property
    def _points(self) -> np.ndarray:
        return self.metric.transform(self.prototypes)

    @cached_property
    def _tie_shares(self) -> np.ndarray:
        return tie_shares(self._points, self.weights)

    @cached_property
    def _winners(self) -> np.ndarray:
        """The prototypes that no heavier one hides, by class, as ties go in `predict_proba`."""
        order = np.argsort(self._numbers, kind="stable")
        return order[self._tie_shares[order] == 1]

    def _probabilities(self, X: Any, factors: np.ndarray) -> Iterator[np.ndarray]:
        for rows, reach in self._mapped(X, len(self.classes)):
            if len(rows):
                index = RowIndex(rows, reach, "brute", len(self))
                logs, found = log_distances(index, self._points, self._numbers)
                yield probabilities(logs, self.sharpness, factors * self._tie_shares[found])

    def _factors(self, class_prior: Any) -> np.ndarray:
        """By Bayes' rule, odds change by the new prior over the one in training."""
        if class_prior is None:
            return self.class_factors
        labels = self.classes.tolist()
        if isinstance(class_prior, Mapping):
            if set(class_prior) != set(labels):
                raise ValueError(f"class_prior must name exactly the classes {labels}.")
            class_prior = [class_prior[label] for label in labels]
        prior = np.asarray(class_prior, np.float64)
        if prior.shape != (len(labels),) or not (np.isfinite(prior) & (prior > 0)).all():
            raise ValueError(f"class_prior needs a rate above 0 for each of {len(labels)} classes.")
        factors = self.class_factors * prior / np.bincount(self._numbers, self.weights)
        return factors / factors.max()

    def _mapped(self, X: Any, outputs: int = 1) -> Iterator[tuple[np.ndarray, float]]:
        """Checked rows in the metric's coordinates, a block at a time, and their reach."""
        table, names = as_table(X), columns(X)
        if table.shape[1] != self.prototypes.shape[1]:
            raise ValueError(
                f"X has {table.shape[1]} features, but the condensate has "
                f"{self.prototypes.shape[1]}."
            )
        if self.feature_names and names is not None and names != self.feature_names:
            raise ValueError(f"X has the columns {list(names)}, not {list(self.feature_names)}.")
        reach_of(table, self.feature_names or names)
        dtype, least = float_type(table, self.prototypes), reach_of(self._points)
        size = _BLOCK_VALUES * table.shape[1] // max(table.shape[1], 4 * outputs)
        for block in list(blocks(table, size)) or [slice(0)]:
            rows = frozen(self.metric.transform(frozen(table[block], dtype)))
            yield rows, max(reach_of(rows), least)
