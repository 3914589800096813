"""The first prototypes: k-means in each class, or those that the user gives."""

from typing import Any

import numpy as np

from fastcondense.condensate import Condensate
from fastcondense.fitting.lloyd import lloyd
from fastcondense.fitting.seeding import seed
from fastcondense.inputs import as_table, float_type, reach_of
from fastcondense.kernels.seeding import distinct_rows
from fastcondense.rows.labelled import Prototypes
from fastcondense.rows.passes import Rows
from fastcondense.rows.table import Table
from fastcondense.space import Metric


def per_class_kmeans(
    rows: Rows, counts: np.ndarray, max_iter: int, rng: np.random.Generator
) -> Prototypes:
    """Up to so many centres in each class. The heaviest come first, to win ties."""
    sample = rows.sample
    found = distinct_rows(sample.X, sample.classes, counts + 1)
    distinct = np.bincount(sample.classes[found])
    kept_whole, counts = distinct <= counts, np.minimum(distinct, counts)
    labels = np.arange(rows.n_classes, dtype=np.int32).repeat(counts)
    whole = found[kept_whole[sample.classes[found]]]
    whole = whole[np.argsort(sample.classes[whole], kind="stable")]
    clusters = rows.clusters(counts, searches=max_iter)
    chosen = (
        whole if kept_whole.all() else seed(clusters.sample, sample.classes, max_iter > 20, rng)
    )
    chosen[kept_whole[labels]] = whole
    centers = lloyd(clusters, sample.X[chosen], max_iter)[0]
    masses = clusters.masses * rows.class_weights[labels]
    return Prototypes(centers, labels).take(np.argsort(-masses, kind="stable"))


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
    if reach_of(points, name="init") > float(np.finfo(float_type(table.X)).max):
        raise ValueError("init holds values beyond the range of X's type.")
    numbers = {label: number for number, label in enumerate(table.classes.tolist())}
    if unknown := set(labels) - set(numbers):
        raise ValueError(f"init has the label {unknown.pop()!r}, which has no rows in y.")
    if missing := set(numbers) - set(labels):
        raise ValueError(f"init has no prototype for the class {missing.pop()!r}.")
    points = metric.transform(points.astype(float_type(table.X), order="C"))
    return Prototypes(points, np.array([numbers[label] for label in labels], np.int32))
