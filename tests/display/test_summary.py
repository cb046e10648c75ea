"""The sentences of a report, against what the table was built to hold."""

import re

import numpy as np
import pytest

from fimlreport import Study
from fimlreport.display import plain, words
from fimlreport.display.blocks import Figure, TableBlock
from fimlreport.display.sections.sensitivity.shift_text import sentence
from fimlreport.display.sections.sensitivity.tipping_points import leading_curves
from tests.studies import layers_table, visits_table

QUICK = {"methods": ["fiml", "delta"]}


def said(view):
    return " ".join(repr(view).split())


def first(view, kind):
    return next(block for block in view.blocks() if isinstance(block, kind))


def last(view, kind):
    return [block for block in view.blocks() if isinstance(block, kind)][-1]


@pytest.mark.parametrize(
    ("effect", "ending"),
    [(3, ": higher where arm is drug."), (-3, ": lower where arm is drug."), (0, "its direction is uncertain.")],
)
def test_the_effect_says_its_direction(effect, ending):
    table = layers_table()
    table["y2"] += effect * (table.arm == "drug") - table.groupby("arm").y2.transform("mean")
    assert ending in said(Study(table, outcomes="y2", predictors="arm", **QUICK).summary())


def test_losing_the_highest_values_changes_a_mean_and_losing_middling_ones_does_not():
    table = layers_table(200, missing=0)
    for lost, conclusion in (
        (table.y1 > table.y1.median(), "Yes."),
        (table.index.isin(table.y1.argsort()[99:102]), "Hardly."),
    ):
        study = Study(table.assign(y2=table.y2.mask(lost)), outcomes=["y1", "y2"], **QUICK)
        assert f"change it? {conclusion}" in said(study.summary())


def test_one_outcome_is_not_said_to_be_unharmed_or_multivariate():
    study = Study(layers_table(), outcomes="y2", predictors="arm", **QUICK)
    assert "change it? FIML cannot tell" in said(study.summary())
    text = said(study.assumptions()) + next(study.methods().blocks()).text
    assert not {"jointly", "multivariate", "unstructured"} & set(text.split())


def test_a_mean_has_no_tipping_point():
    study = Study(layers_table(), outcomes="y*", **QUICK)
    assert "ipping" not in said(study.sensitivity()) + said(study.assumptions())
    assert "solved for" not in said(study.methods())


def test_an_assay_that_was_never_run_is_not_the_least_missing():
    table = visits_table().assign(z=lambda t: (t.y + np.sin(t.index)).mask(t.visit == "V2"))
    table = table.drop(index=0)
    view = Study(table, id="id", time="visit", outcomes=["y", "z"], **QUICK).missing_values()
    assert "runs from 2% (y at V1)" in said(view)  # 1 of 60
    assert "z at V2" not in first(view, Figure).data


def test_the_lead_and_the_assumptions_know_that_high_values_precede_dropout():
    table = visits_table(400, missing=0).sort_values(["id", "visit"])
    lost = (table.groupby("id").y.shift() > 7.5) & (table.visit > "V2")
    study = Study(table[~lost], id="id", time="visit", outcomes="y", **QUICK)
    for view in (study.missingness_predictors(), study.assumptions()):
        assert "more often missed after a high value of y" in said(view)


@pytest.mark.parametrize("seed", range(5))
def test_a_table_of_one_scale_has_one_count_of_decimals(seed):
    table = visits_table(seed=seed).assign(y=lambda t: t.y * 3.5)  # standard errors on both sides of 1
    study = Study(table, id="id", time="visit", outcomes="y", predictors="arm", methods=["fiml"])
    cells = [cell.split()[0] for row in last(study.summary(), TableBlock).rows for cell in row[1:]]
    assert len({len(cell.partition(".")[2]) for cell in cells}) == 1


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.0532, 0.00426, 1.665), "0.053 (0.0043 to 1.67)"),
        ((1.0091, 0.9642, 1.0561), "1.009 (0.964 to 1.056)"),
        ((73912.0, 23900.4, 228701.0), "73,900 (23,900 to 229,000)"),
        ((0.9996, 0.0, np.inf), "1.00 (0 to ∞)"),
    ],
)
def test_ratios(numbers, text):
    assert words.ratio_text(*numbers) == text


