"""The features around condensing, each beside its peer or the baseline that a user would write.

KMedoids fit       FasterPAM with its matrix; OneBatchPAM, which mostly ends at a higher loss,
                   so it also meets a fit of just enough rounds to match that
predict, transform scikit-learn's `pairwise_distances_argmin` and `pairwise_distances`
sample             NumPy: a cell by weight, plus its noise. It keeps no correlation, range or kind
files and bytes    `np.savez_compressed` and `np.load` of the same arrays, unchecked and unsynced
merge              scikit-learn's weighted `KMeans` on each class of the pooled prototypes
partial_fit        a `MiniBatchKMeans.partial_fit` for each class; ours includes the final fit
condensed SVC      from prototypes, a pipeline with `ClusterCentroids`; from samples, all rows
"""

import io
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin
from sklearn.svm import SVC

import fastcondense as fc

from .. import medoids, peers
from ..data import Array
from .cases import Case, Contests, draw

TITLE = "the features around condensing"
SITES, BATCHES = 4, 10
# Beyond these, a peer takes over ten seconds or gigabytes.
_MOST_ROWS_IN_PER_MATRIX, _MOST_ROWS_IN_ONE_BATCH, _MOST_MEDOIDS = 5000, 200_000, 2000
_LARGEST_TABLE = 10**8  # Rows times medoids.
_MOST_SVC_ROWS, _MOST_SVC_CLASSES, _MOST_SVC_VALUES = 20_000, 100, 2 * 10**6
_SVC_QUERIES = 2000


def contests(case: Case) -> Contests:
    X, y, weights = draw(case)
    for feature in (_medoids, _condensate, _pooling, _training):
        yield from feature(case, X, y, weights)


def _medoids(case: Case, X: Any, y: Array, weights: Array | None) -> Contests:
    k, options = case.prototypes, {"random_state": 0, "n_jobs": case.threads}
    fit = partial(fc.KMedoids(k, **options).fit, X, None, weights)
    if find_spec("kmedoids") and case.rows <= _MOST_ROWS_IN_PER_MATRIX:
        yield "KMedoids, FasterPAM", fit, partial(medoids.faster_pam, X, k)
    if find_spec("onebatch") and case.rows <= _MOST_ROWS_IN_ONE_BATCH and k <= _MOST_MEDOIDS:
        peer = partial(medoids.one_batch_pam, np.asarray(X), k, weights)
        yield "KMedoids, OneBatchPAM", fit, peer
        rounds = medoids.rounds_to_match(np.asarray(X), peer(), weights)
        short = fc.KMedoids(k, max_iter=rounds, **options)
        yield "KMedoids, at OneBatchPAM's loss", partial(short.fit, X, None, weights), peer
    for metric in ("euclidean", "manhattan", "cosine"):
        model = fc.KMedoids(k, metric, init="random", max_iter=0, **options).fit(X)
        job = {"X": X, "Y": model.cluster_centers_, "metric": metric}
        peer = partial(pairwise_distances_argmin, **job)
        yield f"KMedoids predict, {metric}", partial(model.predict, X), peer
        if case.rows * k <= _LARGEST_TABLE:
            peer = partial(pairwise_distances, **job)
            yield f"KMedoids transform, {metric}", partial(model.transform, X), peer


def _condensate(case: Case, X: Any, y: Array, weights: Array | None) -> Contests:
    condensate = _condenser(case).fit(X, y, weights).condensate_
    ours = partial(condensate.sample, case.rows, random_state=0, n_jobs=case.threads)
    yield "sample", ours, partial(_sample, condensate, case.rows)

    contents = condensate.to_bytes()
    arrays = _read(io.BytesIO(contents))
    yield "to_bytes", condensate.to_bytes, lambda: np.savez_compressed(io.BytesIO(), **arrays)
    ours = partial(condensate.from_bytes, contents)
    yield "from_bytes", ours, lambda: _read(io.BytesIO(contents))
    with tempfile.TemporaryDirectory() as folder:
        path, plain = Path(folder, "ours.npz"), Path(folder, "peer.npz")
        yield "save", partial(condensate.save, path), partial(np.savez_compressed, plain, **arrays)
        yield "load", partial(condensate.load, path), partial(_read, plain)


