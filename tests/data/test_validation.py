import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimlreport import Study
from tests.data.tables import KEYS, TABLE, assert_is_the_study, notes, refusal
from tests.studies import visits_table


@pytest.mark.parametrize("code", [-999, 9999, -99])
def test_an_undeclared_code_is_refused_until_a_key_settles_it(code):
    coded = TABLE.fillna(code)
    assert f"'missing: {{y2: [{code}]}}'" in refusal(coded)
    assert_is_the_study(coded, missing=[code])
    assert (Study(coded, **KEYS, as_is=["y2", "y3"]).panel.y == code).sum() == TABLE.isna().sum().sum()


@pytest.mark.parametrize("scale", [lambda y: y + 15, lambda y: 2 ** (y * 2 + 10)], ids=["logged", "raw"])
def test_zeros_that_stand_alone_are_refused(scale):
    table = TABLE.assign(y2=scale(TABLE.y2).fillna(0))
    assert "'missing: {y2: [0]}'" in refusal(table)
    assert np.isnan(Study(table, **KEYS, missing={"y2": [0]}).panel.y[:, 1]).sum() == TABLE.y2.isna().sum()


def test_raw_intensities_are_pointed_out():
    table = pd.DataFrame({"y": np.random.default_rng(0).lognormal(12, 2, 200)})
    assert "'transform: {y: log2}'" in notes(Study(table, outcomes="y"))["wants_log"].message
    assert not notes(Study(table, outcomes="y", transform={"y": "log2"}))


@given(st.integers(0, 10**6), st.integers(20, 400))
def test_ordinary_measurements_raise_nothing(seed, n):
    rng = np.random.default_rng(seed)
    columns = {
        "normal": rng.normal(100, 15, n).round(),
        "ratio": rng.normal(0, 1, n).round(1),
        "count": rng.poisson(4, n),
        "score": rng.integers(0, 101, n),
    }
    assert not notes(Study(pd.DataFrame(columns), outcomes=list(columns)))


@pytest.mark.parametrize("name", ["site", "SITEID", "Centre no", "batch"])
def test_a_site_code_is_not_a_slope(name):
    table = TABLE.assign(**{name: np.arange(30) % 3 + 101})
    assert f"'categorical: {{{name}: []}}'" in refusal(table, predictors=name)
    levels = ("101", "102", "103")
    assert Study(table, outcomes="y1", predictors=name, categorical={name: []}).panel.variables[name].levels == levels
    assert Study(table, outcomes="y1", explain_by=name).panel.variables[name].levels == levels
    assert Study(table, outcomes="y1", predictors=name, as_is=name).panel.variables[name].levels is None


def test_a_dose_or_an_allele_count_is_a_slope():
    table = TABLE.assign(genotype=np.arange(30) % 3, dose=np.arange(30) // 10 * 5, group=np.arange(30) % 4)
    assert not notes(Study(table, outcomes="y1", predictors=["genotype", "dose"]))
    assert "code_as_slope" in notes(Study(table, outcomes="y1", predictors="group"))


DAYS = pd.date_range("2024-01-01", periods=30)


@pytest.mark.parametrize("dates", [DAYS, DAYS.strftime("%d/%m/%Y"), DAYS.strftime("%d%b%Y"), DAYS - DAYS[0]])
def test_dates_are_not_levels(dates):
    assert "holds dates or times" in refusal(TABLE.assign(age=dates))


def test_numbers_with_units_are_not_levels():
    assert "Keep units" in refusal(TABLE.assign(age=TABLE.age.map("{:.0f} years".format)))


def test_levels_that_nearly_agree():
    assert "look like one level" in refusal(TABLE.assign(arm=["drug.", *TABLE.arm[1:]]))
    signs = TABLE.assign(arm=["HER2-", "HER2+", "HER2"] * 10)
    assert len(Study(signs, **KEYS).panel.variables["arm"].levels) == 3


def test_an_id_in_two_cases_is_not_two_people():
    table = visits_table()
    table.loc[0, "id"] = "p0000"
    assert "differ only in letter case" in refusal(table, outcomes="y", time="visit")
    assert len(Study(table, id="id", time="visit", outcomes="y", as_is="id").panel.ids) == 61


def test_a_repeated_id_is_refused():
    assert "rows 1 and 31" in refusal(pd.concat([TABLE, TABLE[:1]]))
