"""Every method beside its peer, on inputs that vary one thing at a time."""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sklearn.cluster
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import fastcondense as fc

from . import peers
from .data import Array
from .inputs import Inputs
from .tables import SPEEDUP, Table, in_unit
from .timing import race

Call = Callable[[], Any]


class Case(NamedTuple):
    rows: int = 20_000
    features: int = 12
    classes: int = 5
    prototypes: int = 100
    form: str = "float32"
    threads: int | None = None


CASES = {
    "base": Case(),
    "100 rows": Case(rows=100, prototypes=10),
    "2,000 rows": Case(rows=2000),
    "1M rows": Case(rows=10**6),
    "10M rows": Case(rows=10**7, features=3, classes=2, prototypes=16),
    "1 feature": Case(features=1),
    "100 features": Case(features=100),
    "2,000 features": Case(rows=5000, features=2000),
    "2 classes, 2 prototypes": Case(classes=2, prototypes=2),
    "1,000 classes": Case(classes=1000, prototypes=2000),
    "20,000 prototypes": Case(rows=40_000, features=4, classes=20, prototypes=20_000),
    **{form: Case(form=form) for form in ("float64", "uint8", "F-order", "DataFrame")},
    **{form: Case(form=form) for form in ("weights", "text labels", "duplicates")},
    "1 thread": Case(threads=1),
}
_LARGEST_TRANSFORM = 10**8  # Values.
_LARGEST_SEEDING = 10**8  # Rows times centres, beyond which scikit-learn's seeding takes minutes.


def wide(inputs: Inputs) -> Iterator[Table]:
    table = Table("speed-up over each method's peer")
    for name, case in CASES.items():
        print(f"{name} ...", file=sys.stderr)
        with threadpool_limits(case.threads), warnings.catch_warnings(action="ignore"):
            races = {
                method: race({"ours": ours, "peer": peer}).seconds
                for method, ours, peer in contests(case)
            }
        table.add(name, in_unit(SPEEDUP, {m: s["peer"] / s["ours"] for m, s in races.items()}))
    yield table


def contests(case: Case) -> Iterator[tuple[str, Call, Call]]:
    """Each method, our call and the peer's. Later ones use what earlier ones have fitted."""
    X, y, weights = draw(case)
    k, options = case.prototypes, {"random_state": 0, "n_jobs": case.threads}
    centroids = peers.condense(X, y, k, seed=0)["ClusterCentroids"]
    condenser, classifier = fc.Condenser(k, **options), fc.PrototypeClassifier(k, **options)
    yield "Condenser", partial(condenser.fit_resample, X, y, weights), centroids
    yield "classifier fit", partial(classifier.fit, X, y, weights), centroids

    condensate = classifier.condensate_
    neighbours = KNeighborsClassifier(1, n_jobs=case.threads or -1)
    neighbours.fit(condensate.prototypes, condensate.labels)
    yield "predict", partial(classifier.predict, X), partial(neighbours.predict, X)
    yield (
        "predict_proba",
        partial(classifier.predict_proba, X),
        partial(neighbours.predict_proba, X),
    )

    rows = np.ascontiguousarray(X, np.float32)
    centers = rows[:k]
    searches = peers.search(rows, centers)
    peer = "pykdtree" if case.features <= 4 and "pykdtree" in searches else "scikit-learn"
    yield "nearest", partial(fc.nearest, rows, centers, 2, n_jobs=case.threads), searches[peer]

    start = {} if case.rows * k <= _LARGEST_SEEDING else {"init": centers, "n_init": 1}
    for name in ("MiniBatchKMeans", "KMeans"):
        ours = getattr(fc, name)(k, **options, **start)
        theirs = getattr(sklearn.cluster, name)(k, random_state=0, **start)
        yield name, partial(ours.fit, X, None, weights), partial(theirs.fit, X, None, weights)
    for method in ("predict", "score", "transform"):
        if method != "transform" or case.rows * k <= _LARGEST_TRANSFORM:
            calls = (partial(getattr(model, method), X) for model in (ours, theirs))
            yield f"KMeans {method}", next(calls), next(calls)


def draw(case: Case) -> tuple[Any, Array, Array | None]:
    """Overlapping blobs with correlated features, three to a class."""
    rng, (n, d) = np.random.default_rng(1), case[:2]
    latent = min(d, 20)
    blobs = np.arange(n) % (3 * case.classes)
    X = 1.5 * rng.standard_normal((3 * case.classes, latent), np.float32)[blobs]
    X += rng.standard_normal((n, latent), np.float32)
    if d > latent:
        X = X @ rng.standard_normal((latent, d), np.float32) + rng.standard_normal(
            (n, d), np.float32
        )
    y, form = blobs % case.classes, case.form
    if form == "duplicates":
        X, y = (array[np.arange(n) % (n // 20)] for array in (X, y))
    elif form == "text labels":
        y = np.char.add("class ", y.astype(str)).astype(object)
    elif form == "DataFrame":
        import pandas as pd

        X = pd.DataFrame(X).add_prefix("x")
    elif form == "uint8":
        X = np.clip(128 + 16 * X, 0, 255).astype(np.uint8)
    elif form in ("float64", "F-order"):
        X = X.astype(np.float64) if form == "float64" else np.asfortranarray(X)
    return X, y, rng.exponential(size=n) if form == "weights" else None
