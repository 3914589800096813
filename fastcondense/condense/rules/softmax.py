"""The softmax rule: the pair rule's idea over several neighbours, in mini-batches."""

import math

import numpy as np

from fastcondense.condense.refinement import Refiner
from fastcondense.condense.rules.relocation import relocate
from fastcondense.condense.schedule import ENOUGH_ROWS, effort_for, plan
from fastcondense.condense.scoring import Scored
from fastcondense.condense.settings import Settings
from fastcondense.data.dataset import Dataset, Prototypes, Round
from fastcondense.metric.scales import TEMPERATURE, Scales

_STRAYS = 2.5  # Rows in a cell.
_RESCUE = 4  # On the pull of a class that is being erased.
_CUT = 0.7  # On the step, for each further round of a plateau.
_WARMEST, _FEW_ERRORS = 1.2, 0.04


class SoftmaxRefiner(Refiner):
    """The last `withheld` rows are scored, but exert no force."""

    _last: Round

    def __init__(
        self, rows: Dataset, start: Prototypes, settings: Settings, withheld: int = 0
    ) -> None:
        k, n = len(start.labels), len(rows) - withheld
        rows.expect(k, searches=effort_for(settings).rounds)
        super().__init__(rows, start, settings)
        if not self.start.sums.hits[:, 0].any():
            return  # With no row wrong, no round could be kept.
        self._schedule = plan(settings, n, k, 1 - self.start.score, rows.latency, withheld)
        batching = self._schedule.batching
        self._scales = Scales(rows, start, rows.sample[: max(batching.size, ENOUGH_ROWS)])
        if self._scales.margin:
            self.rounds, self._optimizer = batching.rounds, rows.optimizer(start, batching)
            # Where old rows fade, a class that loses its rows may be on its way out.
            self._least_hits = _guarded_hits(self.start, rows) * (0 if settings.half_life else 0.5)
            self._heat = TEMPERATURE
            self._probes = rows.sample[: min(32 * k + ENOUGH_ROWS, n)]

    def advance(self, t: int, stale: int) -> tuple[float, float]:
        scales, steps, errors = self._scales, self._schedule.batching.steps, 1 - self.current.score
        if self.settings.may_relocate and t % 2 and t < max(self.rounds / 2, 6):
            relocate(self._optimizer, self._last, self._probes, scales.class_weights)
        rule = scales.rule(self._temperature(errors), self._schedule.fidelity, errors if t else 0)
        lengths = [self._rate(t + i / steps, stale) * scales.width for i in range(steps)]
        for length in lengths:
            self._optimizer.step(rule, scales.class_weights, length, scales.epsilon)
        self._last = prototypes, sums, active_share, _ = self._optimizer.end_round()
        self.current = Scored(prototypes, sums.accuracy(), sums)
        scales.class_weights[self._erased(self.current)] *= _RESCUE
        return active_share, lengths[0]

    def improves(self, candidate: Scored, best: Scored) -> bool:
        """A later round wins a tie, as its margins are wider. None may erase a class."""
        better = candidate.score >= best.score and candidate.score > self.start.score
        return better and not self._erased(candidate).any()

    def _erased(self, candidate: Scored) -> np.ndarray:
        return candidate.class_hits() < self._least_hits

    def _rate(self, t: float, stale: int) -> float:
        decay = self.settings.decay
        left = 1 - t / self.rounds if decay is None else decay ** int(t)
        return self._schedule.rate * left * _CUT ** max(stale - 1, 0)

    def _temperature(self, errors: float) -> float:
        """With few errors left to fix, a softer rule widens margins instead of fitting them."""
        wanted = TEMPERATURE * math.sqrt(_FEW_ERRORS / max(errors, 1e-9))
        self._heat = math.sqrt(self._heat * min(max(wanted, TEMPERATURE), _WARMEST))
        return self.settings.temperature or self._heat * self._scales.margin


def _guarded_hits(start: Scored, rows: Dataset) -> np.ndarray:
    """By class, the hits in cells that hold a real cluster.

    Stray rows may be given up, and so may a class that the user weighs well below another.
    """
    labels, hits, factors = (
        start.prototypes.labels,
        start.sums.hits[:, 1],
        rows.sample.class_weights,
    )
    row_weights = rows.class_weight_sums() * factors / rows.class_sizes()
    valued = factors >= factors.max() / 2
    return valued * np.bincount(labels, hits * (hits > _STRAYS * row_weights[labels]))
