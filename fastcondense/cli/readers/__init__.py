"""Open a file of any supported format as an `InputFile`."""

import contextlib
import csv
import gzip
import shutil
import tempfile
import zipfile
import zlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyarrow import ArrowInvalid

from fastcondense.cli.input_file import InputFile, open_plain
from fastcondense.cli.readers.arrays import Arrays
from fastcondense.cli.readers.libsvm import Libsvm, is_libsvm
from fastcondense.cli.readers.tables import open_delimited, open_parquet

_DAMAGE = (ArrowInvalid, csv.Error, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npy", ".zip")


@contextlib.contextmanager
def open_input(options: Namespace, expected: Sequence[str] = ()) -> Iterator[InputFile]:
    """The command's input. A sparse file has the `expected` columns, even if it never uses them."""
    path = options.input
    if not path.stat().st_size or not path.is_file():
        raise ValueError(f"{path} is {'empty' if path.is_file() else 'not a regular file'}.")
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield _open(path, options, expected, Path(scratch))
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding or 'UTF-8'} text. Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def _open(path: Path, options: Namespace, expected: Sequence[str], scratch: Path) -> InputFile:
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise ValueError(f"Cannot read {suffix} files. Save {path} as CSV or Parquet.")
    if suffix in (".parquet", ".pq"):
        return open_parquet(path, options.decimal_comma)
    if suffix == ".npz":
        return Arrays(path, scratch)
    if options.encoding:
        path = _as_utf8(path, options.encoding, scratch / "utf8")
    return Libsvm(path, expected) if is_libsvm(path) else open_delimited(path, options)


def _as_utf8(path: Path, encoding: str, copy: Path) -> Path:
    try:
        text = open_plain(path, "rt", encoding=encoding)
    except LookupError as error:
        raise ValueError(f"--encoding {encoding} is not an encoding that Python knows.") from error
    with text, copy.open("w", encoding="utf-8") as file:
        shutil.copyfileobj(text, file)
    return copy
