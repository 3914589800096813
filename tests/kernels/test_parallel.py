"""The one parallel loop, and its retreat to one thread."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastcondense.kernels import parallel, threads
from fastcondense.kernels.linear import multiply

MILLISECOND = 10**6


@pytest.fixture
def team():
    with threads.use(2):
        if threads.count() < 2:
            pytest.skip("needs two threads")
        yield (team := parallel.team())
        team[0, parallel._RESUME] = 0


@pytest.mark.parametrize("resume", [0, 2**62])
def test_every_part_runs_whether_or_not_threads_are_in_use(team, resume):
    X, team[0, parallel._RESUME] = np.arange(2.0**17).reshape(-1, 4), resume
    team[1:, parallel._BUSY] = -1
    assert_array_equal(multiply(X, 2 * np.eye(4)), 2 * X)
    assert (team[1:, parallel._BUSY] >= 0).all()


@numba.njit
def pause_after(team, took, parts):
    """How long passes stay on one thread, after one that `took` so long on threads."""
    team[0, parallel._TIME] = parallel._now(team, 0) - took
    team[1, parallel._BUSY] = team[2, parallel._BUSY] = parts // 2
    parallel._back_off_if_slower(team, 0)
    return team[0, parallel._RESUME] - team[0, parallel._TIME]


def test_lost_time_pauses_threads_for_a_bounded_while(team):
    hour = 3_600_000 * MILLISECOND
    assert pause_after(team, 10 * MILLISECOND, MILLISECOND) > 100 * MILLISECOND
    assert pause_after(team, hour, MILLISECOND) == parallel._LONGEST
    assert pause_after(team, hour, 2 * hour) < 0
