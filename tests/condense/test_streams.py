"""`partial_fit` on the condensing estimators."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastcondense as fc
from tests.support import accuracy, assert_same, each_condenser, halves, results, tangle

X, Y, X_TEST, Y_TEST = halves(*tangle(8000))


def fed(model, rows=X, labels=Y, size=500):
    for start in range(0, len(labels), size):
        model.partial_fit(rows[start : start + size], labels[start : start + size])
    return model


@pytest.mark.statistical
@each_condenser
@pytest.mark.parametrize("order", [slice(None), np.argsort(Y)], ids=["shuffled", "by class"])
def test_a_stream_is_nearly_as_good_as_one_fit(cls, order):
    stream, whole = fed(cls(24, random_state=0), X[order], Y[order]), cls(24, random_state=0)
    assert accuracy(stream, X_TEST, Y_TEST) >= accuracy(whole.fit(X, Y), X_TEST, Y_TEST) - 0.03
    assert len(stream.condensate_) == 24


def test_cells_account_for_every_row_and_weight():
    model, weights = fc.Condenser(12, random_state=0), np.arange(len(X)) % 4
    for part in np.split(np.arange(len(X)), 8):
        model.partial_fit(X[part], Y[part], sample_weight=weights[part])
    assert model.condensate_.cells.counts.sum() == np.count_nonzero(weights)
    assert_allclose(model.condensate_.class_masses, np.bincount(Y, weights))


def test_state_does_not_grow_with_the_stream():
    model = fc.Condenser(12, random_state=0)
    sizes = [len(pickle.dumps(fed(model, size=1000))) for _ in range(25)]
    assert max(sizes[5:]) < 1.1 * max(sizes[:5]) < 2 * X.nbytes


def test_use_and_pickling_between_batches_change_nothing():
    model = fed(fc.PrototypeClassifier(12, random_state=0), X[:2000], Y[:2000])
    model.predict(X_TEST)
    model = fed(pickle.loads(pickle.dumps(model)), X[2000:], Y[2000:])
    assert_same(results(model), results(fed(fc.PrototypeClassifier(12, random_state=0))))


def test_sparse_batches_are_as_dense_ones():
    one, other = (fed(fc.Condenser(12, random_state=0), t) for t in (sparse.csr_array(X), X))
    assert_same(results(one), results(other))


@each_condenser
def test_a_new_class_after_fit(cls):
    names = np.array(["b", "c", "d"])[Y]
    model = cls(12, random_state=0).fit(X, names).partial_fit(X[:50] + 40, ["a longer name"] * 50)
    assert model.classes_.tolist() == ["a longer name", "b", "c", "d"]
    assert model.condensate_.cells.counts.sum() == len(X) + 50
    assert accuracy(model, X_TEST + 40, "a longer name") == 1


def test_fit_forgets_the_stream():
    model = fed(fc.Condenser(12, random_state=0), labels=Y + 5).fit(X, Y)
    assert_same(results(model), results(fc.Condenser(12, random_state=0).fit(X, Y)))


@pytest.mark.parametrize(("budget", "count"), [(0.01, 40), ({0: 2, 1: 3, 2: 4}, 9)])
def test_budgets_refer_to_the_whole_stream(budget, count):
    order = np.argsort(Y)
    assert len(fed(fc.Condenser(budget, random_state=0), X[order], Y[order]).condensate_) == count


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((X[:3] * np.nan, Y[:3]), "NaN"),
        ((X[:3, :2], Y[:3]), "features"),
        ((X[:3], Y[:2]), "3 rows"),
        ((X[:0], Y[:0]), "0 sample"),
        ((X[:3], ["a", "b", "c"]), "different types"),
        ((X[:3], [0, 1, 5], [0, 1, 2]), "not in classes"),
        ((X[:3], Y[:3], None, [1, 1, -1]), "negative"),
        ((X[:20], np.arange(20)), "too few"),
    ],
)
def test_a_refused_batch_changes_nothing(batch, message):
    model = fed(fc.Condenser(12, random_state=0), X[:1000], Y[:1000])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*batch)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "setting", [{"snap": True}, {"init": (X[:3, :2], Y[:3])}], ids=["snap", "init"]
)
def test_what_cannot_work_is_refused_with_the_first_batch(setting):
    model = fc.Condenser(12, **setting)
    with pytest.raises(ValueError, match=next(iter(setting))):
        model.partial_fit(X[:100], Y[:100])
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("cls", [fc.Condenser, fc.PrototypeClassifier, fc.MiniBatchKMeans])
def test_a_batch_of_no_weight_changes_nothing_but_cannot_come_first(cls):
    model = cls(12, random_state=0)
    with pytest.raises(ValueError, match="all zero"):
        model.partial_fit(X[:50], Y[:50], sample_weight=np.zeros(50))
    before = pickle.dumps(fed(model, X[:1000], Y[:1000]))
    assert model.partial_fit(X[:50], Y[:50] + 9, sample_weight=np.zeros(50)) is model
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="has shape"):
        model.partial_fit(X[:50], Y[:50], sample_weight=np.zeros(49))
