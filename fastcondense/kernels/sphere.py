"""Rows scaled to length √½, between which the squared distance is 1 - cos."""

import numpy as np

from fastcondense.kernels.jit import frozen, inline
from fastcondense.kernels.parallel import light_kernel, share
from fastcondense.kernels.simd import (
    REGISTER,
    absolute,
    fma,
    least,
    load_part,
    maximum,
    splat,
    store_part,
    total,
)


def on_sphere(X: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Rows of zeros point along an axis of their own, which puts them at 1 from all others."""
    out = np.empty((len(X), X.shape[1] + 1), dtype)
    _scale_rows(frozen(X, dtype), out)
    return frozen(out)


@light_kernel
def _scale_rows(worker: int, workers: int, X: np.ndarray, out: np.ndarray) -> None:
    for row in range(*share(worker, workers, len(X))):
        _scale_row(X[row], out[row])


@inline
def _scale_row(x: np.ndarray, out: np.ndarray) -> None:
    peaks = squares = splat(x.dtype.type(0), REGISTER)
    for j in range(0, len(x), REGISTER):
        peaks = maximum(absolute(load_part(x, j, REGISTER)), peaks)
    peak = -least(peaks * -1)  # Dividing by it first keeps the squares in range.
    if peak == 0:
        out[:-1], out[-1] = 0, np.sqrt(0.5)
        return
    for j in range(0, len(x), REGISTER):
        part = load_part(x, j, REGISTER) / peak
        squares = fma(part, part, squares)
    factor = np.sqrt(0.5 / total(squares))
    for j in range(0, len(x), REGISTER):
        store_part(out, j, load_part(x, j, REGISTER) / peak * factor)
    out[-1] = 0
