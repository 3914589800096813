"""The scored workloads: accuracy on the test split, in percent, as a mean over seeds."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import fastcondense as fc

from . import peers
from .data import Array, Dataset
from .inputs import Inputs
from .tables import LEAD, PERCENT, Cells, Table, in_unit

SEEDS = range(3)
QUALITY_SHARE = 0.02
QUALITY_SETS = [
    "letter",
    "satellite",
    "pendigits",
    "magic",
    "phoneme",
    "dry_bean",
    "covertype_15k",
    "usps",
]
ACCURACY_BUDGETS = {"letter": [160, 320, 640], "mnist": [600], "usps": [80]}

# The two ways in which each estimator is run.
EUCLIDEAN, DEFAULTS = "Euclidean, scaled", "defaults, raw"

TrainingSet = tuple[Array, Array]
Judge = Callable[[TrainingSet, Dataset, int], float]


def accuracy(inputs: Inputs) -> Iterator[Table]:
    table = Table("PrototypeClassifier (set / prototypes), %")
    for name, data in inputs.sets(ACCURACY_BUDGETS):
        for total in ACCURACY_BUDGETS[name]:
            table.add(f"{name} / {total}", in_unit(PERCENT, _classifier_scores(data, total)))
    yield table


def quality(inputs: Inputs) -> Iterator[Table]:
    budget = f"{QUALITY_SHARE:.0%} of the rows"
    classifier = Table(f"PrototypeClassifier with {budget}, %")
    condenser: dict[Judge, Table] = {
        _one_neighbour: Table(f"1-NN after Condenser to {budget}, %"),
        _four_learners: Table(f"four learners after Condenser to {budget}, %"),
    }
    for name, data in inputs.sets(QUALITY_SETS):
        total = round(QUALITY_SHARE * len(data.y))
        baseline = {"1-NN, all rows": _one_neighbour((data.scaled.X, data.y), data.scaled, 0)}
        scores = _classifier_scores(data, total) | baseline
        classifier.add(name, _with_leads(scores, over="1-NN, all rows"))

        runs = {seed: _training_sets(data, total, seed) for seed in SEEDS}
        for judge, table in condenser.items():
            scores = _judge_runs(judge, runs, data.scaled)
            table.add(name, _with_leads(scores, over="ClusterCentroids"))
    yield classifier
    yield from condenser.values()


def _percent_right(model: Any, training_set: TrainingSet, data: Dataset) -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # iterations are capped on purpose
        model.fit(*training_set)
    return 100 * float(model.score(data.X_test, data.y_test))


def _classifier_scores(data: Dataset, total: int) -> dict[str, float]:
    def mean_score(data: Dataset, **settings: Any) -> float:
        models = (fc.PrototypeClassifier(total, random_state=seed, **settings) for seed in SEEDS)
        return fmean(_percent_right(model, (data.X, data.y), data) for model in models)

    return {EUCLIDEAN: mean_score(data.scaled, metric="euclidean"), DEFAULTS: mean_score(data)}


def _training_sets(data: Dataset, total: int, seed: int) -> dict[str, TrainingSet]:
    """What each method hands to a learner, always in scaled units."""
    X, y = data.scaled.X, data.y
    X_raw, y_raw = fc.Condenser(total, random_state=seed).fit_resample(data.X, y)
    return {
        EUCLIDEAN: fc.Condenser(total, metric="euclidean", random_state=seed).fit_resample(X, y),
        DEFAULTS: (data.scale(X_raw), y_raw),
        **{peer: run() for peer, run in peers.condense(X, y, total, seed).items()},
        "random subset": _stratified_subset(X, y, total, seed),
        "all rows": (X, y),
    }


def _stratified_subset(X: Array, y: Array, total: int, seed: int) -> TrainingSet:
    rng = np.random.default_rng(seed)
    shares = peers.class_shares(y, total)
    rows = np.concatenate(
        [rng.choice(np.flatnonzero(y == label), shares[label], replace=False) for label in shares]
    )
    return X[rows], y[rows]


def _judge_runs(
    judge: Judge, runs: dict[int, dict[str, TrainingSet]], data: Dataset
) -> dict[str, float]:
    scores = defaultdict(list)
    for seed, training_sets in runs.items():
        for method, training_set in training_sets.items():
            scores[method].append(judge(training_set, data, seed))
    return {method: fmean(by_seed) for method, by_seed in scores.items()}


def _one_neighbour(training_set: TrainingSet, data: Dataset, seed: int) -> float:
    return _percent_right(KNeighborsClassifier(1), training_set, data)


def _four_learners(training_set: TrainingSet, data: Dataset, seed: int) -> float:
    epochs = 500 if len(training_set[0]) < 2000 else 50
    learners = [
        MLPClassifier((64, 32), max_iter=epochs, random_state=seed),
        SVC(C=10),
        LogisticRegression(max_iter=300),
        RandomForestClassifier(60, random_state=seed),
    ]
    return fmean(_percent_right(learner, training_set, data) for learner in learners)


def _with_leads(scores: dict[str, float], over: str) -> Cells:
    cells = in_unit(PERCENT, scores)
    if over in scores:
        leads = {f"{way} - {over}": scores[way] - scores[over] for way in (EUCLIDEAN, DEFAULTS)}
        cells |= in_unit(LEAD, leads)
    return cells
