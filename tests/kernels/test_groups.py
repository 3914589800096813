import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcondense.kernels.seeding import sample_by_cost
from fastcondense.kernels.simd import LANES
from fastcondense.search.ordering import (
    by_group,
    group_sizes,
    group_weights,
    stratified_order,
    tile_order,
)

each_grouping = pytest.mark.parametrize(
    ("n", "count"), [(1, 1), (9, 9), (100, 3), (20_000, 7), (12_000, 5000)]
)


def grouping(n, count):
    """Every group has a row, and their sizes differ widely."""
    rng = np.random.default_rng(0)
    groups = np.append(np.arange(count), count * rng.random(n - count) ** 4)
    return rng.permutation(groups).astype(np.int32)


@each_grouping
def test_sizes_and_masses(n, count):
    groups, weights = grouping(n, count) - 1, np.random.default_rng(0).random(n)
    assert_array_equal(group_sizes(groups, count), np.bincount(groups + 1, None, count + 1)[1:])
    assert_allclose(
        group_weights(groups, weights, count), np.bincount(groups + 1, weights, count + 1)[1:]
    )


@each_grouping
def test_rows_by_group_and_in_tiles(n, count):
    groups = 2 * grouping(n, count)  # Every other group is empty.
    assert_array_equal(by_group(groups), np.argsort(groups, kind="stable"))
    order, bounds = tile_order(n, groups)
    for group in range(min(groups.max() + 1, 50)):
        own = np.flatnonzero(groups == group)
        expected = np.append(own, own[-1:].repeat(-len(own) % LANES))
        assert_array_equal(order[bounds[group] : bounds[group + 1]].ravel(), expected)


@each_grouping
def test_a_fair_order_spreads_every_group_evenly(n, count):
    groups = grouping(n, count)
    order, sizes = stratified_order(groups, np.random.default_rng(0)), np.bincount(groups)
    assert_array_equal(np.sort(order), np.arange(n))
    assert_array_equal(np.sort(groups[order[:count]]), np.arange(count))
    places = np.concatenate([np.arange(size) * (n / size) for size in sizes]).astype(int)
    assert_array_equal(groups[order], np.sort(groups)[np.argsort(places, kind="stable")])


def test_a_fair_order_is_any_shuffle_as_often():
    rng, groups = np.random.default_rng(0), np.zeros(4, np.int32)
    orders = [stratified_order(groups, rng) for _ in range(4800)]
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert_allclose(counts, 200, atol=60)


def test_rows_are_drawn_by_cost_and_cell():
    rng, n = np.random.default_rng(0), 40_000
    distances, weights = rng.exponential(size=(2, n))
    cells, owners = grouping(n, 6), np.array([0, 0, 0, 1, 1, 2])
    groups, quotas, chances = owners[cells], np.array([4000, 900, np.inf]), np.empty(n)
    sample_by_cost(distances, cells, weights, owners, quotas, 7, chances)

    costs = weights * distances**2
    shares = costs / np.bincount(groups, costs)[groups]
    shares += weights / np.bincount(cells, weights)[cells] / np.bincount(owners)[groups]
    expected, drawn = np.minimum(shares * quotas[groups] / 2, 1), chances > 0
    assert_allclose(chances[drawn], expected[drawn])
    assert drawn[groups == 2].all()
    assert_allclose(np.bincount(groups, drawn), np.bincount(groups, expected), rtol=0.1)
