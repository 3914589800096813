"""The commands, their outputs and their ways of failing."""

import csv
import gzip
import io
import os
import signal
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import ExifTags, Image

import fastcondense as fc
from fastcondense.cli import main, output
from fastcondense.condense.merging.pools import join, pool_of
from fastcondense.condense.merging.refit import refit

ROOT = Path(fc.__file__).parent.parent
NAMES = ["width", "height", "depth", "kind"]


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds data.csv."""
    monkeypatch.chdir(tmp_path)
    save("data.csv", [NAMES, *rows()])

    def run(line, *more):
        try:
            code = main([*line.split(), *more])
        except SystemExit as stop:
            code = stop.code
        return Run(code, *capsys.readouterr())

    return run


@pytest.fixture
def handle():
    """Sets signals' handlers for one test."""
    before = {}
    yield lambda number, handler: before.setdefault(number, signal.signal(number, handler))
    for number, handler in before.items():
        signal.signal(number, handler)


def rows(labels=("a", "b", "c"), n=120):
    """Classes that lie far apart, in turn."""
    numbers = np.arange(n) % len(labels)
    X = np.random.default_rng(0).normal(size=(n, 3)) + np.outer(numbers, [20, -10, 0])
    return [
        [*(f"{value:.3f}" for value in row), labels[number]]
        for row, number in zip(X, numbers, strict=True)
    ]


