"""No file is replaced unasked but the study's own, and no autosave stands in for another file."""

from pathlib import Path

import pytest

from fimlreport import Study, explore
from fimlreport.explorer.app import Explorer
from fimlreport.explorer.autosave import Autosave
from tests.explorer.test_keeping_work import QUICK, rename
from tests.explorer.trial import KEYS, choose, find, pick_file, press, settled, text


@pytest.fixture
def study(table):
    Study("trial.csv", **KEYS, **QUICK).save("study.yaml")
    return Path("study.yaml")


def opened_in_a_tab(file):
    return settled(Explorer(file, Autosave(str(file)), resume=False))


def test_undo_and_redo_keep_a_new_name_so_the_original_is_safe(study):
    original = study.read_text()
    explorer = explore(study)
    explorer.change(seed=2)
    explorer.change(seed=3)
    explorer.change(seed=4)
    press(explorer, "Undo")
    rename(explorer, "variant")
    press(explorer, "Undo")
    assert press(explorer, "Save study") == "Saved variant.yaml."
    press(explorer, "Redo")
    press(explorer, "Redo")
    assert press(explorer, "Save study") == "Saved variant.yaml."
    assert (study.read_text(), Study.load("variant.yaml").spec.seed) == (original, 4)


def test_a_file_is_no_longer_the_studys_own_once_it_is_saved_under_another_name(study):
    explorer = explore(study)
    rename(explorer, "variant")
    press(explorer, "Save study")
    explorer.change(seed=2)
    rename(explorer, "study")
    assert press(explorer, "Save study") == "study.yaml exists already."


def test_an_edit_with_a_slip_in_it_is_not_saved_over(study):
    choose(opened_in_a_tab(study), "confidence", "0.8", "Text")
    study.write_text(edited := study.read_text() + "sed: 7\n")
    explorer = opened_in_a_tab(study)
    assert "changed outside" in press(explorer, "Save study")
    press(explorer, "Start afresh")
    assert "changed outside" in press(explorer, "Save study")
    assert study.read_text() == edited


def test_work_from_before_another_tabs_save_replaces_that_only_after_asking(study):
    choose(opened_in_a_tab(study), "confidence", "0.8", "Text")
    other = explore(study)
    other.change(seed=7)
    press(other, "Save study")
    explorer = opened_in_a_tab(study)
    press(explorer, "Undo")
    assert press(explorer, "Save study") == "study.yaml exists already."
    assert Study.load(study).spec.seed == 7
    press(explorer, "Redo")
    assert press(explorer, "Save study") == "Saved study.yaml."


def test_a_file_opens_as_itself_though_another_was_opened_in_its_tab_and_then_edited(study, table):
    table.to_csv("second.csv", index=False)
    pick_file(opened_in_a_tab("second.csv"), "data", study)
    study.write_text(study.read_text() + "seed: 7\n")
    assert opened_in_a_tab("second.csv").study.spec.data.file.name == "second.csv"


def test_work_that_comes_back_with_other_data_says_so(table):
    table.to_csv("second.csv", index=False)
    pick_file(opened_in_a_tab("trial.csv"), "data", "second.csv")
    assert "with second.csv as its data" in text(find(opened_in_a_tab("trial.csv").widget, "remark"))


def test_a_report_that_was_since_made_elsewhere_is_replaced_only_after_asking(study):
    explorer = explore(study)
    assert press(explorer, "Make report").startswith("Wrote")
    Path("study-report/report.html").write_text("from another tab")
    assert press(explorer, "Make report") == "study-report already holds a report."
