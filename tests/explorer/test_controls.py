import re

import pandas as pd
import pytest

from fimlreport import InputError, Spec, Study, explore
from fimlreport.explorer.fields import spec_schema
from fimlreport.explorer.form import PINNED, folded_keys
from fimlreport.explorer.pages import SCREEN_PAGES, STUDY_PAGES
from fimlreport.report.notebook import standard_template
from fimlreport.spec.source import Source
from tests.explorer.trial import KEYS, choose, effect, find, press, settled, text, turn_to, within
from tests.studies import row, visits_table

INPUTS = {"Dropdown", "Combobox", "Text", "Checkbox"}


def open_everything(explorer):
    for title in folded_keys():
        settled(explorer)._form.open(title)
    if explorer.study.spec.data:
        find(explorer.widget, "reading").selected_index = 0
    return settled(explorer)


def test_every_key_has_a_control(table):
    explorer = open_everything(explore("trial.csv"))
    groups = {key: [] for key in Spec.model_fields if key != PINNED}
    groups["data"] = [key for key in Source.model_fields if key != "file"]
    for key in ("imputation", "association", "sensitivity", "weighting", "simulation"):
        groups[key] = list(spec_schema()["$defs"][key.capitalize()]["properties"])
    for key, nested in groups.items():
        own = find(explorer.widget, f"key-{key}")
        for each in (own, *(find(own, f"key-{name}") for name in nested)):
            assert INPUTS & {type(widget).__name__ for widget in within(each)}, key


@pytest.mark.parametrize("keys", [{}, {"id": "id", "time": "visit"}, {"screen": True}])
def test_every_section_of_the_report_has_a_tab(keys):
    cells = standard_template(Spec.parse({"outcomes": "y"} | keys)).cells
    called = {name for cell in cells for name in re.findall(r"^study\.(\w+)\(\)", cell.source, re.MULTILINE)}
    pages = SCREEN_PAGES if "screen" in keys else STUDY_PAGES
    assert "summary" in called
    assert called == {section.name for page in pages.values() for section in page.sections}
    assert all(page.sections for page in pages.values())


def test_a_detection_limit_is_set_by_its_controls(table):
    explorer = explore(Study("trial.csv", **KEYS))
    choose(explorer, "Detection limits and weighting", "detection_limit", "late")
    choose(explorer, "Detection limits and weighting", "value", "-1", "Text")
    assert explorer.study.spec == Study("trial.csv", **KEYS, detection_limit={"late": -1}).spec
    assert str((table.late <= -1).sum()) in text(turn_to(explorer, "Limits"))


def test_showing_a_study_changes_none_of_its_keys(table):
    keys = KEYS | {
        "covariance": [[1, 0.5], [0.5, 2]],
        "missing": {"late": ["-999"]},
        "contrasts": {"reversed": {"control": 1, "drug": -1}},
        "sensitivity": {"delta": [-1, 0.5], "where": {"arm": ["drug"]}},
        "imputation": {"m": 5},
        "confidence": 0.9,
    }
    study = Study({"file": "trial.csv", "separator": ","}, **keys)
    explorer = open_everything(explore(study))
    assert explorer.study.spec == study.spec
    assert find(explorer.widget, "key-covariance", "Text").value == "[[1.0, 0.5], [0.5, 2.0]]"


@pytest.mark.parametrize("given", ["path", "frame"])
def test_bare_data_starts_from_proposals_and_columns_can_be_chosen(table, given):
    explorer = explore("trial.csv" if given == "path" else table)
    spec = explorer.study.spec
    assert (spec.id, spec.outcomes, spec.predictors) == ("id", ("early", "late", "other"), ("arm",))
    choose(explorer, "Columns", "outcomes", ["early", "late"], "TagsInput")
    assert row(explorer.study.fit().estimates, "late", "arm[drug]").estimate == pytest.approx(effect(table))
    choose(explorer, "Columns", "reference-level", "drug")
    assert row(explorer.study.fit().estimates, "late", "arm[control]").estimate == pytest.approx(-effect(table))


def test_nested_keys_and_mappings(table):
    explorer = explore(Study("trial.csv", **KEYS))
    choose(explorer, "Imputation", "m", "7", "Text")
    choose(explorer, "Not missing at random", "delta", "-1, 0.5", "Text")
    choose(explorer, "Not missing at random", "where", "arm")
    assert not explorer.study.spec.sensitivity.where  # no level is chosen yet
    find(find(explorer.widget, "key-where"), "entry", "Dropdown").value = "drug"
    keys = explorer.study.spec.keys()
    assert (keys["imputation"], keys["sensitivity"]) == ({"m": 7}, {"delta": [-1, 0.5], "where": {"arm": ["drug"]}})
    find(find(explorer.widget, "key-where"), "remove").click()
    assert explorer.study.spec.keys()["sensitivity"] == {"delta": [-1, 0.5]}


