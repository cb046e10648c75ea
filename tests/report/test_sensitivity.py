"""The section, the summary's answer, the slider and the files."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fimlreport import Study
from tests.studies import layers_table

HOSTILE = '"><script>alert(1)</script> $x$'


@pytest.fixture(scope="module")
def table():
    return layers_table(n=300, seed=2)[["arm", "age", "y2"]].replace({"arm": {"control": HOSTILE}})


@pytest.fixture(scope="module")
def report(table, tmp_path_factory):
    study = Study(table, outcomes="y2", predictors=["arm", "age"], sensitivity={"at": 0.37})
    return study.report(tmp_path_factory.mktemp("sensitivity"))


def by_hand(table, delta):
    """With one outcome the estimate is least squares, plus the same regression of the shift."""
    fitted = smf.ols("y2 ~ arm + age", table).fit()
    added = smf.ols("d ~ arm + age", table.assign(d=delta * (table.y2.isna() & (table.arm == "drug")))).fit()
    return fitted.params.iloc[1] + added.params.iloc[1], np.hypot(fitted.bse.iloc[1], added.bse.iloc[1])


def numbers(sentence):
    found = re.search(
        r"were (\S+) (higher|lower).* would be (\S+) \(95% CI (\S+) to (\S+);", sentence.replace("−", "-")
    )
    return float(found[1]) * (1 if found[2] == "higher" else -1), *map(float, found.groups()[2:])


def test_the_slider_moves_the_estimate_interval_and_sentence(browser, report, table):
    page, events = browser.new_page(), []
    page.on("request", lambda request: request.url.startswith(("data:", "file:")) or events.append(request.url))
    for name in ("pageerror", "dialog", "console"):
        page.on(name, lambda event: events.append(event))
    page.goto(report.as_uri())
    page.get_by_role("link", name="If values are not missing at random").click()
    full = page.locator("#appendix")
    place = next(i for i in range(2) if "arm is drug" in full.locator(".slider label").nth(i).inner_text())
    slider, marker = full.locator(".slider").nth(place), full.locator(".plot .point").nth(place)
    assert numbers(slider.locator("output").inner_text())[0] == 0.37
    seen = []
    for key, conclusion in (("End", "excludes"), ("Home", "includes"), ("ArrowRight", "includes")):
        slider.locator("input").press(key)
        sentence = slider.locator("output").inner_text()
        (delta, estimate, low, high), box = numbers(sentence), marker.bounding_box()
        expected, se = by_hand(table, delta)
        assert estimate == pytest.approx(expected, abs=0.006)
        assert high - low == pytest.approx(2 * 1.97 * se, abs=0.012)
        assert sentence.endswith(f"{conclusion} zero.")
        seen.append((delta, box["x"], -box["y"]))
    assert np.argsort(seen, axis=0).T.tolist() == [[1, 2, 0]] * 3
    assert events == []


def test_with_scripts_off_the_figure_and_its_sentence_stand(browser, report):
    page = browser.new_context(java_script_enabled=False).new_page()
    page.goto(report.as_uri())
    assert page.locator("figure:has(.slider) img").first.is_visible()
    assert not page.locator(".slider input").first.is_visible()
    assert numbers(page.locator(".slider output").first.inner_text())[0] == 0.37


def test_the_summary_and_the_files_hold_the_tipping_point(report, table):
    point, other = json.loads((report.parent / "results.json").read_text())["tipping_points"]
    assert (point["method"], point["term"], point["shifted"]) == ("delta", "arm[drug]", "arm[drug]")
    estimate, se = by_hand(table, point["delta"])
    assert estimate / se == pytest.approx(1.97, abs=0.005)
    summary = report.read_text().split("<section")[1]
    assert "How wrong would the assumptions have to be?" in summary
    assert f"were {min(abs(point['delta']), abs(other['delta'])):.3g}" in summary
    assert "delta" not in set(pd.read_csv(report.parent / "estimates.csv").method)
    assert point["delta"] in set(pd.read_csv(report.parent / "sensitivity.csv", engine="pyarrow").delta)


def text(view):
    return " ".join(repr(view).split())


def test_where_no_shift_changes_the_conclusion_it_says_so():
    """The two arms are copies of each other, so no shift of everyone's values makes a difference."""
    half = layers_table(outcomes=2).drop(columns="id")
    table = pd.concat([half.assign(arm="a"), half.assign(arm="b")])
    study = Study(table, outcomes="y*", predictors="arm", methods="delta", sensitivity={"delta": 1})
    assert "There is no tipping point: no shift in all missing values" in text(study.summary())
    assert "No such shift changes the estimate's sign" in text(study.sensitivity())
    assert json.loads(study.table_files()["results.json"])["tipping_points"] == []


def test_the_observed_difference_is_that_of_the_residuals():
    table = layers_table(n=200, outcomes=2)
    fitted = smf.ols("y1 ~ arm", table).fit()
    gap = (fitted.resid[table.y2.isna()].mean() - fitted.resid[table.y2.notna()].mean()) / np.sqrt(fitted.scale)
    said = text(Study(table, outcomes="y*", predictors="arm", methods="delta").sensitivity())
    assert f"{table.y2.isna().sum()} participants who lack y2 are {gap:.2f} residual SDs higher" in said


def test_with_nothing_missing_there_is_no_section_and_no_file():
    study = Study(layers_table(missing=0), outcomes="y*", predictors="arm")
    assert list(study.sensitivity().blocks()) == []
    assert "sensitivity.csv" not in study.table_files()
