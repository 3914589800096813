import pickle
import tracemalloc

import joblib
import numba
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastcondense as fc
from fastcondense.estimators.medoid_metrics import Tabulated

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine", "chebyshev"]
METHODS = ["pam", "alternate"]
STARTS = ["auto", "k-medoids++", "random", "heuristic", "build"]


def scatter(n=150, d=3):
    return np.random.default_rng(0).normal(size=(n, d))


def blobs(n=300):
    truth = np.arange(n) % 3
    return scatter(n, 2) + np.array([[0, 20], [20, 0], [-20, -20]])[truth], truth


def fit(X, k=5, sample_weight=None, **parameters):
    return fc.KMedoids(k, random_state=0, **parameters).fit(X, sample_weight=sample_weight)


def assert_no_swap_helps(model, matrix, weights):
    medoids = model.medoid_indices_
    assert model.inertia_ == pytest.approx(weights @ matrix[:, medoids].min(axis=1))
    for cell in range(len(medoids)):
        others = matrix[:, np.delete(medoids, cell)].min(axis=1, initial=np.inf)
        assert (weights @ np.minimum(matrix, others[:, None])).min() >= model.inertia_ * (1 - 1e-9)


def expected_failures(estimator):
    if estimator.metric == "precomputed":
        checks = ("check_clustering", "check_estimators_nan_inf")
        return dict.fromkeys(checks, "It passes features, not distances.")
    return {"check_sample_weight_equivalence_on_dense_data": "The start is drawn from the rows."}


@parametrize_with_checks(
    [
        fc.KMedoids(3),
        fc.KMedoids(3, metric="manhattan", method="alternate"),
        fc.KMedoids(3, metric="precomputed"),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 2, 40])
def test_no_single_swap_lowers_the_loss(metric, k):
    X, weights = scatter(), np.random.default_rng(1).uniform(0.1, 5, 150)
    model = fit(X, k, weights, metric=metric)
    assert_no_swap_helps(model, pairwise_distances(X, metric=metric), weights)


def test_no_single_swap_helps_after_rounds_of_drawn_candidates():
    X = scatter(2500)
    assert_no_swap_helps(fit(X), cdist(X, X), np.ones(len(X)))


@pytest.mark.parametrize("init", STARTS)
def test_a_precomputed_matrix_need_not_be_symmetric(init):
    matrix = np.random.default_rng(0).random((80, 80)) * (1 - np.eye(80))
    model = fit(matrix, metric="precomputed", init=init)
    assert_no_swap_helps(model, matrix, np.ones(80))
    assert model.cluster_centers_ is None
    assert_array_equal(model.transform(matrix[:7]), matrix[:7, model.medoid_indices_])
    assert_array_equal(model.predict(matrix[:7]), model.labels_[:7])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", METHODS)
def test_attributes_and_methods_agree(metric, method):
    X = scatter()
    model = fit(X, metric=metric, method=method)
    table = pairwise_distances(X, X[model.medoid_indices_], metric=metric)
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert_allclose(model.transform(X), table, atol=1e-7)
    assert_array_equal(model.labels_, table.argmin(axis=1))
    assert_array_equal(model.predict(X), model.labels_)
    assert -model.score(X) == model.inertia_ == pytest.approx(table.min(axis=1).sum())


def test_alternate_is_the_textbook_method():
    X, medoids = scatter(), np.arange(5)
    matrix, model = cdist(X, X), fit(X, method="alternate", init=medoids)
    for _ in range(model.n_iter_):
        cells = [np.flatnonzero(matrix[:, medoids].argmin(axis=1) == m) for m in range(5)]
        medoids = [cell[matrix[np.ix_(cell, cell)].sum(axis=0).argmin()] for cell in cells]
    assert_array_equal(model.medoid_indices_, medoids)


def test_named_starts():
    matrix = cdist(X := scatter(400), X)
    central = matrix.sum(axis=0).argsort()[:5]
    assert_array_equal(fit(X, init="heuristic", max_iter=0).medoid_indices_, central)
    built = [central[0]]
    while len(built) < 5:
        nearest = matrix[:, built].min(axis=1, keepdims=True)
        built.append(np.minimum(matrix, nearest).sum(axis=0).argmin())
    assert_array_equal(fit(X, init="build", max_iter=0).medoid_indices_, built)


