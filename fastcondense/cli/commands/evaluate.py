"""Show what each budget costs in accuracy."""

from argparse import Namespace

import numpy as np

from fastcondense.atomic import replacing
from fastcondense.cli.loading import read_table
from fastcondense.cli.paths import check_output
from fastcondense.estimators.condenser import Condenser
from fastcondense.evaluation import evaluate
from fastcondense.inputs import dense


def run(options: Namespace) -> None:
    check_output(options.plot, (".png", ".svg", ".pdf"), [options.input])
    if options.plot:  # Before the work, so that a missing matplotlib wastes none.
        from fastcondense import plot
    data = read_table(options)
    budgets = [options.budget] if options.budget else []
    X = np.require(dense(data.X), requirements="O")  # In memory, as the forest needs it.
    report = evaluate(
        X,
        data.codes,
        *budgets,
        scoring=options.scoring,
        n_repeats=options.repeats,
        condenser=Condenser(device=options.device),
        random_state=options.seed,
    )
    print(report)
    if options.plot:
        from matplotlib.figure import Figure  # Unlike pyplot, it needs no display.

        figure = Figure(layout="constrained")
        plot.budgets(report, ax=figure.subplots())
        with replacing(options.plot) as file:
            figure.savefig(file, format=options.plot.suffix[1:].lower())
