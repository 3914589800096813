"""The refinement driver: patience, rollback and step decay, for any rule."""

from typing import NamedTuple

import numpy as np

from fastcondense.condense.scoring import Scored, spare_last
from fastcondense.condense.settings import Settings
from fastcondense.data.dataset import COUNT, Dataset, Prototypes
from fastcondense.progress import progress


class Refiner:
    """A rule that moves prototypes. This one has no rounds: it is k-means alone."""

    rounds = 0

    def __init__(self, rows: Dataset, start: Prototypes, settings: Settings) -> None:
        self.rows, self.settings = rows, settings
        self.current = self.start = self.score(start)

    def score(self, prototypes: Prototypes) -> Scored:
        sums = self.rows.forces(prototypes, COUNT)
        return Scored(prototypes, sums.accuracy(), sums)

    def advance(self, t: int, stale: int) -> tuple[float, float]:
        """Run round `t`, after `stale` rounds with no new best, and score `current`.

        Return the share of rows that were active, and the step size.
        """
        raise NotImplementedError

    def improves(self, candidate: Scored, best: Scored) -> bool:
        return candidate.score > best.score

    def candidate(self) -> Scored:
        """The prototypes less those of small cells, scored anew: what is scored is what is kept."""
        prototypes, sizes = self.current.prototypes, self.current.sums.sizes
        small = sizes < self.settings.min_cell_size
        if not small.any():
            return self.current
        return self.score(prototypes.take(~spare_last(small, prototypes.labels, sizes)))


class Refined(NamedTuple):
    prototypes: Prototypes
    history: dict[str, np.ndarray]  # An entry for the start, and one for each round.
    best_round: int


def refine(refiner: Refiner) -> Refined:
    """Advance until patience runs out or no row is active, then roll back to the best round."""
    best, best_round = refiner.candidate(), 0
    history = [(best.score, 0.0, 0.0)]
    with progress(refiner.rounds, refiner.settings.verbose) as report:
        for t in range(refiner.rounds):
            active_share, step_size = refiner.advance(t, stale=t - best_round)
            candidate = refiner.candidate()
            history.append((candidate.score, active_share, step_size))
            report(score=candidate.score, active=active_share)
            if refiner.improves(candidate, best):
                best, best_round = candidate, t + 1
            if t + 1 - best_round >= refiner.settings.patience or not active_share:
                break
    columns = zip(("score", "active_share", "step_size"), np.array(history).T, strict=True)
    return Refined(best.prototypes, dict(columns), best_round)
