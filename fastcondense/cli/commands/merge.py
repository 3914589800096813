"""Make one condensate from several."""

from argparse import Namespace
from pathlib import Path

from fastcondense.cli.console import counted, listed, shows_progress
from fastcondense.cli.models import TableModel, describe, load_model, save_model
from fastcondense.cli.paths import PROTOTYPES, check_output
from fastcondense.merging.sites import merge

_CONDENSER_FIDELITY = 0.3


def run(options: Namespace) -> None:
    check_output(options.output, PROTOTYPES, options.models)
    sites = [load_model(path) for path in options.models]
    _check_alike(dict(zip(options.models, sites, strict=True)))
    merged = merge(
        [site.condensate for site in sites],
        options.budget,
        fidelity=None if options.classifier else _CONDENSER_FIDELITY,
        metric=options.metric,
        random_state=options.seed,
        verbose=shows_progress(),
    )
    alike = (site for site in sites if site.condensate.feature_names == merged.feature_names)
    model = TableModel(merged, next(alike, sites[0]).layout)
    save_model(model, options)
    print(describe(model))


def _check_alike(sites: dict[Path, TableModel]) -> None:
    """The library would refuse too, but could not name the files."""
    path = max(sites, key=lambda path: bool(sites[path].condensate.feature_names))
    names = sites[path].layout.feature_names
    for other_path, other in sites.items():
        others = other.layout.feature_names
        if other.condensate.feature_names and names != others:
            if odd := sorted({*names} ^ {*others}):
                raise ValueError(f"Only one of {path} and {other_path} has {listed(odd)}.")
            raise ValueError(
                f"{other_path} has the features of {path}, but in another order. Condense both "
                "from files with the columns in the same order."
            )
        if len(names) != len(others):
            width = counted(len(names), "feature")
            raise ValueError(f"{path} has {width}, but {other_path} has {len(others):,}.")
