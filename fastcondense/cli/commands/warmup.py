"""Compile every kernel ahead of its first use."""

from argparse import Namespace

import numpy as np

from fastcondense.cluster.colors import quantize
from fastcondense.condense.merging.sites import merge
from fastcondense.estimators.classifier import PrototypeClassifier
from fastcondense.estimators.kmeans import KMeans
from fastcondense.estimators.kmedoids import KMedoids
from fastcondense.kernels import public, threads
from fastcondense.kernels.classifying import classify
from fastcondense.kernels.jit import parallel_kernel


def run(options: Namespace) -> None:
    """Run each feature on one thread, then compile the parallel twin of all that it used."""
    for dtype in options.dtype or ["float32", "float64"]:
        X = np.random.default_rng(0).standard_normal((300, 70)).astype(dtype)
        y = np.arange(len(X)) % 2
        _use_estimators(X, y)
        _use_kernels(X, y)
    with threads.use(None):  # Compiling a parallel kernel starts Numba's threads.
        for kernel in parallel_kernel.instances:
            for signature in kernel.serial.signatures:
                kernel.parallel.compile(signature)


def _use_estimators(X: np.ndarray, y: np.ndarray) -> None:
    for algorithm in ("kd_tree", "projection"):
        model = PrototypeClassifier(
            10, metric="learned", algorithm=algorithm, random_state=0, n_jobs=1
        ).fit(X, y)
    model.predict_proba(X)
    model.predict(X[:1])
    model.condensate_.sample(10, random_state=0, n_jobs=1)
    merge([model.condensate_] * 2, random_state=0, n_jobs=1)
    classify(model.condensate_.arrays(), X[0])
    KMeans(2, random_state=0, n_jobs=1).fit_transform(X)
    for metric in ("manhattan", "cosine"):
        KMedoids(8, metric, init="random", random_state=0, n_jobs=1).fit(X)
    # These two work in float64 whatever their input.
    model.partial_fit(X.repeat(20, axis=0), y.repeat(20)).predict(X)
    KMedoids(8, "chebyshev", random_state=0, n_jobs=1).fit(X)
    quantize(X, 2, random_state=0, n_jobs=1)


def _use_kernels(X: np.ndarray, y: np.ndarray) -> None:
    """With the likeliest types. Others compile only a thin layer over the same passes."""
    weights, points, labels = np.ones(len(X)), X[:2].copy(), y[:2]
    public.nearest(X, points, np.empty((len(X), 1), X.dtype), np.empty((len(X), 1), np.intp))
    public.lloyd_step(X, weights, points, points, np.empty_like(y))
    public.refine_step(X, y, weights, points, labels, points, 0.5, 1.0, 0.0)
    public.count_classes(X, y, weights, points, np.empty((2, 2)))
