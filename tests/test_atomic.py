import os

import pytest

from fastcondense.atomic import replacing


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
@pytest.mark.parametrize("name", ["target", "link"])
def test_only_a_regular_file_is_replaced(tmp_path, make, name):
    make(target := tmp_path / "target")
    (tmp_path / "link").symlink_to(target)
    with pytest.raises(OSError, match=f"{name}: it is not a regular"), replacing(tmp_path / name):
        pass
    assert not target.is_file()
    assert sorted(os.listdir(tmp_path)) == ["link", "target"]
