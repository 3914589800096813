"""Describe a condensate."""

from argparse import Namespace

from fastcondense.cli.console import counted
from fastcondense.cli.models import describe, load_model


def run(options: Namespace) -> None:
    model = load_model(options.model)
    copies = f"{counted(model.condensate.n_singletons, 'cell')} of a single row"
    print(describe(model, copies=copies, size=counted(options.model.stat().st_size, "byte")))
