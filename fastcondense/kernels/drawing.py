"""Rows drawn from cells."""

from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fastcondense.kernels.jit import frozen, inline
from fastcondense.kernels.parallel import light_kernel, share
from fastcondense.kernels.random import random_bits
from fastcondense.kernels.simd import (
    REGISTER,
    convert,
    empty,
    fma,
    load_part,
    maximum,
    minimum,
    store_part,
)

_ROWS_AT_ONCE = 32
# The float32 numbers from 1 to 2³¹, in runs of 2¹⁷, index the quantiles: 64 to each octave.
_ONE, _RUN_BITS, _RUNS = 0x3F800000, 17, 31 * 64


class Mixture(NamedTuple):
    """A row is its cell's centre plus standard scores times its widths, clipped to the range."""

    codes: np.ndarray  # Each cell's class.
    centers: np.ndarray
    widths: np.ndarray
    loadings: np.ndarray  # (classes, factors, features)
    own_loadings: np.ndarray  # (classes, features), of the noise that a column does not share
    lows: np.ndarray
    highs: np.ndarray
    integer: np.ndarray  # The numbers of such columns.
    binary: np.ndarray
    thresholds: np.ndarray  # (cells, binary columns): a score above it gives the high value.


@cache
def normal_quantiles() -> np.ndarray:
    """Close enough that a line between neighbours is within 2e-5, out to six deviations."""
    starts = (_ONE + (np.arange(_RUNS + 2, dtype=np.int32) << _RUN_BITS)).view(np.float32)
    return frozen(np.vectorize(NormalDist().inv_cdf)(starts / 2.0**32), np.float32)


@light_kernel
def draw_rows(
    worker: int,
    workers: int,
    out: np.ndarray,
    cells: np.ndarray,
    mixture: Mixture,
    seed: int,
    quantiles: np.ndarray,
) -> None:
    """Draw out[i] from cell `cells[i]`."""
    start, stop = share(worker, workers, len(out))
    width = mixture.loadings.shape[1] + out.shape[1]
    normals = empty(_ROWS_AT_ONCE * width, np.float32)
    for first in range(start, stop, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, stop - first)
        _fill_normals(normals[: count * width], seed + first * width, quantiles)
        for i in range(count):
            _draw_row(out[first + i], cells[first + i], mixture, normals[i * width :])


@inline
def _fill_normals(out: np.ndarray, place: int, quantiles: np.ndarray) -> None:
    for i in range(len(out)):
        bits = random_bits(place + i)
        above_one = np.float32(np.int32(bits >> 33 | 1)).view(np.int32) - _ONE
        run = np.uint32(above_one >> _RUN_BITS)
        along = np.float32(np.int32(above_one & 2**_RUN_BITS - 1)) * np.float32(2.0**-_RUN_BITS)
        value = quantiles[run] + along * (quantiles[np.uint32(run + 1)] - quantiles[run])
        out[i] = value if bits >> 32 & 1 else -value


@inline
def _draw_row(out: np.ndarray, cell: int, mixture: Mixture, normals: np.ndarray) -> None:
    """`normals` has the factors, and then each column's own noise, which its score replaces."""
    number, lows, highs = mixture.codes[cell], mixture.lows, mixture.highs
    loadings, own_loadings = mixture.loadings[number], mixture.own_loadings[number]
    scores = normals[len(loadings) : len(loadings) + len(out)]
    for j in range(0, len(out), REGISTER):
        score = load_part(scores, j, REGISTER) * load_part(own_loadings, j, REGISTER)
        for factor in range(len(loadings)):
            score = fma(load_part(loadings[factor], j, REGISTER), normals[factor], score)
        if len(mixture.binary):
            store_part(scores, j, score)
        width = load_part(mixture.widths[cell], j, REGISTER)
        center = load_part(mixture.centers[cell], j, REGISTER)
        value = fma(convert(score, np.float64), width, center)
        value = minimum(maximum(value, load_part(lows, j, REGISTER)), load_part(highs, j, REGISTER))
        store_part(out, j, convert(value, out.dtype))
    for j in mixture.integer:
        out[j] = np.rint(out[j]) + 0  # Adding turns -0.0 into 0.0.
    for i, j in enumerate(mixture.binary):
        out[j] = highs[j] if scores[j] > mixture.thresholds[cell, i] else lows[j]
