"""The swaps that lower energy distance, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from fastcondense.condense.row_selection import improve
from fastcondense.kernels.energy import SWEEPS


def swapped(candidates, slots, targets, weights):
    pulls = cdist(candidates, targets) @ weights * len(slots) / weights.sum()
    for j in np.tile(np.arange(len(slots)), SWEEPS):
        others = np.delete(slots, j)
        costs = pulls - cdist(candidates, candidates[others]).sum(axis=1)
        costs[others] = np.inf
        slots[j] = costs.argmin()
    return slots


@pytest.mark.parametrize("d", [2, 7, 40])
@pytest.mark.parametrize("seed", range(3))
def test_each_part_gets_the_oracles_rows(d, seed):
    rng, counts, slots, n_targets = np.random.default_rng(seed), [37, 5, 64], [6, 5, 1], [50, 3, 81]
    candidates = [rng.standard_normal((n, d), np.float32) for n in counts]
    targets = [rng.standard_normal((n, d), np.float32) for n in n_targets]
    weights = [rng.random(n) for n in n_targets]
    starts = np.concatenate([np.arange(n) < k for n, k in zip(counts, slots, strict=True)])
    starts, firsts = starts.astype(np.int32), np.cumsum([0, *counts])
    found = improve(
        np.concatenate(candidates),
        starts,
        1 - starts,
        np.array(counts),
        np.concatenate(targets),
        np.concatenate(weights),
        np.array(n_targets),
    )
    parts = candidates, map(np.arange, slots), targets, weights
    wanted = [first + chosen for first, chosen in zip(firsts, map(swapped, *parts), strict=False)]
    assert_array_equal(found, np.concatenate(wanted))
