"""The whole `condense` command on a large CSV file, beside pandas and `ClusterCentroids`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .inputs import Inputs
from .large import BUDGET, CLASSES, blobs
from .tables import SECONDS, SPEEDUP, Table, in_unit

ROWS, FEATURES, BLOCK = 3_000_000, 32, 100_000
PATIENCE = 20  # The peer is stopped after this many times our time.

PEER = f"""
import sys
import pandas as pd
from imblearn.under_sampling import ClusterCentroids

X = pd.read_csv(sys.argv[1])
y = X.pop("label")
sampler = ClusterCentroids(sampling_strategy=dict.fromkeys(y.unique(), {BUDGET // CLASSES}))
X, y = sampler.set_params(random_state=0).fit_resample(X, y)
X.assign(label=y).to_csv(sys.argv[2], index=False)
"""


def write_csv(path: Path, rows: int) -> None:
    import pyarrow as pa
    from pyarrow import csv

    names = [*(f"x{column}" for column in range(FEATURES)), "label"]
    with path.open("wb") as file:
        for start in range(0, rows, BLOCK):
            X, y = blobs(BLOCK, FEATURES, start)
            table = pa.table([*np.ascontiguousarray(X.T), y], names)
            csv.write_csv(table, file, csv.WriteOptions(include_header=not start))


def command(inputs: Inputs) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder) / "rows.csv", Path(folder) / "small.csv"
        ours = ["-m", "fastcondense", "condense", source, "-n", str(BUDGET), "-o", output]
        write_csv(source, ROWS)
        size = f"{source.stat().st_size / 1e9:.2f} GB"
        _seconds(ours)  # Compiles whatever is not yet cached.
        seconds = {"fastcondense": _seconds(ours)}
        seconds["peer"] = _seconds(["-c", PEER, source, output], PATIENCE * seconds["fastcondense"])
    speedup = seconds["peer"] / seconds["fastcondense"]
    table = Table(f"CSV to {BUDGET:,} prototypes; the peer is stopped at {PATIENCE}x")
    table.add(
        f"{size}, {ROWS:,} x {FEATURES}",
        in_unit(SECONDS, seconds) | in_unit(SPEEDUP, {"speed-up": speedup}),
    )
    yield table


def _seconds(arguments: list, limit: float | None = None) -> float:
    """From the start of a new Python process to its end, or to the limit."""
    start = time.perf_counter()
    try:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True, timeout=limit)
    except subprocess.TimeoutExpired as stopped:
        return stopped.timeout
    return time.perf_counter() - start
