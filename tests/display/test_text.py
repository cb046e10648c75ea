import io

import numpy as np
import pandas as pd
import pytest

from fimlreport import Study
from fimlreport.display import words
from fimlreport.display.blocks import Bracketed, TableBlock
from fimlreport.display.markup import to_html
from fimlreport.display.spreadsheet import to_csv
from tests.studies import layers_table, visits_table

SECTIONS = ("summary", "participants", "missingness", "checks", "compare", "assumptions", "methods")
VISITS = {"id": "id", "time": "visit", "outcomes": "y"}
STUDIES = {
    "one outcome": lambda: Study(layers_table()[["y2"]], outcomes="y2"),
    "nothing missing": lambda: Study(layers_table(missing=0), outcomes="y*", predictors="age"),
    "no complete case": lambda: Study(layers_table(60, 14, 0.45), outcomes="y*", predictors="arm"),
    "one row": lambda: Study(layers_table(1), outcomes="y*", predictors="age"),
    "one visit": lambda: Study(visits_table(visits=1), formula="arm*visit", **VISITS),
    "visits": lambda: Study(visits_table(), predictors="age", covariance_by="arm", baseline="V1", **VISITS),
}


@pytest.mark.parametrize(
    ("value", "like", "text"),
    [
        (1234.567, None, "1,235"),
        (-0.012345, None, "−0.0123"),
        (-0.001, 0.5, "0.00"),
        (100000008.924, 0.45, "100,000,008.92"),
        (8.5e-7, 2.2e-7, "8.5e−7"),
        (7321306833.0, 4.4e8, "7.32e9"),
        (np.nan, None, words.NOTHING),
    ],
)
def test_numbers(value, like, text):
    assert words.number(value, like) == text


def test_spreadsheets_do_not_run_names():
    names = ["=1+1", "@x", "-log10 p", "+a", "-1", "β"]
    cells = pd.read_csv(io.BytesIO(to_csv(pd.DataFrame({"=name": names, "n": -1.0}))), dtype=str)
    assert cells["'=name"].tolist() == ["'=1+1", "'@x", "'-log10 p", "'+a", "-1", "β"]


def test_names_cannot_drive_the_terminal():
    study = Study(layers_table().rename(columns={"y1": "y\x1b[2J"}), outcomes="y*")
    assert "y?[2J" in repr(study.fit())


@pytest.mark.parametrize("name", STUDIES)
def test_every_section_reads_cleanly(name):
    study = STUDIES[name]()
    for section in SECTIONS:
        view = getattr(study, section)()
        html = "".join(map(to_html, view.blocks()))
        assert "could not be finished" not in html, section
        assert not {"nan", "inf", "None", "nan%"} & set(repr(view).replace("(", " ").replace(")", " ").split()), section


def test_a_failing_section_says_so_and_spares_the_rest(monkeypatch):
    study = Study(layers_table(), outcomes="y*")
    monkeypatch.setattr("fimlreport.display.figures.missing.pattern_chart", lambda *_: 1 / 0)
    text = repr(study.missingness())
    assert "could not be finished: ZeroDivisionError" in text
    assert "Little's test" in text


@pytest.mark.parametrize("name", ["alone", "solo"])
def test_a_level_with_one_member_does_not_show_their_value(name):
    table = layers_table().assign(
        arm=lambda t: t.arm.where(t.index > 0, name), y1=lambda t: t.y1.where(t.index > 0, 9.4321)
    )
    study = Study(table, outcomes="y*", predictors="arm", methods=["fiml", "delta"])
    assert study.compare().estimates.estimate.round(4).eq(9.4321).any()
    shown, private = (repr(each.fit()) for each in (study, study.replace(include_participants=True)))
    assert "9.4" in private
    assert "9.4" not in shown
    assert "are not shown" in repr(study.summary())


def test_only_a_cell_that_has_two_parts_is_set_in_two():
    rows = [["a", "dose (1 to 2)", Bracketed("2 (rounded)", "1 to 3", is_interval=True)]]
    block = TableBlock("Caption.", ["Name", "Text", "Estimate"], rows, pd.DataFrame())
    assert block.interval_columns == 1
    assert "<td>dose (1 to 2)</td><td>2 (rounded) <span>(1 to 3)</span></td>" in to_html(block)


def test_a_subset_whose_column_is_called_missing_is_no_missing_predictor():
    table = layers_table().assign(missing_consent=["yes", "no", "no", "no"] * 20)
    keys = {"outcomes": "y*", "predictors": "age", "methods": "fiml", "incomplete_predictors": "drop"}
    assert "Missing predictors." not in repr(Study(table, subset={"missing_consent": "no"}, **keys).assumptions())
    assert "Missing predictors." in repr(Study(table.assign(age=table.age.mask(table.index < 3)), **keys).assumptions())
