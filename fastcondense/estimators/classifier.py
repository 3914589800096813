"""A tiny, accurate classifier."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from fastcondense.estimators.condensing import SHARED_DOCS, CondensingEstimator
from fastcondense.estimators.validation import LazyClassifierMixin, checked_rows

_CLASS_PRIOR = """
    class_prior : dict, sequence or None
        The classes' rates where the model is used. It can be changed without a new fit."""


class PrototypeClassifier(LazyClassifierMixin, CondensingEstimator):
    __doc__ = f"""Classify by the nearest of a few prototypes, placed to do that well.

    They leave the data to do so. To train another model, use `Condenser`.
    {SHARED_DOCS.format(parameters=_CLASS_PRIOR)}"""

    _classifies = True

    def __init__(
        self,
        n_prototypes: Any = "sqrt",
        *,
        budget_tolerance: float = 0.01,
        rule: str | None = "softmax",
        metric: str = "auto",
        n_components: int | None = None,
        fidelity: float | None = None,
        learning_rate: float | None = None,
        decay: float | None = None,
        temperature: float | None = None,
        batch_size: int | None = None,
        max_iter: int | None = None,
        patience: int = 5,
        purity: str = "weighted",
        min_cell_size: int = 0,
        init: Any = None,
        snap: bool = False,
        class_weight: Any = None,
        class_prior: Any = None,
        algorithm: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            n_prototypes,
            budget_tolerance=budget_tolerance,
            rule=rule,
            metric=metric,
            n_components=n_components,
            fidelity=fidelity,
            learning_rate=learning_rate,
            decay=decay,
            temperature=temperature,
            batch_size=batch_size,
            max_iter=max_iter,
            patience=patience,
            purity=purity,
            min_cell_size=min_cell_size,
            init=init,
            snap=snap,
            class_weight=class_weight,
            algorithm=algorithm,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_prior = class_prior

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""
        rows = self._checked(X)
        return self.condensate_.predict(
            rows, class_prior=self.class_prior, algorithm=self.algorithm, n_jobs=self.n_jobs
        )

    def predict_proba(self, X: Any) -> Any:
        """Calibrated probabilities, with a column for each of `classes_`."""
        rows = self._checked(X)
        return self.condensate_.predict_proba(
            rows, class_prior=self.class_prior, n_jobs=self.n_jobs
        )

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return checked_rows(self, X, reset=False)
