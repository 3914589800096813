"""Draw the pictures in docs/images. Run it from the repository's root."""

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.svm import SVC

import fastcondense as fc


def moons() -> Figure:
    X, y = make_moons(4000, noise=0.2, random_state=0)
    X_test, y_test = make_moons(20_000, noise=0.2, random_state=1)
    figure, axes = plt.subplots(
        1, 2, figsize=(9, 3.6), sharex=True, sharey=True, layout="constrained"
    )
    stages = {"k-means on each class": None, "refined": "softmax"}
    for ax, (title, rule) in zip(axes, stages.items(), strict=True):
        model = fc.PrototypeClassifier(4, rule=rule, metric="euclidean", random_state=0).fit(X, y)
        fc.plot.cells(model, X, y, ax=ax)
        ax.set(title=f"{title}: {model.score(X_test, y_test):.1%} test accuracy", aspect=1)
        ax.label_outer()
    return figure


def gallery() -> Figure:
    pixels, digits = load_digits(return_X_y=True)
    blobs, numbers = make_blobs(450, centers=9, cluster_std=0.8, random_state=2)
    X, y = make_moons(8000, noise=0.3, random_state=0)
    by_class = fc.Condenser("silhouette", random_state=0).fit(blobs, numbers % 3)
    of_digits = fc.Condenser(100, random_state=0).fit(pixels, digits)

    figure, axes = plt.subplot_mosaic(
        [["cells", "pictures", "clusters"], ["history", "elbow", "silhouette"], ["budgets"] * 3],
        figsize=(11, 9),
        layout="constrained",
    )
    arguments = {
        "cells": (of_digits, pixels, digits),
        "pictures": (of_digits,),
        "clusters": (fc.KMeans(9, random_state=0).fit(blobs), blobs),
        "history": (fc.Condenser(12, rule="pair", random_state=0).fit(X, y),),
        "elbow": (by_class,),
        "silhouette": (by_class,),
        "budgets": (fc.evaluate(pixels, digits, [10, 20, 40, 80], SVC(), random_state=0),),
    }
    for name, ax in axes.items():
        getattr(fc.plot, name)(*arguments[name], ax=ax).set_title(f"fc.plot.{name}")
    return figure


if __name__ == "__main__":
    for draw in (moons, gallery):
        draw().savefig(f"docs/images/{draw.__name__}.png", dpi=80)