def as_text(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(table)
    return text.getvalue()


def save(name, table):
    Path(name).write_bytes(as_text(table).encode())


def load(name):
    return parse(Path(name).read_text(encoding="utf-8"))


def parse(text):
    return list(csv.reader(io.StringIO(text)))


def assert_refused(result, *words, code=1):
    assert (result.code, result.out, result.err.count("\n")) == (code, "", 1)
    assert all(word in result.err for word in words), result.err


@pytest.mark.parametrize(
    ("options", "estimator"),
    [
        ("", fc.Condenser(9, resample="prototypes", random_state=0)),
        ("--classifier --seed 3", fc.PrototypeClassifier(9, random_state=3)),
        ("--snap --metric learned", fc.Condenser(9, snap=True, metric="learned", random_state=0)),
    ],
)
def test_condense_writes_what_the_library_finds(run, options, estimator):
    result = run(f"condense data.csv -n 9 -o small.csv --resample prototypes --weights {options}")
    table = np.array(rows())
    X, y = table[:, :3].astype(float), table[:, 3]
    wanted = estimator.fit(X, y).condensate_
    header, *written = load("small.csv")
    assert header == [*NAMES, "weight"]
    assert [[*map(float, row[:3]), row[3], float(row[4])] for row in written] == [
        [*row, label, weight]
        for row, label, weight in zip(wanted.prototypes, wanted.labels, wanted.weights, strict=True)
    ]
    assert (result.code, result.err) == (0, "")
    assert all(fact in result.out for fact in ("120 -> 9 prototypes", "100.0%", "time"))
    assert result.out.splitlines()[-1].split() == ["c", "40", str(sum(wanted.labels == "c"))]


@pytest.mark.parametrize(("budget", "count"), [("10%", 12), ("0.05", 6), ("7", 7), ("sqrt", 12)])
def test_budgets(run, budget, count):
    run(f"condense data.csv -n {budget} -o small.csv")
    assert len(load("small.csv")) == 1 + count


@pytest.mark.parametrize("name", ["o.csv", "o.tsv.gz", "o.parquet"])
def test_runs_repeat_unless_the_seed_differs(run, name):
    def written(seed=""):
        run(f"condense data.csv -n 12 -o {name} --resample prototypes {seed}")
        return Path(name).read_bytes()

    assert written() == written() != written("--seed 1")


def test_every_format_holds_the_same_prototypes(run):
    for name in ("o.csv", "o.tsv.gz", "o.parquet", "o.npz"):
        run(f"condense data.csv -n 6 -o {name} --resample prototypes")
    unpacked = gzip.decompress(Path("o.tsv.gz").read_bytes()).decode()
    assert parse(unpacked.replace("\t", ",")) == load("o.csv")
    condensate, table = fc.Condensate.load("o.npz"), pq.read_table("o.parquet")
    assert condensate.feature_names == tuple(NAMES[:3])
    assert table["kind"].to_pylist() == condensate.labels.tolist()
    assert table["height"].to_pylist() == condensate.prototypes[:, 1].tolist()


def test_weights_add_nothing_to_a_condensate(run):
    assert "--weights is for tables" in run("condense data.csv -o o.npz --weights").err


def test_the_label_keeps_its_name_and_place(run):
    save("data.csv", [row[::-1] for row in [NAMES, *rows()]])
    run("condense data.csv --label 1 --drop height -o model.npz")
    header, *drawn = parse(run("sample model.npz -n 30").out)
    assert header == ["kind", "depth", "width"]
    assert sorted(row[0] for row in drawn) == sorted("abc" * 10)


def test_labels_and_names_come_back_as_written(run):
    labels = ["007", "7", "+1", "NA", "Größe", "-ve", 'it\'s "$x$"', "a,b", "#1", "a\nb"]
    names = ['"; DROP TABLE t; --', "$1 'q'", "c0", "$\\kind$"]
    save("data.csv", [names, *rows(labels)])
    run("condense data.csv -n 10 -o small.csv --resample prototypes")
    assert load("small.csv")[0] == names
    assert [row[3] for row in load("small.csv")[1:]] == sorted(labels)
    run("condense data.csv -n 10 -o model.npz")
    answers = parse(run("predict model.npz data.csv").out)[1:]
    assert answers == [row[3:] for row in rows(labels)]


@pytest.mark.parametrize(("name", "separator"), [("o.csv", ","), ("o.tsv", "\t")])
def test_tables_are_quoted_as_the_csv_module_would(run, name, separator):
    labels = ["a,b", "a\tb", 'say "a"', "a\nb", None, "plain"]
    columns = [("a,b", labels), ("n", [1.5, None, -2, 3, 4, 5]), ("flag", [True] * 6)]
    output.write_table([columns], Namespace(output=Path(name), verbatim=False))
    wanted = zip(labels, ["1.5", None, "-2", "3", "4", "5"], ["true"] * 6, strict=True)
    assert Path(name).read_text() == as_text([["a,b", "n", "flag"], *wanted], delimiter=separator)


def test_formulas_stay_text_in_a_spreadsheet(run):
    save("data.csv", [["=A1", *NAMES[1:]], *rows(["=1+1", "@SUM(A1)"])])
    assert "--verbatim" in run("condense data.csv -n 2 -o small.csv").err
    header, *written = load("small.csv")
    assert [header[0], *(row[3] for row in written)] == ["'=A1", "'=1+1", "'@SUM(A1)"]
    run("condense data.csv -n 2 -o small.csv --verbatim")
    assert load("small.csv")[1][3] == "=1+1"


def test_predict_matches_columns_by_name(run):
    run("condense data.csv --classifier -o model.npz")
    shuffled = [[f"{n:03}", row[2], "?", row[0], row[1]] for n, row in enumerate(rows())]
    save("new.csv", [["id", "depth", "remark", "width", "height"], *shuffled])
    result = run("predict model.npz new.csv --keep id --probabilities")
    header, *answers = parse(result.out)
    assert header == ["id", "prediction", "p(a)", "p(b)", "p(c)"]
    assert [row[:2] for row in answers] == [[f"{n:03}", row[3]] for n, row in enumerate(rows())]
    np.testing.assert_allclose(np.array(answers)[:, 2:].astype(float).sum(axis=1), 1)
    assert "'remark'" in result.err
    assert_refused(run("predict model.npz new.csv --drop depth"), "lacks 'depth'")


def test_predict_without_names_needs_the_same_columns_or_just_the_features(run):
    save("data.csv", [row[::-1] for row in rows()])
    save("bare.csv", [row[2::-1] for row in rows()])
    save("short.csv", [row[:2] for row in rows()])
    run("condense data.csv --label 1 -o model.npz")
    for name in ("data.csv", "bare.csv"):
        assert run(f"predict model.npz {name}").out.split()[1:] == list("abc" * 40)
    assert_refused(run("predict model.npz short.csv"), "2 columns", "3 features")


def test_predict_takes_what_sample_drew_under_made_up_names(run):
    save("data.csv", [[number, *row] for number, row in enumerate(rows())])
    run("condense data.csv -o model.npz")
    run("sample model.npz -n 30 -o drawn.csv")
    answers = run("predict model.npz drawn.csv").out.split()[1:]
    assert answers == [row[3] for row in load("drawn.csv")[1:]]


def test_predict_numbers_the_rows_if_it_may_leave_some_out(run):
    run("condense data.csv -o model.npz")
    save("new.csv", [NAMES[:3], [0, 0, 0], [1, "", 1], [20, -10, 0]])
    answers = parse(run("predict model.npz new.csv --drop-missing").out)
    assert answers == [["row", "prediction"], ["1", "a"], ["3", "b"]]


def test_a_condensate_from_python_works(run):
    table = np.array(rows())
    fitted = fc.Condenser(6, random_state=0).fit(table[:, :3].astype(float), np.arange(120) % 3)
    fitted.condensate_.save("model.npz")
    assert run("predict model.npz data.csv --drop kind").out.split()[1:] == list("012" * 40)
    assert parse(run("sample model.npz -n 5").out)[0] == ["x1", "x2", "x3", "label"]


def test_merge_and_info(run):
    save("other.csv", [NAMES, *rows(("a", "b", "c", "d"))])
    run("condense data.csv -o one.npz")
    run("condense other.csv -o two.npz")
    assert run("merge one.npz two.npz -n 8 -o both.npz").code == 0
    assert fc.Condensate.load("both.npz").classes.tolist() == list("abcd")
    described = run("info both.npz").out
    assert all(fact in described for fact in ("240 -> 8 prototypes", "'kind'", "'width'", "bytes"))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["width", "height", "age", "kind"], "only the second has the feature 'age', one of 2"),
        (None, "numbers of features, 3 and 2"),
    ],
)
def test_merge_names_the_files_that_differ(run, names, cause):
    save("other.csv", [names, *rows()] if names else [row[1:] for row in rows()])
    run("condense data.csv -o one.npz")
    run("condense other.csv -o two.npz")
    assert_refused(run("merge one.npz two.npz -o both.npz"), "one.npz and two.npz", cause)


