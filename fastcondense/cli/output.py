"""Write tables whole or not at all."""

import contextlib
import csv
import gzip
import io
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fastcondense.archive import replacing
from fastcondense.cli.columns import Column
from fastcondense.cli.console import note

_FORMULA = r"(?s)^(\s*(?:=.|[-+@].*[(|!]))"  # Not +1 or -ve, which call nothing.
_WRITTEN_VALUES = 2**18


def write_table(parts: Iterable[list[Column]], options: Namespace) -> None:
    """Write runs of rows to the command's output, or as CSV to stdout if it has none."""
    rest = (pa.table([values for _, values in part], [name for name, _ in part]) for part in parts)
    first = next(rest)
    tables, name = chain([first], rest), options.output.name.lower() if options.output else ""
    with contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(replacing(options.output)) if name else sys.stdout.buffer
        if name.endswith(".parquet"):
            writer = stack.enter_context(pq.ParquetWriter(file, first.schema))
            for table in tables:
                writer.write_table(table)
            return
        if name.endswith(".gz"):  # With no name or time inside, equal runs give equal bytes.
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
        for rows in _as_text(first.column_names, tables, options.verbatim):
            text = io.StringIO()
            csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
            file.write(text.getvalue().encode())


def _as_text(names: list[str], tables: Iterable[pa.Table], verbatim: bool) -> Iterator[Iterable]:
    """The header, and then runs of rows."""
    guarded = False

    def cells(column: pa.Array) -> list[str]:
        nonlocal guarded
        if column.type == pa.string() and not verbatim:
            safe = pc.replace_substring_regex(column, _FORMULA, r"'\1")
            column, guarded = safe, guarded or not safe.equals(column)
        return column.cast(pa.string()).to_pylist()

    yield [cells(pa.array(names))]
    for table in tables:
        for batch in table.to_batches(max(_WRITTEN_VALUES // len(names), 1)):
            yield zip(*map(cells, batch.columns), strict=True)
    if guarded:
        note("Put ' before text that a spreadsheet would run as a formula. --verbatim does not.")
