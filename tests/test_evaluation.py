"""The report on accuracy and cost."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array
from sklearn.datasets import make_moons
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import fastcondense as fc
from tests.support import tangle

X, Y = make_moons((3000, 1000), noise=0.3, random_state=0)


@pytest.fixture(scope="module")
def report():
    return fc.evaluate(X, Y, [10, 0.02], GaussianNB(), random_state=0)


@pytest.mark.statistical
def test_each_budget_stands_beside_random_rows_of_its_size(report):
    small, random, large, _, everything = report.results
    assert (small.rows, large.rows, everything.rows) == (10, 60, 3000)
    assert 0 <= small.bytes - random.bytes < 24
    assert (small.row_compression, small.byte_compression) == (300, 3000 * 24 / small.bytes)
    assert 0 < large.reconstruction_error < small.reconstruction_error < 0.3
    assert abs(large.accuracy - everything.accuracy) < 0.02


def test_table_and_frame(report):
    lines, frame = str(report).splitlines(), report.to_frame()
    assert len(lines) == 6
    assert len(set(map(len, lines))) == 1
    assert "nan" not in str(report)
    assert frame["method"].tolist() == ["condensed", "random"] * 2 + ["all rows"]
    assert list(map(repr, frame["budget"])) == ["10", "10", "0.02", "0.02", "None"]


def test_a_seed_repeats_all_but_the_times(report):
    again = fc.evaluate(X, Y, [10, 0.02], GaussianNB(), random_state=0)
    assert [result[:8] for result in again.results] == [result[:8] for result in report.results]


def test_the_default_forest_scores_alike_on_any_number_of_threads():
    rows = X[::8].round(1)  # Equal rows with different labels make votes that are fractions.
    one, two = (fc.evaluate(rows, Y[::8], 10, random_state=0, n_jobs=n).results for n in (1, 2))
    assert [result[:8] for result in one] == [result[:8] for result in two]


def test_given_test_rows_and_frames():
    frame, y = pd.DataFrame(X, columns=["a", "b"]), np.array(["no", "yes"], object)[Y]
    test = frame[:500], y[:500]
    everything = fc.evaluate(frame[500:], y[500:], "sqrt", GaussianNB(), test_data=test).results[-1]
    predicted = GaussianNB().fit(frame[500:], y[500:]).predict(test[0])
    assert everything.accuracy == (predicted == test[1]).mean()
    assert everything.balanced_accuracy == pytest.approx(
        balanced_accuracy_score(test[1], predicted)
    )


def test_a_class_of_one_row_stays_in_training():
    report = fc.evaluate(X[:40], [*Y[:39], 2], {2: 1}, random_state=0)
    assert report.results[-1].rows == 30


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budgets": []}, "budgets is empty"),
        ({"test_size": 1}, "leaves 0 rows"),
        ({"test_data": (X[:, :1], Y)}, "same columns"),
        ({"test_data": (X, Y[:5])}, "4000 rows and 5 labels"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        fc.evaluate(X, Y, **settings)


def test_sparse_rows_score_as_dense_ones():
    rows, labels = tangle(900)
    one, other = (
        fc.evaluate(table, labels, 9, SVC(), random_state=0).results
        for table in (coo_array(rows), rows)
    )
    for i in (0, 2):
        assert one[i].accuracy == other[i].accuracy
    assert one[0].reconstruction_error == other[0].reconstruction_error
    assert one[2].bytes > other[2].bytes  # These have no zeros to leave out.


def test_a_large_memmap_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("fastcondense.data.partitions._COPY_LIMIT", 0)
    with pytest.raises(ValueError, match="must be in memory"):
        fc.evaluate(np.memmap(tmp_path / "rows", "f4", "w+", shape=(8, 2)), [0, 1] * 4)
