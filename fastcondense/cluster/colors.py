"""Colour quantisation: k-means on a picture's colours."""

from typing import Any

import numpy as np

from fastcondense.cluster.kmeans import kmeans
from fastcondense.data.memory import MemoryDataset
from fastcondense.data.moments import inertia_of
from fastcondense.inputs import as_generator, blocks, check_number, float_type, safe_scale
from fastcondense.kernels import threads
from fastcondense.kernels.jit import frozen
from fastcondense.progress import silent

_SAMPLE_PER_COLOR, _LEAST_SAMPLE, _MOST_SAMPLE = 1024, 2**15, 2**22
_MAX_ITER, _TOL = 60, 1e-5
_MISSED_SHARE = 0.01  # Colours that the sample missed are let in if they make this much error.
_OPAQUE_16_BITS = 2**16 - 1


def quantize(
    image: Any, n_colors: int = 256, *, random_state: Any = None, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Reduce a picture to a few colours, with the least squared error found.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, 1 to 4 channels), or Pillow image
        The picture, of any real type.
    n_colors : int
        The most colours to use. A picture with no more is left unchanged.
    random_state : int, Generator, RandomState or None
        Give an int for results that repeat.
    n_jobs : int or None
        The number of threads, which never changes the result. None uses all the cores.

    Returns
    -------
    palette : array of shape (colours,) or (colours, channels)
        In the picture's type.
    indices : array of shape (height, width)
        In the smallest unsigned type that will do. `palette[indices]` is the picture.

    Examples
    --------
    >>> import fastcondense as fc
    >>> palette, indices = fc.quantize([[0, 2], [200, 202]], 2, random_state=0)
    >>> palette[indices].tolist()
    [[1, 1], [201, 201]]
    """
    check_number("n_colors", n_colors, 1, whole=True)
    picture, rng = _as_picture(image), as_generator(random_state)
    pixels = picture.reshape(picture.shape[0] * picture.shape[1], -1)
    with threads.use(n_jobs, pixels):
        palette, indices = _Quantizer(pixels, int(n_colors), rng).run()
    return palette.reshape(-1, *picture.shape[2:]), indices.reshape(picture.shape[:2])


def pixels_of(image: Any) -> np.ndarray:
    """A Pillow image as grey or RGB values, with a last channel of alpha if it has transparency."""
    if image.mode.startswith("I"):  # Pillow would clip these to 8 bits if it converted them.
        grey, clear = np.asarray(image), image.info.get("transparency")
        if clear is None:
            return grey
        return np.dstack([grey, np.where(grey == clear, 0, _OPAQUE_16_BITS).astype(grey.dtype)])
    if image.mode in ("LA", "La"):
        return np.asarray(image.convert("LA"))
    plain = image.mode if image.mode in ("1", "L", "F") else "RGB"
    mode = "RGBA" if image.has_transparency_data else plain
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _as_picture(image: Any) -> np.ndarray:
    picture = pixels_of(image) if hasattr(image, "getbands") else np.asarray(image)
    if picture.dtype.kind not in "biuf":
        raise ValueError(
            f"image must be a Pillow image or an array of real numbers, not of {picture.dtype}."
        )
    if picture.ndim not in (2, 3) or not picture.size or picture.shape[2:] > (4,):
        raise ValueError(
            "image must have shape (height, width) or (height, width, 1 to 4 channels), "
            f"and at least one pixel, not {picture.shape}."
        )
    return picture


class _Quantizer:
    """Works on `pixels` of any type in blocks, so that a large picture is never held as floats."""

    def __init__(self, pixels: np.ndarray, n_colors: int, rng: np.random.Generator) -> None:
        self.pixels, self.n_colors, self.rng = pixels, n_colors, rng
        self.range = float(pixels.min()), float(pixels.max())
        if not np.isfinite(self.range).all():
            raise ValueError("image holds NaN or inf. Replace such values first.")
        self.max_abs = max(-self.range[0], self.range[1])
        if pixels.dtype.kind in "iu" and self.max_abs >= 2**53:
            raise ValueError("image holds integers too large for float64. Scale them down first.")
        self.unit = safe_scale(self.max_abs)

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        """Fit a palette to a sample. If that missed colours that matter, fit again with them."""
        if self.pixels[0].nbytes == 1:
            return self._run_on_levels()
        n = len(self.pixels)
        size = min(max(_SAMPLE_PER_COLOR * self.n_colors, _LEAST_SAMPLE), _MOST_SAMPLE)
        if n <= 2 * size:
            palette = self._fit(*_histogram(self.pixels))
            return palette, self._paint(palette)[0]
        colors, counts = _histogram(self.pixels.take(self.rng.integers(n, size=size), axis=0))
        weights = counts * (n / size)
        palette = self._fit(colors, weights)
        errors = self._nearest(colors, palette)[0]
        indices, missed = self._paint(palette, errors.max())
        if not len(missed):
            return palette, indices
        missed, counts = _histogram(missed)
        harm = inertia_of(self._nearest(missed, palette)[0], counts)
        if harm < _MISSED_SHARE * inertia_of(errors, weights):
            return palette, indices
        palette = self._fit(np.concatenate([colors, missed]), np.concatenate([weights, counts]))
        return palette, self._paint(palette)[0]

    def _run_on_levels(self) -> tuple[np.ndarray, np.ndarray]:
        """A pixel of one byte has so few levels that each is counted, and painted only once."""
        codes = self.pixels.view(np.uint8)[:, 0]
        counts = np.sum(
            [np.bincount(codes[b], minlength=256) for b in blocks(len(codes), 8)], axis=0
        )
        used = np.flatnonzero(counts)
        levels = used.astype(np.uint8).view(self.pixels.dtype)[:, None]
        palette = self._fit(levels, counts[used].astype(np.float64))
        painted, indices = np.zeros(256, np.uint8), np.empty(len(codes), np.uint8)
        painted[used] = self._nearest(levels, palette)[1]
        for block in blocks(len(codes), 8):
            indices[block] = painted.take(codes[block])
        return palette, indices

    def _fit(self, colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if len(colors) <= self.n_colors:
            return colors
        points = self._points(colors, weights)
        run = kmeans(points, self.n_colors, "k-means++", 1, _MAX_ITER, _TOL, self.rng, silent)
        centers = np.clip(run.centers / self.unit, *self.range)
        centers = centers if colors.dtype.kind == "f" else np.rint(centers)
        return _histogram(centers.astype(colors.dtype))[0]

    def _paint(
        self, palette: np.ndarray, limit: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's nearest colour, and the pixels that are farther from it than `limit`."""
        indices = np.empty(len(self.pixels), np.min_scalar_type(len(palette) - 1))
        missed = [self.pixels[:0]]
        for block in blocks(*self.pixels.shape):
            pixels = self.pixels[block]
            if limit is None:
                index = self._points(pixels).index(len(palette))
                indices[block] = index.assign(self._as_floats(palette))
            else:
                errors, indices[block] = self._nearest(pixels, palette)
                missed.append(pixels[np.flatnonzero(errors > limit)])
        return indices, np.concatenate(missed)

    def _nearest(self, colors: np.ndarray, palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors, indices = self._points(colors).index(len(palette)).nearest(self._as_floats(palette))
        return errors[:, 0], indices[:, 0]

    def _points(self, colors: np.ndarray, weights: Any = 1.0) -> MemoryDataset:
        weights = np.broadcast_to(weights, len(colors))
        return MemoryDataset(self._as_floats(colors), weights, self.max_abs * self.unit)

    def _as_floats(self, colors: np.ndarray) -> np.ndarray:
        """Colours as the kernels take them."""
        return frozen(colors if self.unit == 1 else colors * self.unit, float_type(colors))


def _histogram(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct colours and their counts. A colour sorts fastest as one integer, if it fits."""
    channels = pixels.shape[1]
    padded = np.zeros((len(pixels), 4 if channels == 3 else channels), pixels.dtype)
    for channel in range(channels):
        padded[:, channel] += pixels[:, channel]  # Adding turns -0.0 into 0.0.
    width = padded[0].nbytes
    key_type = f"u{width}" if width <= 8 else f"V{width}"
    keys, counts = np.unique(padded.view(key_type), return_counts=True)
    colors = keys.view(pixels.dtype).reshape(len(keys), -1)[:, :channels]
    return np.ascontiguousarray(colors), counts.astype(np.float64)
