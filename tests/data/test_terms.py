"""Terms and times are data: what a name or a level looks like changes nothing but the labels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fimlreport import InputError, Study
from fimlreport.data.terms import Factor, ReportedTerm, ReportedTime
from fimlreport.disclosure.study import shown

PLAIN = {name: name for name in ("arm", "age", "crp", "placebo", "drug", "solo", "early", "middle", "late")}
PIECES = st.sampled_from([":", "[", "]", "@", "mean", "mean[", " averaged", " - ", "(average)", "arm[drug]"])
ODD = st.lists(PIECES, min_size=1, max_size=3).map("".join).map(str.strip)
# The plain name stays within the odd one, so that no two are alike.
NAMES = st.fixed_dictionaries({name: st.tuples(ODD, ODD).map(name.upper().join) for name in PLAIN})
KEYS = {"methods": ["complete_case", "fiml", "delta"], "simulation": {"replicates": 0}, "covariance": "unstructured"}


def trial(names, formula="`{arm}` * visit + `{age}`", **keys):
    """A trial with a binary and a continuous outcome, and one participant alone in an arm."""
    rng = np.random.default_rng(3)
    arm = np.repeat(["solo", *["placebo", "drug"] * 20], 3)
    table = pd.DataFrame(
        {
            "id": np.repeat(np.arange(41), 3),
            "visit": [names[visit] for visit in ("early", "middle", "late")] * 41,
            names["arm"]: [names[level] for level in arm],
            names["age"]: np.repeat(rng.normal(50, 9, 41), 3),
            names["crp"]: rng.normal(size=123),
            "y": rng.normal(size=123),
            "cured": rng.integers(2, size=123).astype(float),
        }
    )
    table.loc[table.index[8::12], ["y", "cured"]] = np.nan
    return Study(
        table,
        id="id",
        time="visit",
        visits=[names[visit] for visit in ("early", "middle", "late")],
        outcomes=["y", "cured"],
        formula=formula.format(**names),
        categorical={names["arm"]: [names[level] for level in ("placebo", "drug", "solo")]},
        **KEYS | keys,
    )


def meanings(study, names):
    """Each row's time and term, in the plain names."""
    plain = {odd: name for name, odd in names.items()} | {"visit": "visit", None: None}
    found = []
    for row in study.analysis.estimates.itertuples():
        time = study.panel.time_named(row.time)
        term = study.panel.term_named(row.term)
        assert (time.label, term.label) == (row.time, row.term)
        factors = [(plain[factor.predictor], plain[factor.level]) for factor in term.factors]
        found.append((time.kind, [plain[visit] for visit in time.visits], term.kind, factors))
    return found


@pytest.fixture(scope="module")
def plain():
    return trial(PLAIN)


@settings(max_examples=6)
@given(names=NAMES)
def test_odd_names_change_no_number_and_nothing_that_is_withheld(plain, names):
    odd = trial(names)
    assert meanings(odd, names) == meanings(plain, PLAIN)
    for ours, theirs in ((odd.analysis, plain.analysis), (shown(odd.analysis), shown(plain.analysis))):
        pd.testing.assert_frame_equal(ours.estimates.select_dtypes(float), theirs.estimates.select_dtypes(float))


def test_a_level_with_a_colon_is_withheld_in_its_interactions():
    analysis = trial(PLAIN | {"solo": "1:10"}).analysis
    own = analysis.estimates.term.isin(["arm[1:10]", "arm[1:10]:visit[late]", "mean[1:10]"])
    assert analysis.estimates[own & (analysis.estimates.term == "arm[1:10]:visit[late]")].estimate.notna().any()
    assert shown(analysis).estimates[own].estimate.isna().all()


def test_labels_lead_to_what_they_stand_for(plain):
    panel = plain.panel
    drug = Factor("arm", "drug")
    assert panel.term_named("arm[drug]:visit[late]") == ReportedTerm("effect", (drug, Factor("visit", "late")))
    assert panel.term_named("mean[drug]") == ReportedTerm("mean", (drug,))
    assert panel.term_named("age") == ReportedTerm("effect", (Factor("age"),))
    assert panel.time_named("late - early") == ReportedTime("change", ("early", "late"))
    assert [panel.time_named(time).kind for time in ("late", "(average)", "")] == ["visit", "average", "shared"]


def test_an_auxiliary_keeps_its_column_and_visit_whatever_they_are_called():
    names = PLAIN | {"crp": "crp@lab", "late": "late@home"}
    auxiliary = trial(names, auxiliary="crp@lab").panel.auxiliary["crp@lab@late@home"]
    assert (auxiliary.column, auxiliary.visit) == ("crp@lab", "late@home")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"age": "arm[drug]"}, r"both be called 'arm\[drug\]'"),
        ({"late": "(average)"}, r"A visit cannot be called '\(average\)'"),
        ({"late": "middle - early"}, "A visit cannot be called 'middle - early'"),
    ],
)
def test_two_rows_with_one_label_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        trial(PLAIN | names).analysis.estimates  # noqa: B018
