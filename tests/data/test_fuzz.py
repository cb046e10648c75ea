"""Whatever a study file, a formula or a table holds, it is read or refused with a message."""

import gzip
import re
from contextlib import contextmanager
from pathlib import Path

import anndata
import pandas as pd
import pyreadstat
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fimlreport import InputError, Spec, Study
from fimlreport.spec.formula import parse_formula
from fimlreport.spec.study_file import load_spec
from tests.data.tables import CSV, KEYS, OUTCOMES, TABLE, assert_is_the_study, written

WORDS = [
    *TABLE.columns,
    "drug",
    "data.csv",
    "*",
    "",
    " ",
    "null",
    "true",
    "file",
    "log",
    "ar1",
    "ml",
    "a\0b",
    "~x",
    ".",
]
INNER_KEYS = sorted({key for group in Spec.model_json_schema()["$defs"].values() for key in group["properties"]})
NUMBERS = st.sampled_from([0, 1, 2, -1, 0.9, 1e308, 10**30, float("nan"), float("inf")])
VALUES = st.recursive(
    st.sampled_from(WORDS) | NUMBERS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(INNER_KEYS + WORDS), inner, max_size=3),
    max_leaves=5,
)
YAML_MARKS = [*"[]{}:,-?&*!|>'\"%@`#\\\n\t\0 ", ": ", "- ", "&a ", "*a", "<<: ", "!!python/object ", "---\n", "\\U9"]
FORMULA_MARKS = [*"+-*:/^()`~ .01{}|\\\n", "**", "arm", "age", "`arm`", "2", "1e3", "é", "²", "%in%", "C(", "_"]
CELL_MARKS = [*',;\t"\n\r\0 .-<>', "1e999", "inf", "NA", "id", "y1", "\ufeff", "9" * 400, "2020-01-01", "12:30", "\n\n"]
WRITERS = {
    "csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode(), mtime=0)),
    "xlsx": lambda path: TABLE.to_excel(path, index=False),
    "parquet": TABLE.to_parquet,
    "sav": lambda path: pyreadstat.write_sav(TABLE, path),
    "zsav": lambda path: pyreadstat.write_sav(TABLE, path, compress=True),
    "por": lambda path: pyreadstat.write_por(TABLE, path),
    "dta": lambda path: pyreadstat.write_dta(TABLE, path),
    "xpt": lambda path: pyreadstat.write_xport(TABLE, path),
    "h5ad": lambda path: anndata.AnnData(TABLE.set_index("id")[OUTCOMES], TABLE.set_index("id")[["arm", "age"]]).write(
        path
    ),
}


STORED = Path(__file__).parent / "files"  # one simulated table, as xlwt and odfpy wrote it


@contextmanager
def read_or_refused(*names):
    """A refusal is a few sentences that hold one of `names`, and nothing of Python's."""
    try:
        yield
    except InputError as error:
        message = str(error)
    else:
        return
    assert 15 < len(message) < 1000, message[:300]
    assert any(name in message for name in names), message
    assert not re.search(r"Traceback|object has no|not subscriptable|index out of|\x1b", message), message


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    written(folder, CSV)
    for suffix, write in WRITERS.items():
        write(folder / f"whole.{suffix}")
    for suffix in ("xls", "ods"):
        written(folder, (STORED / f"simulated.{suffix}").read_bytes(), f"whole.{suffix}")
    return folder


def edited(whole, marks):
    """`whole` with a few stretches replaced by marks, and perhaps cut short."""

    def apply(edits, end):
        text = whole
        for place, length, mark in edits:
            text = text[:place] + mark + text[place + (len(mark) if length is None else length) :]
        return text[:end]

    places = st.integers(0, len(whole))
    lengths = st.none() if isinstance(whole, bytes) else st.integers(0, 6)
    return st.builds(apply, st.lists(st.tuples(places, lengths, marks), max_size=4), st.none() | places)


@pytest.mark.parametrize("key", sorted(Spec.model_fields))
@given(value=VALUES)
def test_any_value_of_a_key(key, value, folder):
    text = yaml.safe_dump({"data": "data.csv"} | KEYS | {key: value})
    with read_or_refused(key, "study.yaml", "data.csv", "Cannot read", "'"):
        Study.load(written(folder, text, "study.yaml"))


