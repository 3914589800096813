import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcondense.data.dataset import COUNT, Prototypes
from fastcondense.data.memory import MemoryDataset
from fastcondense.kernels import threads
from fastcondense.kernels.adam import BETA1, BETA2, Adam
from fastcondense.kernels.forces import COUNT_ONLY, PAIR, SOFTMAX, Rule
from fastcondense.kernels.jit import frozen
from fastcondense.kernels.metric_gradient import link_scatter
from fastcondense.kernels.simd import LANES
from tests import oracles
from tests.support import PRUNED, assert_same, awkward, each_awkward, each_dtype, tangle

each_width = pytest.mark.parametrize("d", [1, 5, 19])
RULE = Rule(SOFTMAX, 6, 4.0, 0.3, 0.05)


def problem(d, dtype=float, algorithm="brute"):
    """Rows and prototypes for the kernel, and the same as the oracles' arguments."""
    X, y = tangle(324, d)
    X, y, rng = frozen(X, dtype), y.astype(np.int32), np.random.default_rng(0)
    weights, class_weights = rng.uniform(0.5, 2, 301), np.array([1.0, 2.0, 0.5])
    rows = MemoryDataset(
        X[:301], weights, float(np.abs(X).max()), algorithm, y[:301], class_weights
    )
    plain = rows.X.astype(float), rows.codes, weights * class_weights[rows.codes]
    return rows, Prototypes(X[301:], y[301:]), (*plain, X[301:].astype(float), y[301:])


@each_dtype
@each_width
def test_counts(d, dtype):
    rows, prototypes, (X, y, weights, points, labels) = problem(d, dtype)
    sums, counts = rows.forces(prototypes, COUNT, True), oracles.class_counts(X, y, weights, points)
    assert_allclose(sums.counts, counts)
    assert_allclose(sums.hits[:, 1], counts[np.arange(23), labels])
    assert_allclose(sums.hits.sum(axis=1), counts.sum(axis=1))
    assert_array_equal(sums.sizes, np.bincount(oracles.assign(X, points), minlength=23))


@each_dtype
@each_width
@pytest.mark.parametrize("temperature", [0.0, 3.0])
def test_pair_forces(temperature, d, dtype):
    rows, prototypes, plain = problem(d, dtype)
    sums = rows.forces(prototypes, Rule(PAIR, 2, temperature))
    forces, loads, active = oracles.pair_forces(*plain, temperature)
    assert_allclose(sums.forces, forces, atol=1000 * np.finfo(dtype).eps)
    assert_allclose(sums.loads, loads)
    assert sums.active[0] == active > 0


@each_dtype
@each_width
@pytest.mark.parametrize(("m", "fidelity"), [(2, 0.0), (6, 0.0), (6, 0.3), (23, 1.0)])
def test_softmax_forces(m, fidelity, d, dtype):
    rows, prototypes, plain = problem(d, dtype)
    sums = rows.forces(prototypes, Rule(SOFTMAX, m, 4.0 * d, fidelity, 0.05))
    forces, active = oracles.softmax_forces(*plain, m, 4.0 * d, fidelity, 0.05)
    # The kernel leaves out links that are weaker than a thousandth.
    assert_allclose(sums.forces, forces, atol=0.01 * np.abs(forces).max())
    assert sums.active[0] == active


@pytest.mark.parametrize("algorithm", PRUNED)
def test_bits_depend_on_neither_path_nor_threads(algorithm):
    rows, prototypes, _ = problem(5)
    expected = rows.forces(prototypes, RULE, True)
    with threads.use(2):
        assert_same(problem(5, float, algorithm)[0].forces(prototypes, RULE, True), expected)


@pytest.mark.parametrize("algorithm", ["brute", *PRUNED])
@pytest.mark.parametrize("kind", [SOFTMAX, COUNT_ONLY])
def test_cached_neighbours_are_measured_anew(kind, algorithm):
    rows, prototypes, _ = problem(5, float, algorithm)
    rule, moved = RULE._replace(neighbours=23), prototypes._replace(points=prototypes.points * 0.7)
    cache = np.zeros((-(-301 // LANES), 23, LANES), np.int32)
    rows.linked_forces(prototypes, rule._replace(kind=kind), cache=cache)
    recalled = rows[64:].linked_forces(
        moved, rule._replace(cached=True), cache=cache[64 // LANES :]
    )[0]
    assert_allclose(recalled.forces, rows[64:].forces(moved, rule).forces, atol=1e-12)


@each_dtype
@each_awkward
def test_counting_leaves_the_exact_neighbours(kind, dtype):
    X, y = frozen(awkward(kind, 400, 5, dtype)), np.zeros(400, np.int32)
    rows = MemoryDataset(
        X[:360], np.ones(360), float(np.abs(X).max()), "brute", y[:360], np.ones(1)
    )
    cached = rows.linked_forces(Prototypes(X[360:], y[360:]), Rule(COUNT_ONLY, 6))[1].neighbours
    assert_array_equal(np.hstack(cached).T[:360], rows.index(40).nearest(X[360:], 6)[1])


@each_dtype
@each_width
def test_link_scatter(d, dtype):
    rows, prototypes, (X, _, weights, points, _) = problem(d, dtype)
    sums, links = rows.linked_forces(prototypes, RULE)
    targets, strengths = (np.hstack(part)[:, : len(X)] for part in links[1:])
    gaps, strengths = X - points[targets], strengths * (targets >= 0) * weights
    scatter = link_scatter(rows.X, prototypes.points, weights, links, sums.forces)
    assert_allclose(scatter, np.einsum("mn,mni,mnj->ij", strengths, gaps, gaps), atol=1e-8)


@each_width
def test_adam_step(d):
    rng = np.random.default_rng(0)
    (positions, forces, first_moments), second_moments = rng.normal(size=(3, 7, d)), rng.random(7)
    velocity = BETA1 * first_moments + (1 - BETA1) * forces
    energy = BETA2 * second_moments + (1 - BETA2) * np.square(forces).sum(axis=1)
    correction = np.sqrt(1 - BETA2**4) / (1 - BETA1**4)
    expected = positions + 0.3 * correction * velocity / (np.sqrt(energy)[:, None] + 0.01)
    adam = Adam(positions)
    adam.first_moments, adam.second_moments, adam.steps = first_moments, second_moments, 3
    adam.step(forces, 0.3, 0.01)
    assert_allclose(adam.positions, expected)
    assert_allclose(adam.first_moments, velocity)
    assert_allclose(adam.second_moments, energy)
