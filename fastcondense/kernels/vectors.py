"""Arithmetic on single rows, with features as lanes."""

from typing import Any

import numpy as np

from fastcondense.kernels import threads
from fastcondense.kernels.jit import inline, subroutine
from fastcondense.kernels.parallel import light_kernel, share
from fastcondense.kernels.simd import (
    LANES,
    REGISTER,
    absolute,
    convert,
    fma,
    load,
    load_part,
    lowest,
    maximum,
    registers,
    splat,
    store,
    total,
    totals,
)

MAX_VALUE = 1e280  # Beside a larger value, float64 cannot hold the squares of ordinary ones.

_CHAINS = 4  # Independent sums hide the latency of an addition.
_RUN = _CHAINS * REGISTER
_SMALLEST, _LARGEST = 1e-25, 1e38  # Beyond these, float32 squares may have left their range.
_DOUBLES = REGISTER // 2


@inline
def squared_distance(x: np.ndarray, c: np.ndarray) -> float:
    """|x - c|² by direct differences. Every path's answer is defined by this function."""
    result = total(_squared_gaps(x, c))
    return result if _SMALLEST < result < _LARGEST else _in_doubles(x, c)


@subroutine
def squared_distances(
    X: np.ndarray, rows: np.ndarray, points: np.ndarray, ids: np.ndarray, out: np.ndarray
) -> None:
    """out[lane] = squared_distance(X[rows[lane]], points[ids[lane]]), for a tile at once."""
    parts = registers(splat(X.dtype.type(0), REGISTER), REGISTER)
    for first in range(0, LANES, REGISTER):
        if X.shape[1] <= REGISTER:  # Apart, as the compiler then unrolls it.
            for i in range(REGISTER):
                parts[i] = _last_gaps(X[rows[first + i]], points[np.uint32(ids[first + i])], 0)
        else:
            for i in range(REGISTER):
                parts[i] = _squared_gaps(X[rows[first + i]], points[np.uint32(ids[first + i])])
        store(out, first, convert(totals(parts), np.float64))
    results = load(out, 0, LANES)
    lanes = (results <= _SMALLEST) | (results >= _LARGEST)
    while lanes:
        lane, lanes = lowest(lanes), lanes & (lanes - 1)
        out[lane] = _in_doubles(X[rows[lane]], points[ids[lane]])


@inline
def _squared_gaps(x: np.ndarray, c: np.ndarray) -> Any:
    """A register whose lanes sum to |x - c|²."""
    last = (len(x) - 1) // REGISTER * REGISTER
    result = _last_gaps(x, c, last)
    if last:
        sums, whole = registers(splat(x.dtype.type(0), REGISTER), _CHAINS), last // _RUN * _RUN
        for j in range(0, whole, _RUN):
            for i in range(_CHAINS):
                gap = load(x, j + i * REGISTER, REGISTER) - load(c, j + i * REGISTER, REGISTER)
                sums[i] = fma(gap, gap, sums[i])
        for j in range(whole, last, REGISTER):
            gap = load(x, j, REGISTER) - load(c, j, REGISTER)
            result = fma(gap, gap, result)
        result = result + ((sums[0] + sums[1]) + (sums[2] + sums[3]))
    return result


@inline
def _last_gaps(x: np.ndarray, c: np.ndarray, start: int) -> Any:
    gap = load_part(x, start, REGISTER) - load_part(c, start, REGISTER)
    return gap * gap


@inline
def _in_doubles(x: np.ndarray, c: np.ndarray) -> float:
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
        before = load(sums, j, _DOUBLES)
        _add_gap(sums, j, load(x, j, _DOUBLES), load(c, j, _DOUBLES), strength, before)
    # A masked store would stall the next load of these sums.
    if _DOUBLES > 4 and len(x) & 4:
        _add_gap(sums, whole, load(x, whole, 4), load(c, whole, 4), strength, load(sums, whole, 4))
    if _DOUBLES > 2 and len(x) & 2:
        j = len(x) & ~3
        _add_gap(sums, j, load(x, j, 2), load(c, j, 2), strength, load(sums, j, 2))
    if len(x) & 1:
        j = len(x) - 1
        _add_gap(sums, j, load(x, j, 1), load(c, j, 1), strength, load(sums, j, 1))


@inline
def _add_gap(sums: np.ndarray, j: int, x: Any, c: Any, strength: float, before: Any) -> None:
    store(sums, j, fma(convert(x, np.float64) - convert(c, np.float64), strength, before))


def max_abs_value(values: np.ndarray) -> float:
    """The largest absolute value in a flat array: inf or nan if any value is."""
    peaks = np.zeros((threads.count(), LANES), values.dtype)
    _peaks(values, peaks)
    return float(peaks.max())


@light_kernel
def _peaks(worker: int, workers: int, flat: np.ndarray, out: np.ndarray) -> None:
    start, stop = share(worker, workers, len(flat))
    store(out[worker], 0, lane_peaks(flat[start:stop]))


@inline
def lane_peaks(values: np.ndarray) -> Any:
    peak = poison = splat(values.dtype.type(0), LANES)
    whole = len(values) // LANES * LANES
    for start in range(0, len(values), LANES):
        part = load(values, start, LANES) if start < whole else load_part(values[start:], 0, LANES)
        peak, poison = maximum(absolute(part), peak), fma(part, 0, poison)  # 0 * inf is nan
    return peak + poison


@inline
def lanes_within(ids: np.ndarray, start: int, first: int, stop: int) -> int:
    """Which of the LANES ids from `start` lie in `range(first, stop)`."""
    values = load_part(ids, start, LANES)
    return (values >= first) & (values < stop) & first_lanes(len(ids) - start)


@inline
def first_lanes(count: int) -> int:
    return (1 << min(count, LANES)) - 1
