"""What holds for the columns of a table."""

import numpy as np

from fastcondense.kernels.jit import kernel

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
