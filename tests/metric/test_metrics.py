import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import fastcondense as fc
from tests.support import accuracy, blobs, each_condenser, fits, halves, mean_accuracy, tangle


def held_out(model, X, y, seeds):
    X, y, *test = halves(X, y)
    return mean_accuracy(fits(model, X, y, seeds), *test)


@each_condenser
@pytest.mark.parametrize("metric", ["auto", "euclidean", "standardized", "learned"])
@pytest.mark.parametrize("n_components", [None, 1, 2, 99])
def test_prototypes_stay_in_the_inputs_columns_and_units(cls, metric, n_components):
    X, y = blobs(spread=0.3)
    X = X * [1, 10, 100, 1000] + 5000
    model = cls(3, rule=None, metric=metric, n_components=n_components, random_state=0)
    c = model.fit(X, y).condensate_
    assert_allclose(c.prototypes, [X[y == label].mean(axis=0) for label in range(3)])
    assert c.metric.transform(X).shape == (600, min(n_components or 4, 4))
    assert metric in ("auto", c.metric.name)


def test_standardized_is_the_weighted_z_score():
    (X, y), weights = tangle(600), np.arange(600.0) % 3
    metric = fc.Condenser(metric="standardized").fit(X, y, weights).condensate_.metric
    mapped = metric.transform(X)
    assert_allclose(np.average(mapped, 0, weights), 0, atol=1e-12)
    assert_allclose(np.average(mapped**2, 0, weights), 1)


@pytest.mark.statistical
@each_condenser
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda X: X * [1000, 1, 1, 1], id="other units"),
        pytest.param(lambda X: np.insert(X, 1, 0.1, axis=1), id="constant column"),
    ],
)
def test_harmless_changes_move_accuracy_by_under_a_point(cls, change):
    X, y = tangle(6000)
    plain, changed = (held_out(cls(30), rows, y, seeds=12) for rows in (X, change(X)))
    assert changed == pytest.approx(plain, abs=0.01)


@pytest.mark.statistical
def test_noise_columns_cost_the_classifier_little():
    X, y = blobs(12_000, 6, 5, spread=1.5, each=6)
    noisy = np.hstack([X, np.random.default_rng(1).normal(size=(len(X), 10))])
    model = fc.PrototypeClassifier(50)
    assert held_out(model, X, y, seeds=48) - held_out(model, noisy, y, seeds=48) < 0.015


@pytest.mark.statistical
def test_wrong_labels_cost_the_classifier_little():
    X, y, *test = halves(*blobs(12_000, 6, 5, spread=1.5, each=6))
    wrong = np.where(np.random.default_rng(1).random(len(y)) < 0.1, np.roll(y, 1), y)
    misled, plain = (fits(fc.PrototypeClassifier(50), X, labels, seeds=12) for labels in (wrong, y))
    assert mean_accuracy(misled, *test) > mean_accuracy(plain, *test) - 0.01


@pytest.mark.statistical
@pytest.mark.parametrize(("d", "n_components"), [(6, None), (6, 1), (80, None), (80, 2)])
def test_a_learned_metric_finds_a_thin_direction(d, n_components):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, d)), np.arange(3000) % 2
    X[:, 0] = X[:, 1] + 0.1 * X[:, 0] + 0.5 * y
    learned = fc.PrototypeClassifier(8, metric="learned", n_components=n_components)
    assert held_out(learned, X, y, seeds=1) > 0.9


@each_condenser
@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_more_components_than_the_rows_span(cls, metric):
    X, y = blobs(6, 100, 2)
    assert accuracy(cls(metric=metric, n_components=20, random_state=0).fit(X, y), X, y) == 1


@each_condenser
def test_a_column_that_never_varied_is_ignored(cls):
    X, y = blobs(spread=0.3)
    model = cls(6, random_state=0).fit(np.insert(X, 0, 0.1, axis=1), y)
    assert (model.condensate_.prototypes[:, 0] == 0.1).all()
    assert accuracy(model, np.insert(X, 0, 1e3, axis=1), y) == 1


def test_a_wide_map_has_the_same_bits_on_any_blas_threads():
    X, y = tangle(600, 220)

    def fit(count):
        with threadpool_limits(count, "blas"):
            model = fc.PrototypeClassifier(9, metric="learned", n_components=200, random_state=0)
            return model.fit(X, y).condensate_.to_bytes()

    assert fit(1) == fit(2)
