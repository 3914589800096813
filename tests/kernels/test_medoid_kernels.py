"""The k-medoids kernels against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from fastcondense.cluster.medoids.dissimilarity import Dissimilarity
from fastcondense.cluster.medoids.swaps import Medoids
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.medoids import Swaps, choose_swaps
from fastcondense.kernels.pairwise import EUCLIDEAN, MANHATTAN, SQUARED, STORED
from fastcondense.kernels.sphere import on_sphere

NAMES = {EUCLIDEAN: "euclidean", SQUARED: "sqeuclidean", MANHATTAN: "cityblock"}


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture(params=[EUCLIDEAN, SQUARED, MANHATTAN, STORED])
def kind(request):
    return request.param


@pytest.fixture(params=[(33, 1, 1), (90, 19, 2), (301, 2, 37)], ids=str)
def case(request, kind, dtype):
    """Medoids, and the full matrix. A stored one is neither symmetric nor a metric."""
    (n, d, k), rng = request.param, np.random.default_rng(0)
    X = (rng.random((n, n)) if kind == STORED else rng.normal(size=(n, d))).astype(dtype)
    matrix = X.astype(float) if kind == STORED else cdist(X, X, NAMES[kind])
    rows = Dissimilarity(frozen(X), kind, rng.uniform(0.1, 1, n), float(abs(X).max()))
    return Medoids(rows, rng.choice(n, k, replace=False)), matrix


def loss(medoids, matrix, indices):
    return medoids.rows.weights @ matrix[:, indices].min(axis=1)


def test_distances_and_the_nearest_two(case):
    medoids, matrix = case
    table, m = matrix[:, medoids.indices], min(len(medoids), 2)
    assert_allclose(medoids.rows.distances(medoids.indices), table, rtol=1e-5)
    assert_allclose(medoids.distances[:, :m], np.sort(table)[:, :m], rtol=1e-5)
    assert_array_equal(medoids.cells[:, :m], table.argsort()[:, :m])


@pytest.mark.parametrize("step", [1, 7])
def test_scores_are_what_making_each_swap_gives(case, step):
    assert_scores_are_true(*case, step)


@pytest.mark.parametrize("kind", [EUCLIDEAN, SQUARED])
@pytest.mark.parametrize(("k", "offset"), [(33, 0), (60, 0), (33, 1e7)])
def test_sketches_of_wide_rows_change_no_score(kind, dtype, k, offset):
    """A far group of rows leaves sketches too few digits to tell its members apart."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(250, 4)) @ rng.normal(size=(4, 70)) + rng.normal(0, 0.1, (250, 70))
    X[::3, 0] += offset
    X = frozen(X, dtype)
    rows = Dissimilarity(X, kind, rng.uniform(0.1, 1, 250), float(abs(X).max()))
    assert 0 < rows.geometry(projected=True).projections.shape[1] < 70
    assert_scores_are_true(Medoids(rows, np.arange(k)), cdist(X, X, NAMES[kind]), 1)


def assert_scores_are_true(medoids, matrix, step):
    candidates = np.setdiff1d(np.arange(0, len(matrix), step), medoids.indices)
    swaps, now = medoids.best_swaps(candidates), loss(medoids, matrix, medoids.indices)
    assert_array_equal(np.sort(swaps.rows), candidates)
    for row, change, replaced, gain in zip(*swaps, strict=True):
        larger = np.append(medoids.indices, row)
        after = [loss(medoids, matrix, np.delete(larger, cell)) for cell in range(len(medoids))]
        expected = [min(after), after[replaced], loss(medoids, matrix, larger)]
        assert_allclose([now + change, now + change, now - gain], expected, rtol=1e-5)


@pytest.mark.parametrize("d", [1, 16, 37])
def test_squared_distances_on_the_sphere_are_cosine_distances(d, dtype):
    X = np.random.default_rng(0).normal(size=(9, d)).astype(dtype)
    expected = cdist(X, X, "cosine")
    expected[0, 1:] = expected[1:, 0] = 1
    X[:3] *= np.array([[0], [np.finfo(dtype).max / 8], [np.finfo(dtype).tiny * 2**10]], dtype)
    rows = on_sphere(X, dtype)
    assert rows.dtype == dtype
    assert_allclose(cdist(rows, rows, "sqeuclidean"), expected, atol=1e-6)


def test_removals(case):
    medoids, matrix = case
    if len(medoids) > 1:
        after = [loss(medoids, matrix, np.delete(medoids.indices, m)) for m in range(len(medoids))]
        assert_allclose(medoids.loss + medoids.removals(), after, rtol=1e-5)


def test_costs_as_medoid_are_sums_within_cells(case):
    medoids, matrix = case
    together = medoids.labels[:, None] == medoids.labels
    assert_allclose(medoids.costs_as_medoid(), medoids.rows.weights @ (matrix * together), 1e-5)


def test_swaps_made_together_keep_to_cells_of_their_own():
    medoids = np.arange(6)
    cells = np.array([[m, m ^ 1] for m in medoids] + [[0, 1], [0, 1], [2, 3]], np.int32)
    swaps = Swaps(np.array([6, 7, 8]), -np.ones(3), np.array([0, 0, 0], np.int32), np.full(3, 5.0))
    removals = np.array([1.0, 9, 9, 9, 4, 9])
    chosen = choose_swaps(swaps, np.arange(3), cells, medoids, removals)
    assert chosen.tolist() == [[0, 6], [4, 8]]
