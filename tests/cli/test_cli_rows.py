"""`condense` writes the rows that the library chooses, as they stood in the input."""

import datetime
import decimal
import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastcondense as fc
from fastcondense.cli import main
from fastcondense.cli.readers.picking import picked
from tests.cli.test_cli import NAMES, ROOT, as_text, load, rows, save

ROWS = rows(("007", "7", "Größe"))
X, Y = np.array(ROWS)[:, :3].astype(float), np.array(ROWS)[:, 3]
REMARKS = ["1.50", "", " a, b ", 'two\n"lines"', "NA"] * 24
HEADER = ["id", "remark", *NAMES]
BODY = [[f"{n:03}", REMARKS[n], f"{row[0]}0", *row[1:]] for n, row in enumerate(ROWS)]
TEXT = as_text([HEADER, *BODY])


@pytest.fixture(autouse=True)
def in_small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fastcondense.cli.readers.tables.block_rows", lambda _: 7)
    monkeypatch.setattr("fastcondense.cli.readers.libsvm._BATCH_LETTERS", 200)
    save("data.csv", [HEADER, *BODY])


@pytest.fixture(scope="module")
def chosen():
    return fc.Condenser(12, random_state=0).fit(X, Y).sample_indices_


def condense(line):
    assert main(["condense", *line.split()]) == 0


GAPS = "\n,,,,,\n900,,1,?,3,7\n901,,1,2,3,\n"
FORMS = {
    "data.csv": (TEXT.encode(), ""),
    "data.csv.gz": (gzip.compress(TEXT.encode()), ""),
    "windows.csv": (TEXT.replace("\n", "\r\n").encode("cp1252"), "--encoding cp1252"),
    "title.csv": (f"Boxes\n\n{TEXT}".encode(), ""),
    "gaps.csv": (TEXT.replace("Größe\n", f"Größe\n{GAPS}").encode(), "--drop-missing"),
}


@pytest.mark.parametrize("name", FORMS)
def test_cells_keep_their_text(name, chosen, capsys):
    contents, options = FORMS[name]
    Path(name).write_bytes(contents)
    condense(f"{name} -n 12 --drop id,remark -o o.csv {options}")
    assert load("o.csv") == [HEADER, *(BODY[row] for row in chosen)]
    summary = capsys.readouterr().out
    assert "120 -> 12 rows" in summary
    assert summary.splitlines()[-1].split() == ["Größe", "40", "4"]


def test_a_pipe_gives_the_same_rows(chosen):
    output = Path("o.csv").absolute()
    line = ["condense", "/dev/stdin", "-n", "12", "--drop", "remark", "-o", output]
    command = [sys.executable, "-m", "fastcondense", *line]
    subprocess.run(command, input=TEXT.encode(), cwd=ROOT, check=True)
    assert load(output) == [HEADER, *(BODY[row] for row in chosen)]


@pytest.mark.parametrize("ending", ["tsv.gz", "parquet"])
def test_runs_repeat(ending):
    for name in ("one", "two"):
        condense(f"data.csv --drop remark -o {name}.{ending}")
    assert Path(f"one.{ending}").read_bytes() == Path(f"two.{ending}").read_bytes()


def test_text_stays_text_in_parquet(chosen):
    condense("data.csv -n 12 --drop remark -o o.parquet")
    assert pq.read_table("o.parquet")["width"].to_pylist() == [BODY[row][2] for row in chosen]


@pytest.mark.parametrize("text", [pa.string(), pa.string_view()], ids=str)
def test_parquet_keeps_its_types(text, chosen):
    others = {
        "day": pa.array([datetime.datetime(2020, 1, 1)] * 120, pa.timestamp("ms", "Asia/Tokyo")),
        "price": [decimal.Decimal("1.50")] * 120,
        "tags": [[n, None] for n in range(120)],
        "blob": [b"\xff"] * 120,
        "remark": pa.array(REMARKS, text),
    }
    features = dict(zip(NAMES, [*X.T, pa.array(Y).dictionary_encode()], strict=True))
    pq.write_table(pa.table(others | features), "data.parquet", row_group_size=50)
    for name in ("o.parquet", "o.csv"):
        condense(f"data.parquet -n 12 --drop {','.join(others)} -o {name}")
    given, written = pq.read_table("data.parquet"), pq.read_table("o.parquet")
    assert written.schema == given.schema
    assert written.to_pylist() == [given.to_pylist()[row] for row in chosen]
    assert load("o.csv")[1][1:4] == ["1.50", f"[{chosen[0]}, None]", r"b'\xff'"]


