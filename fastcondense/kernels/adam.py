"""Adam with one second moment for each row, which keeps its steps invariant to rotation."""

import numpy as np
from numba import prange

from fastcondense.kernels.jit import inline, light_kernel, share
from fastcondense.kernels.vectors import dot

MOMENTUM, MEMORY = 0.8, 0.99


@light_kernel
def adam_step(
    workers: int,
    positions: np.ndarray,
    forces: np.ndarray,
    velocities: np.ndarray,
    energies: np.ndarray,
    length: float,
    floor: float,
) -> None:
    """Move each position by about `length`, less where its forces disagree or are below `floor`."""
    for worker in prange(workers):
        for k in range(*share(worker, workers, len(positions))):
            energies[k] = MEMORY * energies[k] + (1 - MEMORY) * dot(forces[k], forces[k])
            _advance(
                positions[k], forces[k], velocities[k], length / (np.sqrt(energies[k]) + floor)
            )


@inline
def _advance(position: np.ndarray, force: np.ndarray, velocity: np.ndarray, rate: float) -> None:
    for j in range(len(position)):
        velocity[j] = MOMENTUM * velocity[j] + (1 - MOMENTUM) * force[j]
        position[j] += rate * velocity[j]
