"""Draw training rows from a condensate."""

from argparse import Namespace

from fastcondense.cli.models import load_model
from fastcondense.cli.output import write_table
from fastcondense.cli.paths import TABLES, check_output


def run(options: Namespace) -> None:
    check_output(options.output, TABLES, [options.model])
    model = load_model(options.model)
    X, y = model.condensate.sample(
        options.rows, balanced=options.balanced, random_state=options.seed
    )
    write_table([model.columns(X, y)], options)
