"""Adam with one second moment for each row, which keeps its steps invariant to rotation."""

import numpy as np
from numba import prange

from fastcondense.kernels.jit import inline, light_kernel, share
from fastcondense.kernels.vectors import dot

BETA1, BETA2 = 0.8, 0.99


@light_kernel
def adam_step(
    workers: int,
    positions: np.ndarray,
    forces: np.ndarray,
    first_moments: np.ndarray,
    second_moments: np.ndarray,
    length: float,
    floor: float,
) -> None:
    """Move each position by about `length`, less where its forces disagree or are below `floor`."""
    for worker in prange(workers):
        for k in range(*share(worker, workers, len(positions))):
            second_moments[k] = BETA2 * second_moments[k] + (1 - BETA2) * dot(forces[k], forces[k])
            _advance(
                positions[k],
                forces[k],
                first_moments[k],
                length / (np.sqrt(second_moments[k]) + floor),
            )


@inline
def _advance(position: np.ndarray, force: np.ndarray, velocity: np.ndarray, rate: float) -> None:
    for j in range(len(position)):
        velocity[j] = BETA1 * velocity[j] + (1 - BETA1) * force[j]
        position[j] += rate * velocity[j]
