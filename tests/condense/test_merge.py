"""`merge`: one condensate from those of several sites."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastcondense as fc
from tests.support import accuracy, assert_same, fits, halves, mean_accuracy, tangle

X, Y, X_TEST, Y_TEST = halves(*tangle(8000))


def site(rows, labels, budget=0.05, **settings):
    return fc.Condenser(budget, random_state=0, **settings).fit(rows, labels).condensate_


@pytest.fixture(scope="module")
def sites():
    return [site(X[i::4], Y[i::4]) for i in range(4)]


@pytest.fixture(scope="module")
def bar():
    return mean_accuracy(fits(fc.PrototypeClassifier(24), X, Y, seeds=4), X_TEST, Y_TEST) - 0.03


@pytest.mark.statistical
def test_a_merge_is_nearly_as_good_as_one_fit(sites, bar):
    merged = fc.merge(sites, 24, random_state=0)
    assert accuracy(merged, X_TEST, Y_TEST) >= bar
    assert_allclose(merged.class_masses, np.bincount(Y))
    assert merged.cells.counts.sum() == len(X)
    assert_same(merged.population.columns[:2], (X.min(axis=0), X.max(axis=0)))


@pytest.mark.statistical
def test_sites_may_differ_in_classes_metric_and_float_type(bar):
    kinds = ("euclidean", "f4"), ("standardized", "f8"), ("learned", "f8")
    parts = [site(X[c == Y].astype(t), Y[c == Y], metric=m) for c, (m, t) in enumerate(kinds)]
    merged = [fc.merge(parts, 24, random_state=seed) for seed in range(4)]
    assert mean_accuracy(merged, X_TEST, Y_TEST) >= bar


def test_files_merge_as_their_condensates_do(sites):
    loaded = (fc.Condensate.from_bytes(one.to_bytes()) for one in sites)
    one, other = (fc.merge(parts, 12, random_state=0) for parts in (loaded, sites))
    assert_same((one.prototypes, *one.cells), (other.prototypes, *other.cells))


@pytest.mark.parametrize("rule", [None, "softmax"])
def test_without_a_budget_every_cell_is_kept(sites, rule):
    merged = fc.merge(sites, rule=rule, random_state=0)
    cells = np.concatenate([np.column_stack([*one.cells, one.labels]) for one in sites])
    kept = np.column_stack([*merged.cells, merged.labels])
    assert sorted(kept.tolist()) == sorted(cells.tolist())


@pytest.mark.parametrize(("budget", "count"), [(7, 7), (0.01, 40), ({0: 2, 1: 3, 2: 4}, 9)])
def test_budgets_refer_to_all_the_sites_rows(sites, budget, count):
    assert len(fc.merge(sites, budget, random_state=0)) == count


def test_min_cell_size_counts_the_sites_rows():
    parts = [site(X[i:600:2], Y[i:600:2], 30) for i in range(2)]
    merged = fc.merge(parts, 60, rule=None, min_cell_size=20, random_state=0)
    assert len(merged) <= 600 // 20


def test_whole_labels_of_any_width_stay_whole():
    parts = site(X, Y.astype(np.uint64) + 2**60), site(X, Y)
    assert fc.merge(parts, 12).classes.tolist() == [0, 1, 2, 2**60, 2**60 + 1, 2**60 + 2]


@pytest.mark.parametrize("budget", [None, 9, {0.0: 2, 0.5: 3, 1.0: 4}])
def test_fractional_classes_stay_as_they_were_saved(sites, budget):
    parts = [replace(one, labels=one.labels / 2) for one in sites]
    merged = fc.merge(parts, budget, class_weight={0.5: 2}, random_state=0)
    assert_same([merged.classes], [np.array([0, 0.5, 1])])
    assert merged.labels.dtype == np.float64


def test_names_and_text_labels_are_kept():
    frame, names = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "yy", "z"])[Y]
    merged = fc.merge([site(frame, pd.Series(names)), site(X[Y > 0], names[Y > 0])], 9)
    assert merged.feature_names == tuple("abcd")
    assert merged.classes.tolist() == ["x", "yy", "z"]


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X[:, :3], Y, "numbers of features"),
        (pd.DataFrame(X, columns=list("abed")), Y, "only the first has the feature 'c'"),
        (X, Y.astype(str), "numbers and text"),
        (X, Y > 0, "numbers and booleans"),
    ],
)
def test_sites_that_do_not_match_are_refused(rows, labels, message):
    with pytest.raises(ValueError, match=f"condensate 0 and condensate 1: .*{message}"):
        fc.merge([site(pd.DataFrame(X, columns=list("abcd")), Y, 6), site(rows, labels, 6)])


def test_named_columns_are_matched_in_any_order():
    frame = pd.DataFrame(X * [1, 10, 100, 1000], columns=list("abcd")).round({"c": 0})
    first, second = site(frame[::2], Y[::2], 30), site(frame[1::2][list("dacb")], Y[1::2], 30)
    merged = fc.merge([first, second], random_state=0)
    assert merged.feature_names == tuple("abcd")
    assert_allclose(merged.weights @ merged.cells.means / len(X), frame.mean())
    assert_allclose(merged.population.columns.highs, frame.max())
    assert merged.population.columns.integer.tolist() == [False, False, True, False]


def test_purity_after_a_merge_is_marked_as_an_estimate(sites):
    merged = fc.Condensate.from_bytes(fc.merge(sites, 9, class_prior=[1, 2, 3]).to_bytes())
    assert "estimated purity" in repr(merged)
    assert "estimated" not in repr(sites[0])
    assert merged.class_prior.tolist() == [1, 2, 3]


def test_bad_arguments_are_refused(sites):
    for wrong in ([], ["site.npz"], sites[0]):
        with pytest.raises(ValueError, match="list of one or more"):
            fc.merge(wrong)
    with pytest.raises(ValueError, match="snap"):
        fc.merge(sites, snap=True)
    with pytest.raises(ValueError, match="too few"):
        fc.merge(sites, 2)
    for name in ("n_protoypes", "classifier"):
        with pytest.raises(TypeError, match=rf"^merge\(\) got an unexpected .* '{name}'"):
            fc.merge(sites, **{name: 3})


@pytest.mark.parametrize("setting", [{"rule": "pair"}, {"min_cell_size": 5}])
def test_what_would_lose_cells_needs_a_budget(sites, setting):
    with pytest.raises(ValueError, match="give a budget"):
        fc.merge(sites, **setting)
