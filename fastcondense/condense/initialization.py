"""The first prototypes: k-means in each class, or those that the user gives."""

from typing import Any

import numpy as np

from fastcondense.cluster.lloyd import lloyd
from fastcondense.cluster.seeding import seed
from fastcondense.data.dataset import Rows
from fastcondense.data.memory import MemoryDataset, Prototypes
from fastcondense.data.table import Table
from fastcondense.inputs import as_table, float_type, max_abs_of
from fastcondense.kernels.seeding import distinct_rows
from fastcondense.model.condensate import Condensate
from fastcondense.search.metric import Metric
from fastcondense.search.ordering import bounds_of, by_group

_BRIEF, _POLISH = 20, 1  # Lloyd's iterations.
_ROWS_PER_CENTER = 128


def per_class_kmeans(
    rows: Rows, counts: np.ndarray, max_iter: int, rng: np.random.Generator
) -> Prototypes:
    """Up to so many centres in each class. The heaviest come first, to win ties.

    A brief run on very many rows goes most of the way on a few of them.
    """
    sample = rows.sample
    found = distinct_rows(sample.X, sample.classes, counts + 1)
    distinct = np.bincount(sample.classes[found])
    kept_whole, counts = distinct <= counts, np.minimum(distinct, counts)
    labels = np.arange(rows.n_classes, dtype=np.int32).repeat(counts)
    whole = found[kept_whole[sample.classes[found]]]
    whole = whole[np.argsort(sample.classes[whole], kind="stable")]
    thorough, few = max_iter > _BRIEF, _enough_rows(sample, counts)
    full_passes = max_iter if thorough or 3 * few.sum() > len(rows) else _POLISH
    clusters, chosen = rows.clusters(counts, searches=full_passes), whole
    if not kept_whole.all():
        chosen = seed(clusters.sample, sample.classes, thorough, rng)
        chosen[kept_whole[labels]] = whole
    centers = sample.X[chosen]
    if full_passes < max_iter:
        # The seeds join the few, or one in a small, far cluster would be left without a row.
        part = sample[np.union1d(_first_of_each_class(sample, few), chosen)]
        centers = lloyd(part.clusters(counts, max_iter), centers, max_iter)[0]
    centers = lloyd(clusters, centers, full_passes)[0]
    weight_sums = clusters.weight_sums * rows.class_weights[labels]
    return Prototypes(centers, labels).take(np.argsort(-weight_sums, kind="stable"))


def _enough_rows(rows: MemoryDataset, counts: np.ndarray) -> np.ndarray:
    """By class, to place so many centres roughly. The more uneven the weights, the more."""
    weights = rows.weights[: _ROWS_PER_CENTER * counts.sum()]
    unevenness = np.square(weights / weights.mean()).mean()
    return np.minimum(_ROWS_PER_CENTER * unevenness * counts, rows.class_sizes()).astype(np.intp)


def _first_of_each_class(rows: MemoryDataset, counts: np.ndarray) -> np.ndarray:
    """A random sample, as the rows are shuffled."""
    skipped = bounds_of(rows.class_sizes() - counts)[:-1]
    return by_group(rows.classes)[np.arange(counts.sum()) + skipped.repeat(counts)]


def checked_init(init: Any, features: int) -> tuple[np.ndarray, list[Any]]:
    """The points and labels of a condensate, or of a pair of them."""
    if isinstance(init, Condensate):
        init = init.prototypes, init.labels
    if not (isinstance(init, tuple | list) and len(init) == 2):
        raise ValueError("init must be None, a Condensate or a pair (prototypes, labels).")
    points, labels = as_table(init[0], "init"), np.asarray(init[1]).ravel().tolist()
    if points.shape != (len(labels), features):
        raise ValueError(
            f"init has prototypes of shape {points.shape}, but {len(labels)} labels; "
            f"X has {features} features."
        )
    return points, labels


def given_start(init: Any, table: Table, metric: Metric) -> Prototypes:
    """The user's prototypes, in the metric's coordinates."""
    points, labels = checked_init(init, table.X.shape[1])
    if max_abs_of(points, name="init") > float(np.finfo(float_type(table.X)).max):
        raise ValueError("init holds values beyond the range of X's type.")
    codes = {label: number for number, label in enumerate(table.classes.tolist())}
    if unknown := set(labels) - set(codes):
        raise ValueError(f"init has the label {unknown.pop()!r}, which has no rows in y.")
    if missing := set(codes) - set(labels):
        raise ValueError(f"init has no prototype for the class {missing.pop()!r}.")
    points = metric.transform(points.astype(float_type(table.X), order="C"))
    return Prototypes(points, np.array([codes[label] for label in labels], np.int32))