def test_a_value_that_most_lack_and_an_effect_with_no_estimate_are_named():
    table = layers_table(missing=0)
    table = table.assign(y2=table.y2.where(table.index < 20), y3=table.y3.where(table.arm == "drug"))
    text = said(Study(table, outcomes="y*", predictors="arm", **QUICK).summary())
    assert "Only 20 of 80 participants had y2 measured." in text
    assert "no estimate of 1 further effect" in text


def test_an_end_near_zero_keeps_its_sign():
    study = Study(layers_table(200), outcomes="y*", predictors="arm", **QUICK)
    curve = leading_curves(study.analysis)[0]
    assert curve.tipping.excludes_zero
    near = sentence(curve, 0.999 * curve.tipping.delta)
    assert near.endswith("That only just excludes zero.")
    low = float(re.search(r"CI (\S+) to", near)[1].replace("−", "-"))
    assert low == pytest.approx(curve.at(0.999 * curve.tipping.delta).ci_low.iloc[0], rel=0.5)
    assert low > 0
    assert re.search(r"CI 0\.0+ to .* That just reaches zero\.$", sentence(curve, curve.tipping.delta))
    assert sentence(curve, 0).endswith("That excludes zero.")


def test_a_table_of_five_methods_fits_the_terminal():
    study = Study(layers_table().eval("y2 = y2 / 100"), outcomes="y*", predictors="arm")
    assert max(map(len, plain.to_text(first(study.compare(), TableBlock)).splitlines())) <= plain.WIDTH


def test_with_no_complete_case_the_summary_compares_with_available_cases():
    table = layers_table(300, missing=0)
    high = table.y1 > table.y1.median()
    table = table.assign(y2=table.y2.mask(high), y3=table.y3.where(high))
    view = Study(table, outcomes="y*", **QUICK).summary()
    assert "change it? Yes. Nobody has every value. The 150 participants with y2 (the available cases)" in said(view)
    assert "matters for the mean of y3" in said(view)
    assert list(last(view, TableBlock).header[1:]) == ["Available cases", "FIML"]


def test_one_arm_with_a_baseline_leads_with_the_mean_change():
    table = visits_table(missing=0)
    wide = table.pivot(index="id", columns="visit", values="y")
    text = said(Study(table, id="id", time="visit", outcomes="y", baseline="V1", **QUICK).summary())
    shown = re.search(r"What is the mean\? The mean of change in y at V4 is (\S+) ", text)[1]
    assert float(shown.replace("−", "-")) == pytest.approx((wide.V4 - wide.V1).mean(), abs=0.005)


def test_the_summary_says_whom_the_leading_method_keeps():
    table = layers_table()
    lacking = int(table.y2.isna().sum())
    alone = said(Study(table, outcomes="y2", predictors="arm", **QUICK).summary())
    assert "keeps those who lack" not in alone
    assert "with and without" not in alone
    helped = said(Study(table, outcomes="y2", predictors="arm", auxiliary="y1", imputation={"m": 2}).summary())
    assert "keeps those who lack" in helped
    assert f"all are complete, and {lacking} more count by their auxiliaries" in helped


def test_a_shift_of_every_group_alike_is_said_to_cancel():
    def text(**where):
        options = {"delta": [-1, 1], **where}
        return said(Study(layers_table(), outcomes="y*", predictors="arm", sensitivity=options, **QUICK).summary())

    assert "shifts every group alike" in text()
    assert "shifts every group alike" not in text(where={"arm": "drug"})
