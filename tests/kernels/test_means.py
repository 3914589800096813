import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcondense.data.moments import column_moments
from fastcondense.kernels import threads
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.means import add_moments, empty_cells, move_rows
from tests.support import awkward, each_dtype

each_shape = pytest.mark.parametrize(("n", "d"), [(47, 1), (64, 4), (7001, 11)])


@each_dtype
@each_shape
def test_move_rows(n, d, dtype):
    rng, X = np.random.default_rng(0), frozen(awkward("gaussian", n, d, dtype))
    weights, old = frozen(rng.uniform(0.5, 2, n)), np.full(n, -1, np.int32)
    sums, means = empty_cells(X[:4]), X[:4].copy()
    for _ in range(3):
        new = rng.integers(3, size=n, dtype=np.int32)
        with threads.use(2):
            move_rows(X, weights, old, new, sums, means)
        expected = [np.average(X[new == j], 0, weights[new == j]) for j in range(3)]
        assert_allclose(means, [*expected, X[3]], atol=100 * np.finfo(dtype).eps)
        assert_allclose(sums.weight_sums, np.bincount(new, weights, 4))
        assert_array_equal(sums.sizes, np.bincount(new, minlength=4))
        old = new


@each_dtype
@each_shape
def test_add_moments(n, d, dtype):
    rng, X = np.random.default_rng(0), frozen(awkward("gaussian", n, d, dtype))
    weights, cells = frozen(rng.random(n)), rng.integers(-1, 3, n, dtype=np.int32)
    anchors, moments = rng.normal(size=(3, d)), np.ones((3, 2, d))
    with threads.use(2):
        add_moments(X, weights, cells, anchors, moments)
    for j in range(3):
        own, gaps = weights * (cells == j), X - anchors[j]
        assert_allclose(moments[j], [1 + own @ gaps, 1 + own @ gaps**2])


@each_dtype
def test_column_moments_far_from_the_origin_and_of_constants(dtype):
    X = awkward("constant columns", 3000, 4, dtype) + dtype(1e4)
    mean, variance = column_moments(X, np.ones(len(X)))
    assert_allclose(mean, X.mean(axis=0, dtype=float))
    assert_allclose(variance[::2], X[:, ::2].var(axis=0, dtype=float))
    assert not variance[1::2].any()
