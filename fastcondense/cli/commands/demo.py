"""Condense three small data sets, and train an MLP on the result, on random rows and on all."""

import time
import warnings
from argparse import Namespace
from typing import Any

from sklearn.datasets import load_digits, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.utils import resample

from fastcondense.estimators.condenser import Condenser

_LINE = "{:<9}{:<13}{:>7}{:>11}{:>10}{:>11}{:>9}"


def run(options: Namespace) -> None:
    pixels, digits = load_digits(return_X_y=True)
    tasks = {
        "digits": (pixels / 16, digits, 0.1),
        "moons": (*make_moons(20_000, noise=0.2, random_state=0), 0.01),
        "circles": (*make_circles(20_000, noise=0.1, factor=0.6, random_state=0), 0.01),
    }
    print(_LINE.format("data", "MLP on", "rows", "size", "accuracy", "condense", "train"))
    for name, (X, y, share) in tasks.items():
        X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
        print(_LINE.format(name, "all rows", *_figures((X, y), (X_test, y_test), "")))
        for kind, label in (("prototypes", "prototypes"), ("rows", "chosen rows")):
            condenser = Condenser(share, resample=kind, random_state=0)
            condenser.fit(X, y)  # Keeps compiling out of the time.
            start = time.perf_counter()
            small = condenser.fit_resample(X, y)
            condensing = f"{time.perf_counter() - start:.2f} s"
            print(_LINE.format(name, label, *_figures(small, (X_test, y_test), condensing)))
        random = resample(X, y, n_samples=len(small[1]), replace=False, stratify=y, random_state=0)
        print(_LINE.format(name, "random rows", *_figures(random, (X_test, y_test), "")))


def _figures(train: tuple[Any, Any], test: tuple[Any, Any], condensing: str) -> list[str]:
    """The rest of a line, for an MLP that is trained on these rows."""
    X, y = train
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = MLPClassifier((64, 32), max_iter=500, random_state=0).fit(X, y)
    training = f"{time.perf_counter() - start:.2f} s"
    size = f"{X.nbytes / 1000:.1f} kB"
    return [str(len(X)), size, f"{model.score(*test):.1%}", condensing, training]
