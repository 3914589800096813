"""k-means on the colours of many pixels."""

from typing import Any

import numpy as np

from fastcondense.cluster.kmeans import kmeans
from fastcondense.data.memory import MemoryDataset
from fastcondense.data.moments import inertia_of
from fastcondense.inputs import blocks, float_type, safe_scale
from fastcondense.kernels.jit import frozen
from fastcondense.progress import silent

_SAMPLE_PER_COLOR, _LEAST_SAMPLE, _MOST_SAMPLE = 1024, 2**15, 2**22
_MAX_ITER, _TOL = 60, 1e-5
_MISSED_SHARE = 0.01  # Colours that the sample missed are let in if they make this much error.


class Quantizer:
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
            palette = self._fit(*histogram(self.pixels))
            return palette, self._paint(palette)[0]
        colors, counts = histogram(self.pixels.take(self.rng.integers(n, size=size), axis=0))
        weights = counts * (n / size)
        palette = self._fit(colors, weights)
        errors = self._nearest(colors, palette)[0]
        indices, missed = self._paint(palette, errors.max())
        if not len(missed):
            return palette, indices
        missed, counts = histogram(missed)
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
        return histogram(self._as_colors(self._centers(colors, weights)))[0]

    def _centers(self, colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        points = self._points(colors, weights)
        run = kmeans(points, self.n_colors, "k-means++", 1, _MAX_ITER, _TOL, self.rng, silent)
        return run.centers

    def _paint(
        self, palette: np.ndarray, limit: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's nearest colour, and the pixels that are farther from it than `limit`."""
        indices = np.empty(len(self.pixels), np.min_scalar_type(len(palette) - 1))
        missed = [self.pixels[:0]]
        for block in blocks(*self.pixels.shape):
            pixels = self.pixels[block]
            if limit is None:
                indices[block] = self._assign(pixels, palette)
            else:
                errors, indices[block] = self._nearest(pixels, palette)
                missed.append(pixels[np.flatnonzero(errors > limit)])
        return indices, np.concatenate(missed)

    def _assign(self, colors: np.ndarray, palette: np.ndarray) -> np.ndarray:
        return self._points(colors).index(len(palette)).assign(self._as_floats(palette))

    def _nearest(self, colors: np.ndarray, palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors, indices = self._points(colors).index(len(palette)).nearest(self._as_floats(palette))
        return errors[:, 0], indices[:, 0]

    def _points(self, colors: np.ndarray, weights: Any = 1.0) -> MemoryDataset:
        weights = np.broadcast_to(weights, len(colors))
        return MemoryDataset(self._as_floats(colors), weights, self.max_abs * self.unit)

    def _as_floats(self, colors: np.ndarray) -> np.ndarray:
        """Colours as the kernels take them."""
        return frozen(colors if self.unit == 1 else colors * self.unit, float_type(colors))

    def _as_colors(self, floats: np.ndarray) -> np.ndarray:
        colors, dtype = np.clip(floats / self.unit, *self.range), self.pixels.dtype
        return (colors if dtype.kind == "f" else np.rint(colors)).astype(dtype)


def histogram(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
