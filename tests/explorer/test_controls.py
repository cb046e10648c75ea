import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Spec, Study, explore
from fimlreport.display.contents import BODY
from fimlreport.explorer.controls import Picker
from fimlreport.explorer.fields import spec_schema
from fimlreport.explorer.form import PINNED, folded_keys
from fimlreport.explorer.messages import plain, remedies
from fimlreport.explorer.pages import SCREEN_PAGES, STUDY_PAGES
from fimlreport.report.notebook import standard_template
from fimlreport.spec.source import Source
from tests.explorer.trial import (
    KEYS,
    choose,
    control,
    effect,
    find,
    open_feature,
    pick_file,
    press,
    settled,
    text,
    turn_to,
    within,
    write_proteins,
)
from tests.studies import row, visits_table

INPUTS = {"Dropdown", "Text", "Checkbox", "Button"}
YAML = re.compile(rf"[{{}}]|\w: \[|'\w+: |'({'|'.join(Spec.model_fields)})'")


def open_everything(explorer):
    for keys in folded_keys().values():
        settled(explorer)._form.open(keys[0])
    if explorer.study.spec.data:
        find(explorer.widget, "reading").selected_index = 0
    return settled(explorer)


def test_every_key_has_a_control_whose_words_are_no_yaml(table):
    visits_table().to_csv("visits.csv", index=False)
    explorer = open_everything(explore("visits.csv"))
    groups = {key: [] for key in Spec.model_fields if key != PINNED}
    groups["data"] = [key for key in Source.model_fields if key != "file"]
    for key in ("imputation", "association", "sensitivity", "weighting", "simulation"):
        groups[key] = [name for name in spec_schema()["$defs"][key.capitalize()]["properties"] if name != "curve"]
    waiting = {key for key, row in explorer._form._rows.items() if row.layout.display == "none"}
    assert waiting == {"windows", "factors", "moderate", "normalise", "feature_map"}  # each for another choice
    for key in groups.keys() - waiting:
        own = control(explorer, key)
        for each in (own, *(find(own, f"key-{name}") for name in groups[key])):
            assert INPUTS & {type(widget).__name__ for widget in within(each)}, key
    assert not YAML.search(text(find(explorer.widget, "form")))


@pytest.mark.parametrize("keys", [{}, {"id": "id", "time": "visit"}, {"screen": True}])
def test_every_section_of_the_report_has_a_tab(keys):
    cells = standard_template(Spec.parse({"outcomes": "y"} | keys)).cells
    called = {name for cell in cells for name in re.findall(r"^study\.(\w+)\(\)", cell.source, re.MULTILINE)}
    pages = SCREEN_PAGES if "screen" in keys else STUDY_PAGES
    assert "summary" in called
    in_brief = {section.name for section in BODY}  # They repeat the others.
    assert called - in_brief == {section.name for page in pages.values() for section in page.sections}
    assert all(page.sections for page in pages.values())


def test_a_detection_limit_is_set_by_its_controls(table):
    explorer = explore(Study("trial.csv", **KEYS))
    choose(explorer, "detection_limit", "late")
    choose(explorer, "detection_limit.value", "-1", "Text")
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
    choose(explorer, "outcomes", ["early", "late"], "TagsInput")
    assert row(explorer.study.fit().estimates, "late", "arm[drug]").estimate == pytest.approx(effect(table))
    choose(explorer, "reference", "drug")
    assert row(explorer.study.fit().estimates, "late", "arm[control]").estimate == pytest.approx(-effect(table))


def test_nested_keys_and_mappings(table):
    explorer = explore(Study("trial.csv", **KEYS))
    choose(explorer, "imputation.m", "7", "Text")
    choose(explorer, "sensitivity.delta", "-1, 0.5", "Text")
    choose(explorer, "sensitivity.where", "arm")
    assert not explorer.study.spec.sensitivity.where  # no level is chosen yet
    find(find(explorer.widget, "key-where"), "entry", "Dropdown").value = "drug"
    keys = explorer.study.spec.keys()
    assert (keys["imputation"], keys["sensitivity"]) == ({"m": 7}, {"delta": [-1, 0.5], "where": {"arm": ["drug"]}})
    find(find(explorer.widget, "key-where"), "remove").click()
    assert explorer.study.spec.keys()["sensitivity"] == {"delta": [-1, 0.5]}


