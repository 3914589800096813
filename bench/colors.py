"""Colour quantisation beside libimagequant, Pillow and scikit-learn's k-means, all undithered."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from statistics import fmean

import numpy as np
from scipy.ndimage import binary_fill_holes, gaussian_filter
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
                psnr = fmean(_psnr(picture, _kmeans(picture, n_colors, seed)) for seed in SEEDS)
                cells = compare(picture, n_colors) | in_unit(DECIBELS, {"k-means PSNR": psnr})
                table.add(f"{name} / {n_colors}", cells)
        for n_colors in N_COLORS:
            table.add(f"cut-out / {n_colors}", compare(cut_out(), n_colors), extra=True)
        table.add("24 megapixels / 256", compare(large_picture(), 256), extra=True)
        for name, picture in other_pictures().items():
            for n_colors in (2, *N_COLORS):
                table.add(f"{name} / {n_colors}", compare(picture, n_colors), extra=True)
    yield table


def compare(picture: Array, n_colors: int) -> Cells:
    from PIL import Image

    ours, image = partial(fc.quantize, picture, n_colors), Image.fromarray(picture)
    calls = {
        "fastcondense": partial(ours, random_state=0),
        "Pillow": partial(image.quantize, n_colors),
    }
    if find_spec("imagequant"):
        rgba = image.convert("RGBA").tobytes()
        calls["libimagequant"] = partial(_imagequant, rgba, picture.shape[:2], n_colors)
    seconds, results = race(calls)
    runs = (ours(random_state=seed) for seed in SEEDS)
    psnr = {"our PSNR": fmean(_psnr(picture, palette[indices]) for palette, indices in runs)}
    if "libimagequant" in calls:
        palette, indices = results["libimagequant"]
        channels = slice(picture.shape[2]) if picture.ndim == 3 else 0
        psnr["libimagequant PSNR"] = _psnr(picture, palette[indices, channels])
    psnr["Pillow PSNR"] = _psnr(picture, np.asarray(results["Pillow"].convert(image.mode)))
    ratios = {f"over {peer}": seconds[peer] / seconds["fastcondense"] for peer in list(calls)[1:]}
    return in_unit(SECONDS, seconds) | in_unit(SPEEDUP, ratios) | in_unit(DECIBELS, psnr)


def other_pictures() -> dict[str, Array]:
    """Kinds of picture that nothing was tuned to. Pillow takes RGBA to its fast, rough octree."""
    from PIL import Image

    china, flower = (load_sample_image(f"{name}.jpg") for name in PHOTOGRAPHS)
    image = Image.fromarray(china)
    grey = np.asarray(image.convert("L"))
    return {
        "icon": np.asarray(image.resize((32, 32))),
        "thumbnail": np.asarray(image.resize((160, 120))),
        "grey": grey,
        "RGBA": np.dstack([flower, grey]),
        "poster": china // 64 * 64,
        "noise": np.random.default_rng(0).integers(256, size=(500, 500, 3), dtype=np.uint8),
    }


def cut_out() -> Array:
    """The flower with a soft edge, and its leaves still there under alpha 0."""
    flower = load_sample_image("flower.jpg")
    petals = binary_fill_holes(flower[..., 0].astype(int) > flower[..., 2].astype(int) + 20)
    return np.dstack([flower, np.rint(gaussian_filter(255.0 * petals, 2)).astype(np.uint8)])


def large_picture() -> Array:
    """A photograph enlarged to 6000 x 4000, with noise like a sensor's."""
    from PIL import Image

    smooth = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((6000, 4000)))
    noise = np.random.default_rng(0).integers(-3, 4, smooth.shape, np.int16)
    return np.clip(smooth + noise, 0, 255).astype(np.uint8)


def _imagequant(rgba: bytes, shape: tuple[int, ...], n_colors: int) -> tuple[Array, Array]:
    from imagequant import quantize_raw_rgba_bytes

    indices, palette = quantize_raw_rgba_bytes(rgba, *shape[::-1], 0.0, n_colors)
    return np.reshape(palette, (-1, 4)), np.frombuffer(indices, np.uint8).reshape(shape)


def _kmeans(picture: Array, n_colors: int, seed: int) -> Array:
    model = KMeans(n_colors, random_state=seed).fit(picture.reshape(-1, 3).astype(np.float32))
    return np.rint(model.cluster_centers_)[model.labels_].reshape(picture.shape)


def _premultiplied(pixels: Array) -> Array:
    return np.column_stack([pixels[:, :3] * (pixels[:, 3:] / 255), pixels[:, 3]])


def _psnr(picture: Array, restored: Array) -> float:
    """Infinite for a picture that came back unchanged. With alpha, that of the visible pixels."""
    if picture.shape[2:] == (4,):
        visible = picture[..., 3] > 0
        picture, restored = _premultiplied(picture[visible]), _premultiplied(restored[visible])
    error = np.square(restored.astype(np.float32) - picture).mean(dtype=float)
    return float(10 * np.log10(255**2 / error)) if error else np.inf
