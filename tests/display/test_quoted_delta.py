"""A quoted delta stays with the curve that the study names."""

import pytest

from fimlreport import Study
from fimlreport.display.blocks import Figure
from tests.explorer.trial import KEYS, effect, quoted, trial

QUICK = KEYS | {"methods": ["fiml", "delta"]}


def sliders(study):
    return next(each for each in study.sensitivity().blocks() if isinstance(each, Figure) and each.sliders).sliders


@pytest.mark.parametrize("arm", ["drug", "control"])
def test_the_summary_the_slider_and_the_scenarios_quote_the_named_curve(arm):
    table = trial()
    lacking = table[table.arm == arm].late.isna().mean()
    expected = effect(table) + (-1.2 if arm == "drug" else 1.2) * lacking
    options = {"at": -1.2, "curve": {"outcome": "late", "shifted": f"arm[{arm}]"}}
    study = Study(table, **QUICK, sensitivity=options, scenarios={"None": {"sensitivity": None}})
    named, other = (each.sentences[each.start] for each in sliders(study))
    assert f"arm is {arm} were 1.2 lower" in named
    assert quoted(named) == pytest.approx(expected, abs=0.0051)
    assert "just as" in other
    assert f"{expected:.2f}" in str(study.summary())
    blocks = study.scenarios().blocks()
    rows = next(block.data for block in blocks if getattr(block, "title", "") == "Scenarios side by side")
    assert list(rows[rows.method == "delta"].estimate) == pytest.approx([expected])


def test_a_delta_whose_curve_is_gone_is_given_to_no_other():
    study = Study(trial(), **QUICK, sensitivity={"at": -1.2, "curve": {"shifted": "arm[sham]"}})
    assert all("just as" in each.sentences[each.start] for each in sliders(study))
    assert "is not quoted" in " ".join(str(study.sensitivity()).split())