def test_merge_matches_columns_in_any_order(run):
    save("other.csv", [[row[1], row[0], *row[2:]] for row in [NAMES, *rows()]])
    run("condense data.csv -o one.npz")
    run("condense other.csv -o two.npz")
    assert run("merge one.npz two.npz -o both.npz").code == 0
    one, both = (fc.Condensate.load(name).population.columns for name in ("one.npz", "both.npz"))
    np.testing.assert_array_equal(both.highs, one.highs)


def save_parquet(name, labels):
    X = np.array(rows())[:, :3].astype(float)
    pq.write_table(pa.table([*X.T, labels * 40], NAMES), name)


def test_fractional_labels_merge(run):
    save_parquet("data.parquet", [0.0, 0.5, 1.0])
    run("condense data.parquet -o one.npz")
    assert run("merge one.npz one.npz -o both.npz").code == 0
    assert "240 ->" in run("info both.npz").out
    assert fc.Condensate.load("both.npz").classes.tolist() == [0, 0.5, 1]


def test_merge_says_when_labels_differ_in_type_or_spelling(run):
    save("one.csv", [NAMES, *rows(["0", "1", "2"])])
    save("two.csv", [NAMES, *rows(["0.0", "1.0", "2.0"])])
    save_parquet("three.parquet", [0, 1, 2])
    for name in ("one.csv", "two.csv", "three.parquet"):
        run(f"condense {name} -o {Path(name).stem}.npz")
    refusal = run("merge one.npz three.npz -o o.npz")
    assert_refused(refusal, "one.npz and three.npz", "text and numbers", "CSV")
    result = run("merge one.npz two.npz -o o.npz")
    assert result.code == 0
    assert "and two.npz ('0.0', '1.0', '2.0') share no class" in result.err
    assert not run("merge one.npz one.npz -o o.npz").err


@pytest.mark.parametrize(
    ("option", "cls"), [("", fc.Condenser), ("--classifier", fc.PrototypeClassifier)]
)
def test_merge_fits_as_the_estimator_would(run, option, cls):
    run("condense data.csv -o one.npz")
    run(f"merge one.npz -n 6 -o merged.npz {option}")
    pool = join([pool_of(fc.Condensate.load("one.npz"))], ["one.npz"])
    wanted = refit(pool, cls(6)._settings(), np.random.default_rng(0)).condensate
    np.testing.assert_array_equal(fc.Condensate.load("merged.npz").prototypes, wanted.prototypes)


def test_an_infinite_label_is_missing(run):
    save_parquet("data.parquet", [0.0, 1.0, np.inf])
    assert_refused(run("condense data.parquet -o o.npz"), "'kind' has a missing or inf", "row 3")


def test_messages_speak_of_options_and_not_of_parameters(run):
    run("condense data.csv -o model.npz")
    save("few.csv", [NAMES, *rows(n=3)])
    assert_refused(run("sample model.npz -n 2"), "error: -n 2 is too few")
    assert_refused(run("merge model.npz -n 2 -o o.csv"), "error: -n 2 is too few")
    assert_refused(run("evaluate few.csv"), "error: Holding out a quarter leaves 2 rows")


