"""The softmax rule: the pair rule's idea over several neighbours, in mini-batches."""

import math

import numpy as np

from fastcondense.fitting.descent import RATE, Descent, typical_margin
from fastcondense.fitting.refinement import Refiner
from fastcondense.fitting.relocation import relocate
from fastcondense.fitting.scoring import Scored
from fastcondense.fitting.settings import Settings
from fastcondense.rows.labelled import LabelledRows, Prototypes

_FIDELITY = 0.3
_ROUNDS, _ROUNDS_ON_THE_DATA = 12, 5
_STEPS = 16  # In a round, unless that is more than two passes or less than a sixth of one.
_BATCH_LEAST, _BATCH_ENOUGH, _ROWS_A_PROTOTYPE = 256, 2048, 6
_CUT = 0.7  # On the step, for each round in a row that brought no new best.
_FEW_ERRORS, _WARMEST = 0.03, 3.5
_TEMPERATURE = 0.35  # In margins.

_RECALLS = 2  # Visits for which a row's neighbours stay good without a new search.


class SoftmaxRefiner(Refiner):
    """The last `withheld` rows are scored, but exert no force."""

    def __init__(
        self,
        rows: LabelledRows,
        start: Prototypes,
        settings: Settings,
        withheld: int = 0,
    ) -> None:
        k, n = len(start.labels), len(rows) - withheld
        rounds = _ROUNDS_ON_THE_DATA if settings.on_the_data else _ROUNDS
        rounds = rounds if settings.max_iter is None else settings.max_iter
        rows.index(k, searches=rounds + 1)
        super().__init__(rows, start, settings)
        size = settings.batch_size or _batch_size(n, k)
        margin = typical_margin(rows[: max(size, _BATCH_ENOUGH)], start)
        if rows.n_classes == 1 or not margin:
            return
        self.rounds, self._descent = rounds, Descent(rows, start, margin)
        count = -(-n // size)
        self._steps = max(min(_STEPS, 2 * count), -(-count // 6))
        self._batches = rows.batches(size, k, max(rounds * self._steps / count / (_RECALLS + 1), 1), stop=n)
        self._ages = np.full(len(self._batches), _RECALLS)
        default_fidelity = _FIDELITY * settings.on_the_data
        self._fidelity = float(default_fidelity if settings.fidelity is None else settings.fidelity)
        self._warmth, self._cut = 1.0, 1.0
        self._sample = rows[: min(32 * k + 2048, n)] if settings.may_relocate else None
        self._least_hits = self.start.class_hits() / 2

    def advance(self, t: int, stale: int) -> tuple[float, float]:
        if self._sample and t % 2 and t < self.rounds / 2 and relocate(self._descent, self._sample):
            self._ages[:] = _RECALLS
        self._cut *= _CUT if stale else 1
        errors = 1 - self.current.score
        rule = self._descent.rule(self._temperature(errors), self._fidelity, errors if t else 0)
        active = seen = 0
        for i in range(self._steps):
            which = (t * self._steps + i) % len(self._batches)
            batch, recall = self._batches[which], self._ages[which] < _RECALLS and t > 0
            self._ages[which] = self._ages[which] + 1 if recall else 0
            rate = self._rate(t + i / self._steps)
            sums, _ = self._descent.step(batch, rule._replace(recall=bool(recall)), rate)
            active, seen = active + sums.active[0], seen + len(batch)
        self.current = self.score(self._descent.prototypes())
        return active / seen, self._rate(t) * math.sqrt(self._descent.margin)

    def improves(self, candidate: Scored, best: Scored) -> bool:
        """A later layout wins a tie, as its margins are wider. None may erase a class."""
        better = candidate.score >= best.score and candidate.score > self.start.score
        return better and bool((candidate.class_hits() >= self._least_hits).all())

    def _rate(self, t: float) -> float:
        decay = self.settings.decay
        left = 1 - t / self.rounds if decay is None else decay ** int(t)
        return (self.settings.learning_rate or RATE) * left * self._cut

    def _temperature(self, errors: float) -> float:
        """With few errors left to fix, a softer rule widens margins instead of fitting them."""
        if self.settings.temperature is not None:
            return float(self.settings.temperature)
        wanted = math.sqrt(_FEW_ERRORS / max(errors, 1e-9))
        self._warmth = math.sqrt(self._warmth * np.clip(wanted, 1, _WARMEST))
        return _TEMPERATURE * self._warmth * self._descent.margin


def _batch_size(rows: int, prototypes: int) -> int:
    """An eighth of the rows or, where they are many, enough for each prototype to feel some."""
    enough = max(_ROWS_A_PROTOTYPE * prototypes, _BATCH_ENOUGH, rows // (6 * _STEPS))
    return max(min(-(-rows // 8), enough), _BATCH_LEAST)