def _pooling(case: Case, X: Any, y: Array, weights: Array | None) -> Contests:
    shares = peers.class_shares(y, case.prototypes)
    sites = [_condenser(case).fit(*part).condensate_ for part in _split(SITES, X, y, weights)]
    ours = partial(fc.merge, sites, case.prototypes, random_state=0, n_jobs=case.threads)
    yield "merge", ours, partial(_pooled_kmeans, sites, shares)
    batches = _split(min(BATCHES, case.rows // (2 * case.prototypes)), X, y, weights)
    yield "partial_fit", partial(_stream, case, batches), partial(_stream_kmeans, batches, shares)


def _training(case: Case, X: Any, y: Array, weights: Array | None) -> Contests:
    if case.classes > _MOST_SVC_CLASSES or case.prototypes > _MOST_SVC_ROWS // 2:
        return
    rivals = {}
    if peers.is_installed("ClusterCentroids"):
        from imblearn.pipeline import make_pipeline
        from imblearn.under_sampling import ClusterCentroids

        shares = peers.class_shares(y, case.prototypes)
        sampler = ClusterCentroids(sampling_strategy=shares, random_state=0)
        rivals["prototypes"] = make_pipeline(sampler, SVC()), {}
    if case.rows <= _MOST_SVC_ROWS and case.rows * case.features <= _MOST_SVC_VALUES:
        rivals["samples"] = SVC(), {"sample_weight": weights}
    queries = X[:_SVC_QUERIES]
    for way, (peer, options) in rivals.items():
        ours = fc.CondensedClassifier(SVC(), _condenser(case), train_on=way)
        name = f"SVC from {way}"
        yield f"{name}, fit", partial(ours.fit, X, y, weights), partial(peer.fit, X, y, **options)
        yield f"{name}, predict", partial(ours.predict, queries), partial(peer.predict, queries)


def _condenser(case: Case) -> Any:
    return fc.Condenser(case.prototypes, random_state=0, n_jobs=case.threads)


def _split(count: int, X: Any, y: Array, weights: Array | None) -> list[tuple[Any, ...]]:
    cuts = np.arange(count + 1) * len(y) // count
    runs = map(slice, cuts[:-1], cuts[1:])
    return [(X[run], y[run], None if weights is None else weights[run]) for run in runs]


def _sample(condensate: Any, n: int) -> tuple[Array, Array]:
    rng, cells, dtype = np.random.default_rng(0), condensate.cells, condensate.prototypes.dtype
    chosen = rng.choice(len(condensate), n, p=cells.weights / cells.weights.sum())
    means, widths = cells.means.astype(dtype), np.sqrt(cells.variances).astype(dtype)
    noise = rng.standard_normal((n, means.shape[1]), dtype)
    return means[chosen] + widths[chosen] * noise, condensate.labels[chosen]


def _read(file: Any) -> dict[str, Any]:
    with np.load(file) as arrays:
        return dict(arrays)


def _pooled_kmeans(sites: list[Any], shares: dict[Any, int]) -> dict[Any, Any]:
    points, labels, weights = (
        np.concatenate([getattr(site, name) for site in sites])
        for name in ("prototypes", "labels", "weights")
    )
    models = {label: KMeans(count, random_state=0) for label, count in shares.items()}
    for label, model in models.items():
        own = labels == label
        model.fit(points[own], sample_weight=weights[own])
    return models


def _stream(case: Case, batches: list[tuple[Any, ...]]) -> Any:
    model = _condenser(case)
    for X, y, weights in batches:
        model.partial_fit(X, y, sample_weight=weights)
    return model.condensate_


def _stream_kmeans(batches: list[tuple[Any, ...]], shares: dict[Any, int]) -> dict[Any, Any]:
    models = {label: MiniBatchKMeans(count, random_state=0) for label, count in shares.items()}
    for X, y, weights in batches:
        for label, model in models.items():
            own = y == label
            model.partial_fit(X[own], sample_weight=None if weights is None else weights[own])
    return models