def test_a_sample_sheet_takes_its_outcomes_from_layers(table, tmp_path):
    table[["id", "arm"]].to_csv("samples.csv", index=False)
    table[["id", "early", "late"]].to_csv("assay.csv", index=False)
    explorer = explore()
    with pytest.raises(InputError, match="Choose a data file"):
        _ = explorer.study
    find(explorer.widget, "key-data", "Dropdown").value = str(tmp_path / "samples.csv")
    assert "add those as layers" in text(find(settled(explorer).widget, "notice"))
    choose(explorer, "Files", "layers", str(tmp_path / "assay.csv"))
    choose(explorer, "Columns", "outcomes", "assay")
    assert row(explorer.study.fit().estimates, "assay.late", "arm[drug]").estimate == pytest.approx(effect(table))


@pytest.mark.parametrize(
    ("fold", "key", "value", "kind", "message"),
    [
        ("Inference", "confidence", "95", "Text", "'confidence' cannot be"),
        ("Columns", "outcomes", ["late", "lat"], "TagsInput", "Did you mean 'late'"),
        ("Covariance", "covariance", "spatial_exponential", "Dropdown", "time"),
    ],
)
def test_a_bad_choice_keeps_the_last_result_as_stale(table, fold, key, value, kind, message):
    study = Study("trial.csv", **KEYS)
    explorer = explore(study)
    before = text(turn_to(explorer, "Data"))
    explorer._form.open(fold)
    good = find(explorer.widget, f"key-{key}", kind).value
    choose(explorer, fold, key, value, kind)
    assert message in text(find(explorer.widget, "form"))
    assert "stale" in text(find(explorer.widget, "notice"))
    assert text(find(explorer.widget, "body")) == before
    assert explorer.study.spec == study.spec
    assert "What is the effect?" in text(turn_to(explorer, "Summary"))

    choose(explorer, fold, key, good, kind)
    assert not text(find(explorer.widget, "notice")).strip()
    assert message not in text(find(explorer.widget, "refusal"))


def test_change_raises_what_the_controls_would_show(table):
    explorer = explore(visits_table())
    explorer.change(covariance="ar1")
    assert explorer.study.fit().structure == "ar1"
    with pytest.raises(InputError, match="no column"):
        explorer.change(cluster="family")


def test_users_text_stays_text(table):
    odd = "<img src=x onerror=alert(1)>"
    explorer = open_everything(explore(table.rename(columns={"late": odd})))
    explorer.change(missing={odd: ["-9"]})
    explorer.pin(odd)
    for title in ("Summary", "Sensitivity", "Scenarios"):
        turn_to(explorer, title)
        press(explorer, "Show Python")
        markup = [each.value for each in within(explorer.widget) if type(each).__name__ == "HTML"]
        assert odd in text(explorer.widget)
        assert not any("<img src=x" in each for each in markup)


def test_a_screens_feature_opens_as_a_study(table):
    wide = pd.concat(
        [table[["id", "arm"]], *(table.late.add(k * table.other).rename(f"f{k}") for k in range(5))], axis=1
    )
    explorer = explore(wide)
    explorer.change(screen=True)
    screen = explorer.study
    assert "Top features" in dict(find(explorer.widget, "tabs").options)
    find(explorer.widget, "features", "Dropdown").value = "f0"
    means = table.groupby("arm").late.mean()
    assert row(explorer.study.fit().estimates, "f0", "arm[drug]").estimate == pytest.approx(means.drug - means.control)
    assert "Sensitivity" in dict(find(explorer.widget, "tabs").options)
    press(explorer, "Back to the screen")
    assert explorer.study is screen


def test_a_proposed_study_asks_what_it_cannot_know(table):
    table.assign(arm=table.arm.map({"control": "red", "drug": "blue"})).to_csv("colours.csv", index=False)
    assert "Is blue the reference for arm?" in text(find(settled(explore("colours.csv")).widget, "notice"))


def test_a_formula_set_from_code_takes_the_place_of_predictors(table):
    explorer = explore(Study(table, **KEYS))
    explorer.change(formula="arm")
    assert (explorer.study.spec.formula, explorer.study.spec.predictors) == ("arm", ())
