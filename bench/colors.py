"""Colour quantisation beside libimagequant and scikit-learn's k-means, all undithered."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from statistics import fmean

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image

import fastcondense as fc

from .data import Array
from .inputs import Inputs
from .tables import SECONDS, SPEEDUP, Cells, Table, Unit, in_unit
from .timing import race

PHOTOGRAPHS = ("china", "flower")
N_COLORS = (16, 256)
SEEDS = range(3)
DECIBELS = Unit("{:.2f} dB")


def quantize(inputs: Inputs) -> Iterator[Table]:
    """Its pictures come with scikit-learn, so `--data` has no say, and `--only` leaves none."""
    table = Table("time and PSNR (picture / colours)")
    if find_spec("PIL") and not inputs.only:
        for name in PHOTOGRAPHS:
            picture = load_sample_image(f"{name}.jpg")
            for n_colors in N_COLORS:
                psnr = fmean(_psnr(picture, *_kmeans(picture, n_colors, seed)) for seed in SEEDS)
                cells = compare(picture, n_colors) | in_unit(DECIBELS, {"k-means PSNR": psnr})
                table.add(f"{name} / {n_colors}", cells)
        table.add("24 megapixels / 256", compare(large_picture(), 256), extra=True)
    yield table


def compare(picture: Array, n_colors: int) -> Cells:
    ours = partial(fc.quantize, picture, n_colors)
    calls = {"fastcondense": partial(ours, random_state=0)}
    if find_spec("imagequant"):
        rgba = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)]).tobytes()
        calls["libimagequant"] = partial(_imagequant, rgba, picture.shape[:2], n_colors)
    seconds, results = race(calls)
    psnr = {"our PSNR": fmean(_psnr(picture, *ours(random_state=seed)) for seed in SEEDS)}
    cells = in_unit(SECONDS, seconds)
    if "libimagequant" in calls:
        psnr["libimagequant PSNR"] = _psnr(picture, *results["libimagequant"])
        cells |= in_unit(SPEEDUP, {"speed-up": seconds["libimagequant"] / seconds["fastcondense"]})
    return cells | in_unit(DECIBELS, psnr)


def large_picture() -> Array:
    """A photograph enlarged to 6000 x 4000, with noise like a sensor's."""
    from PIL import Image

    smooth = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((6000, 4000)))
    noise = np.random.default_rng(0).integers(-3, 4, smooth.shape, np.int16)
    return np.clip(smooth + noise, 0, 255).astype(np.uint8)


def _imagequant(rgba: bytes, shape: tuple[int, ...], n_colors: int) -> tuple[Array, Array]:
    from imagequant import quantize_raw_rgba_bytes

    indices, palette = quantize_raw_rgba_bytes(rgba, *shape[::-1], 0.0, n_colors)
    return np.reshape(palette, (-1, 4))[:, :3], np.frombuffer(indices, np.uint8).reshape(shape)


def _kmeans(picture: Array, n_colors: int, seed: int) -> tuple[Array, Array]:
    model = KMeans(n_colors, random_state=seed).fit(picture.reshape(-1, 3).astype(np.float32))
    return np.rint(model.cluster_centers_), model.labels_.reshape(picture.shape[:2])


def _psnr(picture: Array, palette: Array, indices: Array) -> float:
    errors = palette.astype(np.float32)[indices] - picture
    return float(10 * np.log10(255**2 / np.square(errors).mean(dtype=float)))
