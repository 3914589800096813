"""Check a source's rows as they stream past, and keep them on disk for the estimators."""

import contextlib
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix
from tqdm import tqdm

from fastcondense.cli.columns import TableLayout, choose
from fastcondense.cli.console import counted, note, shows_progress
from fastcondense.cli.input_file import InputBatch, InputFile
from fastcondense.cli.readers import open_input
from fastcondense.inputs import dense, is_sparse
from fastcondense.kernels.vectors import MAX_VALUE

_FEW_CLASSES = 20


class LoadedTable(NamedTuple):
    X: Any  # A memmap, or a CSR matrix over memmaps.
    codes: np.ndarray  # Each row's place in `classes`.
    classes: np.ndarray  # Sorted, as a condensate's are.
    layout: TableLayout
    named: bool
    file_rows: np.ndarray | None  # Each row's place in the file, if some may have been left out.


def read_table(options: Namespace) -> LoadedTable:
    with open_input(options) as source:
        return load_table(source, options)


def load_table(source: InputFile, options: Namespace) -> LoadedTable:
    seen: dict[Any, int] = {}  # Labels, numbered as they first appear.
    runs, places = [], []
    with contextlib.closing(_Spool()) as spool:
        layout = choose(source, options)
        batches = complete_rows(
            source, layout.features, [layout.label], drop=options.drop_missing, labelled=True
        )
        for row_numbers, (X, [labels]) in batches:
            spool.add(X)
            if options.drop_missing:
                places.append(row_numbers - 1)
            encoded = labels.dictionary_encode()
            distinct = encoded.dictionary.to_pylist()
            numbers = [seen.setdefault(label, len(seen)) for label in distinct]
            runs.append(np.array(numbers, np.int32)[encoded.indices.to_numpy()])
        X = spool.rows()
    _refuse_measurements(layout.label_name, list(seen), X.shape[0])
    if len(seen) == 1:
        note(f"Column {layout.label_name!r} holds just one class. --label names another column.")
    # NumPy would round unsigned labels to floats if only some of them fit in int64.
    dtype = np.uint64 if labels.type == pa.uint64() else None
    classes, ranks = np.unique(np.array(list(seen), dtype), return_inverse=True)
    ranks = ranks.astype(np.min_scalar_type(len(classes)))
    codes = np.concatenate([ranks[run] for run in runs])
    file_rows = np.concatenate(places) if places else None
    return LoadedTable(X, codes, classes, layout, source.named, file_rows)


def complete_rows(
    source: InputFile, features: Sequence[int], texts: Sequence[int], *, drop: bool, labelled: bool
) -> Iterator[tuple[np.ndarray, InputBatch]]:
    """Batches with no missing value, each after its rows' numbers, which count from 1.

    If `labelled`, the first of `texts` is the label, and must not be missing either.
    """
    done = dropped = 0
    names = [source.names[column] for column in features]
    with tqdm(unit=" rows", unit_scale=True, leave=False, disable=not shows_progress()) as bar:
        for X, written in source.batches(features, texts):
            complete = _finite_rows(X)
            if labelled:
                complete &= _usable_labels(written[0])
            rows = np.flatnonzero(complete)
            if len(rows) < len(complete):
                if not drop:
                    row = int(complete.argmin())
                    gaps = np.flatnonzero(~np.isfinite(dense(X[[row]])))
                    name = names[gaps[0]] if len(gaps) else source.names[texts[0]]
                    raise ValueError(
                        f"Column {name!r} has a missing or infinite value, first in row "
                        f"{done + row + 1:,}. --drop-missing leaves out such rows."
                    )
                X, written = X[rows], [column.take(pa.array(rows)) for column in written]
            if len(rows):
                row_numbers = done + rows + 1
                _refuse_huge(X, names, row_numbers)
                yield row_numbers, InputBatch(X, written)
            done += len(complete)
            dropped += len(complete) - len(rows)
            bar.update(len(complete))
    if dropped == done:
        raise ValueError("Every row has a missing value." if done else "The input has no rows.")
    if dropped:
        note(f"Left out {dropped:,} of {counted(done, 'row')}, for missing values.")


def _finite_rows(X: Any) -> np.ndarray:
    if is_sparse(X):
        return np.isfinite(X @ np.zeros(X.shape[1]))  # 0 · NaN and 0 · inf are NaN.
    return np.isfinite(X).all(axis=1)


def _usable_labels(labels: pa.Array) -> np.ndarray:
    if pa.types.is_floating(labels.type):  # A condensate's file cannot hold an infinite one.
        return np.isfinite(labels.to_numpy(zero_copy_only=False))
    return labels.is_valid().to_numpy(zero_copy_only=False)


def _refuse_huge(X: Any, names: list[str], row_numbers: np.ndarray) -> None:
    if max(float(X.max()), -float(X.min())) > MAX_VALUE:
        rows, columns = (abs(X) > MAX_VALUE).nonzero()
        raise ValueError(
            f"Column {names[columns[0]]!r} holds {X[rows[0], columns[0]]:.3g} in row "
            f"{row_numbers[rows[0]]:,}, and the limit is {MAX_VALUE:g}. Correct it, or leave the "
            "column out with --drop."
        )


def _refuse_measurements(name: str, classes: list, n_rows: int) -> None:
    """The last column is often no label at all, and its values would each become a class."""
    fractions = (str(label).replace(",", ".").partition(".")[2].rstrip("0") for label in classes)
    continuous = 2 * sum(map(str.isdecimal, fractions)) > len(classes)
    if len(classes) > _FEW_CLASSES and (continuous or 2 * len(classes) > n_rows):
        raise ValueError(
            f"Column {name!r} has {len(classes):,} different values in {n_rows:,} rows, such as "
            f"{classes[0]!r}, so it does not hold classes. Name the one that does with --label."
        )


class _Spool:
    """Gathers batches of rows in nameless files, which vanish however the process ends."""

    def __init__(self) -> None:
        self._files = contextlib.ExitStack()
        self._values, self._columns = self._new_file(), self._new_file()
        self._lengths: list[np.ndarray] = []  # Of sparse rows.

    def add(self, X: Any) -> None:
        self._dtype, self._width = X.dtype, X.shape[1]
        if is_sparse(X):
            self._columns.write(X.indices.astype(np.int32).data)
            self._lengths.append(np.diff(X.indptr))
        self._values.write(np.ascontiguousarray(X.data if is_sparse(X) else X).data)

    def rows(self) -> Any:
        values = _mapped(self._values, self._dtype)
        if not self._lengths:
            return values.reshape(-1, self._width)
        starts = np.concatenate([[0], *self._lengths]).cumsum()
        columns = _mapped(self._columns, np.int32)
        return csr_matrix((values, columns, starts), shape=(len(starts) - 1, self._width))

    def close(self) -> None:
        self._files.close()

    def _new_file(self) -> IO[bytes]:
        return self._files.enter_context(tempfile.TemporaryFile())


def _mapped(file: Any, dtype: Any) -> np.ndarray:
    file.flush()
    return np.memmap(file, dtype, "r+") if file.tell() else np.empty(0, dtype)
