"""Real rows as a training set."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array
from scipy.spatial.distance import cdist
from sklearn.naive_bayes import GaussianNB

import fastcondense as fc
from tests.support import awkward, each_awkward

X = np.random.default_rng(0).standard_normal((4000, 3))
Y = np.digitize(np.random.default_rng(1).permutation(4000), [3200, 3980])  # 3200, 780 and 20 rows.
each_output = pytest.mark.parametrize(
    "output", [{}, {"resample": "prototypes"}, {"snap": True}], ids=str
)


def chosen(budget, rows=X, labels=Y, weights=None, **settings):
    model = fc.Condenser(budget, random_state=0, **settings)
    return model.fit(rows, labels, weights).sample_indices_


def energy(small, rows):
    return 2 * cdist(small, rows).mean() - cdist(small, small).mean() - cdist(rows, rows).mean()


@pytest.mark.parametrize("k", [10, 100, 600])
@pytest.mark.parametrize("hold", [np.asarray, lambda values: da.from_array(values, 700)])
def test_rows_are_nearer_to_the_data_than_random_ones(k, hold):
    rows, rng = X[:2500], np.random.default_rng(0)
    indices = chosen(k, hold(rows), hold(np.zeros(2500, int)))
    random = np.mean([energy(rng.choice(rows, k, replace=False), rows) for _ in range(5)])
    assert len(set(indices)) == k
    assert energy(rows[indices], rows) < random / 2


def test_frames_come_back_with_their_index_and_types():
    frame = pd.DataFrame({"a": X[:, 0], "b": Y.astype(np.int8), "c": X[:, 1] > 0})
    frame.index = labels_index = [f"row {i}" for i in range(len(X))]
    labels, model = pd.Series(Y, labels_index, "category", "kind"), fc.Condenser(50)
    rows, kinds = model.fit_resample(frame, labels)
    pd.testing.assert_frame_equal(rows, frame.iloc[model.sample_indices_])
    pd.testing.assert_series_equal(kinds, labels.iloc[model.sample_indices_])


def test_sparse_rows_stay_sparse():
    model = fc.Condenser(50)
    rows = model.fit_resample(csc_array(X.clip(0)), Y)[0]
    assert type(rows) is csc_array
    assert_array_equal(rows.toarray(), X.clip(0)[model.sample_indices_])


def test_shuffled_dask_rows_keep_their_labels():
    frame = pd.DataFrame({"a": X[:, 0], "b": Y * 1.0, "label": Y})
    frame = dd.from_pandas(frame, npartitions=3).shuffle("a")
    rows, labels = fc.Condenser(50).fit_resample(frame[["a", "b"]], frame["label"])
    assert len(rows) == 50
    assert_array_equal(rows["b"], labels)


@each_output
def test_classes_keep_their_rates_and_weights_make_up_for_the_floor(output):
    model = fc.Condenser(400, random_state=0, **output)
    rows, labels = model.fit_resample(X, Y)
    assert np.bincount(labels).tolist() == [318, 77, 5]
    assert_allclose(np.bincount(labels, model.sample_weight_), [3200, 780, 20])
    assert ((X.min(axis=0) <= rows) & (rows <= X.max(axis=0))).all()


@each_output
@pytest.mark.parametrize(
    ("budget", "class_weight", "counts"),
    [(45, "balanced", [15] * 3), ({0: 3, 1: 4, 2: 9}, None, [3, 4, 9])],
)
def test_other_counts_can_be_asked_for(budget, class_weight, counts, output):
    model = fc.Condenser(budget, class_weight=class_weight, random_state=0, **output)
    assert np.bincount(model.fit_resample(X, Y)[1]).tolist() == counts


def test_the_default_budget_grows_for_a_rare_class():
    assert (Y[chosen(None, labels=Y > 0)] > 0).sum() == 32
    assert len(chosen(None)) == len(X) / 5
    rare = np.arange(len(X)) < 100
    assert np.bincount(rare[chosen(None, labels=rare, class_weight="balanced")]).tolist() == [
        100,
        100,
    ]


def test_prototypes_that_are_handed_out_stay_in_range():
    corners = (X > 0).astype(float)
    model = fc.Condenser(8, fidelity=0, resample="prototypes", random_state=0)
    points = model.fit_resample(corners, corners.sum(axis=1) > 1)[0]
    assert 0 <= points.min() < points.max() <= 1


def test_weights_shift_the_rows_and_the_class_rates():
    left = X[:, 0] < 0
    weights = np.where(X[:, 1] > 1, 0, np.where(left, 3, 1)) * np.where(Y > 0, 4, 1)
    indices = chosen(400, labels=Y > 0, weights=weights)
    assert weights[indices].all()
    for group in left, Y > 0:
        assert_allclose(group[indices].mean(), np.average(group, weights=weights), atol=0.02)


def test_a_row_that_outweighs_many_is_repeated():
    weights = np.where(np.arange(4000) == 7, 4 * 3999, 1)
    indices = chosen(1000, labels=np.zeros(4000, int), weights=weights)
    assert len(indices) == 1000
    assert 790 <= (indices == 7).sum() <= 800


@pytest.mark.parametrize("hold", [np.asarray, lambda values: da.from_array(values, 700)])
def test_a_small_heavy_class_keeps_its_weighted_rate(hold):
    weights = np.array([1, 1, 3980 * 3 / 20])[Y]
    assert np.bincount(Y[chosen(400, hold(X), hold(Y), hold(weights))]).tolist() == [80, 20, 300]
    balanced = chosen(300, hold(X), hold(Y), class_weight="balanced")
    assert np.bincount(Y[balanced]).tolist() == [100] * 3


def test_a_class_of_few_distinct_rows_leaves_the_others_their_counts():
    rows = np.where((Y == 0)[:, None], X > 0, X)
    model = fc.Condenser(400, resample="prototypes", random_state=0)
    assert np.bincount(model.fit_resample(rows, Y)[1]).tolist() == [8, 77, 5]


def test_a_given_start_sets_the_total():
    start = fc.Condenser(20, random_state=0).fit(X, Y).condensate_
    assert len(chosen(None, init=start)) == len(chosen(500, init=start)) == 20


@pytest.mark.parametrize("settings", [{}, {"snap": True}, {"init": (X[:20], np.arange(20) % 3)}])
def test_many_rows_can_be_chosen_from_few_prototypes(settings):
    model = fc.Condenser(20, n_samples=400, random_state=0, **settings)
    assert np.bincount(model.fit_resample(X, Y)[1]).tolist() == [318, 77, 5]
    assert len(model.condensate_) == 20
    assert sorted(Y[chosen(20, n_samples=1)]) == [0, 1, 2]


def test_the_default_classifier_takes_fewer_rows_if_they_are_wide(monkeypatch):
    monkeypatch.setattr("fastcondense.estimators.condensed.MAX_CENTER_VALUES", 300)
    assert len(fc.CondensedClassifier(GaussianNB()).fit(X, Y).condenser_.sample_indices_) == 100


def test_a_full_budget_gives_every_row():
    assert_array_equal(chosen(1.0, X[:700].round(), Y[:700]), np.arange(700))


@each_awkward
def test_awkward_rows_give_the_budget_without_repeats(kind):
    assert len(set(chosen(30, awkward(kind, 300, 5, np.float32), np.arange(300) % 3))) == 30


def test_threads_do_not_change_the_rows():
    assert_array_equal(chosen(900, n_jobs=1), chosen(900, n_jobs=2))


def test_a_classifier_is_trained_on_the_chosen_rows():
    model = fc.CondensedClassifier(GaussianNB(), n_samples=400, random_state=0).fit(X, Y)
    indices = model.condenser_.sample_indices_
    assert len(indices) == 400
    assert_array_equal(model.estimator_.theta_, GaussianNB().fit(X[indices], Y[indices]).theta_)


def test_an_unknown_output_is_refused():
    with pytest.raises(ValueError, match="resample must be"):
        fc.Condenser(resample="cells").fit(X, Y)
