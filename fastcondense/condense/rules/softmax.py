"""The softmax rule: the pair rule's idea over several neighbours, in mini-batches."""

import math
from typing import NamedTuple

import numpy as np

from fastcondense.condense.refinement import Refiner
from fastcondense.condense.rules.relocation import relocate
from fastcondense.condense.scoring import Scored, accuracy
from fastcondense.condense.settings import Settings
from fastcondense.data.dataset import Rows
from fastcondense.data.memory import Prototypes
from fastcondense.data.optimizer import RATE, Descent, typical_margin
from fastcondense.kernels.forces import COUNT_ONLY, NEIGHBOURS, Rule

_FIDELITY = 0.3
_STEPS = 16  # In a round, unless that is more than two passes or less than a sixth of one.
_BATCH_LEAST, _BATCH_ENOUGH = 256, 2048
_PLENTY = 32  # Rows per prototype, in a batch.
_BATCHES, _MANY_ROWS = 8, 64  # In a pass, at least; and a prototype.
_STRAYS = 2.5  # Rows in a cell.
_RESCUE = 4  # On the pull of a class that is being erased.
_RECALLS = 2  # Visits for which a row's neighbours stay good without a new search.
_CUT = 0.7  # On the step, for each further round of a plateau.
_TEMPERATURE, _WARMEST = 0.35, 1.2  # In margins.
_FEW_ERRORS, _HARDLY_ANY = 0.04, 0.01


class Effort(NamedTuple):
    rounds: int
    rows_per_prototype: int  # In a batch, where there are that many.


_ON_THE_DATA, _PLAIN, _THOROUGH = Effort(5, 6), Effort(10, 6), Effort(17, 12)


class SoftmaxRefiner(Refiner):
    """The last `withheld` rows are scored, but exert no force."""

    def __init__(
        self, rows: Rows, start: Prototypes, settings: Settings, withheld: int = 0
    ) -> None:
        k, n, effort = len(start.labels), len(rows) - withheld, _effort(settings)
        rows.expect(k, searches=effort.rounds)
        super().__init__(rows, start, settings)
        if not self.start.sums.hits[:, 0].any():
            return  # With no row wrong, no round could be kept.
        size = settings.batch_size or rows.latency * _batch_size(n, k, effort)
        margin = typical_margin(rows.sample[: max(size, _BATCH_ENOUGH)], start)
        if not margin:
            return
        count, usual = -(-n // size), effort.rounds
        roomy = count <= _BATCHES and n >= _MANY_ROWS * k
        if 1 - self.start.score <= _HARDLY_ANY:
            usual = usual // 2 + 1
        elif roomy and not (settings.on_the_data or settings.batch_size):
            usual += usual // 2  # Rounds are cheap here, and too many rows to be fitted too well.
        self.rounds = usual if settings.max_iter is None else settings.max_iter
        self._usual_rate = RATE * math.sqrt(min(effort.rounds / usual, 1))
        self._descent = Descent(rows, start, margin)

        self._steps = max(min(_STEPS // rows.latency, 2 * count), -(-count // 6))
        # Where a round is all the visits that a search is good for, the score's search will do.
        self._scoring_refreshes = rows.sample is rows and self._steps == _RECALLS * count
        refreshes = 1 if self._scoring_refreshes else self.rounds / (_RECALLS + 1)
        visits = refreshes * self._steps / count
        self.rows = rows = rows.remembering(min(NEIGHBOURS, k))
        self._batches = rows.batches(size, k, max(visits, 1), withheld)
        self._recalls = np.zeros(len(self._batches), int)
        self._sample = rows.sample.run_of(0, min(32 * k + _BATCH_ENOUGH, n))
        self._least_hits = _guarded_hits(self.start, rows) / 2
        self._heat, self._cut = _TEMPERATURE, 1.0

    def advance(self, t: int, stale: int) -> tuple[float, float]:
        may_relocate = self.settings.may_relocate and t % 2 and t < max(self.rounds / 2, 6)
        if may_relocate and relocate(self._descent, self._sample, self._scoring_refreshes):
            self._recalls[:] = 0
        self._cut = _CUT ** max(stale - 1, 0)
        errors, fidelity = 1 - self.current.score, self.settings.fidelity
        fidelity = _FIDELITY * self.settings.on_the_data if fidelity is None else fidelity
        rule = self._descent.rule(self._temperature(errors), fidelity, errors if t else 0)
        active = seen = 0
        for i in range(self._steps):
            which = (t * self._steps + i) % len(self._batches)
            batch, cached = self._batches[which], bool(t and self._recalls[which])
            self._recalls[which] = self._recalls[which] - 1 if cached else _RECALLS
            rate = self._rate(t + i / self._steps)
            sums = self._descent.step(batch, rule._replace(cached=cached), rate)
            active, seen = active + sums.active[0], seen + len(batch)
        self.current = self._score_round(self._descent.prototypes())
        self._descent.class_weights[self._erased(self.current)] *= _RESCUE
        return active / seen, self._rate(t) * math.sqrt(self._descent.margin)

    def _score_round(self, prototypes: Prototypes) -> Scored:
        if not self._scoring_refreshes:
            return self.score(prototypes)
        search = Rule(COUNT_ONLY, min(NEIGHBOURS, len(prototypes.labels)))
        sums = self.rows.forces(prototypes, search)
        self._recalls[:] = _RECALLS
        return Scored(prototypes, accuracy(sums), sums)

    def improves(self, candidate: Scored, best: Scored) -> bool:
        """A later layout wins a tie, as its margins are wider. None may erase a class."""
        better = candidate.score >= best.score and candidate.score > self.start.score
        return better and not self._erased(candidate).any()

    def _erased(self, prototypes: Scored) -> np.ndarray:
        return prototypes.class_hits() < self._least_hits

    def _rate(self, t: float) -> float:
        decay = self.settings.decay
        left = 1 - t / self.rounds if decay is None else decay ** int(t)
        return (self.settings.learning_rate or self._usual_rate) * left * self._cut

    def _temperature(self, errors: float) -> float:
        """With few errors left to fix, a softer rule widens margins instead of fitting them."""
        wanted = _TEMPERATURE * math.sqrt(_FEW_ERRORS / max(errors, 1e-9))
        self._heat = math.sqrt(self._heat * min(max(wanted, _TEMPERATURE), _WARMEST))
        return self.settings.temperature or self._heat * self._descent.margin


def _guarded_hits(start: Scored, rows: Rows) -> np.ndarray:
    """By class, the hits in cells that hold a real cluster.

    Stray rows may be given up, and so may a class that the user weighs well below another.
    """
    labels, hits = start.prototypes.labels, start.sums.hits[:, 1]
    row_weights = rows.class_masses() * rows.class_weights / rows.class_sizes()
    valued = rows.class_weights >= rows.class_weights.max() / 2
    return valued * np.bincount(labels, hits * (hits > _STRAYS * row_weights[labels]))


def _effort(settings: Settings) -> Effort:
    if settings.on_the_data:
        return _ON_THE_DATA
    return _THOROUGH if settings.thorough else _PLAIN


def _batch_size(rows: int, k: int, effort: Effort) -> int:
    """An eighth of the rows or, where they are many, enough for each prototype to feel some."""
    enough = max(
        k * effort.rows_per_prototype, min(_PLENTY * k, _BATCH_ENOUGH), rows // (6 * _STEPS)
    )
    return max(min(-(-rows // _BATCHES), enough), _BATCH_LEAST)
