"""What a picture's file says about its colours, and pictures that are damaged."""

import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngInfo

from fastcondense.cli import main

PIXELS = np.random.default_rng(0).integers(256, size=(4, 4, 3), dtype=np.uint8)
CHUNKS = {
    b"gAMA": struct.pack(">I", 100_000),
    b"cHRM": struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000),
    b"sRGB": bytes([1]),
    b"cICP": bytes([12, 13, 0, 1]),
}
COMMAND = ["quantize", "photo.png", "-o", "poster.png"]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def linear_grey_profile():
    """An ICC profile with just a curve, of gamma 1."""
    header = struct.pack(">I4xB3x12s12x4s88x", 156, 2, b"mntrGRAYXYZ ", b"acsp")
    return header + struct.pack(">I4sII4s8x", 1, b"kTRC", 144, 12, b"curv")


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("kind", CHUNKS)
def test_colour_chunks_are_kept(kind, mode):
    chunks = PngInfo()
    chunks.add(kind, CHUNKS[kind])
    Image.fromarray(PIXELS).convert(mode).save("photo.png", pnginfo=chunks)
    assert main(COMMAND) == 0
    written = Path("poster.png").read_bytes()
    assert written.index(kind + CHUNKS[kind]) < written.index(b"PLTE")


def test_an_rgb_profile_is_kept():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(PIXELS).save("photo.png", icc_profile=profile)
    assert main(COMMAND) == 0
    with Image.open("poster.png") as poster:
        assert poster.info["icc_profile"] == profile


@pytest.mark.parametrize(("pixel", "alpha"), [(128, 255), ([128, 77], 77)])
def test_a_grey_profile_is_applied(pixel, alpha):
    Image.fromarray(np.uint8([[pixel]])).save("photo.png", icc_profile=linear_grey_profile())
    assert main(COMMAND) == 0
    with Image.open("poster.png") as poster:
        assert poster.convert("RGBA").getpixel((0, 0)) == (188, 188, 188, alpha)


def test_damage_anywhere_in_a_png_gets_one_line(capsys):
    Image.fromarray(PIXELS).save("photo.png")
    contents = Path("photo.png").read_bytes()
    for position, byte in enumerate(contents):
        before, after = contents[:position], contents[position + 1 :]
        for damaged in (before, before + bytes([byte ^ 0x80]) + after):
            Path("photo.png").write_bytes(damaged)
            assert main(COMMAND) == 1
            [line] = capsys.readouterr().err.splitlines()
            assert "photo.png" in line
    assert not Path("poster.png").exists()
