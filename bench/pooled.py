"""Streams and merged sites, beside one fit on all rows."""

import pickle
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

import fastcondense as fc

from .data import Array
from .inputs import Inputs
from .tables import PERCENT, Table, Unit, in_unit

BUDGET, BATCH, SITES, SEEDS = 320, 500, 8, range(3)
KILOBYTES = Unit("{:.0f} kB")


def pooled(inputs: Inputs) -> Iterator[Table]:
    table = Table(f"accuracy of {BUDGET} prototypes; state is the pickle during a stream")
    for name, data in inputs.sets(["letter"]):
        X, y, X_test = data.X, data.y, data.X_test
        by_class = np.argsort(y, kind="stable")
        models = {
            "one fit": [_classifier(seed).fit(X, y) for seed in SEEDS],
            "stream": [_streamed(X, y, seed)[0] for seed in SEEDS],
            "stream sorted by class": [_streamed(X[by_class], y[by_class], s)[0] for s in SEEDS],
            f"{SITES} sites at 10%": [_merged(X, y, seed) for seed in SEEDS],
        }
        long, long_state = _streamed(np.tile(X, (100, 1)), np.tile(y, 100), 0)
        scores = {
            way: 100 * fmean(np.mean(model.predict(X_test) == data.y_test) for model in fitted)
            for way, fitted in (models | {"100x stream": [long]}).items()
        }
        states = {"most state": _streamed(X, y, 0)[1], "most state, 100x": long_state}
        table.add(name, in_unit(PERCENT, scores) | in_unit(KILOBYTES, states))
    yield table


def _classifier(seed: int) -> Any:
    return fc.PrototypeClassifier(BUDGET, random_state=seed)


def _streamed(X: Array, y: Array, seed: int) -> tuple[Any, float]:
    model, most = _classifier(seed), 0
    for start in range(0, len(X), BATCH):
        model.partial_fit(X[start : start + BATCH], y[start : start + BATCH])
        most = max(most, len(pickle.dumps(model)))
    return model, most / 1000


def _merged(X: Array, y: Array, seed: int) -> Any:
    sites = [
        fc.Condenser(0.1, random_state=seed).fit(X[i::SITES], y[i::SITES]) for i in range(SITES)
    ]
    return fc.merge([site.condensate_ for site in sites], BUDGET, random_state=seed)
