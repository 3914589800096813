"""Arithmetic on single rows, with features as lanes."""

import numpy as np
from numba import prange

from fastcondense.kernels.jit import inline, light_kernel, parallel_kernel, share
from fastcondense.kernels.simd import (
    LANES,
    REGISTER,
    absolute,
    convert,
    fma,
    load,
    load_part,
    maximum,
    splat,
    store,
    total,
)

_RUN = 4 * REGISTER  # Four independent sums hide the latency of an addition.
_DOUBLES = REGISTER // 2


@inline
def squared_distance(x: np.ndarray, c: np.ndarray) -> float:
    """|x - c|² by direct differences. Every path's answer is defined by this one function."""
    zero = x.dtype.type(0)
    whole = len(x) // _RUN * _RUN
    tail = splat(zero, REGISTER)
    for j in range(whole, len(x), REGISTER):
        gap = load_part(x, j, REGISTER) - load_part(c, j, REGISTER)
        tail = fma(gap, gap, tail)
    result = np.float64(total(tail))
    if whole:
        body = splat(zero, _RUN)
        for j in range(0, whole, _RUN):
            gaps = load(x, j, _RUN) - load(c, j, _RUN)
            body = fma(gaps, gaps, body)
        result += total(body)
    if not 1e-25 < result < 1e38:  # float32 squares may have left their range.
        result = 0.0
        for j in range(len(x)):
            result += (np.float64(x[j]) - np.float64(c[j])) ** 2
    return result


@inline
def dot(a: np.ndarray, b: np.ndarray) -> float:
    sums = splat(0.0, LANES)
    for j in range(0, len(a), LANES):
        sums = fma(load_part(a, j, LANES), load_part(b, j, LANES), sums)
    return total(sums)


@inline
def add_pull(sums: np.ndarray, x: np.ndarray, c: np.ndarray, strength: float) -> None:
    """sums += strength * (x - c), in float64."""
    whole = len(x) // _DOUBLES * _DOUBLES
    for j in range(0, whole, _DOUBLES):
        gap = convert(load(x, j, _DOUBLES), np.float64) - convert(load(c, j, _DOUBLES), np.float64)
        store(sums, j, fma(gap, strength, load(sums, j, _DOUBLES)))
    for j in range(whole, len(x)):
        sums[j] += strength * (np.float64(x[j]) - np.float64(c[j]))


@light_kernel
def magnitude(workers: int, values: np.ndarray) -> float:
    """The largest absolute value in a flat array: inf or nan if any value is."""
    peaks = np.empty((workers, LANES), values.dtype)
    for worker in prange(workers):
        start, stop = share(worker, workers, len(values))
        _peak(values[start:stop], peaks[worker])
    result = 0.0
    for peak in peaks.ravel():
        result = result if peak <= result or result != result else peak
    return result


@inline
def _peak(values: np.ndarray, out: np.ndarray) -> None:
    peak = poison = splat(values.dtype.type(0), LANES)
    whole = len(values) // LANES * LANES
    for start in range(0, len(values), LANES):
        part = load(values, start, LANES) if start < whole else load_part(values[start:], 0, LANES)
        peak, poison = maximum(absolute(part), peak), fma(part, 0, poison)  # 0 * inf is nan
    store(out, 0, peak + poison)


@inline
def lanes_within(ids: np.ndarray, start: int, first: int, stop: int) -> int:
    """Which of the LANES ids from `start` lie in `range(first, stop)`."""
    values = load_part(ids, start, LANES)
    return (values >= first) & (values < stop) & first_lanes(len(ids) - start)


@inline
def first_lanes(count: int) -> int:
    return (1 << min(count, LANES)) - 1
