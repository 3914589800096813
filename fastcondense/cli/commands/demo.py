"""Condense three small data sets, and train an MLP on each."""

from argparse import Namespace

from fastcondense.demo import demo


def run(options: Namespace) -> None:
    demo()
