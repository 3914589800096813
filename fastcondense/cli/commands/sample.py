"""Draw training rows from a condensate."""

from argparse import Namespace

from fastcondense.cli.models import load_model
from fastcondense.cli.output import write_table
from fastcondense.cli.paths import TABLES, check_output
from fastcondense.inputs import check_number

_MOST_ROWS = 10**12


def run(options: Namespace) -> None:
    check_output(options.output, TABLES, [options.model])
    check_number("--rows", options.rows, 1, _MOST_ROWS, whole=True)
    model = load_model(options.model)
    X, y = model.condensate.sample(
        options.rows, balanced=options.balanced, random_state=options.seed
    )
    write_table([model.columns(X, y)], options)
