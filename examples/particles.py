"""A compiled particle simulation that keeps a small summary of itself as it runs.

Two gases swirl in a vortex. Every few steps, the prototypes of the last summary catch up with the
particles, which takes far less work than condensing them anew.
"""

import numba
import numpy as np

import fastcondense as fc
from fastcondense.kernels import count_classes, refine_step


@numba.njit
def swirl(positions: np.ndarray, dt: float) -> None:
    for particle in positions:
        x, y = particle
        angle = dt / (1 + x * x + y * y)
        particle[0] = x * np.cos(angle) - y * np.sin(angle)
        particle[1] = x * np.sin(angle) + y * np.cos(angle)


@numba.njit
def simulate(
    positions: np.ndarray, gases: np.ndarray, prototypes: np.ndarray, labels: np.ndarray, steps: int
) -> np.ndarray:
    """Move the particles and the prototypes in place. Return each gas's mass in each cell."""
    masses, counts = np.ones(len(positions)), np.empty((len(prototypes), 2))
    for step in range(1, steps + 1):
        swirl(positions, 0.02)
        if step % 5 == 0:
            for _ in range(4):
                refine_step(positions, gases, masses, prototypes, labels, prototypes, 1.0, 0.1, 0.3)
    count_classes(positions, gases, masses, prototypes, counts)
    return counts


if __name__ == "__main__":
    positions = np.random.default_rng(0).standard_normal((5000, 2))
    gases = (positions[:, 0] > 0).astype(np.intp)
    start = fc.Condenser(48, metric="euclidean", random_state=0).fit(positions, gases).condensate_
    prototypes, labels = start.prototypes.copy(), start.labels.copy()

    counts = simulate(positions, gases, prototypes, labels, 300)
    followed = counts[np.arange(len(labels)), labels].sum() / counts.sum()
    print(f"Particles in a cell of their own gas: {followed:.1%}")
    print(f"Had the prototypes stayed put: {np.mean(start.predict(positions) == gases):.1%}")
