"""Shrink a labelled file to a table or a condensate."""

import time
from argparse import Namespace

import numpy as np

from fastcondense.cli.loading import read_table
from fastcondense.cli.models import TableModel, describe, save_model, settings_from
from fastcondense.cli.paths import PROTOTYPES, check_output
from fastcondense.condense.pipeline import condense
from fastcondense.kernels import threads


def run(options: Namespace) -> None:
    start = time.perf_counter()
    check_output(options.output, PROTOTYPES, [options.input])
    X, codes, classes, layout, named = read_table(options)
    names, rng = tuple(layout.feature_names) if named else None, np.random.default_rng(options.seed)
    # The estimators' driver, as they themselves would import scikit-learn.
    with threads.use(None, X):
        settings = settings_from(options, snap=options.snap)
        result = condense(X, codes, None, settings, rng, names=names, classes=classes)
    model = TableModel(result.condensate, layout)
    save_model(model, options)
    print(describe(model, np.bincount(codes), time=f"{time.perf_counter() - start:.1f} s"))
