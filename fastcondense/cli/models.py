"""A condensate, with the layout of the file that it came from."""

import contextlib
import json
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastcondense.atomic import replacing
from fastcondense.cli.columns import Column, TableLayout, numbered, unused_name
from fastcondense.cli.console import counted, listed, note, printable, shows_progress
from fastcondense.condense.settings import Settings
from fastcondense.model.archive import Archive, pack
from fastcondense.model.condensate import Condensate
from fastcondense.model.storage import to_arrays

_LAYOUT = "table_layout"  # An array that `Condensate.load` ignores.
_MOST_CLASSES_SHOWN = 50


class TableModel(NamedTuple):
    condensate: Condensate
    layout: TableLayout

    def columns(self, X: np.ndarray, labels: np.ndarray) -> list[Column]:
        """Rows and their labels, under the input's names and in its order."""
        names, features, label, _ = self.layout
        values = dict(zip(features, X.T, strict=True)) | {label: labels}
        return [(names[column], values[column]) for column in sorted(values)]


def settings_from(options: Namespace, **more: Any) -> Settings:
    chosen = {"classifier": options.classifier, "metric": options.metric, "device": options.device}
    return Settings(
        options.budget, **chosen, **more, random_state=options.seed, verbose=shows_progress()
    )


def load_model(path: Path) -> TableModel:
    contents = path.read_bytes()
    condensate = Condensate.from_bytes(contents, str(path))
    d = condensate.prototypes.shape[1]
    archive = Archive(contents)  # Files saved from Python have no layout.
    stored = archive.read(_LAYOUT).tobytes() if _LAYOUT in archive else b""
    with contextlib.suppress(TypeError, ValueError):
        layout = TableLayout(*json.loads(stored))
        if len({*layout.features, layout.label} & {*range(len(layout.names))}) == d + 1:
            return TableModel(condensate, layout)
    names = list(condensate.feature_names or numbered(range(1, d + 1)))
    layout = TableLayout([*names, unused_name("label", names)], list(range(d)), d)
    return TableModel(condensate, layout)


def save_model(model: TableModel, options: Namespace) -> None:
    """Write a condensate or a table of its prototypes, as the output's extension says."""
    condensate, layout = model
    if options.output.suffix.lower() == ".npz":
        if options.weights:
            note("--weights is for tables. A condensate always holds its weights.")
        stored = np.frombuffer(json.dumps(layout).encode(), np.uint8)
        with replacing(options.output) as file:
            file.write(pack({**to_arrays(vars(condensate)), _LAYOUT: stored}))
        return
    from fastcondense.cli.output import write_table  # PyArrow is slow to import.

    columns = model.columns(condensate.prototypes, condensate.labels)
    if options.weights:
        columns.append((unused_name("weight", layout.names), condensate.weights))
    write_table([columns], options)


def describe(
    model: TableModel,
    n_rows: np.ndarray | None = None,
    n_chosen: np.ndarray | None = None,
    **more: Any,
) -> str:
    """A few facts, then each class's rows (by default, those in its cells) and what is left."""
    condensate, layout = model
    classes, numbers, counts = np.unique(condensate.labels, return_inverse=True, return_counts=True)
    if n_rows is None:
        n_rows = np.bincount(numbers, condensate.cells.counts).astype(np.int64)
    noun, heading = "prototype", "prototypes"
    if n_chosen is not None:
        noun, heading, counts = "row", "chosen", n_chosen
    facts = {
        "rows": f"{n_rows.sum():,} -> {counted(counts.sum(), noun)}",
        "label": repr(layout.label_name),
        "features": f"{len(layout.features):,}: {listed(layout.feature_names)}",
        "metric": condensate.metric.name,
        "purity": f"{condensate.purity:.1%}" + " (an estimate)" * condensate.purity_is_estimate,
        **more,
    }
    names = [printable(str(label)) for label in classes[:_MOST_CLASSES_SHOWN]]
    width = max(map(len, ["class", *names]))
    lines = [f"{topic:<10}{fact}" for topic, fact in facts.items()]
    lines += ["", f"{'class':<{width}}{'rows':>14}{heading:>12}"]
    lines += [f"{name:<{width}}{n_rows[c]:>14,}{counts[c]:>12,}" for c, name in enumerate(names)]
    if len(classes) > len(names):
        lines.append(f"and {len(classes) - len(names):,} more")
    return "\n".join(lines)
