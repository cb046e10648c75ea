"""What the boundary does for sections that it has never heard of, for descriptions by group, and for the notebook."""

import json

import nbformat
import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Spec, Study
from fimlreport.api.views import View
from fimlreport.data.identifiers import identifies
from fimlreport.disclosure.study import shown
from fimlreport.display.blocks import Figure, Folded, Paragraph, table
from fimlreport.results.estimates import estimates_table
from tests.studies import layers_table, visits_table

QUICK = {"simulation": {"replicates": 0}, "methods": "fiml"}


@pytest.mark.parametrize(
    ("name", "sizes", "expected"),
    [
        ("code", [1] * 40, True),
        ("code", [2] * 6, True),
        ("code", [4] * 12, True),
        ("code", [60, 1, 1, 1, 1], True),
        ("patient_id", [6] * 4, True),
        ("animal", [2] * 3, True),
        ("dose", [3] * 6, False),
        ("dose", [2] * 4, False),
        ("site", [30, 25, 20, 12, 2, 1], False),
        ("site", [8] * 20, False),
        ("patient", [40, 40], False),
    ],
)
def test_an_identifier_is_told_from_the_groups_of_a_small_experiment(name, sizes, expected):
    assert identifies(name, np.array(sizes), Spec.parse({"outcomes": "y"})) == expected


def careless(analysis):
    """A section that lists ids and describes every level."""
    ids = analysis.panel.participant_ids()
    rows = pd.DataFrame({"term": ["site[A]", "site[B]"], "who": ids[:2]})
    yield Paragraph(f"Check {ids[3]}_rerun and ({ids[4]}).")
    yield Folded("More", [table("Levels.", rows, {"Term": lambda row: row.term, "Who": lambda row: row.who})])
    yield Figure(None, "People", "", "", rows[1:])


def test_a_careless_section_shares_no_id_and_no_small_level():
    data = layers_table().assign(site=lambda t: np.where(t.index, "B", "A"))
    study = Study(data, id="id", outcomes="y*", predictors="arm", explain_by="site")
    sentence, folded, figure = View(study.analysis, careless).blocks()
    assert sentence.text == "Check (id 1)_rerun and ((id 2))."
    assert folded.blocks[0].data.to_numpy().tolist() == [["site[B]", "(id 3)"]]
    assert [list(row) for row in folded.blocks[0].rows] == [["site[B]", "(id 3)"]]
    assert isinstance(figure, Paragraph)
    assert "P0003" in next(View(study.replace(include_participants=True).analysis, careless).blocks()).text


def test_a_row_that_was_never_checked_is_withheld_where_its_outcome_has_a_small_group():
    data = layers_table().assign(arm=lambda t: t.arm.mask(t.index == 0, "solo"), y2=lambda t: t.y2.mask(t.index == 0))
    panel = shown(Study(data, outcomes=["y1", "y2"], predictors="arm").analysis).panel
    ones = np.ones(2)
    labels = [("y1", "", "novel"), ("y2", "", "novel")]
    rows = estimates_table(panel, "new", labels, estimate=ones, variance=ones, df=ones, n=1, n_observed=ones)
    assert list(rows.estimate.isna()) == [True, False]


@pytest.mark.parametrize("levels", [("yes", "no"), (1, 0)])
def test_a_group_of_one_is_not_described_and_cannot_be_had_from_the_total(levels):
    data = layers_table().assign(
        hiv=lambda t: np.where(t.index == 0, *levels), site=lambda t: np.repeat([*"ABCD"], [40, 30, 8, 2])
    )
    study = Study(data, outcomes="y*", predictors="arm", explain_by=["hiv", "site"])
    groups = shown(study.analysis).missingness.associations.by_group
    assert groups.participants.min() >= 5
    assert list(groups[groups.column == "site"].level) == ["A", "B", "C or D"]
    assert study.analysis.missingness.associations.by_group.participants.min() == 1


def test_the_means_by_pattern_do_not_give_back_the_one_participant_with_a_gap():
    data = visits_table(n=60, visits=3, missing=0)
    number = data.id.str[1:].astype(int)
    data = data[~((number < 15) & (data.visit == "V3")) & ~((number == 20) & (data.visit == "V2"))]
    study = Study(data, id="id", time="visit", outcomes="y")
    means = shown(study.analysis).missingness.attendance.by_class.query("time == 'V1'")
    first = data[data.visit == "V1"].set_index("id").y
    assert abs(first.sum() - (means.n * means["mean"]).sum() - first["P0020"]) > 0.01
    assert abs(means["mean"].iloc[1] - first[:15].mean()) < means.se.iloc[1] / 2


def test_no_note_quotes_a_lone_value_that_looks_like_a_code():
    data = layers_table().assign(age=lambda t: t.age.clip(40, 60).mask(t.index == 0, 99))
    (note,) = (each for each in Study(data, outcomes="y*", predictors="age").panel.notes if "code" in each.code)
    assert "99" not in note.message


def test_the_summary_says_withheld_and_not_that_there_is_no_estimate():
    data = layers_table().assign(arm=lambda t: t.arm.mask(t.index == 0, "solo"))
    said = " ".join(repr(Study(data, outcomes="y1", predictors="arm", **QUICK).summary()).split())
    assert "withholds 1 further estimate" in said
    assert "no estimate" not in said
    assert "not estimable" not in said


def test_the_notebook_lacks_the_keys_that_list_ids_and_reruns_beside_them(tmp_path, monkeypatch):
    data = layers_table(30, 2).assign(mrn=lambda t: 8303540 + 7 * t.index)
    data.to_csv(tmp_path / "data.csv", index=False)
    keys = {"id": "id", "outcomes": "y*", "title": "Without P0000", "subset": {"mrn": list(data.mrn[1:])}}
    study = Study(tmp_path / "data.csv", **keys | QUICK)
    out = study.report(tmp_path / "out").parent
    for name in ("report.html", "report.ipynb", "results.json"):
        text = (out / name).read_text(encoding="utf-8")
        assert not [each for each in ("P0000", *map(str, data.mrn)) if each in text]

    parameters = {}
    exec(
        next(cell.source for cell in nbformat.read(out / "report.ipynb", 4).cells if "r'''" in cell.source), parameters
    )
    assert json.loads(parameters["study_json"])["private_keys"] == ["title", "subset"]
    monkeypatch.chdir(out)
    assert Study.from_json(parameters["study_json"]).spec == study.spec
    (out / "private-keys.json").unlink()
    with pytest.raises(InputError, match="private-keys"):
        Study.from_json(parameters["study_json"])
