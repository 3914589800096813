import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from fastcondense.kernels import linear, threads
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.vectors import max_abs_value
from fastcondense.search.linalg import principal_components
from fastcondense.search.neighbors import all_distances
from tests import oracles
from tests.support import awkward, each_awkward, each_dtype

each_shape = pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (17, 9, 5), (2001, 35, 33)])


@each_dtype
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1, 1, 1), (17, 9, 5), (2001, 35, 33), (3, 400, 301), (140, 200, 70), (4, 0, 2)],
)
def test_multiply(n, d, k, dtype):
    X, matrix = np.split(np.random.default_rng(0).normal(size=(n + k, d)).astype(dtype), [n])
    with threads.use(2):
        product = linear.multiply(X, matrix)
    assert product.dtype == dtype
    expected = X.astype(float) @ matrix.T
    assert_allclose(product, expected, atol=500 * np.finfo(dtype).eps)


@each_dtype
@pytest.mark.parametrize(("n", "d"), [(0, 2), (1, 1), (1001, 3), (25_001, 7), (301, 300)])
def test_rescale(n, d, dtype):
    rng = np.random.default_rng(0)
    X, (offset, scale) = rng.normal(size=(n, d)).astype(dtype), rng.random((2, d), dtype)
    out = np.empty_like(X)
    with threads.use(2):
        linear.rescale(frozen(X), np.tile(offset, 5), np.tile(scale, 5), 0.75, out)
    assert_equal(out, np.clip((X - offset) * scale, -0.75, 0.75))


@each_dtype
@pytest.mark.parametrize("d", [3, 40])
def test_principal_components(d, dtype):
    X = (awkward("gaussian", 500, d, float) * 0.8 ** np.arange(d)[::-1] + 50).astype(dtype)
    expected = np.linalg.svd(X - X.mean(axis=0, dtype=float), full_matrices=False)[2][:3]
    assert_allclose(np.abs(principal_components(X, 3) @ expected.T), np.eye(3), atol=1e-3)


@each_dtype
@each_awkward
@each_shape
def test_all_distances(n, d, k, kind, dtype):
    X = awkward(kind, n + k + 40, d, dtype)
    with threads.use(2):
        distances = all_distances(X[:n], X[-k:], float(np.abs(X).max()))
    assert distances.dtype == dtype
    expected = np.sqrt(oracles.squared_distances(X[:n], X[-k:]))
    assert_allclose(distances, expected, 16 * np.finfo(dtype).eps)


@each_dtype
@pytest.mark.parametrize("n", [1, 16, 17, 70_001])
@pytest.mark.parametrize("value", [-9.0, np.nan, -np.inf])
def test_magnitude_sees_every_place(value, n, dtype):
    for place in (0, n // 2, n - 1):
        values = np.ones(n, dtype)
        values[place] = value
        with threads.use(2):
            peak = max_abs_value(frozen(values))
        assert_equal(peak if np.isfinite(peak) else None, 9 if value == -9 else None)
