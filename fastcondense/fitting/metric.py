"""Find the metric: scale the columns, then reduce them or learn a map."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from fastcondense.fitting.budgets import split_total
from fastcondense.fitting.descent import RATE, Descent, typical_margin
from fastcondense.fitting.scaling import best_scaling, standardized
from fastcondense.fitting.scoring import accuracy
from fastcondense.fitting.settings import Settings
from fastcondense.fitting.start import per_class_kmeans
from fastcondense.kernels.adam import MEMORY, MOMENTUM
from fastcondense.kernels.forces import row_forces
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.linear import multiply, orthonormalize, principal_components
from fastcondense.rows.labelled import LabelledRows, Prototypes
from fastcondense.rows.moments import cell_moments
from fastcondense.space import Metric

_WIDEST = 64  # Wider data is reduced to so many directions before a map is learned.
_SAMPLE, _PCA_SAMPLE, _BATCH = 24_000, 4096, 1024
_PROTOTYPES, _ROWS_A_PROTOTYPE = 256, 20
_STEPS, _MAP_RATE, _TEMPERATURE = 64, 0.12, 0.5
_COLUMN_EMPHASIS = 8  # Weighing columns has few unknowns, so it may go faster than mixing them.
_SHRINK = 0.005
_WORTH = 0.0


def find_metric(
    rows: LabelledRows, budget: int, settings: Settings, rng: np.random.Generator
) -> Metric:
    """`budget` is about how many prototypes there will be."""
    if settings.metric == "euclidean":
        metric = Metric.euclidean(rows.X.shape[1])
    else:
        metric = standardized(rows) if settings.metric == "standardized" else best_scaling(rows)
    learns = settings.metric == "learned" or (settings.metric == "auto" and settings.classifier)
    count = min(settings.n_components or rows.X.shape[1], rows.X.shape[1])
    if not learns and count == rows.X.shape[1]:
        return metric
    sample = rows[: max(_SAMPLE, _ROWS_A_PROTOTYPE * rows.n_classes)]
    sample = sample.with_points(metric.transform(sample.X))
    plain = metric if count == rows.X.shape[1] else metric.then(_components(sample, count))
    if not learns or rows.n_classes == 1:
        return plain

    trial = settings.metric == "auto"
    known, unknown = sample.hold_out(0.15 * trial, len(sample))
    total = min(budget, _PROTOTYPES, len(known) // _ROWS_A_PROTOTYPE)
    counts = split_total(max(total, rows.n_classes), known)
    matrix, prototypes = _learn(known, counts, settings.n_components, rng)
    if trial:
        if not len(unknown):
            return plain
        learned = accuracy(unknown.with_points(multiply(unknown.X, matrix)).tally(prototypes))
        rival = rows[: len(sample)].with_points(plain.transform(rows.X[: len(sample)]))
        prototypes = _descend(rival[: len(known)], counts, rng, map_rate=0)[1]
        DEBUG.append((metric.name, round(100*learned,2), round(100*accuracy(rival[len(known) :].tally(prototypes)),2)))
        if learned <= accuracy(rival[len(known) :].tally(prototypes)) + _WORTH:
            return plain
    return metric.then(matrix, "learned")

DEBUG=[]

def _components(rows: LabelledRows, count: int) -> np.ndarray:
    head = rows.X[:_PCA_SAMPLE].astype(np.float64)
    head -= head.mean(axis=0)
    return principal_components(frozen(head / (np.abs(head).max() or 1), rows.X.dtype), count).astype(np.float64)


def _learn(
    rows: LabelledRows, counts: np.ndarray, n_components: int | None, rng: np.random.Generator
) -> tuple[np.ndarray, Prototypes]:
    """A map for these rows, and the prototypes that it was learned with, mapped."""
    matrix, width = np.eye(rows.X.shape[1]) if rows.X.shape[1] <= _WIDEST else None, max(_WIDEST, n_components or 0)
    if matrix is None:
        matrix = _telling_directions(rows, min(width, rows.X.shape[1]))
    mapped = rows.with_points(multiply(rows.X, matrix))
    learned, prototypes = _descend(mapped, counts, rng, _MAP_RATE)
    matrix = multiply(learned, matrix.T)
    if n_components and n_components < len(matrix):
        mapped = rows.with_points(multiply(rows.X, matrix))
        matrix = multiply(_telling_directions(mapped, n_components), matrix.T)
        learned, prototypes = _descend(rows.with_points(multiply(rows.X, matrix)), counts, rng, _MAP_RATE)
        matrix = multiply(learned, matrix.T)
    return matrix, prototypes


def _telling_directions(rows: LabelledRows, count: int) -> np.ndarray:
    """Those along which the class means differ, which may have little variance; then the widest."""
    means = cell_moments(rows.X, rows.weights, rows.classes, rows.X[: rows.n_classes])[1]
    between = principal_components(means - means.mean(axis=0), min(rows.n_classes - 1, -(-count // 2)))
    directions = np.concatenate([between, _components(rows, count)])
    orthonormalize(directions)
    return directions[np.argsort(~directions.any(axis=1), kind="stable")[:count]]


def _descend(
    rows: LabelledRows, counts: np.ndarray, rng: np.random.Generator, map_rate: float
) -> tuple[np.ndarray, Prototypes]:
    """Move prototypes and a square map together, down the softmax rule's own gradient."""
    start, d = per_class_kmeans(rows, counts, 3, rng), rows.X.shape[1]
    head, matrix = rows[:2048], np.eye(d)
    if not (margin := typical_margin(head, start)):
        return matrix, start
    descent = Descent(rows, start, margin)
    residuals = (head.X - start.points[head.index(1).assign(start.points)]).T.astype(np.float64, order="C")
    spread = multiply(residuals, residuals)
    size = np.trace(spread)
    if not size:
        return matrix, start
    velocity, energy = np.zeros((d, d)), 0.0
    batches = rows.batches(min(_BATCH, max(len(rows) // 4, 256)), len(start.labels), 1)
    for t, batch in zip(range(_STEPS), cycle(batches)):
        left = 1 - t / _STEPS
        if map_rate:
            batch = batch.with_points(multiply(batch.X, matrix))
        points = descent.positions.copy()
        sums, links = descent.step(batch, RATE * left, _TEMPERATURE * margin, 0.0)
        if not map_rate:
            continue
        weights = batch.weights * descent.class_weights[batch.classes]
        reactions = row_forces(batch.X, frozen(points, batch.X.dtype), weights, links)
        gradient = multiply(reactions.T, batch.X.T) - multiply(sums.forces.T, points.T)
        gradient = (gradient + gradient.T) / 2 - spread * (np.trace(gradient) / size)
        gradient[np.diag_indices(d)] *= 1 + _COLUMN_EMPHASIS
        velocity = MOMENTUM * velocity + (1 - MOMENTUM) * gradient
        energy = MEMORY * energy + (1 - MEMORY) * np.square(gradient).sum() / d
        if not energy:
            continue
        gram = multiply(matrix, matrix)
        change = np.eye(d) - map_rate * left * descent.warm_up() / np.sqrt(energy) * velocity
        change -= _SHRINK * left * (gram * d / np.trace(gram) - np.eye(d))
        spread = multiply(change, multiply(change, spread))
        shrink = size / np.trace(spread)
        spread, change = spread * shrink, change * np.sqrt(shrink)
        matrix, descent.positions = multiply(change, matrix.T), multiply(descent.positions, change)
    return matrix, descent.prototypes()
