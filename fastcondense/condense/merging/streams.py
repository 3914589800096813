"""The state of `partial_fit`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastcondense.condense.budgets import checked_counts
from fastcondense.condense.initialization import checked_init
from fastcondense.condense.merging.pools import Pool, compress
from fastcondense.condense.merging.refit import refit, refuse_snap
from fastcondense.condense.pipeline import Condensed
from fastcondense.condense.settings import Settings
from fastcondense.data.classes import class_weights_for

_CELLS_PER_PROTOTYPE, _FEWEST_CELLS = 10, 512
_SLACK = 4  # Cells may grow to so many times their number before they are compressed again.


@dataclass(frozen=True)
class Stream:
    """It is immutable, so a batch that fails leaves it as it was."""

    pool: Pool
    settings: Settings
    seed: int

    def settled(self) -> "Stream":
        """Refuse now what would fail later, and compress the cells if they have grown too many."""
        refuse_snap(self.settings)
        pool = self.pool
        if self.settings.init is not None:
            checked_init(self.settings.init, pool.cells.means.shape[1])
        settings, sizes = self._for_classes_seen(), pool.class_sizes()
        class_weights_for(settings.class_weight, pool.classes, sizes)
        budget = checked_counts(
            settings.n_prototypes, pool.cells.means.shape[1], pool.classes, sizes
        ).sum()
        total = max(_CELLS_PER_PROTOTYPE * budget, _FEWEST_CELLS)
        if len(pool.codes) <= _SLACK * total:
            return self
        return replace(self, pool=compress(pool, total, settings, self._rng()))

    @cached_property
    def condensed(self) -> Condensed:
        return refit(self.pool, self._for_classes_seen(), self._rng())

    def _rng(self) -> np.random.Generator:
        """It depends on the rows seen, and not on how often the model was used."""
        return np.random.default_rng([self.seed, self.pool.cells.counts.sum()])

    def _for_classes_seen(self) -> Settings:
        """Dicts may name classes that are yet to come."""
        seen = set(self.pool.classes.tolist())

        def present(value: Any) -> Any:
            if not isinstance(value, Mapping):
                return value
            return {label: entry for label, entry in value.items() if label in seen}

        budget, class_weight = map(
            present, (self.settings.n_prototypes, self.settings.class_weight)
        )
        return replace(self.settings, n_prototypes=budget, class_weight=class_weight)
