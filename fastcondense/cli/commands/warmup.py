"""Compile the kernels now, so that no later run waits."""

from argparse import Namespace

from fastcondense.warmup import warm_up


def run(options: Namespace) -> None:
    warm_up(options.dtype or ["float32", "float64"])
