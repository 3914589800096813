import re

import pytest
from sklearn.neighbors import KNeighborsClassifier

from fastcondense.cli import main
from fastcondense.cli.commands import demo


@pytest.mark.statistical
def test_the_demo_prints_prototypes_beside_all_rows(capsys, monkeypatch):
    # Training the real MLP on all rows would take longer than the rest of the suite's fits.
    monkeypatch.setattr(demo, "MLPClassifier", lambda *_, **__: KNeighborsClassifier(1))
    assert main(["demo"]) == 0
    lines = re.findall(r"(\w+) +(all rows|prototypes) +(\d+) .* ([\d.]+)%", capsys.readouterr().out)
    assert [line[0] for line in lines[::2]] == ["digits", "moons", "circles"]
    for whole, small in zip(lines[::2], lines[1::2], strict=True):
        assert int(small[2]) < int(whole[2]) / 9
        assert float(small[3]) > float(whole[3]) - 3
