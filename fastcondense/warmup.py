"""Compile every kernel ahead of its first use."""

import numpy as np

from fastcondense.estimators.classifier import PrototypeClassifier
from fastcondense.estimators.kmeans import KMeans
from fastcondense.kernels.jit import parallel_kernel


def warm_up(dtypes: list[str]) -> None:
    """Run each feature on one thread, then compile the parallel twin of all that it used."""
    for dtype in dtypes:
        rng = np.random.default_rng(0)
        X, y = rng.standard_normal((300, 70)).astype(dtype), np.arange(300) % 2
        for algorithm in ("kd_tree", "projection"):
            model = PrototypeClassifier(10, algorithm=algorithm, n_jobs=1).fit(X, y)
        model.predict_proba(X)
        model.predict(X[:1])
        KMeans(2, n_jobs=1).fit_transform(X)
    for kernel in parallel_kernel.instances:
        for signature in kernel.serial.signatures:
            kernel.parallel.compile(signature)
