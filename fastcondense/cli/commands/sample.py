"""Draw training rows from a condensate."""

from argparse import Namespace

from fastcondense.cli.models import load_model
from fastcondense.cli.output import TABLES, check_output, write_table


def run(options: Namespace) -> None:
    check_output(options.output, TABLES, [options.model])
    model = load_model(options.model)
    rows = model.condensate.sample(
        options.rows, balanced=options.balanced, random_state=options.seed
    )
    write_table([model.columns(*rows)], options)
