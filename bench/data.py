"""Labelled data, read from a file or generated, in raw and in scaled form."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler

Array = NDArray[Any]


class Layout(NamedTuple):
    """The size of a training split. Pixels share one unit, so they are never standardised."""

    n_rows: int
    n_features: int
    n_classes: int
    pixels: bool = False


@dataclass(frozen=True)
class Dataset:
    X: Array
    y: Array
    X_test: Array
    y_test: Array
    pixels: bool

    @cached_property
    def scaled(self) -> Dataset:
        return replace(self, X=self.scale(self.X), X_test=self.scale(self.X_test))

    def scale(self, X: Array) -> Array:
        """Return rows in this set's units as float32, standardised by the training split."""
        if not self.pixels:
            X = self._scaler.transform(X.astype(np.float64))
        return np.ascontiguousarray(X, dtype=np.float32)

    @cached_property
    def _scaler(self) -> StandardScaler:
        return StandardScaler().fit(self.X.astype(np.float64))


def read(path: Path, layout: Layout) -> Dataset:
    with np.load(path) as file:
        return Dataset(
            file["X_train"], file["y_train"], file["X_test"], file["y_test"], layout.pixels
        )


def generate(layout: Layout) -> Dataset:
    """Draw overlapping blobs, several a class, near a subspace, as measured data tends to lie."""
    n_rows, n_features, n_classes, pixels = layout
    rng = np.random.default_rng(0)
    n_total, n_blobs, rank = n_rows + n_rows // 3, 8 * n_classes, min(n_features, 12)
    blob = rng.integers(n_blobs, size=n_total)
    spread = 1.5 * n_blobs ** (1 / rank)  # keeps the blobs about equally crowded at any rank
    latent = rng.normal(scale=spread, size=(n_blobs, rank))[blob] + rng.normal(size=(n_total, rank))
    X = latent @ rng.normal(size=(rank, n_features))
    X += rng.normal(scale=0.5, size=X.shape)
    if not pixels:
        X *= 10 ** rng.uniform(-1, 2, n_features)  # a table's columns come in mixed units
    X, y = X.astype(np.float32), blob % n_classes
    return Dataset(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], pixels)


def gaussian(n_rows: int, n_features: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal((n_rows, n_features), dtype=np.float32)


def random_rows(X: Array, count: int) -> Array:
    """Pick rows without repeats: the same positions from any array of the same length."""
    return X[np.random.default_rng(0).choice(len(X), count, replace=False)]
