import re
from dataclasses import replace

import pytest

from fimlreport import Study
from fimlreport.analysis.study import Analysis
from fimlreport.disclosure import study as disclosure
from tests.studies import layers_table, visits_table

SECTIONS = ("summary", "compare", "imputation", "weighting", "sensitivity", "checks", "measure_next")
LAYERS = layers_table(outcomes=2).assign(crp=lambda t: t.y1.round() + t.index % 3)
VISITS = visits_table(visits=3)


def numbers(view):
    return re.findall(r"\d+\.\d+", repr(view))


def with_lone_level(table, **keys):
    table = table.assign(arm=table.arm.mask(table.id == "P0002", "solo"))
    return Study(table, id="id", predictors=["arm", "age"], simulation={"replicates": 0}, **keys)


@pytest.mark.parametrize(
    ("table", "keys"),
    [
        (LAYERS, {"outcomes": "y*", "auxiliary": "crp", "transform": {"y1": "log"}}),
        (VISITS, {"outcomes": "y", "time": "visit", "sensitivity": {"reference": "control"}, "imputation": {"m": 9}}),
    ],
    ids=["layers", "visits"],
)
def test_pages_show_what_a_run_that_never_saw_the_withheld_rows_would(table, keys):
    study, rerun = with_lone_level(table, **keys), with_lone_level(table, **keys)
    shown = disclosure.shown(study.analysis)
    assert shown.estimates.estimate.isna().sum() > study.analysis.estimates.estimate.isna().sum()
    rerun.analysis = Analysis(replace(rerun.panel, withheld=shown.panel.withheld))
    rerun.analysis.cache["notes"] = study.analysis.notes
    for name in SECTIONS:
        assert numbers(getattr(study, name)()) == numbers(getattr(rerun, name)())


def test_withholding_fits_nothing_again(monkeypatch):
    study = with_lone_level(LAYERS, outcomes="y*", auxiliary="crp")
    study.table_files()
    for costly in (
        "models.joint.fit",
        "methods.imputation.multiple_imputation.Sampler",
        "methods.sensitivity.selection.selection",
    ):
        monkeypatch.setattr(f"fimlreport.{costly}", None)
    shown = disclosure.shown(study.analysis)
    for table in (shown.estimates, shown.fullest.estimates, shown.mi.estimates):
        assert table[table.term == "mean[solo]"].estimate.isna().all()
    assert "mean[solo]" not in set(shown.sensitivity_table.dropna(subset="estimate").term)
    assert "for y1 are not shown" in " ".join(note.message for note in shown.notes)
