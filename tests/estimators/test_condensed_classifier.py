"""Any classifier, trained from a condensate."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastcondense as fc
from tests.support import tangle

X, Y = make_moons((900, 100), noise=0.2, random_state=0)
WAYS = ["samples", "prototypes", "weighted"]


def fitted(learner, rows=X, **settings):
    return fc.CondensedClassifier(learner, random_state=0, **settings).fit(rows, Y)


@parametrize_with_checks(
    [fc.CondensedClassifier(LogisticRegression(), random_state=0)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "k-means depends on the order of rows"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.statistical
@pytest.mark.parametrize("way", ["rows", *WAYS])
def test_it_learns_and_leaves_its_parts_unfitted(way):
    model = fitted(SVC(C=10), condenser=fc.Condenser(40), train_on=way)
    assert model.score(X, Y) > 0.95
    assert model.estimator_.shape_fit_[0] == (1000 if way == "samples" else 40)
    assert model.estimator.gamma == "scale"
    assert vars(model.condenser) == vars(fc.Condenser(40))
    assert not hasattr(model, "predict_proba")


def test_the_condensers_seed_is_enough_to_repeat_a_fit():
    model = fc.CondensedClassifier(GaussianNB(), fc.Condenser(random_state=3))
    assert_array_equal(model.fit(X, Y).predict_proba(X), model.fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("way", WAYS[1:])
def test_gamma_and_scalers_are_those_of_all_rows(way):
    assert_allclose(fitted(SVC(), train_on=way).estimator_.gamma, 1 / (2 * X.var()))
    scaler, svc = fitted(make_pipeline(StandardScaler(), SVC()), train_on=way).estimator_
    assert_allclose(scaler.mean_, X.mean(axis=0))
    assert_allclose(svc.gamma, 1 / 2)


def test_balanced_classes_weigh_the_same_in_all():
    model = fitted(SVC(class_weight="balanced"), train_on="weighted")
    assert_allclose(model.estimator_.class_weight_ * [900, 100], 500)


def test_a_setting_out_of_reach_is_reported():
    with pytest.warns(UserWarning, match="gamma='scale' will be computed from the prototypes"):
        fitted(OneVsRestClassifier(make_pipeline(StandardScaler(), SVC())), train_on="prototypes")


def test_rare_classes_are_topped_up():
    y = np.arange(1000) < 40
    model = fc.CondensedClassifier(
        GaussianNB(), train_on="samples", n_samples=700, random_state=0
    ).fit(X, y)
    assert model.estimator_.class_count_.tolist() == [668, 32]


@pytest.mark.statistical
@pytest.mark.parametrize("way", WAYS)
def test_the_learner_sees_column_names(way):
    frame = pd.DataFrame(X, columns=["a", "b"])
    learner = make_pipeline(make_column_transformer((StandardScaler(), ["b"])), GaussianNB())
    assert fitted(learner, frame, train_on=way).score(frame, Y) > 0.7


def test_a_search_with_memory_condenses_once_a_fold_and_never_its_test_rows(tmp_path, monkeypatch):
    sizes, fit = [], fc.Condenser.fit
    monkeypatch.setattr(fc.Condenser, "fit", lambda c, X, *a: sizes.append(len(X)) or fit(c, X, *a))
    model = fc.CondensedClassifier(SVC(), memory=str(tmp_path))
    GridSearchCV(model, {"estimator__C": [1, 10], "train_on": ["samples", "weighted"]}, cv=2).fit(
        X, Y
    )
    assert sizes == [500, 500, 1000]


def test_fine_tuning_adds_a_stratified_set_of_real_rows():
    model = fitted(GaussianNB(), train_on="samples", fine_tune=100, fine_tune_passes=2)
    assert model.estimator_.class_count_.tolist() == [900 + 180, 100 + 20]


@pytest.mark.parametrize(
    ("learner", "settings", "message"),
    [
        (SVC(), {"train_on": "cells"}, "train_on must be"),
        (SVC(), {"condenser": fc.PrototypeClassifier()}, "needs a Condenser"),
        (SVC(), {"fine_tune": 10}, "partial_fit"),
        (SVC(), {"n_samples": 0}, "n_samples must be"),
        (SVC(), {"condenser": 0.02}, "condenser must be"),
        (KNeighborsClassifier(), {"train_on": "weighted"}, "takes no sample_weight"),
        (make_pipeline(fc.Condenser(), SVC()), {"train_on": "prototypes"}, "resamples"),
        (StandardScaler(), {}, "must be a classifier"),
    ],
)
def test_bad_settings(learner, settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(learner, **settings)


@pytest.mark.parametrize("train_on", ["samples", "prototypes"])
@pytest.mark.parametrize("kind", [np.asarray, csc_array])
def test_narrow_and_sparse_rows_are_as_floats(train_on, kind, monkeypatch):
    rows, labels = tangle(900)
    rows = (8 * rows + 128).clip(0, 255).astype(np.uint8)
    model = fc.CondensedClassifier(SVC(), train_on=train_on, random_state=0)
    expected = model.fit(rows.astype(np.float32), labels).decision_function(rows)
    model.fit(kind(rows), labels)
    monkeypatch.setattr("fastcondense.data.partitions._COPY_LIMIT", 0)
    monkeypatch.setattr("fastcondense.inputs.BLOCK_VALUES", 1000)
    np.testing.assert_allclose(model.decision_function(kind(rows)), expected, atol=1e-4)
