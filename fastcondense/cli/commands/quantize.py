"""Reduce a picture to a palette."""

import io
import struct
from argparse import Namespace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageCms, ImageOps
from PIL.PngImagePlugin import ChunkStream, PngInfo

from fastcondense.atomic import replacing
from fastcondense.cli.console import counted, note
from fastcondense.cli.paths import check_output
from fastcondense.cluster.colors import pixels_of, quantize

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOR_CHUNKS = (b"cHRM", b"cICP", b"gAMA", b"sRGB")
_DAMAGE = (EOFError, OSError, SyntaxError, ValueError, struct.error)
_REFUSALS = (Image.DecompressionBombError, ImageCms.PyCMSError)


def run(options: Namespace) -> None:
    check_output(options.output, (".png",), [options.input])
    with options.input.open("rb") as file:
        try:
            pixels, color_space = _read(file)
        except Image.UnidentifiedImageError as error:
            raise ValueError(
                f"{options.input}: Pillow cannot identify image data in it."
            ) from error
        except (*_DAMAGE, *_REFUSALS) as error:
            raise ValueError(f"Cannot read {options.input}: {error}") from error
    palette, indices = quantize(pixels, options.colors, random_state=options.seed)
    result, swatch = Image.fromarray(indices), Image.fromarray(palette[None])
    mode = "RGBA" if swatch.has_transparency_data else "RGB"
    result.putpalette(swatch.convert(mode).tobytes(), mode)
    with replacing(options.output) as file:
        result.save(file, "PNG", **color_space)
    print(f"{result.width} x {result.height} pixels in {counted(len(palette), 'colour')}")


def _read(file: BinaryIO) -> tuple[np.ndarray, dict[str, Any]]:
    """The picture in at most 8 bits, upright, and the options that save its colours' meaning."""
    chunks = _color_chunks(file) if file.read(8) == _PNG_SIGNATURE else None
    with Image.open(file) as stored:
        if getattr(stored, "is_animated", False):
            note(f"Using only the first frame of {file.name}.")
        picture = ImageOps.exif_transpose(stored)
        if stored.format == "PPM" and picture.mode == "I":  # How Pillow opens a 16-bit PGM.
            picture = picture.convert("I;16")
    if picture.mode in ("I", "F"):
        raise ValueError("it has 32-bit values of no fixed range. Save it in 8 or 16 bits.")
    pixels = pixels_of(picture)
    if pixels.itemsize == 2:
        pixels = (pixels >> 8).astype(np.uint8)
    # A palette is RGB, so colours under a grey or CMYK profile have to be converted.
    profile = picture.info.get("icc_profile") or b""
    space, image = profile[16:20], Image.fromarray(pixels)
    if space == b"CMYK" and picture.mode == "CMYK":
        return _in_srgb(picture, profile), {}
    if space == b"GRAY" and not image.mode.startswith("RGB"):
        alpha = np.atleast_3d(pixels)[..., 1:]
        return np.dstack([_in_srgb(image.convert("L"), profile), alpha]), {}
    return pixels, {"pnginfo": chunks, "icc_profile": profile if space == b"RGB " else None}


def _color_chunks(file: BinaryIO) -> PngInfo:
    """Checks every chunk on the way, as Pillow decodes the pixels without their checksum."""
    stream, chunks, kind = ChunkStream(file), PngInfo(), b""
    while kind != b"IEND":
        try:
            kind, _, length = stream.read()
        except struct.error as error:
            raise EOFError("it is truncated") from error
        stream.crc(kind, contents := file.read(length))
        if kind in _COLOR_CHUNKS:
            chunks.add(kind, contents)
    return chunks


def _in_srgb(image: Image.Image, profile: bytes) -> np.ndarray:
    source, target = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
    return np.asarray(ImageCms.profileToProfile(image, source, target, outputMode="RGB"))
