"""The sampling kernel against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri
from scipy.stats import kstest

from fastcondense.data.cells import Cells
from fastcondense.data.statistics import Columns, ColumnStatistics
from fastcondense.kernels.drawing import normal_quantiles
from fastcondense.model.mixture import mixture_of
from fastcondense.model.sampling import draw, draw_from


def normals(seed, count):
    """SplitMix64 from a state of `seed` steps, through the exact quantile function."""
    bits = (np.uint64(seed) + np.arange(count, dtype=np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    tails = ndtri((bits >> np.uint64(33) | np.uint64(1)) / 2**32)
    return np.where(bits >> np.uint64(32) & np.uint64(1), tails, -tails)


def unit_mixture(numbers, d):
    k, no = len(numbers), np.zeros(d, bool)
    cells = Cells(np.ones(k, int), np.ones(k), np.zeros((k, d)), np.ones((k, d)))
    columns = Columns(np.full(d, -9.0), np.full(d, 9.0), no, no)
    return mixture_of(cells, ColumnStatistics(columns, np.zeros((k, 1, d), np.float16)), numbers)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("d", "rank"), [(1, 1), (5, 2), (16, 16), (37, 7)])
def test_rows_are_what_numpy_makes_of_the_same_bits(d, rank, dtype):
    rng, n, numbers = np.random.default_rng(0), 101, np.array([1, 0, 2, 1])
    means = rng.uniform(-2, 3, (4, d))
    variances = rng.uniform(0, 0.5, (4, d)) * (means + 2) * (3 - means)
    loadings = (rng.uniform(-1, 1, (3, rank, d)) / np.sqrt(rank)).astype(np.float16)
    integer, binary = np.arange(d) % 3 == 1, np.arange(d) % 4 == 2
    population = ColumnStatistics(
        Columns(np.full(d, -2.0), np.full(d, 3.0), integer, binary), loadings
    )
    cells, sources = Cells(np.ones(4, int), np.ones(4), means, variances), rng.integers(4, size=n)
    mixture = mixture_of(cells, population, numbers)
    rows = draw_from(mixture, sources, dtype, np.random.default_rng(1))

    seed = np.random.default_rng(1).integers(2**62)
    factors, noise = np.split(normals(seed, n * (rank + d)).reshape(n, -1), [rank], axis=1)
    shared = loadings[numbers[sources]].astype(float)
    scores = np.einsum("if,ifj->ij", factors, shared) + noise * np.sqrt(1 - (shared**2).sum(1))
    values = mixture.centers[sources] + scores * mixture.widths[sources]
    values = np.where(integer, values.round(), values).clip(-2, 3)
    two_valued = np.where(scores > -ndtri((means[sources] + 2) / 5), 3, -2)
    assert rows.dtype == dtype
    assert_allclose(rows, np.where(binary, two_valued, values), atol=2e-4)


def test_quantiles_reach_six_deviations():
    assert_allclose(normal_quantiles()[[0, -2]], [ndtri(2.0**-32), 0], atol=1e-6)


def test_noise_is_normal_and_independent_across_columns_and_rows():
    sources, rng = np.zeros(200_000, np.intp), np.random.default_rng(0)
    rows = draw_from(unit_mixture([0], 4), sources, np.float64, rng)
    assert kstest(rows.ravel(), "norm").pvalue > 0.01
    for power in (1, 2):
        neighbours = np.hstack([rows[1:], rows[:-1]]) ** power
        assert_allclose(np.corrcoef(neighbours.T), np.eye(8), atol=0.01)


def test_each_cell_is_drawn_within_one_of_its_due_and_each_class_exactly():
    rng, numbers = np.random.default_rng(0), np.arange(30) % 5
    for _ in range(200):
        weights = rng.lognormal(0, 5, 30) * ((rng.random(30) < 0.7) | (np.arange(30) < 5))
        counts = rng.integers(1, 200, 5)
        sources = draw(unit_mixture(numbers, 1), weights, counts, np.float32, rng)[1]
        dues = weights * (counts / np.bincount(numbers, weights))[numbers]
        assert np.bincount(numbers[sources]).tolist() == counts.tolist()
        assert np.abs(np.bincount(sources, minlength=30) - dues).max() < 1
        assert weights[sources].all()
