"""Palettes for pictures with transparency."""

import numpy as np

from fastcondense.cluster.quantizer import Quantizer, histogram
from fastcondense.kernels.jit import frozen

_ROUNDS = 8  # Of Lloyd's iteration, for the other centres to make up for those that were pinned.


def opaque_level(pixels: np.ndarray) -> float:
    """Only unsigned types of 8 and 16 bits have a range that all programs agree on."""
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return np.iinfo(pixels.dtype).max
    return max(float(pixels[:, -1].max()), 1)


class AlphaQuantizer(Quantizer):
    """Measures error on colour times alpha. Clear pixels stay clear, and opaque ones opaque."""

    def __init__(self, pixels: np.ndarray, n_colors: int, rng: np.random.Generator) -> None:
        super().__init__(pixels, n_colors, rng)
        self.opaque = opaque_level(pixels)
        # A sample may miss the few pixels that are clear, or opaque.
        self.faintest, self.firmest = pixels[[pixels[:, -1].argmin(), pixels[:, -1].argmax()]]

    def _fit(self, colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """All clear colours become the first. It is then the only one whose floats are zeros."""
        visible = colors[:, -1] > 0
        if self.faintest[-1] == 0:
            colors = np.vstack([self.faintest, colors[visible]])
            weights = np.append(max(weights[~visible].sum(), 1), weights[visible])
        if self.firmest[-1] not in colors[:, -1]:
            colors, weights = np.vstack([colors, self.firmest]), np.append(weights, 1)
        palette = colors if len(colors) <= self.n_colors else self._pinned(colors, weights)
        return palette.astype(self.pixels.dtype)

    def _pinned(self, colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """k-means, but that one centre is clear, and those of mostly opaque pixels are opaque."""
        palette, k = self._as_colors(self._centers(colors, weights)), self.n_colors
        if k == 1:
            return palette
        cells, solid = super()._assign(colors, palette), colors[:, -1] == self.opaque
        shares = np.bincount(cells, weights * solid, k) / np.bincount(cells, weights, k).clip(1)
        clear = (np.arange(k) == palette[:, -1].argmin()) & (self.faintest[-1] == 0)
        shares[clear] = -1
        opaque = (shares >= min(shares.max(), 0.5)) & solid.any()
        moments = self._as_floats(colors).T * weights
        for _ in range(_ROUNDS):
            totals = np.bincount(cells, weights, k).clip(1)
            centers = np.column_stack([np.bincount(cells, m, k) / totals for m in moments])
            centers[clear], centers[opaque, -1] = 0, self.opaque * self.unit
            palette = self._as_colors(centers)
            cells = self._assign(colors, palette)
        return histogram(palette)[0]

    def _assign(self, colors: np.ndarray, palette: np.ndarray) -> np.ndarray:
        return self._nearest(colors, palette)[1]

    def _nearest(self, colors: np.ndarray, palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors, indices = super()._nearest(colors, palette)
        opaque = palette[:, -1] == self.opaque
        strays = np.flatnonzero((colors[:, -1] == self.opaque) & ~opaque[indices])
        if len(strays) and opaque.any():
            errors[strays], nearest = super()._nearest(colors[strays], palette[opaque])
            indices[strays] = np.flatnonzero(opaque)[nearest]
        return errors, indices

    def _as_floats(self, colors: np.ndarray) -> np.ndarray:
        floats = super()._as_floats(colors)
        premultiplied = floats * (floats[:, -1:] / (self.opaque * self.unit))
        premultiplied[:, -1] = floats[:, -1]
        return frozen(premultiplied)

    def _as_colors(self, floats: np.ndarray) -> np.ndarray:
        alpha = super()._as_colors(floats[:, -1:])  # Rounded first, for the colour to make up for.
        colors = super()._as_colors(floats / np.where(alpha, alpha / self.opaque, 1))
        colors[:, -1:] = alpha
        return np.where(alpha, colors, self.faintest)
