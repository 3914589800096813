"""How long the softmax rule runs, on what batches, and with what first step."""

import math
from typing import NamedTuple

from fastcondense.condense.settings import Settings
from fastcondense.data.dataset import Batching
from fastcondense.metric.scales import RATE

ENOUGH_ROWS = 2048  # For a batch, or for an estimate.

_FIDELITY = 0.3
_STEPS = 16  # In a round, unless that is more than two passes or less than a sixth of one.
_SMALLEST_BATCH, _FEWEST_BATCHES = 256, 8
_PLENTY, _MANY_ROWS = 32, 64  # Rows per prototype: in a batch, and in all.
_HARDLY_ANY_ERRORS = 0.01


class Effort(NamedTuple):
    rounds: int
    rows_per_prototype: int  # In a batch, where there are that many.


class Schedule(NamedTuple):
    batching: Batching
    rate: float  # The first step, in cell widths.
    fidelity: float


def effort_for(settings: Settings) -> Effort:
    if settings.on_the_data:
        return Effort(5, 6)
    return Effort(17, 12) if settings.thorough else Effort(10, 6)


def plan(
    settings: Settings, n: int, k: int, errors: float, latency: int, withheld: int
) -> Schedule:
    """For n rows that exert force on k prototypes, which start with this share of `errors`."""
    effort = effort_for(settings)
    size = settings.batch_size or latency * _batch_size(n, k, effort)
    count, usual = -(-n // size), effort.rounds
    roomy = count <= _FEWEST_BATCHES and n >= _MANY_ROWS * k
    if errors <= _HARDLY_ANY_ERRORS:
        usual = usual // 2 + 1
    elif roomy and not (settings.on_the_data or settings.batch_size):
        usual += usual // 2  # Rounds are cheap here, and too many rows to be fitted too well.
    steps = max(min(_STEPS // latency, 2 * count), -(-count // 6))
    rounds = usual if settings.max_iter is None else settings.max_iter
    rate = settings.learning_rate or RATE * math.sqrt(min(effort.rounds / usual, 1))
    share = settings.resumed.effort if settings.resumed else 1
    return Schedule(
        Batching(size, steps, math.ceil(share * rounds), withheld),
        share * rate,
        _FIDELITY * settings.on_the_data if settings.fidelity is None else settings.fidelity,
    )


def _batch_size(n: int, k: int, effort: Effort) -> int:
    """An eighth of the rows or, where they are many, enough for each prototype to feel some."""
    enough = max(k * effort.rows_per_prototype, min(_PLENTY * k, ENOUGH_ROWS), n // (6 * _STEPS))
    return max(min(-(-n // _FEWEST_BATCHES), enough), _SMALLEST_BATCH)
