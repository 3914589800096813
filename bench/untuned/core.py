"""Condensing, search and k-means, each beside its peer.

fits               imbalanced-learn's `ClusterCentroids`, which is the k-means stage alone
predictions        scikit-learn's `KNeighborsClassifier` on the same prototypes
nearest            pykdtree up to four features, and otherwise scikit-learn
k-means            scikit-learn's estimators of the same names
"""

from functools import partial

import numpy as np
import sklearn.cluster
from sklearn.neighbors import KNeighborsClassifier

import fastcondense as fc

from .. import peers
from .cases import Case, Contests, draw

TITLE = "condensing, search and k-means"
_LARGEST_TRANSFORM = 10**8  # Values.
_WORTH_JOBLIB = 40_000  # Rows. Its threads cost 10 ms a call.
# Beyond these, scikit-learn takes minutes.
_LARGEST_SEEDING, _MOST_MINI_BATCH_ROWS = 10**8, 10**6


def contests(case: Case) -> Contests:
    X, y, weights = draw(case)
    k, options = case.prototypes, {"random_state": 0, "n_jobs": case.threads}
    centroids = peers.condense(X, y, k, seed=0)["ClusterCentroids"]
    condenser = fc.Condenser(k, resample="prototypes", **options)
    classifier = fc.PrototypeClassifier(k, **options)
    yield "Condenser", partial(condenser.fit_resample, X, y, weights), centroids
    plain = fc.PrototypeClassifier(k, metric="euclidean", **options)
    yield "Euclidean classifier", partial(plain.fit, X, y, weights), centroids
    yield "classifier", partial(classifier.fit, X, y, weights), centroids

    condensate = classifier.condensate_
    neighbours = KNeighborsClassifier(1, n_jobs=-1 if case.rows >= _WORTH_JOBLIB else None)
    neighbours.fit(condensate.prototypes, condensate.labels)
    for method in ("predict", "predict_proba"):
        call, peer = (partial(getattr(model, method), X) for model in (classifier, neighbours))
        yield method, call, peer
    ours = partial(condensate.nearest, X, 2, n_jobs=case.threads)
    yield "Condensate.nearest", ours, partial(neighbours.kneighbors, X, 2)

    rows = np.ascontiguousarray(X, np.float32)
    centers = rows[:k]
    searches = peers.search(rows, centers)
    peer = "pykdtree" if case.features <= 4 and "pykdtree" in searches else "scikit-learn"
    yield "nearest", partial(fc.nearest, rows, centers, 2, n_jobs=case.threads), searches[peer]

    start = {} if case.rows * k <= _LARGEST_SEEDING else {"init": centers, "n_init": 1}
    methods = {"KMeans": ["fit", "predict", "score"]}
    if case.rows * k <= _LARGEST_TRANSFORM:
        methods["KMeans"].append("transform")
    if case.rows <= _MOST_MINI_BATCH_ROWS:
        methods["MiniBatchKMeans"] = ["fit", "partial_fit"]
    for name, own in methods.items():
        ours = getattr(fc, name)(k, **options, **start)
        theirs = getattr(sklearn.cluster, name)(k, random_state=0, **start)
        for method in own:
            arguments = (X, None, weights) if method.endswith("fit") else (X,)
            call, peer = (partial(getattr(model, method), *arguments) for model in (ours, theirs))
            yield f"{name}.{method}", call, peer
