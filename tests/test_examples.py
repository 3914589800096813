import re
import runpy

import pytest

from tests.processes import ROOT


def figures_printed_by(name, capsys):
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return [float(figure) for figure in re.findall(r": (-?[\d.]+)", capsys.readouterr().out)]


@pytest.mark.statistical
def test_prototypes_follow_the_particles(capsys):
    followed, stayed = figures_printed_by("particles.py", capsys)
    assert followed > 90 > 60 > stayed


def test_c_pointer_classifies(capsys):
    assert figures_printed_by("c_pointer.py", capsys) == [100, -1]
