"""Each command as a whole process, beside the script that a user would otherwise write."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fastcondense as fc

from .inputs import Inputs
from .large import CLASSES, blobs
from .tables import SECONDS, SPEEDUP, Table, in_unit
from .timing import LONG, ROUNDS

OURS = ("-m", "fastcondense")
FEATURES = 16
BUDGETS = {20_000: 200, 1_000_000: 1000}  # Prototypes, by rows.
MOST_EVALUATED = 100_000  # On a million rows, each side would wait minutes for the same forest.

_CENTROIDS = """
from imblearn.under_sampling import ClusterCentroids

def centroids(X, y, total):
    counts = dict.fromkeys(y.unique(), total // {classes})
    return ClusterCentroids(sampling_strategy=counts, random_state=0).fit_resample(X, y)
"""
_CONDENSE = """
import pandas as pd

X = pd.concat(map(pd.read_csv, FILES), ignore_index=True)
X, y = centroids(X, X.pop("label"), {budget})
X.assign(label=y).to_csv("out.csv", index=False)
"""
_PREDICT = """
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

X = pd.read_csv("one.csv")
model = KNeighborsClassifier(1).fit(X, X.pop("label"))
answers = model.predict(pd.read_csv("rows.csv", usecols=X.columns))
pd.Series(answers, name="prediction").to_csv("out.csv", index=False)
"""
_SAMPLE = """
import numpy as np, pandas as pd

cells, rng = np.load("one.npz"), np.random.default_rng(0)
chosen = rng.choice(len(cells["labels"]), {rows}, p=cells["weights"] / cells["weights"].sum())
X = rng.normal(cells["means"][chosen], np.sqrt(cells["variances"])[chosen])
pd.DataFrame(X).assign(label=cells["labels"][chosen]).to_csv("out.csv", index=False)
"""
_INFO = """
import pandas as pd

print(pd.read_csv("one.csv").groupby("label").size())
"""
_EVALUATE = """
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

X = pd.read_csv("some.csv")
X, X_test, y, y_test = train_test_split(X, X.pop("label"), random_state=0)
for rows in centroids(X, y, {budget}), (X[:{budget}], y[:{budget}]), (X, y):
    print(RandomForestClassifier(n_jobs=-1).fit(*rows).score(X_test, y_test))
"""
_QUANTIZE = """
from PIL import Image

Image.open("photo.png").quantize(256).save("out.png")
"""
# Our arguments, and the peer's script.
TASKS = {
    "condense rows.csv -n {budget} -o out.csv": f"FILES = ['rows.csv']{_CENTROIDS}{_CONDENSE}",
    "predict one.npz rows.csv -o out.csv": _PREDICT,
    "sample one.npz -n {rows} -o out.csv": _SAMPLE,
    "merge one.npz two.npz -n {budget} -o out.csv": (
        f"FILES = ['one.csv', 'two.csv']{_CENTROIDS}{_CONDENSE}"
    ),
    "info one.npz": _INFO,
    "evaluate some.csv -n {budget}": _CENTROIDS + _EVALUATE,
    "quantize photo.png -o out.png": _QUANTIZE,
}


def command(inputs: Inputs) -> Iterator[Table]:
    compileall.compile_dir(Path(fc.__file__).parent, quiet=1)  # As pip has done for the peers.
    _run([*OURS, "warmup"])
    table = Table("whole processes, beside scripts")
    for rows, budget in BUDGETS.items():
        sizes = {"rows": rows, "budget": budget, "classes": CLASSES}
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(Path(folder), rows, budget)
            for line, script in TASKS.items():
                arguments = line.format(**sizes).split()
                ours = _best([*OURS, *arguments], folder)
                peer = _best(["-c", script.format(**sizes)], folder)
                used = min(rows, MOST_EVALUATED) if arguments[0] == "evaluate" else rows
                table.add(
                    f"`{arguments[0]}`, {used:,}",
                    in_unit(SECONDS, {"fastcondense": ours, "script": peer})
                    | in_unit(SPEEDUP, {"speed-up": peer / ours}),
                )
    for name in ("warmup", "demo"):
        seconds = {"fastcondense": _best([*OURS, name])}
        table.add(f"`{name}`", in_unit(SECONDS, seconds), extra=True)
    yield table


def write_inputs(folder: Path, rows: int, budget: int) -> None:
    """A table, a photograph of as many pixels, and two sites as condensates and as tables."""
    import pyarrow as pa
    from PIL import Image
    from pyarrow import csv
    from sklearn.datasets import load_sample_image

    def write_csv(name: str, X: np.ndarray, y: np.ndarray) -> None:
        names = [*(f"x{column}" for column in range(FEATURES)), "label"]
        csv.write_csv(pa.table([*np.ascontiguousarray(X.T), y], names), folder / name)

    write_csv("rows.csv", *blobs(rows, FEATURES, 0))
    write_csv("some.csv", *blobs(min(rows, MOST_EVALUATED), FEATURES, 0))
    for seed, site in enumerate(["one", "two"], 1):
        X, y = blobs(rows // 2, FEATURES, seed)
        condensate = fc.Condenser(budget, random_state=0).fit(X.astype(float), y).condensate_
        condensate.save(folder / f"{site}.npz")
        write_csv(f"{site}.csv", condensate.prototypes, condensate.labels)
    side = round(rows**0.5)
    Image.fromarray(load_sample_image("china.jpg")).resize((side, side)).save(folder / "photo.png")


def _best(arguments: list[str], folder: str | None = None) -> float:
    """The least of a few runs, or of fewer if they are long."""
    seconds: list[float] = []
    while len(seconds) < ROUNDS and sum(seconds) < LONG:
        seconds.append(_run(arguments, folder))
    return min(seconds)


def _run(arguments: list[str], folder: str | None = None) -> float:
    """From the start of a new Python process to its end."""
    environment = os.environ | {"PYTHONPATH": str(Path(fc.__file__).parent.parent)}
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - start