def test_evaluate_takes_a_file_that_is_too_large_to_copy_unasked(run, monkeypatch):
    monkeypatch.setattr("fastcondense.data.partitions._COPY_LIMIT", 0)
    assert run("evaluate data.csv -n 6").code == 0


def test_evaluate_prints_a_table_and_plots(run):
    result = run("evaluate data.csv -n 6 --plot budgets.png")
    methods = [line.split()[0] for line in result.out.splitlines()[1:]]
    assert methods == ["condensed", "random", "constant", "all"]
    with Image.open("budgets.png") as picture:
        assert picture.format == "PNG"


@pytest.mark.parametrize("channels", [3, 4])
def test_quantize_keeps_orientation_and_transparency(run, channels):
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(4, channels), dtype=np.uint8)[rng.integers(4, size=(6, 9))]
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(pixels).save("photo.png", exif=exif)
    assert run("quantize photo.png -n 4 -o poster.png").code == 0
    with Image.open("poster.png") as poster:
        assert poster.mode == "P"
        assert ExifTags.Base.Orientation not in poster.getexif()
        np.testing.assert_array_equal(poster.convert("RGBA"[:channels]), np.rot90(pixels, -1))


@pytest.mark.parametrize("name", ["scan.png", "scan.pgm"])
def test_quantize_scales_16_bits(run, name):
    levels = np.array([[0, 0x8080, 0xFFFF]], np.uint16)
    Image.fromarray(levels).save("scan.png")
    Path("scan.pgm").write_bytes(b"P5 3 1 65535\n" + levels.astype(">u2").tobytes())
    run(f"quantize {name} -o poster.png")
    with Image.open("poster.png") as poster:
        np.testing.assert_array_equal(poster.convert("L"), [[0, 128, 255]])


def test_quantize_keeps_the_transparent_level_of_16_bits(run):
    Image.fromarray(np.array([[0x8000, 0x8080]], np.uint16)).save("scan.png", transparency=0x8080)
    run("quantize scan.png -o poster.png")
    with Image.open("poster.png") as poster:
        assert np.asarray(poster.convert("RGBA")).tolist() == [[[128] * 3 + [255], [128] * 3 + [0]]]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB"])
def test_quantize_writes_what_the_library_finds(run, mode):
    noise = np.random.default_rng(0).integers(256, size=(300, 300, 4), dtype=np.uint8)
    Image.fromarray(noise).convert(mode).save("photo.png")
    run("quantize photo.png -n 5 -o poster.png")
    with Image.open("photo.png") as photo, Image.open("poster.png") as poster:
        palette, indices = fc.quantize(photo, 5, random_state=0)
        wanted = Image.fromarray(palette[indices])
        np.testing.assert_array_equal(poster.convert("RGBA"), wanted.convert("RGBA"))


@pytest.mark.parametrize(
    ("line", "cause", "code"),
    [
        ("condense absent.csv -o o.csv", "absent.csv: No such file", 1),
        ("condense . -o o.csv", "not a regular file", 1),
        ("condense data.csv -o o.xlsx", "must end in", 1),
        ("condense data.csv -o absent/o.csv", "no writable folder", 1),
        ("condense data.csv -o o.csv --label Kind", "'kind'", 1),
        ("condense data.csv -o o.csv --label 0", "from 1 to 4", 1),
        ("condense data.csv -o o.csv --drop kind", "is the label", 1),
        ("condense data.csv -o o.csv --drop 1,2,3", "No column is left", 1),
        ("condense data.csv -o o.csv --drop kind --label depth", "does not hold classes", 1),
        ("condense data.csv -o o.csv --encoding klingon", "klingon", 1),
        ("condense data.csv -o o.csv --skip -1", "--skip", 2),
        ("condense data.csv -o o.csv -n 2", "error: -n 2 is too few: 3 classes", 1),
        ("evaluate data.csv -n 2", "error: -n 2 is too few", 1),
        ("condense data.csv -o o.csv -n 150%", "a share", 2),
        ("condense data.csv", "--output", 2),
        ("condense data.csv -o o.csv --resample cells", "prototypes", 2),
        ("condense data.csv -o o.csv --resample rows --classifier", "--snap", 1),
        ("condense data.csv -o o.npz --resample rows", "holds no rows", 1),
        ("info data.csv", "Cannot load a condensate", 1),
        ("quantize data.csv -o o.png", "cannot identify image", 1),
        ("quantize data.csv -o o.png -n 257", "from 1 to 256", 2),
        ("quantize data.csv -o o.png -n 0", "from 1 to 256", 2),
        ("sample model.npz -n 0", "at least 1", 2),
    ],
)
def test_a_mistake_gets_one_line(run, line, cause, code):
    assert_refused(run(line), cause, code=code)
    assert os.listdir() == ["data.csv"]


