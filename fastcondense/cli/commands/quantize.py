"""Reduce a picture to a palette."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fastcondense.atomic import replacing
from fastcondense.cli.console import counted, note
from fastcondense.cli.paths import check_output
from fastcondense.cluster.colors import pixels_of, quantize


def run(options: Namespace) -> None:
    check_output(options.output, (".png",), [options.input])
    pixels, profile = _read(options.input)
    palette, indices = quantize(pixels, options.colors, random_state=options.seed)
    result, swatch = Image.fromarray(indices), Image.fromarray(palette[None])
    mode = "RGBA" if swatch.has_transparency_data else "RGB"
    result.putpalette(swatch.convert(mode).tobytes(), mode)
    with replacing(options.output) as file:
        result.save(file, "PNG", icc_profile=profile)
    print(f"{result.width} x {result.height} pixels in {counted(len(palette), 'colour')}")


def _read(path: Path) -> tuple[np.ndarray, bytes | None]:
    """The picture in at most 8 bits, the way up that viewers show it, and its colour profile."""
    try:
        with Image.open(path) as stored:
            if getattr(stored, "is_animated", False):
                note(f"Using only the first frame of {path}.")
            picture = ImageOps.exif_transpose(stored)
            if stored.format == "PPM" and picture.mode == "I":  # How Pillow opens a 16-bit PGM.
                picture = picture.convert("I;16")
    except Image.DecompressionBombError as error:
        raise ValueError(str(error)) from error
    if picture.mode in ("I", "F"):
        raise ValueError(f"{path} has 32-bit values of no fixed range. Save it in 8 or 16 bits.")
    pixels = pixels_of(picture)
    if pixels.itemsize == 2:
        pixels = (pixels >> 8).astype(np.uint8)
    # A palette is RGB, so a grey or CMYK profile cannot describe it.
    profile = picture.info.get("icc_profile") if picture.mode in ("RGB", "RGBA", "P") else None
    return pixels, profile
