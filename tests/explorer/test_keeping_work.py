"""Nothing that was chosen or written is lost: not to another file, a restart, a save or a report."""

import json
import stat
from pathlib import Path

import pandas as pd
import pytest

from fimlreport import Screen, Study, explore
from fimlreport.data.proposal import write_proposal
from fimlreport.explorer.app import Explorer
from fimlreport.explorer.autosave import Autosave
from tests.explorer.trial import (
    KEYS,
    choose,
    control,
    effect,
    find,
    open_feature,
    pick_file,
    pin,
    pins,
    press,
    quoted,
    sentence,
    settled,
    slide,
    text,
    turn_to,
    write_proteins,
)
from tests.studies import row

QUICK = {"methods": ["fiml", "delta"], "simulation": {"replicates": 0}}


@pytest.fixture
def explorer(table):
    Study("trial.csv", **KEYS, **QUICK).save("study.yaml")
    return settled(explore("study.yaml"))


def rename(explorer, name):
    find(settled(explorer).widget, "file-name").value = name


def test_choices_and_pins_follow_a_renamed_file(explorer, table):
    choose(explorer, "reference", "drug")
    pin(explorer, "First")
    Path("elsewhere").mkdir()
    Path("trial.csv").rename("elsewhere/final.csv")
    assert "Nothing was written" in press(explorer, "Save study")
    assert "trial.csv" in text(control(explorer, "data"))
    pick_file(explorer, "data", "elsewhere/final.csv")
    assert row(explorer.study.fit().estimates, "late", "arm[control]").estimate == pytest.approx(-effect(table))
    assert press(explorer, "Save study") == "Saved study.yaml."
    assert list(Study.load("study.yaml").scenarios().estimates.scenario.unique()) == ["First"]


def test_another_table_keeps_what_its_columns_allow_and_undo_brings_back_the_rest(explorer, table):
    explorer.change(auxiliary=["other"], methods=None, transform={}, confidence=0.9)
    before = explorer.study.spec
    table.drop(columns=["other", "early"]).to_csv("fewer.csv", index=False)
    pick_file(explorer, "data", "fewer.csv")
    spec = explorer.study.spec
    assert (spec.outcomes, spec.auxiliary, spec.confidence) == (("late",), (), 0.9)
    assert "fewer.csv has no early or other" in text(find(explorer.widget, "remark"))
    table.rename(columns={"late": "y"})[["id", "arm", "y"]].to_csv("unlike.csv", index=False)
    pick_file(explorer, "data", "unlike.csv")
    assert (explorer.study.spec.outcomes, find(explorer.widget, "file-name").value) == (("y",), "unlike.yaml")
    press(explorer, "Undo")
    press(explorer, "Undo")
    assert (explorer.study.spec, find(explorer.widget, "file-name").value) == (before, "study.yaml")


@pytest.mark.parametrize("arm", ["drug", "control"])
def test_a_delta_is_saved_and_pinned_with_its_curve(explorer, table, arm):
    said = slide(explorer, -1.2, f"(arm: {arm})")
    lacking = table[table.arm == arm].late.isna().mean()
    assert quoted(said) == pytest.approx(effect(table) + (-1.2 if arm == "drug" else 1.2) * lacking, abs=0.0051)
    pin(explorer, "Worse")
    press(explorer, "Save study")
    reopened = explore("study.yaml")
    assert sentence(reopened) == said
    side_by_side = text(turn_to(reopened, "Scenarios"))
    assert [f"Delta −1.2: arm: {each}" in side_by_side for each in ("drug", "control")] == [
        arm == each for each in ("drug", "control")
    ]
    slide(reopened, 0.5)
    press(reopened, "Worse")
    assert sentence(reopened) == said


