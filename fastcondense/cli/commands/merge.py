"""Make one condensate from several."""

from argparse import Namespace

from fastcondense.cli.console import shows_progress
from fastcondense.cli.models import Model, describe, load_model, save_model
from fastcondense.cli.paths import PROTOTYPES, check_output
from fastcondense.merging.sites import merge

_CONDENSER_FIDELITY = 0.3


def run(options: Namespace) -> None:
    check_output(options.output, PROTOTYPES, options.models)
    sites = [load_model(path) for path in options.models]
    merged = merge(
        [site.condensate for site in sites],
        options.budget,
        fidelity=None if options.classifier else _CONDENSER_FIDELITY,
        metric=options.metric,
        random_state=options.seed,
        verbose=shows_progress(),
    )
    alike = (site for site in sites if site.condensate.feature_names == merged.feature_names)
    model = Model(merged, next(alike, sites[0]).layout)
    save_model(model, options)
    print(describe(model))