@pytest.mark.parametrize("name", ["data.csv", "link.csv"])
def test_an_input_is_never_overwritten(run, name):
    os.link("data.csv", "link.csv")
    assert_refused(run(f"condense data.csv -o {name}"), "is an input")
    assert load("data.csv") == [NAMES, *rows()]


@pytest.mark.parametrize(
    "stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU]
)
def test_an_interrupted_run_leaves_the_old_output(run, monkeypatch, handle, stop):
    def interrupted(*_):
        yield b"width,height"
        signal.raise_signal(stop)

    # A background job starts with some of them ignored.
    handle(stop, signal.default_int_handler if stop == signal.SIGINT else signal.SIG_DFL)
    monkeypatch.setattr(output, "_as_text", interrupted)
    Path("o.csv").write_text("old")
    assert run("condense data.csv -o o.csv") == (130, "", "")
    assert Path("o.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["data.csv", "o.csv"]


def test_a_run_under_nohup_outlives_its_terminal(run, monkeypatch, handle):
    def hung_up(*_):
        signal.raise_signal(signal.SIGHUP)
        yield b"whole"

    handle(signal.SIGHUP, signal.SIG_IGN)
    monkeypatch.setattr(output, "_as_text", hung_up)
    assert run("condense data.csv -o o.csv").code == 0
    assert Path("o.csv").read_text() == "whole"


def test_a_late_fault_leaves_the_old_output(run, monkeypatch):
    run("condense data.csv -o model.npz")
    monkeypatch.setattr("fastcondense.inputs.BLOCK_VALUES", 30)
    pq.write_table(pa.table({name: [0.0] * 50 + [None] for name in NAMES[:3]}), "new.parquet")
    Path("o.parquet").write_text("old")
    assert_refused(run("predict model.npz new.parquet -o o.parquet"), "row 51")
    assert Path("o.parquet").read_text() == "old"


def test_a_summary_survives_a_narrow_encoding(run, monkeypatch):
    save("data.csv", [NAMES, *rows(["Größe", "b"])])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert run("condense data.csv -o o.csv").code == 0
    assert rb"Gr\xf6\xdfe" in written.getvalue()


def test_progress_shows_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    save("mixed.csv", [NAMES, *([*row[:-1], "ab"[i % 2]] for i, row in enumerate(rows()))])
    shown = run("condense mixed.csv -o o.csv").err
    assert "rows" in shown
    assert "round" in shown


def python(code):
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)


def test_help_has_examples_and_loads_nothing_heavy():
    result = python(
        "import atexit, sys; from fastcondense.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main(['condense', '--help'])"
    )
    assert "examples:" in result.stdout
    assert not {"numpy", "numba", "duckdb", "pyarrow", "PIL"} & set(result.stdout.split())


@pytest.mark.parametrize(
    ("line", "unneeded"),
    [
        ("condense data.csv -o o.csv", set()),
        ("predict model.npz data.csv -o o.csv", set()),
        ("info model.npz", {"pyarrow", "duckdb"}),
    ],
)
def test_a_command_of_its_own_process_imports_no_more_than_it_needs(run, line, unneeded):
    run("condense data.csv -o model.npz")
    result = python(
        f"import os, sys; from fastcondense.cli import main; os.chdir({os.getcwd()!r});"
        f"sys.argv[1:] = {line.split()}; code = main(); print(*sys.modules); sys.exit(code)"
    )
    assert result.returncode == 0, result.stderr
    assert not {"sklearn", *unneeded} & set(result.stdout.split())


def test_without_the_extra_a_message_says_what_to_install():
    result = python(
        "import sys; sys.modules.update(duckdb=None, pyarrow=None, PIL=None);"
        "import fastcondense.cli.commands.demo, fastcondense.cli.commands.warmup;"
        "sys.exit(fastcondense.cli.main(['condense', 'a.csv', '-o', 'b.csv']))"
    )
    assert_refused(Run(result.returncode, result.stdout, result.stderr), "checkout", "'.[cli]'")