def test_a_delta_does_not_outlast_its_scale_or_its_curve(table):
    table.assign(late=table.late + 10).to_csv("trial.csv", index=False)
    explorer = explore(Study("trial.csv", **KEYS, **QUICK))
    for delta in (-0.5, -1):
        said = slide(explorer, delta)
    explorer.change(transform={"late": "log"})
    assert "just as" in sentence(explorer)
    assert "scale has changed" in text(find(explorer.widget, "remark"))
    press(explorer, "Undo")
    assert sentence(explorer) == said
    choose(explorer, "focus", "")
    assert "just as" in sentence(explorer)
    assert "curve is gone" in text(find(explorer.widget, "remark"))
    press(explorer, "Undo")
    press(explorer, "Undo")  # Both moves of the slider are one step.
    assert explorer.study.spec.sensitivity is None


def test_a_restart_brings_back_unsaved_work_and_its_history(notebook, tmp_path):
    first = explore("trial.csv")
    first.change(**QUICK)
    choose(first, "outcomes", ["early", "late"], "TagsInput")
    pin(first, "Mine")
    said = slide(first, -1, "(arm: control)")
    second = settled(explore("trial.csv"))
    assert (text(find(second.widget, "sentence")), pins(second)) == (said, ["Mine"])
    press(second, "Undo")
    assert "just as" in sentence(second)
    press(second, "Start afresh")
    assert (second.study.spec.outcomes, pins(second)) == (("early", "late", "other"), [])
    assert [each.name for each in tmp_path.iterdir()] == ["trial.csv"]


def test_the_autosave_is_private_and_holds_no_data(table):
    autosave = Autosave("a tab")
    explorer = Explorer("trial.csv", autosave)
    choose(explorer, "reference", "drug")
    kept = autosave.file.read_text()
    assert stat.S_IMODE(autosave.file.parent.stat().st_mode) == 0o700
    assert json.loads(kept)["present"]["main"]["keys"]["categorical"] == {"arm": ["drug", "control"]}
    assert not any(str(cell) in kept for cell in (*table.id, *table.other[table.other.abs() > 1.1].round(4)[:5]))
    autosave.file.write_text(kept[:100])
    assert Explorer("trial.csv", autosave).study.spec.categorical == {"arm": ("control", "drug")}


def test_a_notebook_that_only_runs_code_starts_alike_every_time(notebook):
    for _ in range(2):
        explorer = explore("trial.csv")
        explorer.pin("First")
        explorer.change(confidence=0.9)
        assert settled(explorer).study.spec.scenarios == {"First": {"confidence": None}}


def test_a_study_file_that_was_edited_meanwhile_opens_as_it_is(notebook, explorer):
    choose(explorer, "confidence", "0.8", "Text")
    Path("study.yaml").write_text(Path("study.yaml").read_text() + "seed: 7\n")
    assert "changed outside" in press(explorer, "Save study")
    second = explore("study.yaml")
    assert (second.study.spec.seed, second.study.spec.confidence) == (7, 0.95)
    press(second, "Undo")
    assert (second.study.spec.seed, second.study.spec.confidence) == (1, 0.8)


def test_a_pin_that_cannot_run_is_not_saved_and_is_not_lost(explorer, table):
    table[["id", "other"]].to_csv("assay.csv", index=False)
    pick_file(explorer, "layers", "assay.csv")
    choose(explorer, "layers", "outcomes")
    pin(explorer, "With assay")
    press(explorer, "✕", control(explorer, "layers"))
    assert "“With assay” is left out" in press(explorer, "Save study")
    assert Study.load("study.yaml").table_files() == Study("trial.csv", **KEYS, **QUICK).table_files()
    press(explorer, "With assay")
    assert explorer.study.panel.outcomes == ("early", "late", "assay.other")


def test_save_saves_its_own_file_with_its_comments_and_asks_before_any_other(table):
    written = write_proposal(Path("trial.csv"), Path("study.yaml"))
    comments = [line for line in written.read_text().splitlines() if line.startswith("#")]
    explorer = explore("study.yaml")
    explorer.change(outcomes=["late"], categorical=None, seed=3)
    assert press(explorer, "Save study") == "Saved study.yaml."
    assert Study.load("study.yaml").spec == explorer.study.spec
    assert [line for line in written.read_text().splitlines() if line.startswith("#")] == comments
    explorer.change(seed=4)
    assert not text(find(explorer.widget, "message")).strip()

    Path("mine.yaml").write_text("# mine\n")
    rename(explorer, "mine")
    assert press(explorer, "Save study") == "mine.yaml exists already."
    assert press(explorer, "Keep it") == "Saved mine-2.yaml."
    assert Path("mine.yaml").read_text() == "# mine\n"
    rename(explorer, "mine")
    press(explorer, "Save study")
    assert press(explorer, "Replace it") == "Saved mine.yaml."
    assert Study.load("mine.yaml").spec.seed == 4


