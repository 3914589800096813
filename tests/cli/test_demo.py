import re

import pytest
from sklearn.neighbors import KNeighborsClassifier

from fastcondense.cli import main
from fastcondense.cli.commands import demo


@pytest.mark.statistical
def test_the_demo_prints_condensed_sets_beside_all_rows_and_random_ones(capsys, monkeypatch):
    # Training the real MLP on all rows would take longer than the rest of the suite's fits.
    monkeypatch.setattr(demo, "MLPClassifier", lambda *_, **__: KNeighborsClassifier(1))
    assert main(["demo"]) == 0
    pattern = r"(\w+) +(all rows|prototypes|chosen rows|random rows) +(\d+) .* ([\d.]+)%"
    lines = re.findall(pattern, capsys.readouterr().out)
    assert [line[0] for line in lines[::4]] == ["digits", "moons", "circles"]
    for whole, small, chosen, random in zip(*(lines[i::4] for i in range(4)), strict=True):
        assert int(small[2]) < int(whole[2]) / 9
        assert float(small[3]) > float(whole[3]) - 3
        assert small[2] == chosen[2] == random[2]
        assert float(chosen[3]) > float(random[3])