@given(edited(yaml.safe_dump({"data": {"file": "data.csv"}} | KEYS), st.sampled_from(YAML_MARKS)))
def test_any_slip_in_a_study_file(folder, text):
    with read_or_refused("study.yaml"):
        load_spec(written(folder, text, "study.yaml"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("outcomes: " + "[" * 100_000, "nested"),
        ("outcomes: " + "{a: " * 5000 + "1" + "}" * 5000, "nested"),
        ("outcomes:\n" + "- " * 5000 + "y", "nested"),
        (
            "a: &a [x, x]\n"
            + "".join(f"{'a' * (n + 1)}: &{'a' * (n + 1)} [*{'a' * n}, *{'a' * n}]\n" for n in range(1, 60)),
            "line 2",
        ),
        ("outcomes: &a [*a]", "line 1"),
        ("? [a, b]\n: c", "line 1"),
        ('title: "\\UFFFFFFFF"', "line 1"),
        ('outcomes: y\ntitle: "\\ud800"', "line 2"),
        ('outcomes: y\ndata: "a\\0b"', "line 2"),
        ('data: "C:\\Users\\data.csv"', "backslash"),
        ("outcomes: y\nseed: " + "9" * 5000, "'seed'"),
    ],
    ids=lambda value: value[:24],
)
def test_a_study_file_that_would_not_end_or_is_not_text(text, words, folder):
    with pytest.raises(InputError, match=words):
        load_spec(written(folder, text, "study.yaml"))


@given(st.lists(st.sampled_from(FORMULA_MARKS), min_size=1, max_size=12).map("".join))
def test_any_formula(formula):
    with read_or_refused("formula"):
        Study(TABLE, outcomes="y1", formula=formula)
    with read_or_refused("association"):
        Study(TABLE, outcomes="y1", association={"formula": f"y2 ~ {formula}"})


def summed(count, name="x"):
    return f"({' + '.join(f'{name}{place}' for place in range(count))})"


@pytest.mark.parametrize(
    "formula",
    [
        summed(26) + "**20",
        summed(3) + "**20",
        summed(2) + "^99999999999999999999",
        summed(2) + "^(30)",
        summed(2) + "^ 0030",
        summed(8) + "^(1 + 30)",
        "(" * 6 + summed(6) + ")^3" * 6,
        "*".join(f"x{place}" for place in range(40)),
        ":".join(summed(5, name) for name in "abcdefghij"),
        "/".join(summed(30, name) for name in "abcdefghij") + "^5",
        "(" * 900 + "a + b" + ")^9" * 900,
        summed(70) + "^2",
        "a" * 1_000_000,
        "a" + " " * 1_000_000 + "b",
    ],
    ids=lambda formula: f"{formula[:12]}...{formula[-12:]}",
)
def test_a_formula_that_would_not_end(formula):
    with pytest.raises(InputError, match="'formula'"):
        parse_formula(formula)


def test_powers_in_a_sum_are_counted_apart():
    assert len(parse_formula(f"{summed(10)}^2 + {summed(6, 'z')}**3")) == (10 + 45) + (6 + 15 + 20)


def test_a_long_left_side_is_refused():
    with pytest.raises(InputError, match="'association: formula'"):
        Study(TABLE, outcomes="y1", association={"formula": f"Surv(a{' ' * 100_000}b{' ' * 100_000}, c"})


@given(edited(CSV, st.sampled_from(CELL_MARKS)))
def test_any_slip_in_a_text_table(folder, text):
    with read_or_refused("slipped.csv", *TABLE.columns):
        Study(written(folder, text, "slipped.csv"), **KEYS)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_whole_file_gives_the_study(suffix, folder):
    assert_is_the_study(folder / f"whole.{suffix}")


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_a_workbook_gives_what_its_text_form_does(suffix):
    book, text = (Study(STORED / f"simulated.{each}", **KEYS).fit().estimates for each in (suffix, "csv"))
    pd.testing.assert_frame_equal(book, text)


@pytest.mark.parametrize("suffix", [*WRITERS, "xls", "ods"])
@given(data=st.data())
def test_a_damaged_file(suffix, folder, data):
    marks = st.sampled_from([b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f"]) | st.binary(min_size=1, max_size=2)
    content = data.draw(edited((folder / f"whole.{suffix}").read_bytes(), marks))
    with read_or_refused(f"damaged.{suffix}", *TABLE.columns):
        Study(written(folder, content, f"damaged.{suffix}"), **KEYS)