def test_an_earlier_report_is_replaced_only_after_asking(explorer):
    Path("study-report").mkdir()
    Path("study-report/report.html").write_text("earlier")
    assert press(explorer, "Make report") == "study-report already holds a report."
    assert press(explorer, "Keep it").startswith("Wrote study-2-report/report.html.")
    assert Path("study-report/report.html").read_text() == "earlier"
    explorer.change(seed=2)
    assert press(explorer, "Make report") == "study-2-report already holds a report."


@pytest.fixture
def screen(table, tmp_path):
    Path("trial.csv").unlink()
    write_proteins(tmp_path)
    return settled(explore("samples.csv"))


def test_a_sample_sheet_opens_as_init_proposes(screen):
    assert screen.study.spec == Screen.load(write_proposal(Path("samples.csv"), Path("study.yaml"))).spec
    assert screen.study.spec.categorical == {"group": ("control", "case")}


def test_a_feature_leads_with_its_row_and_is_saved_under_its_own_name(screen):
    press(screen, "Save study")
    saved = Path("samples.yaml").read_text()
    hit = next(screen.study.hits.dropna(subset="estimate").query("not one_group_only").itertuples())
    open_feature(screen, hit.feature.split(";")[1].lower())  # the second member of its protein group
    lead = text(find(screen.widget, "lead"))
    assert f"{hit.estimate:.2f}" in lead
    assert "not detected as a sign" in lead
    choose(screen, "confidence", "0.9", "Text")
    assert "changed “Confidence”" in text(find(screen.widget, "lead"))
    assert press(screen, "Save study").startswith(f"Saved samples-{hit.label}.yaml.")
    assert Study.load(f"samples-{hit.label}.yaml").fit().estimates.equals(screen.study.fit().estimates)
    rename(screen, "samples.yaml")
    assert press(screen, "Save study") == "samples.yaml exists already."
    assert Path("samples.yaml").read_text() == saved
    press(screen, "Show Python")
    exec(text(find(screen.widget, "message")).replace("study.feature", "made = study.feature"), names := {})
    assert names["made"].estimates.equals(screen.study.compare().estimates)


def test_changes_inside_one_feature_hold_for_the_next_and_the_reference_for_the_screen(screen):
    open_feature(screen, "GENE1x")
    choose(screen, "reference", "case")
    choose(screen, "likelihood", "ml")
    pin(screen, "Of the first")
    press(screen, "← All")
    assert (screen.study.spec.categorical["group"][0], screen.study.spec.likelihood) == ("case", "reml")
    open_feature(screen, "GENE2x")
    spec = screen.study.spec
    assert (spec.title, spec.categorical["group"][0], spec.likelihood) == ("P60002;Q10002", "case", "ml")
    assert pins(screen) == []
    press(screen, "← All")
    open_feature(screen, "GENE1x")
    assert pins(screen) == ["Of the first"]


def test_a_feature_with_no_values_says_so_and_leaves_the_table_open(screen):
    table = pd.read_csv("protein.csv")
    table.iloc[3, 2:] = None
    table.to_csv("protein.csv", index=False)
    open_feature(screen, "GENE3x")
    assert "cannot be analysed on its own" in text(find(screen.widget, "remark"))
    assert isinstance(screen.study, Screen)


def test_a_name_that_the_screen_lacks_finds_no_other(screen):
    body = turn_to(screen, "Top features")
    find(body, "search").value = "P60709"
    assert "No feature" in text(find(body, "feature-table"))
    with pytest.raises(ValueError, match=r"no feature 'P60709'\.$"):
        screen.study.feature("P60709")
    assert screen.study.feature("q10007").spec.title == "P60007;Q10007"
