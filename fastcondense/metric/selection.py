"""Find the metric: scale the columns, then reduce them or learn a map."""

import numpy as np

from fastcondense.cluster.allocation import split_total
from fastcondense.cluster.per_class import per_class_kmeans
from fastcondense.data.dataset import COUNT, Prototypes
from fastcondense.data.memory import MemoryDataset
from fastcondense.data.moments import cell_moments
from fastcondense.kernels.linear import multiply
from fastcondense.metric.learning import learn_map
from fastcondense.metric.scaling import best_scaling, standardized
from fastcondense.search.linalg import orthonormal, principal_components, solve_covariance
from fastcondense.search.metric import Metric

MIN_VALIDATION_ROWS = 32  # Fewer cannot tell two fits apart.

_WIDEST = 64  # Wider data is reduced to so many directions before a map is learned.
_SAMPLE_LEAST, _SAMPLE_MOST, _SAMPLE_VALUES = 4096, 24_000, 2**23
_PROTOTYPES, _ROWS_PER_PROTOTYPE = 256, 20
_HELD_OUT, _LLOYD_ITERATIONS = 0.15, 3
_FEW_ERRORS, _LOW_ERROR_RATE = 4, 0.005  # With fewer errors than both, there is nothing to learn.
_MIN_SIGNAL = 0.25  # Variance between classes, over that within.


def find_metric(
    rows: MemoryDataset,
    name: str,
    n_components: int | None,
    may_learn: bool,
    budget: int,
    rng: np.random.Generator,
) -> Metric:
    """`budget` is about how many prototypes there will be. "auto" tries a map if it `may_learn`."""
    d = rows.X.shape[1]
    if name == "euclidean":
        scaling = Metric.euclidean(d)
    else:
        scaling = standardized(rows) if name == "standardized" else best_scaling(rows)
    on_trial = (
        may_learn and name == "auto" and d > 1 and len(rows) * _HELD_OUT >= MIN_VALIDATION_ROWS
    )
    learns = (name == "learned" or on_trial) and rows.n_classes > 1
    count = min(n_components or d, d)
    if not learns and count == d:
        return scaling

    size = max(min(_SAMPLE_MOST, _SAMPLE_VALUES // d), _SAMPLE_LEAST, 4 * rows.n_classes)
    sample = rows[:size].with_points(scaling.transform(rows.X[:size]))
    reduction = principal_components(sample.X, count) if count < d else None
    plain = scaling if reduction is None else scaling.then(reduction)
    training, validation = sample.hold_out(_HELD_OUT * on_trial, len(sample))
    if not learns or (on_trial and not len(validation)):
        return plain

    total = min(budget, _PROTOTYPES, len(training) // _ROWS_PER_PROTOTYPE)
    counts = split_total(max(total, rows.n_classes), training)
    if not on_trial:
        return scaling.then(_learn(training, counts, n_components, rng)[0], "learned")

    baseline = per_class_kmeans(_mapped(training, reduction), counts, _LLOYD_ITERATIONS, rng)
    errors = 1 - _mapped(validation, reduction).forces(baseline, COUNT).accuracy()
    if errors < min(_FEW_ERRORS / len(validation), _LOW_ERROR_RATE):
        return plain
    start = baseline if reduction is None else None
    matrix, learned = _learn(training, counts, n_components, rng, start)
    # So brief a fit does not show all that the map is worth, so only a clear loss counts.
    allowed = errors + 2 * np.sqrt(errors * (1 - errors) / len(validation))
    kept = 1 - _mapped(validation, matrix).forces(learned, COUNT).accuracy() < allowed
    return scaling.then(matrix, "learned") if kept else plain


def _learn(
    rows: MemoryDataset,
    counts: np.ndarray,
    n_components: int | None,
    rng: np.random.Generator,
    start: Prototypes | None = None,
) -> tuple[np.ndarray, Prototypes]:
    """A map for these rows, and the prototypes that it was learned with.

    A low-rank map is learned twice: first wide, to find which directions to keep. `start` saves
    a k-means, if it is in the coordinates that are learned in.
    """
    d, wanted = rows.X.shape[1], n_components or _WIDEST
    matrix = None
    for width in sorted({min(d, max(wanted, _WIDEST)), min(d, wanted)}, reverse=True):
        if width < d:
            matrix = _after(matrix, _discriminative_directions(_mapped(rows, matrix), width))
        mapped = _mapped(rows, matrix)
        if width < d or start is None:
            start = per_class_kmeans(mapped, counts, _LLOYD_ITERATIONS, rng)
        learned, prototypes = learn_map(mapped, start)
        matrix = _after(matrix, learned)
    assert matrix is not None
    return matrix, prototypes


def _mapped(rows: MemoryDataset, matrix: np.ndarray | None) -> MemoryDataset:
    return rows if matrix is None else rows.with_points(multiply(rows.X, matrix))


def _after(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    return second if first is None else multiply(second, first.T)


def _discriminative_directions(rows: MemoryDataset, count: int) -> np.ndarray:
    """The widest directions, and before them any that separate classes though they vary little."""
    sizes, means, _ = cell_moments(rows.X, rows.weights, rows.codes, rows.X[: rows.n_classes])
    between = principal_components(means, min(rows.n_classes - 1, max(count // 4, 2), count))
    residuals = rows.X - means.astype(rows.X.dtype)[rows.codes]
    discriminants = solve_covariance(residuals, between)
    widest = principal_components(rows.X, count)
    if count >= _WIDEST:  # There is room for most of the signal, so only what is left out counts.
        outside = orthonormal(np.concatenate([widest, discriminants]))[count:]
        signal = sizes @ np.square(multiply(means - sizes @ means / sizes.sum(), outside))
        noise = np.square(multiply(residuals, outside)).mean(axis=0) * sizes.sum()
        separating = discriminants[: len(outside)][signal > _MIN_SIGNAL * noise]
        discriminants = np.concatenate([separating, between])
    return orthonormal(np.concatenate([discriminants, widest])[:count])