def test_a_frame_keeps_its_index(chosen):
    frame = pd.DataFrame(X, pd.Index([f"box {n}" for n in range(120)], name="box"), NAMES[:3])
    frame = frame.assign(age=pd.array([1, None] * 60, "Int8"), kind=pd.Categorical(Y))
    frame.to_parquet("data.parquet")
    condense("data.parquet -n 12 --drop age --weights -o o.parquet")
    wanted = frame.iloc[chosen].assign(weight=10.0)
    pd.testing.assert_frame_equal(pd.read_parquet("o.parquet"), wanted)


def test_arrays_keep_their_type():
    pixels, labels = X.astype(np.int16), np.arange(120, dtype=np.uint8) % 3
    np.savez("data.npz", X=pixels, y=labels)
    condense("data.npz -n 12 -o o.parquet")
    written = pq.read_table("o.parquet")
    assert written.schema.types == [pa.int16()] * 3 + [pa.uint8()]
    chosen = fc.Condenser(12, random_state=0).fit(pixels, labels).sample_indices_
    np.testing.assert_array_equal(written.to_pandas(), np.column_stack([pixels, labels])[chosen])


def test_libsvm_rows_are_written_out():
    lines = (f"{y} 1:{a} 3:{c}\n# comment\n\n{y} 1:nan\n" for a, _, c, y in ROWS)
    Path("boxes").write_text("".join(lines), encoding="utf-8")
    condense("boxes -n 12 --drop-missing -o o.csv")
    written = {(*map(float, row[:3]), row[3]) for row in load("o.csv")[1:]}
    assert len(written) == 12
    assert written <= {(a, 0, c, y) for (a, _, c), y in zip(X, Y, strict=True)}


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ("", fc.Condenser(random_state=0)),
        ("-n 10 --snap", fc.Condenser(10, snap=True, random_state=0)),
    ],
)
def test_budget_and_weights_are_the_estimators(options, estimator):
    labels = np.where(np.arange(120) < 5, "rare", Y)
    body = [[*row[:-1], label] for row, label in zip(BODY, labels, strict=True)]
    save("data.csv", [["id", "weight", *NAMES], *body])
    condense(f"data.csv --drop weight --weights -o o.csv {options}")
    header, *written = load("o.csv")
    assert header == ["id", "weight", *NAMES, "weight_"]
    estimator.fit(X, labels)
    wanted = sorted(zip(estimator.sample_indices_, estimator.sample_weight_, strict=True))
    assert [(row[:-1], float(row[-1])) for row in written] == [(body[r], w) for r, w in wanted]


def test_a_classifier_gives_rows_only_if_snapped():
    condense("data.csv --drop remark --classifier -o o.csv")
    header, *written = load("o.csv")
    assert header == NAMES
    assert len(written) == len(fc.PrototypeClassifier(random_state=0).fit(X, Y).condensate_)
    condense("data.csv --drop remark --classifier --snap -n 6 -o o.csv")
    assert [row in BODY for row in load("o.csv")[1:]] == [True] * 6


def test_a_formula_in_a_dropped_column_stays_text():
    save("data.csv", [HEADER, *([row[0], "=1+1", *row[2:]] for row in BODY)])
    condense("data.csv --drop remark -o o.csv")
    assert {row[1] for row in load("o.csv")[1:]} == {"'=1+1"}


def test_rows_that_have_gone_from_the_file_are_missed():
    with pytest.raises(ValueError, match="changed"):
        list(picked(["abc", "de"], np.array([1, 5])))


def test_a_device_gives_rows():
    pytest.importorskip("torch")
    condense("data.csv -n 12 --drop remark --device cpu -o o.csv")
    written = load("o.csv")[1:]
    assert all(row in BODY for row in written)
    assert sorted(row[-1] for row in written) == sorted(Y[:12])
