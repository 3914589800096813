"""Adam with one second moment for each row, which keeps its steps invariant to rotation."""

import math

import numpy as np

from fastcondense.kernels.jit import inline
from fastcondense.kernels.parallel import light_kernel, share
from fastcondense.kernels.vectors import dot

BETA1, BETA2 = 0.8, 0.99


class Adam:
    def __init__(self, start: np.ndarray) -> None:
        self.positions, self.steps = start.astype(np.float64), 0
        self.first_moments, self.second_moments = np.zeros(start.shape), np.zeros(len(start))

    def step(self, forces: np.ndarray, length: float, epsilon: float) -> None:
        """Move each row by about `length`, less where its forces disagree or are below epsilon."""
        self.steps += 1
        length *= bias_correction(self.steps)
        _step(self.positions, forces, self.first_moments, self.second_moments, length, epsilon)


def bias_correction(steps: int) -> float:
    return math.sqrt(1 - BETA2**steps) / (1 - BETA1**steps)


@light_kernel
def _step(
    worker: int,
    workers: int,
    positions: np.ndarray,
    forces: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    length: float,
    epsilon: float,
) -> None:
    for k in range(*share(worker, workers, len(positions))):
        second[k] = BETA2 * second[k] + (1 - BETA2) * dot(forces[k], forces[k])
        _advance(positions[k], forces[k], first[k], length / (np.sqrt(second[k]) + epsilon))


@inline
def _advance(position: np.ndarray, force: np.ndarray, velocity: np.ndarray, rate: float) -> None:
    for j in range(len(position)):
        velocity[j] = BETA1 * velocity[j] + (1 - BETA1) * force[j]
        position[j] += rate * velocity[j]
