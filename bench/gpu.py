"""The PyTorch back end beside the CPU path and the GPU peers. Without a GPU, at a small size."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import fastcondense as fc

from .data import Layout
from .inputs import Inputs
from .tables import COST, PERCENT, SECONDS, SPEEDUP, Table, in_unit
from .timing import race

_ITERATIONS, _TEST_ROWS = 20, 100_000
_LLOYD_SHAPES = [(1_000_000, 16, 256), (1_000_000, 128, 1024), (10_000_000, 128, 1024)]


def gpu(inputs: Inputs) -> Iterator[Table]:
    if find_spec("torch") is None:
        return
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    name, shrink = (torch.cuda.get_device_name(), 1) if device == "cuda" else ("the CPU", 500)
    yield _lloyd(Table(f"{_ITERATIONS} of Lloyd's iterations on {name}"), device, shrink)
    yield _fit(Table(f"default fits on {name}"), device, shrink)


def _blobs(layout: Layout, device: str) -> tuple[Any, Any]:
    """Overlapping clusters near a subspace, as in `data.generate`, but made on the device."""
    import torch

    (n, d, classes, _), rank = layout, 12
    normal = partial(torch.randn, device=device, generator=torch.Generator(device).manual_seed(0))
    blob = torch.arange(n, device=device) % (8 * classes)
    latent = 1.2 * normal(8 * classes, rank)[blob] + normal(n, rank)
    return (latent @ normal(rank, d)).add_(normal(n, d), alpha=0.5), (blob % classes).cpu().numpy()


def _fit(table: Table, device: str, shrink: int) -> Table:
    for n in (1_000_000 // shrink, 10_000_000 // shrink):
        tensor, labels = _blobs(Layout(n + _TEST_ROWS, 128, 10), device)
        array, y = tensor.cpu().numpy(), labels[:n]
        for cls in (fc.Condenser, fc.PrototypeClassifier):
            seconds, models = race(
                {
                    "CPU": partial(cls(random_state=0).fit, array[:n], y),
                    "from an array": partial(cls(random_state=0, device=device).fit, array[:n], y),
                    "from a tensor": partial(cls(random_state=0, device=device).fit, tensor[:n], y),
                },
                rounds=1,
            )
            scores = {
                f"accuracy, {name}": 100
                * (models[name].condensate_.predict(array[n:]) == labels[n:]).mean()
                for name in ("CPU", "from an array")
            }
            gain = {"speed-up, from an array": seconds["CPU"] / seconds["from an array"]}
            cells = in_unit(SECONDS, seconds) | in_unit(SPEEDUP, gain) | in_unit(PERCENT, scores)
            table.add(f"{cls.__name__}, {n:,} x 128", cells)
    return table


def _lloyd(table: Table, device: str, shrink: int) -> Table:
    for n, d, k in _LLOYD_SHAPES:
        X = _blobs(Layout(n // shrink, d, 10), device)[0]
        start = X[:k].clone()
        calls = {
            "ours": partial(_ours, X, start, device),
            "CPU": partial(_ours, X.cpu().numpy(), start, None),
        }
        for name, module, call in _PEERS:
            if device == "cuda" and find_spec(module):
                calls[name] = partial(call, X, start)
        seconds, centers = race(calls, rounds=1)
        inertias = {
            name: fc.nearest(X, each, device=device)[0].double().square().sum().item()
            for name, each in centers.items()
        }
        others = [name for name in calls if name != "ours"]
        table.add(
            f"{len(X):,} x {d}, {k:,}",
            in_unit(SECONDS, seconds)
            | in_unit(SPEEDUP, {f"over {name}": seconds[name] / seconds["ours"] for name in others})
            | in_unit(
                COST, {f"inertia / {name}": inertias["ours"] / inertias[name] for name in others}
            ),
        )
    return table


def _ours(X: Any, start: Any, device: str | None) -> Any:
    model = fc.KMeans(len(start), init=start, max_iter=_ITERATIONS, tol=0, device=device)
    return model.fit(X).cluster_centers_


def _flash(X: Any, start: Any) -> Any:
    from flash_kmeans import batch_kmeans_Euclid

    found = batch_kmeans_Euclid(X[None], len(start), _ITERATIONS, 0.0, start[None].clone())
    return found[1][0].cpu().numpy()


def _fast(X: Any, start: Any) -> Any:
    """It draws its own start, and takes its rows from the host."""
    from fastkmeans import FastKMeans

    model = FastKMeans(X.shape[1], len(start), _ITERATIONS, tol=0.0)
    model.train(X.cpu().numpy())
    return model.centroids


_PEERS = [("flash-kmeans", "flash_kmeans", _flash), ("fastkmeans", "fastkmeans", _fast)]
