"""What the library costs a host program: starting up, a tiny fit, and one row at a time."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from sklearn.datasets import load_iris, make_classification

import fastcondense as fc
from fastcondense.kernels import Model, classify

from . import peers
from .data import Array
from .inputs import Inputs
from .tables import SECONDS, Table, Unit, in_unit
from .timing import Calls, race

_PEER, _EACH_CLASS = "ClusterCentroids", 5
_FITS, _ROWS = 20, 5000
_MICROSECONDS, _RATIO = Unit("{:.4g} µs"), Unit("{:.3f}x")

_LOAD = "from sklearn.datasets import load_iris; X, y = load_iris(return_X_y=True)"
_DIGITS = (
    "import sklearn.datasets as s, fastcondense as fc; X, y = s.load_digits(return_X_y=True); "
    "model = fc.PrototypeClassifier(50, random_state=0).fit(X, y); model.predict(X)"
)
_FIRST_USES = {
    "digits: fit and predict": f"{_DIGITS}; model.condensate_.save(FILE)",
    "that, then 50,000 x 20 in float32": f"{_DIGITS}; X, y = s.make_blobs(50_000, 20, "
    "cluster_std=9, random_state=0); fc.PrototypeClassifier().fit(X.astype('f4'), y)",
    "load a condensate and predict": "import fastcondense as fc; c = fc.Condensate.load(FILE); "
    "c.predict(c.prototypes.repeat(40, axis=0))",
    "warmup": "from fastcondense.cli import main; main(['warmup'])",
}
_OURS = "import fastcondense as fc; fc.{}({}, random_state=0).fit(X, y)"
_THEIRS = (
    "from imblearn.under_sampling import ClusterCentroids; "
    "ClusterCentroids(sampling_strategy={}, random_state=0).fit_resample(X, y)"
)
_ESTIMATORS = ("Condenser", "PrototypeClassifier")


def first_fit(inputs: Inputs) -> Iterator[Table]:
    table = Table("a new process with an empty cache")
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, code) in enumerate(_FIRST_USES.items()):
            start, file = time.perf_counter(), str(Path(folder, "model.npz"))
            _new_process(f"FILE = {file!r}; {code}", NUMBA_CACHE_DIR=f"{folder}/{number}")
            table.add(name, in_unit(SECONDS, {"time": time.perf_counter() - start}))
    yield table


def busy(inputs: Inputs) -> Iterator[Table]:
    X, y = make_classification(9000, 10, n_informative=6, n_classes=4, random_state=0)
    spin = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(spin) for _ in range(2 * (os.cpu_count() or 1))]
    try:
        for cls in (fc.Condenser, fc.PrototypeClassifier, fc.KMeans):
            fits = {f"n_jobs={n}": cls(100, random_state=0, n_jobs=n).fit for n in (None, 1)}
            calls = {name: partial(_repeat, partial(fit, X, y)) for name, fit in fits.items()}
            title = f"{cls.__name__} on 9,000 x 10, beside twice as many busy processes as cores"
            yield _compare(title, calls, "n_jobs=1", Unit("{:.3g} ms"), 1e3 / _FITS)
    finally:
        for process in others:
            process.kill()


def embedding(inputs: Inputs) -> Iterator[Table]:
    yield _start_up()
    yield _warm_fit()
    yield _one_row()


def _start_up() -> Table:
    programs = {name: _OURS.format(name, 3 * _EACH_CLASS) for name in _ESTIMATORS}
    if peers.is_installed(_PEER):
        programs[_PEER] = _THEIRS.format(dict.fromkeys(range(3), _EACH_CLASS))
    calls = {name: partial(_new_process, f"{_LOAD}; {code}") for name, code in programs.items()}
    return _compare("a new process that imports and fits iris", calls, _PEER, SECONDS, 1)


def _warm_fit() -> Table:
    (X, y), total = load_iris(return_X_y=True), 3 * _EACH_CLASS
    fits = {
        name: partial(getattr(fc, name)(total, random_state=0).fit, X, y) for name in _ESTIMATORS
    }
    fits |= peers.condense(X, y, total, seed=0)
    calls = {name: partial(_repeat, fit) for name, fit in fits.items()}
    return _compare("a warm fit on iris", calls, _PEER, Unit("{:.3g} ms"), 1e3 / _FITS)


def _one_row() -> Table:
    X, y = make_classification(_ROWS, 10, n_informative=6, n_classes=4, random_state=0)
    calls: dict[str, Callable[[], Any]] = {}
    for metric in ("euclidean", "learned"):
        condensate = fc.PrototypeClassifier(32, metric=metric, random_state=0).fit(X, y).condensate_
        calls[f"predict, {metric}"] = partial(_each, condensate.predict, list(X[:, None]))
        calls[f"jitted classify, {metric}"] = partial(_classify_each, condensate.arrays(), X)
    P, labels = condensate.prototypes, condensate.labels
    calls["NumPy"] = partial(_each, lambda x: labels[((P - x) ** 2).sum(axis=1).argmin()], list(X))
    title = "one row, with 32 prototypes of 10 features"
    return _compare(title, calls, "NumPy", _MICROSECONDS, 1e6 / _ROWS)


def _compare(title: str, calls: Calls, peer: str, unit: Unit, scale: float) -> Table:
    table, seconds = Table(title), race(calls).seconds
    for name in calls:
        ratio = {f"over {peer}": seconds[name] / seconds[peer]} if peer in calls else {}
        table.add(name, in_unit(unit, {"time": seconds[name] * scale}) | in_unit(_RATIO, ratio))
    return table


def _new_process(code: str, **variables: str) -> None:
    command = [sys.executable, "-c", code]
    subprocess.run(
        command,
        cwd=Path(__file__).parents[1],
        env=os.environ | variables,
        check=True,
        stdout=subprocess.DEVNULL,
    )


def _repeat(fit: Callable[[], Any]) -> None:
    for _ in range(_FITS):
        fit()


def _each(predict: Callable[[Array], Any], rows: list[Array]) -> list[Any]:
    return [predict(row) for row in rows]


@numba.njit
def _classify_each(model: Model, X: Array) -> Array:
    numbers = np.empty(len(X), np.intp)
    for row in range(len(X)):
        numbers[row] = classify(model, X[row])
    return numbers
