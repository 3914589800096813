"""The little linear algebra that fits need. BLAS would change its bits with the thread count."""

import numpy as np
from numba import prange

from fastcondense.kernels.jit import frozen, inline, kernel, light_kernel, loop_body, share
from fastcondense.kernels.simd import LANES, PANEL
from fastcondense.kernels.sketch import project
from fastcondense.kernels.tiles import empty_lanes, load_tile, run_of_rows, tile_count
from fastcondense.kernels.vectors import dot

_SPARE, _ROUNDS = 16, 3  # Extra directions, and rounds, that make subspace iteration converge.
_SWEEPS = 20
_SOLVER_ROUNDS, _RIDGE = 10, 0.003


def multiply(X: np.ndarray, matrix: np.ndarray, shift: np.ndarray | None = None) -> np.ndarray:
    """(X + shift) @ matrix.T, in X's precision."""
    padded = np.zeros((-(-len(matrix) // PANEL) * PANEL, X.shape[1]), X.dtype)
    padded[: len(matrix)] = matrix
    shift = np.zeros(X.shape[1], X.dtype) if shift is None else shift.astype(X.dtype)
    out = np.empty((len(X), len(matrix)), X.dtype)
    _multiply(frozen(X), shift, padded, out)
    return out


@light_kernel
def _multiply(
    workers: int, X: np.ndarray, shift: np.ndarray, matrix: np.ndarray, out: np.ndarray
) -> None:
    for worker in prange(workers):
        start, stop = share(worker, workers, tile_count(len(X)))
        _multiply_tiles(X, shift, matrix, out, start, stop)


@loop_body
def _multiply_tiles(
    X: np.ndarray, shift: np.ndarray, matrix: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    tile, products = empty_lanes(X.shape[1], X.dtype), empty_lanes(len(matrix), X.dtype)
    rows = np.empty(LANES, np.uint32)
    for t in range(start, stop):
        run_of_rows(t, len(X), rows)
        load_tile(X, rows, shift, 1.0, tile)
        project(tile, matrix, products)
        for lane in range(LANES):
            for j in range(out.shape[1]):
                out[rows[lane], j] = products[j, lane]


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
    columns = np.ascontiguousarray(centred.T)
    basis = np.random.default_rng(0).standard_normal((count, centred.shape[1]))
    for _ in range(rounds):
        basis = multiply(columns, multiply(centred, basis).T).T.astype(np.float64, order="C")
        orthonormalize(basis)
    return basis


def principal_components(X: np.ndarray, count: int) -> np.ndarray:
    """The first principal directions as rows, the widest first."""
    centred = X - X[0]
    centred -= centred.mean(axis=0)
    centred /= np.abs(centred).max() or 1
    basis = leading_directions(centred, min(count + _SPARE, centred.shape[1]), _ROUNDS)
    scores = multiply(centred, basis).T.astype(np.float64, order="C")
    return multiply(eigenvectors(multiply(scores, scores))[:count], basis.T)


def solve_covariance(centred: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Rows near `targets @ inverse(covariance)`, up to scale.

    Conjugate gradients stop early, which keeps directions that only seem thin from taking over.
    """
    centred = centred / (np.abs(centred).max() or 1)
    columns, ridge = (
        np.ascontiguousarray(centred.T),
        _RIDGE * np.square(centred).mean() * len(centred),
    )
    solution, residual, direction = np.zeros(targets.shape), targets.astype(np.float64), targets
    for _ in range(_SOLVER_ROUNDS):
        image = multiply(columns, multiply(centred, direction).T).T + (ridge or 1) * direction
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
    first, second, overlap = (
        dot(a[:size], a[:size]),
        dot(b[:size], b[:size]),
        dot(a[:size], b[:size]),
    )
    if overlap * overlap <= 1e-18 * first * second and first >= second:
        return False
    angle = np.arctan2(2 * overlap, first - second) / 2
    cosine, sine = np.cos(angle), np.sin(angle)
    for j in range(len(a)):
        a[j], b[j] = cosine * a[j] + sine * b[j], cosine * b[j] - sine * a[j]
    return True
