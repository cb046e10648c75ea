"""The first screen's conclusions, against numbers that are worked out from the table."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fimlreport import Study
from fimlreport.display.blocks import Conclusions, Folded, Notes, Paragraph, Placement, Slider, TableBlock
from fimlreport.display.sections.overview.conclusions import CHANGED, HOW_WRONG
from tests.studies import layers_table, visits_table

QUICK = {"methods": ["fiml", "delta"]}


def first_screen(study):
    blocks = list(study.summary().blocks())
    return blocks[: next(place for place, block in enumerate(blocks) if isinstance(block, Placement))]


def conclusions(study):
    return dict(item for block in first_screen(study) if isinstance(block, Conclusions) for item in block.items)


def numbers(text):
    return [float(each) for each in re.findall(r"(?<![\w.])-?\d+\.\d+", text.replace("−", "-"))]


@pytest.mark.parametrize(("effect", "opening"), [(3, "Higher y2 where"), (-3, "Lower y2 where"), (0, "Not clear:")])
def test_the_first_conclusion_gives_the_direction_and_size_of_least_squares(effect, opening):
    table = layers_table()
    table["y2"] += effect * (table.arm == "drug") - table.groupby("arm").y2.transform("mean")
    said = conclusions(Study(table, outcomes="y2", predictors="arm", **QUICK))
    assert list(said) == ["What is the effect?", CHANGED, HOW_WRONG]
    assert said["What is the effect?"].startswith(opening)
    assert numbers(said["What is the effect?"])[0] == pytest.approx(effect, abs=0.006)
    assert said[CHANGED].startswith("Cannot tell:")
    assert ("would become clear" if effect == 0 else "would be unclear") in said[HOW_WRONG]


def test_the_second_conclusion_quotes_the_complete_cases_on_the_same_effect():
    table = layers_table(200)
    table["y3"] += 2 * (table.arm == "drug")
    study = Study(table, outcomes="y*", predictors="arm", **QUICK)
    said = conclusions(study)
    whole = table.dropna()
    assert "Higher y3 where arm is drug than where it is control" in said["Of 3 effects, what is the leading one?"]
    assert f"the {len(whole)} participants with complete data" in said[CHANGED]
    assert numbers(said[CHANGED])[0] == pytest.approx(smf.ols("y3 ~ arm", whole).fit().params.iloc[1], abs=0.006)
    assert first_screen(study)[0] == Paragraph(f"200 participants analysed; {len(whole)} have complete data.")


def test_with_nothing_missing_nothing_is_said_to_change_or_to_be_assumed():
    study = Study(layers_table(missing=0), outcomes="y1", predictors="arm")
    said = conclusions(study)
    assert said[CHANGED].startswith("No:")
    assert said[HOW_WRONG].startswith("That does not arise")
    assert "at random" not in repr(study.methods_in_brief())
    assert list(study.sliders().blocks()) == []


def test_each_of_many_effects_has_a_row_and_each_with_missing_values_a_slider():
    table = layers_table(150, outcomes=13)
    study = Study(table, outcomes="y*", predictors="arm", **QUICK)
    blocks = first_screen(study)
    leading = next(block for block in blocks if isinstance(block, TableBlock))
    (whole,) = next(block for block in blocks if isinstance(block, Folded)).blocks
    assert whole.rows[:9] == leading.rows
    assert sorted(row[0] for row in whole.rows) == sorted(table.filter(like="y"))
    figure, folded = study.sliders().blocks()
    assert isinstance(folded, Folded)
    sliders = [*figure.sliders, *(each for each in folded.blocks if isinstance(each, Slider))]
    assert sorted(each.key[0] for each in sliders) == sorted(table.filter(like="y").drop(columns="y1"))


def test_a_slider_on_a_track_ends_where_shifting_the_missing_values_by_hand_does():
    table = layers_table(200)
    study = Study(table, outcomes=["y2", "y3"], predictors="arm", sensitivity={"where": {"arm": "drug"}}, **QUICK)
    (slider,) = list(study.sliders().blocks())[1].blocks
    share = table[slider.key[0]][table.arm == "drug"].isna().mean()
    delta = float(re.search(r"were (\S+) higher", slider.sentences[-1])[1])
    moved = numbers(slider.sentences[-1])[-3] - numbers(slider.sentences[slider.start])[0]
    assert moved == pytest.approx(delta * share, abs=0.011)
    assert slider.markers[-1][2] > slider.markers[slider.start][2]


def test_a_slope_in_days_comes_per_year_too():
    table = visits_table(80, missing=0.1)
    table["days"] = 180 * table.visit.str[1].astype(int) + table.index % 20
    table["y"] += 2 * table.days / 365.25
    study = Study(table, id="id", time="days", outcomes="y", trend="linear")
    assert "per day since dropout than predicted" in conclusions(study)[HOW_WRONG]
    assert next(study.sliders().blocks()).sliders
    said = conclusions(study)["What is the trend?"]
    per_day, _, _, per_year = numbers(said)
    assert said.endswith("per year.")
    assert per_year == pytest.approx(365.25 * per_day, abs=0.01)
    assert per_year == pytest.approx(2, abs=0.2)


def test_a_study_with_no_predictor_leads_with_its_correlation():
    table = layers_table(missing=0)
    said = conclusions(Study(table, outcomes=["y1", "y2"], **QUICK))
    assert numbers(said["What is the correlation?"])[0] == pytest.approx(table.y1.corr(table.y2), abs=0.006)


def test_an_association_is_quoted_as_a_ratio_and_has_its_slider():
    table = layers_table(200)
    table["status"] = (table.y1 + np.sin(table.index) > table.y1.median()).astype(int)
    study = Study(table, outcomes=["y1", "y2"], association={"formula": "status ~ y2"}, imputation={"m": 5})
    ratio = np.exp(smf.logit("status ~ y2", table).fit(disp=0).params["y2"])
    assert numbers(conclusions(study)[CHANGED])[0] == pytest.approx(ratio, rel=0.01)
    (slider,) = study.sliders().blocks()
    assert numbers(slider.sentences[slider.start]) == numbers(conclusions(study)["What is the association?"])


def test_every_warning_stands_once_in_the_summary():
    table = layers_table(30, outcomes=8, missing=0.45)
    study = Study(table.assign(y1=np.exp(4 * table.y1)), outcomes="y*", predictors=["arm", "age"], **QUICK)
    shown = [note for block in study.summary().blocks() if isinstance(block, Notes) for note in block.notes]
    warnings = [note.message for note in study.compare().notes if note.level == "warning"]
    assert len(warnings) > 1
    assert pd.Series([note.message for note in shown]).value_counts()[warnings].tolist() == [1] * len(warnings)
