"""A saved file is read as it was written, or not at all."""

import contextlib
import io
import zipfile

import numpy as np
import pytest

import fastcondense as fc
from fastcondense.model.archive import Archive, pack


def flipped(contents, position, bit=0):
    damaged = bytearray(contents)
    damaged[position] ^= 1 << bit
    return bytes(damaged)


@pytest.fixture(scope="module")
def saved():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    return fc.Condenser(2, metric="learned", random_state=0).fit(X, y).condensate_.to_bytes()


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_no_flipped_bit_changes_or_hides_an_array(method, monkeypatch):
    if method == zipfile.ZIP_STORED:
        monkeypatch.setattr("fastcondense.model.archive.MOST_GROWTH", 0)
    arrays = {"first": np.array(1), "last": np.eye(2)}
    contents = pack(arrays)
    for position, bit in np.ndindex(len(contents), 8):
        try:
            archive = Archive(flipped(contents, position, bit))
            found = {name: archive.read(name) for name in arrays if name in archive}
        except ValueError:
            continue
        assert pack(found) == contents, (position, bit)


def test_no_flipped_bit_in_the_last_entries_changes_a_condensate(saved):
    for position in range(saved.rindex(b"offset.npy"), len(saved)):
        for bit in range(8):
            with contextlib.suppress(ValueError):
                assert fc.Condensate.from_bytes(flipped(saved, position, bit)).to_bytes() == saved


def test_a_damaged_name_is_refused_as_damage(saved):
    with pytest.raises(ValueError, match="damaged"):
        fc.Condensate.from_bytes(flipped(saved, saved.rindex(b"matrix.npy")))


def test_unknown_entries_are_ignored_if_they_are_intact(saved):
    with zipfile.ZipFile(file := io.BytesIO(saved), "a") as archive:
        archive.writestr("notes.txt", "from the north")
        archive.writestr("large.npy", bytes(2**25), zipfile.ZIP_DEFLATED)
        archive.comment = b"checked"
    contents = file.getvalue()
    assert fc.Condensate.from_bytes(contents).to_bytes() == saved
    with pytest.raises(ValueError, match=r"'notes\.txt' is damaged"):
        fc.Condensate.from_bytes(flipped(contents, contents.index(b"north")))