def test_given_starts_become_different_rows():
    X = scatter()
    assert fit(X, 3, init=[7, 3, 9], max_iter=0).medoid_indices_.tolist() == [7, 3, 9]
    assert fit(X, 3, init=X[[7, 3, 9]] + 1e-3, max_iter=0).medoid_indices_.tolist() == [7, 3, 9]
    assert len(set(fit(X, 3, init=X[[7, 7, 7]], max_iter=0).medoid_indices_)) == 3


@pytest.mark.parametrize("method", METHODS)
def test_weights_are_repeated_rows(method):
    X, counts = scatter(), np.random.default_rng(1).integers(1, 4, 150)
    weighted = fit(X, 3, counts, init=X[:3], method=method)
    repeated = fit(X.repeat(counts, axis=0), 3, init=X[:3], method=method)
    assert_array_equal(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


@pytest.mark.parametrize("init", STARTS)
def test_rows_of_no_weight_are_labelled_but_not_chosen(init):
    X = np.array([[1.0], [5], [100]])
    for model in (
        fit(X, 2, [1, 1, 0], init=init),
        fit(cdist(X, X), 2, [1, 1, 0], init=init, metric="precomputed"),
    ):
        assert sorted(model.medoid_indices_) == [0, 1]
        assert model.labels_[2] == model.labels_[1]


@pytest.mark.parametrize("method", METHODS)
def test_outliers_that_drag_means_leave_medoids_in_their_clusters(method):
    X, truth = blobs(3000)
    X = np.vstack([X, 1000 + 30 * scatter(5, 2)])
    assert abs(fc.KMeans(3, random_state=0).fit(X).cluster_centers_).max() > 100
    model = fit(X, 3, method=method)
    assert sorted(truth[model.medoid_indices_]) == [0, 1, 2]


def test_a_small_far_cluster_is_found_among_many_rows():
    X = np.vstack([scatter(60_000, 2), 1e5 + scatter(4, 2)]).astype(np.float32)
    assert fit(X, 4, init="random").medoid_indices_.max() >= 60_000


def letters_apart(a, b):
    return len(set(a) ^ set(b))


def test_a_function_clusters_any_kind_of_item():
    words = ["pot", "stop", "spot", "spots", "lane", "lean", "clean", "lanes"]
    model = pickle.loads(pickle.dumps(fit(words, 2, metric=letters_apart)))
    assert adjusted_rand_score(model.labels_, [0] * 4 + [1] * 4) == 1
    assert list(model.cluster_centers_) == [words[i] for i in model.medoid_indices_]
    assert_array_equal(model.predict(["tops", "panel"]), model.labels_[[0, -1]])
    ragged = [[1], [1, 2], [1, 2, 3], [8, 9]]
    assert fit(ragged, 2, metric=letters_apart, init=ragged[2:]).inertia_ == 2


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit], ids=["plain", "jitted"])
def test_a_function_gives_what_its_matrix_gives(wrap):
    X = scatter(60)
    model = fit(X, metric=wrap(lambda a, b: np.abs(a - b).max()))
    expected = fit(cdist(X, X, "chebyshev"), metric="precomputed")
    assert_array_equal(model.medoid_indices_, expected.medoid_indices_)


def test_a_sampled_search_keeps_heavy_rows_and_reports_the_loss_of_all(monkeypatch):
    monkeypatch.setattr(Tabulated, "most_rows", 50)
    X, weights = blobs(900)[0], np.r_[np.ones(899), 1e4]
    model = fit(X, 3, weights, metric="chebyshev")
    assert 899 in model.medoid_indices_
    nearest = cdist(X, model.cluster_centers_, "chebyshev").min(axis=1)
    assert model.inertia_ == pytest.approx(weights @ nearest)
    assert nearest.max() < 10


def test_under_cosine_a_row_of_zeros_is_at_one_from_all_others():
    assert_allclose(fit(scatter(), metric="cosine").transform(np.zeros((1, 3))), 1)


