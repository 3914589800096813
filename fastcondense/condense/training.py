"""From budgets to refined prototypes, with a guard against fitting too few rows too well."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastcondense.cluster.lloyd import lloyd
from fastcondense.cluster.per_class import per_class_kmeans
from fastcondense.condense.calibration import fit_sharpness
from fastcondense.condense.refinement import Refined, Refiner, refine
from fastcondense.condense.rules.pair import PairRefiner
from fastcondense.condense.rules.softmax import SoftmaxRefiner
from fastcondense.condense.settings import Settings
from fastcondense.data.dataset import COUNT, Dataset, Prototypes
from fastcondense.data.memory import MemoryDataset
from fastcondense.metric.selection import MIN_VALIDATION_ROWS
from fastcondense.search.ordering import by_group

_FEW_ROWS = 20  # Per prototype. Below this, the training score can rise while true accuracy falls.
_VALIDATION_SHARE, _MAX_VALIDATION_ROWS = 0.2, 10_000
_RESUMED_ITERATIONS = 3
_CALIBRATION_SHARE, _CALIBRATION_MOST = 0.04, 1024


class Trained(NamedTuple):
    refined: Refined
    sharpness: float


class ValidationFit(NamedTuple):
    """A fit on most of the rows, scored on the rest."""

    prototypes: Prototypes
    accuracy: float
    refinement_helps: bool
    unseen: MemoryDataset


def train(
    rows: Dataset, counts: np.ndarray, settings: Settings, rng: np.random.Generator
) -> Trained:
    start = per_class_kmeans(rows, counts, _lloyd_iterations(settings), rng)
    if len(rows) >= _FEW_ROWS * counts.sum():
        # With that many rows for each coordinate, those trained on are as good as unseen.
        may_overfit = settings.classifier and len(rows) < _FEW_ROWS * start.points.size
        return train_from(start, rows, settings, may_overfit and not settings.batch_size)
    if len(rows) * _VALIDATION_SHARE < MIN_VALIDATION_ROWS:
        return train_from(start, rows, settings)
    trial = validation_fit(rows.sample, counts, settings, rng)
    if not trial.refinement_helps:
        settings = replace(settings, rule=None)
    sharpness = fit_sharpness(trial.unseen, trial.prototypes)
    return Trained(refine(_refiner(rows, start, settings)), sharpness)


def train_from(
    start: Prototypes, rows: Dataset, settings: Settings, withhold: bool = False
) -> Trained:
    if settings.resumed and settings.rule != "softmax":  # Only that rule would follow the rows.
        start = start.take(by_group(start.labels))
        clusters = rows.clusters(np.bincount(start.labels), _RESUMED_ITERATIONS)
        start = start._replace(points=lloyd(clusters, start.points, _RESUMED_ITERATIONS)[0])
    withhold = withhold and rows.can_withhold
    unseen = rows.sample.hold_out(_CALIBRATION_SHARE if withhold else 1, _CALIBRATION_MOST)[1]
    refined = refine(_refiner(rows, start, settings, withhold * len(unseen)))
    return Trained(refined, fit_sharpness(unseen, refined.prototypes))


def validation_fit(
    rows: MemoryDataset, counts: np.ndarray, settings: Settings, rng: np.random.Generator
) -> ValidationFit:
    seen, unseen = rows.hold_out(_VALIDATION_SHARE, _MAX_VALIDATION_ROWS)
    start = per_class_kmeans(seen, counts, _lloyd_iterations(settings), rng)
    if not len(unseen):
        return ValidationFit(start, 0.0, True, unseen)
    refined = refine(_refiner(seen, start, replace(settings, verbose=0))).prototypes
    before, after = (unseen.forces(each, COUNT).accuracy() for each in (start, refined))
    if after < before and settings.rule == "softmax":
        return ValidationFit(start, before, False, unseen)
    return ValidationFit(refined, after, True, unseen)


def _refiner(rows: Dataset, start: Prototypes, settings: Settings, withheld: int = 0) -> Refiner:
    if settings.rule == "softmax":
        return SoftmaxRefiner(rows, start, settings, withheld)
    return (PairRefiner if settings.rule == "pair" else Refiner)(rows, start, settings)


def _lloyd_iterations(settings: Settings) -> int:
    """The softmax rule soon forgets the fine detail of its start."""
    if settings.rule != "softmax":
        return 100
    return 8 if settings.on_the_data or settings.thorough else 3
