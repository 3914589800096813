"""What holds for the columns of a table, and how they vary together within cells."""

from typing import NamedTuple

import numpy as np
from numba import prange

from fastcondense.kernels.jit import helper, inline, kernel, light_kernel, share
from fastcondense.kernels.linear import orthonormalize
from fastcondense.kernels.vectors import dot

# The rows of `facts`.
LOW, HIGH, FRACTION, THIRD_VALUE = range(4)


@kernel
def scan_columns(X: np.ndarray, cells: np.ndarray, facts: np.ndarray) -> None:
    """Update `facts` by the rows whose cell is not -1. It is in X's type, so the loop is SIMD."""
    zero, one = X.dtype.type(0), X.dtype.type(1)
    for row in range(len(X)):
        if cells[row] < 0:
            continue
        for j in range(X.shape[1]):
            x, low, high = X[row, j], facts[LOW, j], facts[HIGH, j]
            third = (low < high) & (x != low) & (x != high)
            facts[LOW, j], facts[HIGH, j] = min(low, x), max(high, x)
            facts[FRACTION, j] = max(facts[FRACTION, j], x - np.floor(x))
            facts[THIRD_VALUE, j] = max(facts[THIRD_VALUE, j], one if third else zero)


@kernel
def spread_rows(
    cells: np.ndarray, codes: np.ndarray, n_classes: int, wanted: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `wanted` evenly spaced rows of each class, by class, and the classes' bounds."""
    sizes, credit = np.zeros(n_classes, np.intp), np.zeros(n_classes, np.intp)
    for cell in cells:
        if cell >= 0:
            sizes[codes[cell]] += 1
    bounds, ends = np.zeros(n_classes + 1, np.intp), np.zeros(n_classes, np.intp)
    for c in range(n_classes):
        ends[c], bounds[c + 1] = bounds[c], bounds[c] + min(sizes[c], wanted)
    rows = np.empty(bounds[-1], np.intp)
    for row, cell in enumerate(cells):
        if cell >= 0:
            c = codes[cell]
            credit[c] += wanted
            if credit[c] >= sizes[c]:
                rows[ends[c]] = row
                ends[c], credit[c] = ends[c] + 1, credit[c] - sizes[c]
    return rows, bounds


class Residuals(NamedTuple):
    """Rows, grouped by class, and what turns each into a standard score within its cell."""

    cells: np.ndarray
    root_weights: np.ndarray
    bounds: np.ndarray  # Class c has the rows from bounds[c] to bounds[c + 1].
    means: np.ndarray
    variances: np.ndarray


@light_kernel
def find_loadings(workers: int, X: np.ndarray, residuals: Residuals, out: np.ndarray) -> None:
    """Fill each out[c] with factors whose products approach class c's correlations."""
    for worker in prange(workers):
        for c in range(*share(worker, workers, len(out))):
            factorise(_scores(X, residuals, residuals.bounds[c], residuals.bounds[c + 1]), out[c])


@helper
def _scores(X: np.ndarray, residuals: Residuals, start: int, stop: int) -> np.ndarray:
    scores = np.empty((X.shape[1], stop - start))
    line = np.empty(X.shape[1])
    for row in range(start, stop):
        cell, weight = residuals.cells[row], residuals.root_weights[row]
        means, variances = residuals.means[cell], residuals.variances[cell]
        for j in range(len(line)):
            score = weight * (X[row, j] - means[j]) / np.sqrt(variances[j])
            line[j] = score if variances[j] > 0 else 0.0
        for j in range(len(line)):  # Apart from the arithmetic, which then stays SIMD.
            scores[j, row - start] = line[j]
    return scores


@kernel
def factorise(columns: np.ndarray, out: np.ndarray) -> None:
    """Set out[i, j] to the cosine of column j with the i-th of a few leading directions.

    With a direction for each column, out.T @ out is their matrix of cosines; with fewer it is
    a lower bound. The directions come from one round of subspace iteration.
    """
    rank, width = out.shape
    _normalise(columns)
    basis = np.zeros((rank, columns.shape[1]))
    for j in range(width):
        _add(basis[j * rank // width], columns[j], 1.0)
    _project(columns, basis, out)
    if rank < width:
        for i in range(rank):
            for j in range(width):
                _add(basis[i], columns[j], out[i, j])
        _project(columns, basis, out)


@inline
def _normalise(columns: np.ndarray) -> None:
    for j in range(len(columns)):
        square = dot(columns[j], columns[j])
        scale = square**-0.5 if square > 0 else 0.0
        for row in range(columns.shape[1]):
            columns[j, row] *= scale


@inline
def _add(vector: np.ndarray, other: np.ndarray, factor: float) -> None:
    for row in range(len(vector)):
        vector[row] += factor * other[row]


@helper
def _project(columns: np.ndarray, basis: np.ndarray, out: np.ndarray) -> None:
    orthonormalize(basis)
    for j in range(len(columns)):
        for i in range(len(basis)):
            out[i, j] = dot(basis[i], columns[j])
