"""Every method beside its peer, on inputs that the schedules were not tuned on."""

import warnings
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

from ..inputs import Inputs
from ..tables import SPEEDUP, Table, in_unit
from ..timing import race
from . import around, core, plots
from .cases import CASES


def untuned(inputs: Inputs) -> Iterator[Table]:
    for features in (core, around, plots):
        table = Table(f"{features.TITLE}, speed-up over each method's peer")
        for name in inputs.chosen(CASES):
            case, ratios = CASES[name], {}
            with threadpool_limits(case.threads), warnings.catch_warnings(action="ignore"):
                for method, ours, peer in features.contests(case):
                    seconds = race({"ours": ours, "peer": peer}, rounds=1).seconds
                    ratios[method] = seconds["peer"] / seconds["ours"]
            if ratios:
                table.add(name, in_unit(SPEEDUP, ratios))
        yield table