def test_files_are_picked_from_any_folder_and_a_layer_is_given_its_use(table, tmp_path):
    for folder, name, columns in (("a", "samples", ["arm"]), ("b", "assay", ["late"]), ("b", "rna", ["early"])):
        Path(folder).mkdir(exist_ok=True)
        table[["id", *columns]].to_csv(f"{folder}/{name}.csv", index=False)
    explorer = explore()
    with pytest.raises(InputError, match="Choose a file"):
        _ = explorer.study
    for entry in ("a/", "samples.csv"):
        find(explorer.widget, "key-data", "Select").label = entry
    assert "add those under “Further tables”" in text(find(settled(explorer).widget, "state"))
    pick_file(explorer, "layers", tmp_path / "b" / "assay.csv")
    pick_file(explorer, "layers", "../b/rna.csv")
    choose(explorer, "layers", "auxiliary")
    assert (explorer.study.spec.outcomes, explorer.study.spec.auxiliary) == (("assay",), ("rna",))
    choose(explorer, "layers", "outcomes")
    assert row(explorer.study.fit().estimates, "assay.late", "arm[drug]").estimate == pytest.approx(effect(table))


def test_the_preview_has_each_columns_role(table):
    explorer = settled(explore(Study("trial.csv", **KEYS)))
    markup = find(turn_to(explorer, "Data"), "preview").value
    roles = dict(zip(re.findall("<th>(.*?)<", markup), re.findall('data-role="(.*?)"', markup), strict=True))
    assert roles == {"id": "participant", "arm": "groups", "early": "measured", "late": "measured", "other": "not used"}
    assert f"<td>{table.id[0]}</td>" in markup


@pytest.mark.parametrize(
    ("key", "value", "kind", "message"),
    [
        ("confidence", "95", "Text", "“Confidence” cannot be"),
        ("outcomes", ["late", "lat"], "TagsInput", "Did you mean 'late'"),
        ("outcomes", ["late", "sex"], "TagsInput", "'sex' holds text (M and F), and no measurements"),
        ("measure_next.term", "arm", "Text", "it takes arm[drug]"),
        ("simulation.methods", "censored", "Dropdown", "A simulation cannot try censored here"),
        ("standard_errors", "kenward_roger", "Dropdown", "set to Kenward–Roger needs “Likelihood” set to REML"),
    ],
)
def test_a_bad_choice_is_told_beside_its_control_and_keeps_the_last_result(table, key, value, kind, message):
    table.assign(sex=["M", "F"] * 60).to_csv("trial.csv", index=False)
    study = Study("trial.csv", **KEYS, likelihood="ml")
    explorer = explore(study)
    before = text(find(turn_to(explorer, "Data"), "content"))
    choose(explorer, key, value, kind)
    said = text(control(explorer, key.partition(".")[0]))
    assert message in said
    assert not YAML.search(said)
    assert "stale" in text(find(explorer.widget, "state"))
    assert text(find(explorer.widget, "content")) == before
    assert explorer.study.spec == study.spec
    assert "What is the effect?" in text(turn_to(explorer, "Summary"))

    press(explorer, "Undo")
    assert not text(find(explorer.widget, "state")).strip()
    assert message not in text(find(explorer.widget, "form"))


def test_a_remedy_is_a_button(table):
    table.assign(other=table.other.mask(table.index < 4, -999)).to_csv("trial.csv", index=False)
    explorer = explore(Study("trial.csv", **KEYS))
    choose(explorer, "outcomes", "other")
    assert "add -999 for other under “Codes for not measured”" in text(control(explorer, "outcomes"))
    press(explorer, "Add -999 for other")
    assert explorer.study.spec.missing == {"other": ("-999",)}


