"""The options of the `evaluate` command."""

import numpy as np
import pytest
from sklearn.datasets import make_moons

from fastcondense.cli import main


@pytest.fixture
def command(tmp_path):
    X, y = make_moons(200, noise=0.3, random_state=0)
    np.savez(tmp_path / "moons.npz", X=X, y=y)
    return ["evaluate", str(tmp_path / "moons.npz"), "-n", "10"]


def test_scoring_and_repeats(command, capsys):
    assert main([*command, "--scoring", "roc_auc", "--repeats", "2"]) == 0
    heading, *_, constant, _ = capsys.readouterr().out.splitlines()
    assert "roc_auc" in heading
    assert "0.500 +-0.000" in constant


def test_an_unknown_scoring_gets_one_line(command, capsys):
    assert main([*command, "--scoring", "auc"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "error: --scoring 'auc' is not" in line
