"""Life among scikit-learn, imbalanced-learn, joblib, pandas and Polars."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastcondense as fc
from tests.support import blobs, each_estimator, each_kmeans, predict, tangle

SEEDED_BY_ROW = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Random starts depend on the rows' order."
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore:Only .* distinct clusters")
@parametrize_with_checks(
    [fc.Condenser(), fc.PrototypeClassifier(), fc.KMeans(), fc.MiniBatchKMeans()],
    expected_failed_checks=lambda estimator: SEEDED_BY_ROW,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@each_estimator
def test_pickle_and_joblib_mmap(cls, tmp_path):
    X, y = tangle(600)
    model = cls(9, random_state=0).fit(X, y)
    expected = predict(model, X)
    joblib.dump(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert_array_equal(predict(copy, X), expected)
        assert_array_equal(predict(copy.fit(X, y), X), expected)


def test_partial_fit_goes_on_after_joblib_mmap(tmp_path):
    X = tangle(600)[0]
    model = fc.MiniBatchKMeans(9, random_state=0).partial_fit(X[:300])
    joblib.dump(model, tmp_path / "model")
    copy = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(copy.partial_fit(X).cluster_centers_, model.partial_fit(X).cluster_centers_)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (fc.PrototypeClassifier(random_state=0), "n_prototypes"),
        (make_pipeline(fc.Condenser(random_state=0), SVC()), "condenser__n_prototypes"),
        (fc.KMeans(random_state=0), "n_clusters"),
    ],
)
def test_grid_search(model, name):
    search = GridSearchCV(model, {name: [3, 30]}, cv=2, error_score="raise").fit(*tangle(900))
    assert search.best_params_ == {name: 30}


def test_a_pipeline_trains_on_the_prototypes_alone():
    X, y = blobs(spread=0.3)
    pipeline = make_pipeline(fc.Condenser(12, random_state=0), SVC()).fit(X, y)
    assert pipeline[-1].shape_fit_ == (12, 4)
    assert pipeline.score(X, y) == 1


@pytest.mark.parametrize("library", [pd, pl])
def test_an_integer_frame_comes_back_with_float_columns(library):
    X = library.DataFrame({"b": [0, 1, 8, 8], "a": [2, 2, 4, 7]})
    y = library.DataFrame({"kind": ["u", "u", "v", "v"]})["kind"]
    X_small, y_small = fc.Condenser(2, rule=None, resample="prototypes").fit_resample(X, y)
    assert X_small.equals(library.DataFrame({"b": [0.5, 8.0], "a": [2.0, 5.5]}))
    assert (type(y_small), y_small.name, y_small.to_list()) == (type(y), "kind", ["u", "v"])


@pytest.mark.parametrize(
    "y",
    [
        np.array(["no", "yes"] * 4),
        np.array(["no", "yes"] * 4, object),
        np.array([False, True] * 4),
        np.array([-5, -1] * 4, np.int8),
        np.array([7, 10**9] * 4),
        np.array([1.0, 2.0] * 4),
        pd.Series(pd.Categorical(["no", "yes"] * 4, ["yes", "maybe", "no"], ordered=True)),
        pd.Series([1, 2] * 4, index=range(8, 0, -1), dtype="Int64"),
        pd.Series([False, True] * 4, dtype="boolean"),
        pd.Categorical(["no", "yes"] * 4),
        pl.Series(["no", "yes"] * 4, dtype=pl.Enum(["yes", "no"])),
        pl.Series(["no", "yes"] * 4, dtype=pl.Categorical),
    ],
    ids=lambda y: f"{type(y).__name__}-{y.dtype}",
)
@pytest.mark.parametrize("resample", ["rows", "prototypes"])
def test_labels_come_back_as_they_went_in(y, resample):
    X, condenser = blobs(8, 2, 2, spread=0.1)[0], fc.Condenser(2, resample=resample, random_state=0)
    y_small = condenser.fit_resample(X, y)[1]
    wanted = [list(y)[row] for row in (condenser.sample_indices_ if resample == "rows" else (0, 1))]
    assert (type(y_small), y_small.dtype, list(y_small)) == (type(y), y.dtype, wanted)
    assert_array_equal(fc.PrototypeClassifier(2).fit(X, y).predict(X), np.asarray(y), strict=True)


def test_resampled_arrays_are_the_callers_to_change():
    condenser = fc.Condenser(3)
    assert all(array.flags.writeable for array in condenser.fit_resample(*blobs(30)))


@each_kmeans
@pytest.mark.parametrize("library", [pd, pl])
def test_set_output(cls, library):
    frame = cls(2, random_state=0).set_output(transform=library.__name__).fit_transform(blobs()[0])
    assert isinstance(frame, library.DataFrame)
    assert list(frame.columns) == [f"{cls.__name__.lower()}{i}" for i in range(2)]