@pytest.mark.parametrize(
    ("message", "words", "changes"),
    [
        ("'time' needs 'id'.", "“Time” needs “Participant”.", []),
        ("'id' names 'time', which is no column.", "“Participant” names 'time', which is no column.", []),
        ("Add 'screen: true'.", "Tick “One model for each feature”.", [{"screen": "true"}]),
        ("Leave out 'likelihood: ml'.", "Leave out “Likelihood” set to ML.", []),
        ("'sensitivity: kind: gap' is odd.", "“Values to shift” set to gap is odd.", []),
        ("So give it 'decimal: \",\"'.", "So set “Decimal” (under “How to read the file”) to ,.", []),
        ("Or add 'as_is: [b]'.", "Or add b under “Odd values that are real”.", [{"as_is": ["a", "b"]}]),
        ("Use it with 'id: Individual_ID'.", "Use it with “Participant” set to Individual_ID.", []),
        ("A cell's text is 'n/a'.", "A cell's text is 'n/a'.", []),
    ],
)
def test_a_message_names_controls(message, words, changes):
    assert plain(message) == words
    assert [each for _, each in remedies(message, {"as_is": ["a"]})] == changes


def test_actual_days_get_windows_over_their_histogram_or_a_trend(table):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"id": np.repeat(range(60), 3), "arm": np.repeat(["control", "drug"], 90)})
    rows["day"] = np.tile([0, 90, 180], 60) + np.tile([0, 1, 1], 60) * rng.integers(-12, 13, 180)
    rows["y"] = rng.normal(size=180) + np.repeat(rng.normal(size=60), 3)
    explorer = explore(rows)
    assert len(explorer.study.spec.windows) == 3
    assert "0 of 180 rows are in no window" in text(control(explorer, "windows"))
    choose(explorer, "windows", "185", "Text")  # the last day of the last window
    assert f"{(rows.day > 185).sum()} of 180 rows are in no window" in text(control(explorer, "windows"))
    assert list(explorer.study.spec.windows.values())[-1][-1] == 185
    choose(explorer, "baseline", "Day 0")
    choose(explorer, "trend", "line")
    assert (explorer.study.spec.trend, explorer.study.spec.windows) == ("linear", {})
    assert "cleared “Baseline visit”" in text(find(explorer.widget, "remark"))
    choose(explorer, "trend", "windows")
    assert (explorer.study.spec.trend, len(explorer.study.spec.windows)) == (None, 3)


def test_paths_subgroups_and_blocks_are_chosen_from_menus(table):
    explorer = explore(Study(table.assign(sex=["M", "F"] * 60, site=[*"abcdef"] * 20), **KEYS, methods="fiml"))
    choose(explorer, "paths", "late")
    find(control(explorer, "paths"), "entry", "Dropdown").value = "early"
    choose(explorer, "subgroups", "sex")
    assert (explorer.study.spec.paths, explorer.study.spec.subgroups) == ({"late": ("early",)}, ("sex",))
    press(explorer, "Undo")
    press(explorer, "Undo")
    choose(explorer, "block", "site")
    assert (explorer.study.spec.paths, explorer.study.spec.block) == ({}, "site")


def test_each_layer_of_a_screen_has_a_menu_for_its_normalisation(table, tmp_path):
    write_proteins(tmp_path)
    explorer = explore("samples.csv")
    choose(explorer, "normalise", "quantile")
    assert explorer.study.screening.features.normalisation == {"protein": "quantile"}


def test_the_search_of_a_long_menu_reaches_its_last_name():
    picker = Picker(print)
    picker.show("", [f"gene{number}" for number in range(60_000)])
    search, menu = picker.widget.children
    search.value = "E59999"
    assert [name for _, name in menu.options] == ["", "gene59999"]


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
    choose(explorer, "screen", True, "Checkbox")
    screen = explorer.study
    open_feature(explorer, "f0")
    means = table.groupby("arm").late.mean()
    assert row(explorer.study.fit().estimates, "f0", "arm[drug]").estimate == pytest.approx(means.drug - means.control)
    assert "Sensitivity" in dict(find(explorer.widget, "tabs").options)
    press(explorer, "← All features")
    assert explorer.study is screen


def test_a_proposed_study_asks_what_it_cannot_know(table):
    table.assign(arm=table.arm.map({"control": "red", "drug": "blue"})).to_csv("colours.csv", index=False)
    assert "Is blue the reference for arm?" in text(find(settled(explore("colours.csv")).widget, "questions"))


def test_a_formula_set_from_code_takes_the_place_of_predictors(table):
    explorer = explore(Study(table, **KEYS))
    explorer.change(formula="arm")
    assert (explorer.study.spec.formula, explorer.study.spec.predictors) == ("arm", ())
