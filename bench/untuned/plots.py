"""The plots whose cost depends on the input, drawn to pixels, beside plain Matplotlib.

cells, clusters    a scatter of the first two columns of all rows, and of the prototypes or centres
pictures           an `imshow` for each prototype shown
"""

import math
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import fastcondense as fc

from ..data import Array
from .cases import Case, Contests, draw

TITLE = "plots"
_MOST_ROWS, _MOST_PICTURED_CLASSES, _PICTURES_PER_CLASS = 10**6, 20, 10


def contests(case: Case) -> Contests:
    if case.form != "float32" or case.threads or not find_spec("matplotlib"):
        return
    X, y, _ = draw(case)
    condensate = fc.Condenser(case.prototypes, random_state=0).fit(X, y).condensate_
    if case.features > 1 and case.rows <= _MOST_ROWS:
        ours = partial(_render, partial(fc.plot.cells, condensate, X, y))
        yield "cells", ours, partial(_render, partial(_scatter, X, y, condensate.prototypes))
        model = fc.KMeans(case.prototypes, random_state=0).fit(X)
        peer = partial(_scatter, X, model.labels_, model.cluster_centers_)
        ours = partial(fc.plot.clusters, model, X)
        yield "clusters", partial(_render, ours), partial(_render, peer)
    if case.classes <= _MOST_PICTURED_CLASSES:
        height = math.gcd(case.features, 40)
        shape = height, case.features // height
        ours = partial(_render, partial(fc.plot.pictures, condensate, shape))
        yield "pictures", ours, partial(_render, partial(_grid, condensate, shape))


def _render(plot: Callable[..., Any]) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure())
    plot(ax=canvas.figure.subplots())
    canvas.draw()


def _scatter(X: Array, colours: Array, points: Array, ax: Any) -> None:
    ax.scatter(*X[:, :2].T, c=colours, s=4)
    ax.scatter(*points[:, :2].T, c="black")


def _grid(condensate: Any, shape: tuple[int, int], ax: Any) -> None:
    grid = ax.figure.subplots(len(condensate.classes), _PICTURES_PER_CLASS, squeeze=False)
    for label, line in zip(condensate.classes, grid, strict=True):
        own = condensate.prototypes[condensate.labels == label]
        for cell, point in zip(line, own, strict=False):
            cell.imshow(np.reshape(point, shape))
    for cell in grid.flat:
        cell.set_axis_off()
