"""Rows on disk and in Dask, beside the same fit in memory."""

import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastcondense as fc

from .data import Array
from .inputs import Inputs
from .tables import COST, PERCENT, SECONDS, Table, Unit, in_unit

MEGABYTES = Unit("{:.0f} MB")
ESTIMATORS = (fc.Condenser, fc.PrototypeClassifier)
CLASSES, BLOBS, BUDGET = 10, 200, 1000


def blobs(rows: int, features: int, seed: int) -> tuple[Array, Array]:
    """Overlapping Gaussian blobs, the same for every seed, several to a class."""
    centers = np.random.default_rng(0).standard_normal((BLOBS, features), np.float32)
    rng = np.random.default_rng([1, seed])
    which = rng.integers(BLOBS, size=rows)
    return centers[which] + rng.standard_normal((rows, features), np.float32), which % CLASSES


def disk(inputs: Inputs) -> Iterator[Table]:
    rows, features, block = 2**25, 32, 2**20
    table = Table(f"a 4 GB memmap of {rows:,} x {features}, to {BUDGET:,} prototypes")
    test, small = blobs(50_000, features, 99), blobs(4 * block, features, 0)
    with tempfile.TemporaryDirectory() as folder:
        X = np.memmap(Path(folder) / "rows", np.float32, "w+", shape=(rows, features))
        y = np.empty(rows, np.uint8)
        for start in range(0, rows, block):
            X[start : start + block], y[start : start + block] = blobs(block, features, start)
        X.flush()
        for estimator in ESTIMATORS:
            model = estimator(BUDGET, random_state=0).fit(*test)
            in_memory = _seconds(partial(model.fit, *small)) * rows / len(small[0])
            seconds, peak = _watched(partial(model.fit, X, y))
            table.add(
                estimator.__name__,
                in_unit(SECONDS, {"from disk": seconds})
                | in_unit(COST, {"time per row / in memory": seconds / in_memory})
                | in_unit(MEGABYTES, {"anonymous memory": (peak - small[0].nbytes) / 1e6})
                | in_unit(PERCENT, {"accuracy": _accuracy(model, test)}),
            )
    yield table


def dask(inputs: Inputs) -> Iterator[Table]:
    import dask.array as da
    from distributed import Client, LocalCluster

    rows, features = 5_000_000, 16
    table = Table(f"{rows:,} x {features} in 8 partitions on two one-thread workers")
    test, (X, y) = blobs(50_000, features, 99), blobs(rows, features, 0)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        spread = [
            da.concatenate(
                [da.from_delayed(future, part.shape, part.dtype) for part, future in placed]
            )
            for parts in (np.split(X, 8), np.split(y, 8))
            for placed in [zip(parts, client.scatter(parts), strict=True)]
        ]
        for estimator in ESTIMATORS:
            local, remote = (estimator(BUDGET, random_state=0) for _ in range(2))
            local.fit(*test)
            remote.fit(*(array[:: rows // 50_000] for array in spread))
            seconds = {
                "in memory": _seconds(partial(local.fit, X, y)),
                "Dask": _seconds(partial(remote.fit, *spread)),
            }
            scores = {"accuracy": _accuracy(local, test), "with Dask": _accuracy(remote, test)}
            table.add(
                estimator.__name__,
                in_unit(SECONDS, seconds)
                | in_unit(COST, {"Dask / in memory": seconds["Dask"] / seconds["in memory"]})
                | in_unit(PERCENT, scores),
            )
    yield table


def _accuracy(model: Any, test: tuple[Array, Array]) -> float:
    return 100 * np.mean(model.condensate_.predict(test[0]) == test[1])


def _seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _watched(call: Callable[[], Any]) -> tuple[float, int]:
    """The seconds that it takes, and the process's most anonymous memory meanwhile (Linux)."""
    done, peaks = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.02):
            status = Path("/proc/self/status").read_text()
            peaks.append(1024 * int(re.findall(r"RssAnon:\s*(\d+)", status)[0]))

    threading.Thread(target=watch, daemon=True).start()
    seconds = _seconds(call)
    done.set()
    return seconds, max(peaks)
