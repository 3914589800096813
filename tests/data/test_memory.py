"""Beyond its input, a call may hold one copy of it, 128 bytes a row, and a fixed amount."""

import tracemalloc

import numpy as np
import pytest

import fastcondense as fc
from tests.support import each_condenser, each_estimator, each_kmeans, predict

FIXED = 16 * 2**20


def table(n, d, classes=2):
    X, y = np.random.default_rng(0).random((n, d), np.float32), np.arange(n) % classes
    X[:, 0] += y / 2
    return X, y


def assert_frugal(call, X):
    call()  # Compiling and loading kernels is not counted.
    tracemalloc.start()
    try:
        call()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= X.nbytes + 128 * len(X) + FIXED


@each_estimator
def test_many_centres_make_no_table_of_all_distances(cls):
    X, y = table(20_000, 2)
    assert_frugal(lambda: predict(cls(5000, max_iter=1, random_state=0).fit(X, y), X), X)


def test_nearest_makes_no_table_of_all_distances():
    X = table(20_000, 2)[0]
    assert_frugal(lambda: fc.nearest(X, X[:5000], 2), X)


@each_estimator
def test_a_million_rows_of_float32(cls):
    X, y = table(1_000_000, 8)
    assert_frugal(lambda: cls(16, max_iter=1, random_state=0).fit(X, y), X)


@each_condenser
@pytest.mark.parametrize("classes", [2, 50])
def test_wide_rows_are_copied_once(cls, classes):
    X, y = table(100_000, 128, classes)
    assert_frugal(lambda: cls(100, metric="standardized", max_iter=1, random_state=0).fit(X, y), X)


@each_kmeans
@pytest.mark.parametrize(("order", "first_weight"), [("F", 1), ("C", 0), ("F", 0)])
def test_kmeans_copies_once(cls, order, first_weight):
    X = np.asarray(table(100_000, 128)[0], order=order)
    weights = np.append(first_weight, np.ones(len(X) - 1))
    assert_frugal(lambda: cls(8, max_iter=1, random_state=0).fit(X, None, weights), X)