@pytest.mark.parametrize("metric", METRICS[:4])
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f4", 1e-20), ("f4", 1e20), ("f8", 1e-140), ("f8", 1e140)]
)
def test_scale_does_not_matter(metric, dtype, scale):
    X, power = blobs()[0], {"sqeuclidean": 2, "cosine": 0}.get(metric, 1)
    plain, scaled = fit(X, 3, metric=metric), fit((X * scale).astype(dtype), 3, metric=metric)
    assert adjusted_rand_score(plain.labels_, scaled.labels_) == 1
    assert_allclose(scaled.inertia_, plain.inertia_ * scale**power, rtol=1e-4)


def test_far_from_the_origin():
    X, truth = blobs()
    assert adjusted_rand_score(fit(X + 1e9, 3).labels_, truth) == 1
    close = np.float32(10000) + np.float32([[0], [0.01], [1], [1.01]])
    assert adjusted_rand_score(fit(close, 2).labels_, [0, 0, 1, 1]) == 1


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize("method", METHODS)
def test_too_few_distinct_rows_warn(method, init):
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = fit([[0], [0], [1], [1]], 3, method=method, init=init)
    assert model.inertia_ == 0
    assert len(set(model.medoid_indices_)) == 3


@pytest.mark.parametrize("metric", METRICS[:4])
@pytest.mark.parametrize("method", METHODS)
def test_threads_do_not_change_a_bit(metric, method):
    X = scatter(6000, 12).astype(np.float32)
    one, all_ = (fit(X, 20, metric=metric, method=method, n_jobs=n) for n in (1, -1))
    assert_array_equal(one.medoid_indices_, all_.medoid_indices_)
    assert one.inertia_ == all_.inertia_


def test_layout_and_storage_do_not_matter(tmp_path):
    X = scatter()
    expected = fit(X)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for same in mapped, np.asfortranarray(X), X.repeat(2, axis=0)[::2], pd.DataFrame(X), X.tolist():
        assert_array_equal(fit(same).medoid_indices_, expected.medoid_indices_)
    joblib.dump(expected, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(loaded.predict(X), expected.labels_)
    assert_array_equal(X, scatter())


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_no_array_of_rows_by_rows_or_by_medoids(metric):
    X = scatter(50_000, 2).astype(np.float32)
    fit(X, 200, metric=metric, max_iter=1)  # Compiling allocates too.
    tracemalloc.start()
    fit(X, 200, metric=metric, max_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(X)


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (scatter(), {"metric": "haversine"}, "metric must be one of"),
        (scatter(), {"method": "clara"}, "method must be one of"),
        (scatter(), {"init": "best"}, "init must be one of"),
        (scatter(), {"init": [0]}, "init has 1 entries"),
        (scatter(), {"init": [4, 4]}, "different row numbers"),
        (scatter(), {"init": [0, 150]}, "0 to 149"),
        (scatter(), {"init": np.zeros((2, 9))}, "init has shape"),
        (scatter(), {"max_iter": -1}, "max_iter"),
        (scatter(1), {}, "n_samples=1"),
        (scatter(), {"metric": "precomputed"}, "square"),
        (-np.ones((3, 3)), {"metric": "precomputed"}, "Negative"),
        (np.ones((3, 3)), {"metric": "precomputed", "init": np.ones((2, 3))}, "row numbers"),
        (["a", "b"], {"metric": lambda a, b: np.nan}, "metric gave nan"),
        ("ab", {"metric": letters_apart}, "a list or an array"),
        (pd.DataFrame({"age": [1, np.nan]}), {}, "'age'.*NaN"),
        (pd.DataFrame({"town": ["a", "b"]}), {}, "'town'"),
        (sparse.eye(3), {}, "toarray"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing_fitted(X, parameters, message):
    model = fc.KMedoids(2, **parameters)
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X)
    assert not [name for name in vars(model) if name.endswith("_")]


def test_a_function_fitted_to_rows_does_not_take_one_row_for_many_items():
    X = np.random.default_rng(0).normal(size=(20, 3))
    model = fc.KMedoids(2, metric=lambda a, b: np.abs(a - b).sum(), random_state=0).fit(X)
    for row in X[0], X[0].tolist():
        with pytest.raises(ValueError, match="single row"):
            model.predict(row)
