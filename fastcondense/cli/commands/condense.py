"""Shrink a labelled file to a table or a condensate."""

import time
from argparse import Namespace
from dataclasses import replace

import numpy as np

from fastcondense.cli.console import shows_progress
from fastcondense.cli.loading import read_dataset
from fastcondense.cli.models import TableModel, describe, save_model
from fastcondense.cli.paths import PROTOTYPES, check_output
from fastcondense.condense.pipeline import condense
from fastcondense.condense.settings import Settings
from fastcondense.data.opening import Source
from fastcondense.kernels import threads


def run(options: Namespace) -> None:
    start = time.perf_counter()
    check_output(options.output, PROTOTYPES, [options.input])
    X, numbers, classes, layout, named = read_dataset(options)
    # The estimators' driver, as they themselves would import scikit-learn.
    settings = Settings(
        options.classifier,
        options.budget,
        metric=options.metric,
        snap=options.snap,
        verbose=shows_progress(),
    )
    source = Source(X, numbers, None, None, tuple(layout.feature_names) if named else None)
    with threads.use(None, X):
        fitted = condense(source, settings, np.random.default_rng(options.seed)).condensate
    model = TableModel(replace(fitted, labels=classes[fitted.labels]), layout)
    save_model(model, options)
    print(describe(model, np.bincount(numbers), time=f"{time.perf_counter() - start:.1f} s"))
