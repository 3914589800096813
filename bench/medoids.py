"""k-medoids beside FasterPAM, with its distance matrix, and OneBatchPAM.

OneBatchPAM stops at a higher loss, so it also meets a fit of just enough rounds to match that.
"""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

import fastcondense as fc

from . import memory
from .data import Array
from .inputs import Inputs
from .tables import SECONDS, SPEEDUP, Table, Unit, in_unit
from .timing import race

N_MEDOIDS = {
    "letter": (26, 200),
    "satellite": (6, 100),
    "phoneme": (10, 100),
    "usps": (10, 100),
    "covertype_2v4": (26, 200),
}
LOSS = Unit("{:.0f}")
MEGABYTES = Unit("{:.0f} MB")
_MOST_ROWS_IN_PER_MATRIX = 20_000


def kmedoids(inputs: Inputs) -> Iterator[Table]:
    table = Table("Euclidean k-medoids of scaled data (set / k)")
    for name, data in inputs.sets(N_MEDOIDS):
        X, methods = data.scaled.X, {"fastcondense": _ours}
        if find_spec("kmedoids") and len(X) <= _MOST_ROWS_IN_PER_MATRIX:
            methods["FasterPAM"] = faster_pam
        if find_spec("onebatch"):
            methods["OneBatchPAM"] = one_batch_pam
        for k in N_MEDOIDS[name]:
            seconds, medoids = race({who: partial(run, X, k) for who, run in methods.items()})
            ours, cells = seconds["fastcondense"], in_unit(SECONDS, seconds)
            cells |= in_unit(SPEEDUP, {f"over {p}": seconds[p] / ours for p in list(methods)[1:]})
            cells |= in_unit(LOSS, {f"{who} loss": _loss(X, medoids[who]) for who in methods})
            if "OneBatchPAM" in methods:
                rounds = rounds_to_match(X, medoids["OneBatchPAM"])
                short = race({"ours": partial(_ours, X, k, rounds)}).seconds["ours"]
                if _loss(X, _ours(X, k, rounds)) <= _loss(X, medoids["OneBatchPAM"]):
                    cells |= in_unit(SPEEDUP, {"at its loss": seconds["OneBatchPAM"] / short})
            if memory.is_measurable():
                peak = memory.peak_bytes(fc.KMedoids(k, random_state=0), X, data.y)
                cells |= in_unit(MEGABYTES, {"our memory": peak / 1e6})
            table.add(f"{name} / {k}", cells)
    yield table


def rounds_to_match(X: Array, medoids: Array, weights: Array | None = None) -> int:
    """The fewest rounds that leave no more loss than `medoids` do; all, if none is enough."""
    target, rounds = _loss(X, medoids, weights), 0
    while True:
        model = fc.KMedoids(len(medoids), max_iter=rounds, random_state=0).fit(X, None, weights)
        if _loss(X, model.medoid_indices_, weights) <= target or model.n_iter_ < rounds:
            return model.n_iter_
        rounds += 1


def _ours(X: Array, k: int, rounds: int = 300) -> Array:
    return fc.KMedoids(k, max_iter=rounds, random_state=0).fit(X).medoid_indices_


def faster_pam(X: Array, k: int) -> Array:
    from kmedoids import fasterpam

    return fasterpam(pairwise_distances(X), k, random_state=0).medoids


def one_batch_pam(X: Array, k: int, weights: Array | None = None) -> Array:
    from onebatch import OneBatchPAM

    model = OneBatchPAM(n_medoids=k, distance="euclidean", random_state=0)
    return model.fit(X, weights).medoid_indices_


def _loss(X: Array, medoids: Array, weights: Array | None = None) -> float:
    """One measure for all sides, so that none is taken at its own word."""
    distances = pairwise_distances_argmin_min(X, X[medoids])[1]
    return float((distances if weights is None else distances * weights).sum(dtype=float))
