from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

from fimlreport import InputError, Study, explore
from fimlreport.display.markup import to_html
from fimlreport.explorer.exports import python_for
from fimlreport.explorer.pages import as_page
from tests.explorer.trial import KEYS, effect, find, press, text, turn_to
from tests.studies import row


def test_a_saved_study_reproduces_the_screen(table):
    explorer = explore("trial.csv")
    explorer.change(outcomes=["early", "late"], auxiliary=["other"])
    explorer.pin("With other")
    explorer.change(auxiliary=None, likelihood="ml", imputation={"m": 5}, seed=4)
    find(turn_to(explorer, "Sensitivity"), "delta", "SelectionSlider").value = -0.5
    assert "Saved trial.yaml" in press(explorer, "Save study")

    saved = Study.load("trial.yaml")
    assert saved.table_files()["estimates.csv"] == explorer.study.table_files()["estimates.csv"]
    assert saved.spec.sensitivity.at == -0.5
    for title, view in (
        ("Summary", saved.summary()),
        ("Imputation", saved.imputation()),
    ):
        assert turn_to(explorer, title).children[-1].value == as_page(view.blocks())
    side_by_side = turn_to(explorer, "Scenarios").children[-1].value
    assert side_by_side.endswith(as_page(list(saved.scenarios().blocks())[2:]))
    assert "Likelihood: ML" in side_by_side
    assert "Borrow from: other" in side_by_side
    assert "Delta on the slider: -0.5" in side_by_side
    explorer.change(likelihood=None)
    assert "selection model lets" in text(turn_to(explorer, "Sensitivity"))  # it follows the rest of its tab
    assert "With other" in text(find(turn_to(explore("trial.yaml"), "Scenarios"), "body"))


def test_the_python_makes_the_same_study_and_names_stay_text(table):
    name = "a'b\"); raise SystemExit #{x}\\.csv"
    table.rename(columns={"late": "la'te\\n"}).to_csv(name, index=False)
    explorer = explore(name)
    assert python_for(explorer.study.spec) in press(explorer, "Show Python")
    exec(python_for(explorer.study.spec), names := {})
    assert names["study"].spec == explorer.study.spec


def test_scenarios_are_the_studies_that_they_name(table):
    scenarios = {"Alone": {"outcomes": ["late"]}, "Shifted": {"sensitivity": {"at": -2, "where": {"arm": "drug"}}}}
    view = Study("trial.csv", **KEYS, scenarios=scenarios).scenarios()
    rows, means = view.estimates.groupby("scenario"), table.groupby("arm").late.mean()
    for name, expected in (("Alone", means.drug - means.control), ("This study", effect(table))):
        assert row(rows.get_group(name), "late", "arm[drug]", method="fiml").estimate == pytest.approx(expected)
    shown = next(block.data for block in view.blocks() if getattr(block, "title", "") == "Scenarios side by side")
    assert row(shown, "late", "arm[drug]", method="delta").estimate == pytest.approx(effect(table, -2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"likelihod": "ml"}, "Scenario 'B': Unknown key 'likelihod'"), ({"data": "other.csv"}, "cannot change 'data'")],
)
def test_a_bad_scenario_is_named(table, changes, message):
    with pytest.raises(InputError, match=message):
        _ = Study("trial.csv", **KEYS, scenarios={"B": changes}).scenarios().estimates


def test_a_scenarios_ids_stay_out_of_the_report(table):
    study = Study("trial.csv", **KEYS, scenarios={"Fewer": {"subset": {"id": list(table.id[:100])}}})
    for view in (study.scenarios(), study.methods()):
        page = "".join(map(to_html, view.blocks()))
        assert "100 ids, not shown" in page
        assert "P00" not in page


def test_a_scenario_shows_no_estimate_that_is_one_participants_value(table):
    table.loc[0, ["arm", "early"]] = "rare", 7.7777
    view = Study(table, outcomes=["other"], predictors=["arm"], scenarios={"B": {"outcomes": ["early"]}}).scenarios()
    shown = pd.concat(block.data for block in view.blocks() if getattr(block, "title", "") == "Scenarios side by side")
    revealing = 7.7777 - table.early[table.arm == "control"].mean()
    assert np.isclose(view.estimates.estimate, revealing).any()
    assert not np.isclose(shown.estimate, revealing).any()


def test_magics(table, capsys):
    shell = InteractiveShell()
    shell.extension_manager.load_extension("fimlreport")
    table.to_csv("my {1+1} $x.csv", index=False)
    explorer = shell.run_line_magic("fiml_explore", "my {1+1} $x.csv")
    assert explorer.study.spec.data.file.name == "my {1+1} $x.csv"

    shell.user_ns["frame"] = table
    shell.user_ns["explorer"] = explorer = shell.run_line_magic("fiml_explore", "frame")
    explorer.pin("First")
    explorer.change(outcomes=["late"], methods=["fiml"])
    shell.run_line_magic("fiml_report", "explorer -o 'my report'")
    assert "Wrote my report/report.html" in capsys.readouterr().out
    assert "Scenarios side by side" in Path("my report/report.html").read_text(encoding="utf-8")
    with pytest.raises(UsageError, match="Give a study file"):
        shell.run_line_magic("fiml_report", "trial.csv")
