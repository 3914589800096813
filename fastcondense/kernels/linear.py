"""The little linear algebra that fits need. BLAS would change its bits with the thread count."""

import numpy as np
from numba import prange

from fastcondense.kernels.jit import frozen, inline, kernel, light_kernel, share
from fastcondense.kernels.simd import (
    LANES,
    PANEL,
    REGISTER,
    fma,
    load_part,
    maximum,
    minimum,
    registers,
    splat,
    store_part,
)
from fastcondense.kernels.tiles import tile_count
from fastcondense.kernels.vectors import dot, max_abs_value

_HEIGHT, _DEPTH = 16 * PANEL, 192  # Of the part of a product's left side that stays in cache.
_SPARE, _ROUNDS = 16, 3  # Extra directions, and rounds, that make subspace iteration converge.
_SWEEPS = 20
_SOLVER_ROUNDS, _RIDGE = 10, 0.003


@light_kernel
def rescale(
    workers: int,
    X: np.ndarray,
    offset: np.ndarray,
    scale: np.ndarray,
    limit: float,
    out: np.ndarray,
) -> None:
    """out = (X - offset) * scale, within ±limit. `offset` and `scale` may span several rows."""
    for worker in prange(workers):
        start, stop = share(worker, workers, len(X))
        _rescale(X[start:stop].reshape(-1), offset, scale, limit, out[start:stop].reshape(-1))


@inline
def _rescale(
    values: np.ndarray, offset: np.ndarray, scale: np.ndarray, limit: float, out: np.ndarray
) -> None:
    for start in range(0, len(values), len(offset)):
        run, mapped = values[start : start + len(offset)], out[start : start + len(offset)]
        for j in range(0, len(run), REGISTER):
            gap = load_part(run, j, REGISTER) - load_part(offset, j, REGISTER)
            scaled = gap * load_part(scale, j, REGISTER)
            store_part(mapped, j, minimum(maximum(scaled, -limit), limit))


