"""Inputs that vary one thing at a time."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..data import Array

# Each method, our call and the peer's. Later ones use what earlier ones have fitted.
Contests = Iterator[tuple[str, Callable[[], Any], Callable[[], Any]]]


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


def draw(case: Case) -> tuple[Any, Array, Array | None]:
    """Overlapping blobs with correlated features, three to a class."""
    rng, (n, d) = np.random.default_rng(1), case[:2]
    latent = min(d, 20)
    blobs = np.arange(n) % (3 * case.classes)
    X = 1.5 * rng.standard_normal((3 * case.classes, latent), np.float32)[blobs]
    X += rng.standard_normal((n, latent), np.float32)
    if d > latent:
        X = X @ rng.standard_normal((latent, d), np.float32)
        X += rng.standard_normal((n, d), np.float32)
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
