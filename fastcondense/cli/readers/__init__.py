"""Open a file of any supported format as an `InputFile`."""

import contextlib
import csv
import gzip
import shutil
import tempfile
import zipfile
import zlib
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pyarrow import ArrowInvalid

from fastcondense.cli.columns import TableLayout
from fastcondense.cli.input_file import InputFile
from fastcondense.cli.readers.arrays import Arrays
from fastcondense.cli.readers.libsvm import Libsvm, is_libsvm
from fastcondense.cli.readers.shape import TOO_LONG
from fastcondense.cli.readers.tables import open_delimited, open_parquet

_DAMAGE = (ArrowInvalid, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npy", ".zip")


@contextlib.contextmanager
def open_input(options: Namespace, layout: TableLayout | None = None) -> Iterator[InputFile]:
    """The command's input. A sparse file has the columns of `layout`, even those it never uses."""
    path = options.input
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield _open(path, options, layout, Path(scratch))
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding or 'UTF-8'} text. Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    except csv.Error as error:
        raise ValueError(TOO_LONG) from error
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def _open(path: Path, options: Namespace, layout: TableLayout | None, scratch: Path) -> InputFile:
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise ValueError(f"Cannot read {suffix} files. Save {path} as CSV or Parquet.")
    if path.is_fifo():  # Every format is read more than once.
        with path.open("rb") as pipe, (path := scratch / f"piped{suffix}").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    if not path.stat().st_size or not path.is_file():
        fault = "empty" if path.is_file() else "not a regular file"
        raise ValueError(f"{options.input} is {fault}.")
    if suffix in (".parquet", ".pq"):
        return open_parquet(path, options.decimal_comma)
    if suffix == ".npz":
        return Arrays(path, scratch)
    if suffix == ".gz" or options.encoding or _has_carriage_returns(path):
        path = _plain_copy(path, options.encoding or "utf-8", scratch / "text")
    if is_libsvm(path):
        return Libsvm(path, layout, options.first_index)
    return open_delimited(path, options)


def _has_carriage_returns(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b"\r" in block for block in iter(partial(file.read, 2**18), b""))


def _plain_copy(path: Path, encoding: str, copy: Path) -> Path:
    """Unpacked, in UTF-8 and with LF. DuckDB would skip gzip's checksum, and guess the line end."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        text = opener(path, "rt", encoding=encoding)
    except LookupError as error:
        raise ValueError(f"--encoding {encoding} is not an encoding that Python knows.") from error
    with text, copy.open("w", encoding="utf-8", newline="\n") as file:
        shutil.copyfileobj(text, file)
    return copy
