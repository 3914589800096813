"""The `fastcondense` command."""

import argparse
from collections.abc import Sequence

from fastcondense import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fastcondense", description="Shrink labelled data.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="condense three small data sets, and train an MLP on each")
    parser.parse_args(arguments)

    from fastcondense.demo import demo  # Late, so that --help answers at once.

    demo()
    return 0
