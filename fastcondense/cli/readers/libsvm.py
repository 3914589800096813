"""LIBSVM files: a label, then `index:value` for each value that is not 0."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from fastcondense.cli.columns import number_of, numbered
from fastcondense.cli.input_file import InputBatch, open_plain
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
    """Indices count from 1, unless 0 occurs. The label is shown as the last column."""

    named = False
    indexed = True

    def __init__(self, path: Path, expected: Sequence[str]) -> None:
        indices = {1} | {index for index in map(number_of, expected) if index is not None}
        for rows in _rows(path, _BATCH_LETTERS):
            ends = (*map(_FIRST_INDEX.search, rows), *map(_LAST_INDEX.match, rows))
            indices |= {int(end[1]) for end in ends if end}
        check_center_values(1, max(indices), "prototype")
        self._path, self._indices = path, range(min(indices), max(indices) + 1)
        self.names = [*numbered(self._indices), "label"]
        self.label: int | None = len(self._indices)
        self.head: list[tuple[str, ...]] = []

    def batches(self, numbers: Sequence[int], texts: Sequence[int]) -> Iterator[InputBatch]:
        from sklearn.datasets import load_svmlight_file  # Slower to import than most jobs take.

        for rows in _rows(self._path, _BATCH_LETTERS):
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
            written = (labels if c == self.label else X[:, [c]].toarray().ravel() for c in texts)
            yield InputBatch(X[:, numbers], [pa.array(column) for column in written])


def _rows(path: Path, letters: int) -> Iterator[list[str]]:
    """Runs of lines, less comments and blank ones."""
    with open_plain(path, "rt", encoding="utf-8-sig") as file:
        while lines := file.readlines(letters):
            if rows := [row for line in lines if (row := line.partition("#")[0].strip())]:
                yield rows
