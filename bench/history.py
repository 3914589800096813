"""The asv suite: fastcondense against its own earlier commits, on generated data.

Each `setup` makes the call once, so that compilation is not measured. The `peakmem_` figures are
for the whole process, and so include LLVM.
"""

import fastcondense as fc

from .data import generate, random_rows
from .inputs import SEARCH_SHAPES, SETS, SHAPES, TREE_SHAPES
from .peers import estimator_lloyd
from .speed import N_CLUSTERS, N_PROTOTYPES

# Few, some and many features: each favours another way to search.
_SETS = ("skin", "letter", "usps")
_TIMEOUT = 600  # seconds; the first benchmark of a commit compiles the kernels


class Search:
    params = (list(SEARCH_SHAPES | TREE_SHAPES), ["float32", "float64"])
    param_names = ("shape", "dtype")
    timeout = _TIMEOUT

    def setup(self, shape: str, dtype: str) -> None:
        self.X, self.centers = (array.astype(dtype) for array in SHAPES[shape].draw())
        self.time_nearest_two()

    def time_nearest_two(self, *_: str) -> None:
        fc.nearest(self.X, self.centers, k=2)


class Fit:
    params = (["Condenser", "PrototypeClassifier"], ["auto", "euclidean"], list(_SETS))
    param_names = ("estimator", "metric", "like")
    timeout = _TIMEOUT

    def setup(self, estimator: str, metric: str, like: str) -> None:
        self.data = generate(SETS[like]).scaled
        self.model = getattr(fc, estimator)(N_PROTOTYPES[like], metric=metric, random_state=0)
        self.time_fit()
        self.time_predict()

    def time_fit(self, *_: str) -> None:
        self.model.fit(self.data.X, self.data.y)

    def peakmem_fit(self, *_: str) -> None:
        self.time_fit()

    def time_predict(self, *_: str) -> None:
        self.model.condensate_.predict(self.data.X_test)

    def track_error(self, *_: str) -> float:
        """Percent of test rows wrong: asv takes any rise for a regression."""
        predicted = self.model.condensate_.predict(self.data.X_test)
        return 100 * float((predicted != self.data.y_test).mean())

    track_error.unit = "%"  # type: ignore[attr-defined]


class Lloyd:
    params = (list(_SETS),)
    param_names = ("like",)
    timeout = _TIMEOUT

    def setup(self, like: str) -> None:
        self.X = generate(SETS[like]).scaled.X
        self.start = random_rows(self.X, N_CLUSTERS[like])
        self.time_iterations()

    def time_iterations(self, *_: str) -> None:
        estimator_lloyd(fc.KMeans, self.X, self.start)


class Cluster:
    params = (["KMeans", "MiniBatchKMeans"], list(_SETS))
    param_names = ("estimator", "like")
    timeout = _TIMEOUT

    def setup(self, estimator: str, like: str) -> None:
        self.X = generate(SETS[like]).scaled.X
        self.model = getattr(fc, estimator)(N_CLUSTERS[like], random_state=0)
        self.time_fit()

    def time_fit(self, *_: str) -> None:
        self.model.fit(self.X)

    def peakmem_fit(self, *_: str) -> None:
        self.time_fit()

    def track_inertia(self, *_: str) -> float:
        return float(self.model.inertia_)


class StartUp:
    """A new interpreter, with the kernels already in the disk cache."""

    timeout = _TIMEOUT

    def setup(self) -> None:
        exec(self.timeraw_first_fit(), {})

    def timeraw_import(self) -> str:
        return "import fastcondense"

    def timeraw_first_fit(self) -> str:
        return (
            "import numpy as np, fastcondense as fc\n"
            "X = np.random.default_rng(0).normal(size=(1000, 8))\n"
            "fc.PrototypeClassifier(20, random_state=0).fit(X, X[:, 0] > 0).predict(X)"
        )