def multiply(X: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """X @ matrix.T, in X's precision. A matrix that is itself a transpose is not copied."""
    left, right = frozen(X), frozen(matrix.T, X.dtype)
    out = np.empty((len(X), len(matrix)), X.dtype)
    _multiply(left if left.size > right.size else right, left, right, out)
    return out


@light_kernel
def _multiply(
    workers: int, larger: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    """Workers share the rows of `out` or, if it is wider than it is tall, its columns.

    The `larger` side is there to tell `light_kernel` how much work this is.
    """
    for worker in prange(workers):
        n, strips = len(out), tile_count(out.shape[1])
        rows = share(worker, workers, n) if n >= out.shape[1] else (0, n)
        columns = (0, strips) if n >= out.shape[1] else share(worker, workers, strips)
        _multiply_part(left[rows[0] : rows[1]], right, columns, out[rows[0] : rows[1]])


@inline
def _multiply_part(
    left: np.ndarray, right: np.ndarray, strips: tuple[int, int], out: np.ndarray
) -> None:
    for top in range(0, len(out), _HEIGHT):
        for near in range(0, max(len(right), 1), _DEPTH):
            for strip in range(*strips):
                for first in range(top, min(top + _HEIGHT, len(out)), PANEL):
                    _add_panel(left[first:], right, near, strip * LANES, out[first:])


@inline
def _add_panel(
    left: np.ndarray, right: np.ndarray, near: int, column: int, out: np.ndarray
) -> None:
    """Carry the sums of PANEL rows and LANES columns through the terms from `near` on."""
    sums, last = registers(splat(out.dtype.type(0), LANES), PANEL), len(out) - 1
    if near:
        for p in range(PANEL):
            sums[p] = load_part(out[np.uint64(min(p, last))], column, LANES)
    for i in range(np.uint64(near), np.uint64(min(near + _DEPTH, len(right)))):
        values = load_part(right[i], column, LANES)
        for p in range(PANEL):
            sums[p] = fma(values, left[np.uint64(min(p, last)), i], sums[p])
    for p in range(PANEL):
        store_part(out[np.uint64(min(p, last))], column, sums[p])


@kernel
def orthonormalize(vectors: np.ndarray) -> None:
    """Gram-Schmidt on float64 rows, in place. A row that adds no direction becomes zero."""
    for i in range(len(vectors)):
        vector = vectors[i]
        before = dot(vector, vector)
        for earlier in range(i):
            overlap = dot(vector, vectors[earlier])
            for j in range(len(vector)):
                vector[j] -= overlap * vectors[earlier, j]
        after = dot(vector, vector)
        scale = after**-0.5 if after > 1e-10 * before else 0.0
        for j in range(len(vector)):
            vector[j] *= scale


def leading_directions(centred: np.ndarray, count: int, rounds: int) -> np.ndarray:
    """Orthonormal rows that nearly span the first principal components, by subspace iteration."""
    basis = np.random.default_rng(0).random((count, centred.shape[1])) - 0.5
    for _ in range(rounds):
        basis = _times_scatter(basis, centred)
        orthonormalize(basis)
    return basis


def _times_scatter(vectors: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """vectors @ centred.T @ centred, as float64."""
    return multiply(multiply(centred, vectors).T, centred.T).astype(np.float64)


def _scale_down(values: np.ndarray) -> np.ndarray:
    return values / (max_abs_value(frozen(values).ravel()) or 1)


def principal_components(X: np.ndarray, count: int) -> np.ndarray:
    """The first principal directions as rows, the widest first."""
    centred = X - X[0]
    centred -= centred.mean(axis=0)
    centred = _scale_down(centred)
    basis = leading_directions(centred, min(count + _SPARE, centred.shape[1]), _ROUNDS)
    scores = multiply(centred, basis).T.astype(np.float64)
    return multiply(eigenvectors(multiply(scores, scores))[:count], basis.T)


def solve_covariance(centred: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Rows near `targets @ inverse(covariance)`, up to scale.

    Conjugate gradients stop early, which keeps directions that only seem thin from taking over.
    """
    centred = _scale_down(centred)
    ridge = _RIDGE * np.einsum("ij,ij->j", centred, centred).mean()
    solution, residual, direction = np.zeros(targets.shape), targets.astype(np.float64), targets
    for _ in range(_SOLVER_ROUNDS):
        image = _times_scatter(direction, centred) + (ridge or 1) * direction
        before = np.square(residual).sum(axis=1, keepdims=True) + 1e-30
        step = before / ((direction * image).sum(axis=1, keepdims=True) + 1e-30)
        solution, residual = solution + step * direction, residual - step * image
        direction = residual + np.square(residual).sum(axis=1, keepdims=True) / before * direction
    return solution


@kernel
def eigenvectors(symmetric: np.ndarray) -> np.ndarray:
    """Those of a positive semi-definite matrix, as rows, the largest eigenvalue's first.

    This is one-sided Jacobi: rotate pairs of rows until all are orthogonal.
    """
    size = len(symmetric)
    rows = np.zeros((size, 2 * size))  # The matrix, beside the rotations so far.
    for i in range(size):
        rows[i, size + i] = 1
        for j in range(size):
            rows[i, j] = symmetric[i, j]
    for _ in range(_SWEEPS):
        rotations = 0
        for i in range(size):
            for j in range(i + 1, size):
                rotations += _rotate(rows[i], rows[j], size)
        if not rotations:
            break
    return rows[:, size:]


@inline
def _rotate(a: np.ndarray, b: np.ndarray, size: int) -> bool:
    """Make the first `size` entries of a and b orthogonal, with a's the longer."""
    first, second = dot(a[:size], a[:size]), dot(b[:size], b[:size])
    overlap = dot(a[:size], b[:size])
    if overlap * overlap <= 1e-18 * first * second and first >= second:
        return False
    angle = np.arctan2(2 * overlap, first - second) / 2
    cosine, sine = np.cos(angle), np.sin(angle)
    for j in range(len(a)):
        a[j], b[j] = cosine * a[j] + sine * b[j], cosine * b[j] - sine * a[j]
    return True
