"""Random numbers by their place in a stream, so that any thread can draw any of them."""

import numpy as np

from fastcondense.kernels.jit import inline


@inline
def random_bits(place: int) -> np.uint64:
    """The mixing function of SplitMix64. A stream starts at a random place."""
    bits = np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)


@inline
def uniform(place: int) -> float:
    """In [0, 1)."""
    return np.int64(random_bits(place) >> np.uint64(11)) * 2.0**-53
