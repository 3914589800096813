"""Shrink a labelled file to a table or a condensate."""

import time
from argparse import Namespace
from dataclasses import replace

import numpy as np

from fastcondense.cli.console import shows_progress
from fastcondense.cli.dataset import read_dataset
from fastcondense.cli.models import Model, describe, save_model
from fastcondense.cli.output import TABLES, check_output
from fastcondense.estimators.classifier import PrototypeClassifier
from fastcondense.estimators.condenser import Condenser


def run(options: Namespace) -> None:
    start = time.perf_counter()
    check_output(options.output, (*TABLES, ".npz"), [options.input])
    X, numbers, classes, layout, named = read_dataset(options)
    estimator = (PrototypeClassifier if options.classifier else Condenser)(
        options.budget,
        metric=options.metric,
        snap=options.snap,
        random_state=options.seed,
        verbose=shows_progress(),
    )
    fitted = estimator.fit(X, numbers).condensate_
    names = tuple(layout.feature_names) if named else None
    model = Model(replace(fitted, labels=classes[fitted.labels], feature_names=names), layout)
    save_model(model, options)
    print(describe(model, np.bincount(numbers), time=f"{time.perf_counter() - start:.1f} s"))
