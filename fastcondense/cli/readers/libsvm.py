"""LIBSVM files: a label, then `index:value` for each value that is not 0."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastcondense.cli.columns import TableLayout, number_of, numbered
from fastcondense.cli.input_file import InputBatch
from fastcondense.cli.readers.picking import picked
from fastcondense.inputs import check_center_values

_ROW = re.compile(r"[^\s;]+(\s+(\d+|qid):[^\s:,;]+)+")
_LABEL_ALONE = re.compile(r"[^\s,;|]+")
_FIRST_INDEX, _LAST_INDEX = re.compile(r"\s(\d+):"), re.compile(r".*\s(\d+):")
_BATCH_LETTERS = 2**23


def is_libsvm(path: Path) -> bool:
    first_rows = next(_rows(path, 2**16), [])
    with_values = [row for row in first_rows if not _LABEL_ALONE.fullmatch(row)]
    return 2 * sum(bool(_ROW.fullmatch(row)) for row in with_values) > len(with_values)


class Libsvm:
    """The label is shown as the last column."""

    named = False
    indexed = True
    row_names: Sequence[int] = ()

    def __init__(self, path: Path, layout: TableLayout | None, first: int | None) -> None:
        used: set[int] = set()
        for rows in _rows(path, _BATCH_LETTERS):
            ends = (*map(_FIRST_INDEX.search, rows), *map(_LAST_INDEX.match, rows))
            used |= {int(end[1]) for end in ends if end}
        width = _width(layout) if layout else 1
        if first is None:
            first = _first_index(used, layout)
        if min(used) < first:
            raise ValueError("The input has the index 0, so --first-index cannot be 1.")
        self._path, self._indices = path, range(first, max(max(used) + 1, first + width))
        check_center_values(1, self._indices.stop - first, "prototype")
        self.names = [*numbered(self._indices), "label"]
        self.label: int | None = len(self._indices)
        self.head: list[tuple[str, ...]] = []

    def batches(self, numbers: Sequence[int], texts: Sequence[int]) -> Iterator[InputBatch]:
        for rows in _rows(self._path, _BATCH_LETTERS):
            X, labels = self._parsed(rows)
            written = (labels if c == self.label else X[:, [c]].toarray().ravel() for c in texts)
            yield InputBatch(X[:, numbers], [pa.array(column) for column in written])

    def take(self, rows: np.ndarray) -> pa.Table:
        found = picked(_rows(self._path, _BATCH_LETTERS), rows)
        X, labels = self._parsed([lines[place] for lines, places in found for place in places])
        return pa.table([*X.toarray().T, labels], self.names)

    def _parsed(self, rows: list[str]) -> tuple[Any, list[str]]:
        from sklearn.datasets import load_svmlight_file  # Slower to import than most jobs take.

        labels = [row.split(maxsplit=1)[0] for row in rows]
        # scikit-learn would make floats of the labels, so it is given none.
        bare = "\n".join(f"0{r[len(label) :]}" for r, label in zip(rows, labels, strict=True))
        try:
            X, _ = load_svmlight_file(
                io.BytesIO(bare.encode()),
                n_features=len(self._indices),
                zero_based=self._indices.start == 0,
            )
        except ValueError as error:
            raise ValueError(f"The input is not valid LIBSVM: {error}") from error
        if stray := next((label for label in labels if ":" in label or "," in label), None):
            raise ValueError(f"A LIBSVM row starts with {stray!r}, which is not one label.")
        return X, labels


def _width(layout: TableLayout) -> int:
    """The columns that a file must span to hold these features, by position or by index."""
    return max(len(layout.features), sum(number_of(name) is not None for name in layout.names))


def _first_index(used: set[int], layout: TableLayout | None) -> int:
    """Zeros are not written, so a file may fit a condensate whether it counts from 0 or from 1."""
    if layout is None:
        return 0 if 0 in used else 1
    if layout.indexed:  # Its file counted as this one does, unless this one starts lower.
        if (first := 0 if layout.names[0] == "x0" else 1) <= min(used):
            return first
    elif 0 in used or max(used) >= _width(layout):
        return 0 if 0 in used else 1
    raise ValueError(
        f"The input's indices run from {min(used)} to {max(used)}, which does not tell the index "
        "of the condensate's first feature. Pass --first-index 0 or --first-index 1."
    )


def _rows(path: Path, letters: int) -> Iterator[list[str]]:
    """Runs of lines, less comments and blank ones."""
    with path.open(encoding="utf-8-sig") as file:
        while lines := file.readlines(letters):
            if rows := [row for line in lines if (row := line.partition("#")[0].strip())]:
                yield rows
