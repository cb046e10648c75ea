import numpy as np
import pytest
import statsmodels.formula.api as smf

from fimlreport import InputError, Study
from tests.reference import bell_mccaffrey
from tests.studies import layers_table, row, visits_table

RIGHT = "y2 + age + arm"
PEERS = {
    "score": lambda data: smf.ols(f"score ~ {RIGHT}", data).fit(),
    "died": lambda data: smf.logit(f"died ~ {RIGHT}", data).fit(disp=0),
    "Surv(days, died)": lambda data: smf.phreg(f"days ~ {RIGHT}", data, status=data.died, ties="efron").fit(),
}


def clinical_table(n=150):
    table, rng = layers_table(n), np.random.default_rng(8)
    score = table.y1 - 6 + rng.normal(size=n)
    return table.assign(score=score, died=(score > 0) * 1, days=np.ceil(4 * rng.exponential(np.exp(-score / 3))))


def study(table, formula, **keys):
    return Study(table, outcomes="y*", predictors="arm", association={"formula": formula}, imputation={"m": 5}, **keys)


@pytest.mark.parametrize("left", PEERS)
def test_both_methods_match_statsmodels(left):
    table = clinical_table()
    ours = study(table, f"{left} ~ {RIGHT}", covariance="unstructured")
    complete, mi = (row(ours.compare().estimates, left, "y2", method=name) for name in ("complete_case", "mi"))
    peer = PEERS[left](table.dropna(subset="y2"))
    place = peer.model.exog_names.index("y2")
    assert (complete.estimate, complete.se) == pytest.approx((np.array(peer.params)[place], np.array(peer.bse)[place]))
    pooled = ours.impute().analyse(PEERS[left]).table.loc["y2"]
    assert (mi.estimate, mi.se, mi.n) == pytest.approx((pooled.estimate, pooled.se, 150))
    assert left == "score" or mi.ratio == pytest.approx(np.exp(mi.estimate))


def test_an_assay_at_a_visit_is_its_value_even_with_a_baseline():
    table = visits_table(100, missing=0).assign(score=lambda t: t.groupby("id").y.transform("mean"))
    wide = table.pivot(index=["id", "score"], columns="visit", values="y").reset_index()
    keys = {"id": "id", "time": "visit", "outcomes": "y", "baseline": "V1"}
    estimates = Study(table, **keys, association={"formula": "score ~ `y@V3` + `y@V1`"}).compare().estimates
    expected = smf.ols("score ~ V3 + V1", wide).fit().params
    for method in ("complete_case", "mi"):
        assert [row(estimates, "score", f"y@{v}", method=method).estimate for v in ("V3", "V1")] == pytest.approx(
            [expected.V3, expected.V1]
        )
    with pytest.raises(InputError, match="`y@V4`"):
        Study(table, **keys, association={"formula": "score ~ y"})


@pytest.mark.parametrize("left", ["died", "Surv(days, died)"])
def test_a_separated_term_is_named_and_the_others_stand(left):
    table = clinical_table().assign(mutant=lambda t: (t.died == 0) * (t.index % 3 == 0) * 1)
    compared = study(table, f"{left} ~ y2 + mutant").compare()
    rows = compared.estimates.query("outcome == @left and term != 'Intercept'")
    assert rows[rows.estimate.isna()].term.tolist() == ["mutant", "mutant"]
    assert sum("Separation" in note.message and "mutant" in note.message for note in compared.notes) == 2


def test_complete_separation_and_too_few_events_give_no_numbers():
    table = clinical_table().assign(high=lambda t: (t.y1 > 6) * 1, rare=lambda t: (t.index < 3) * 1)
    for left, code in (("high", "separation"), ("rare", "few_events")):
        compared = study(table, f"{left} ~ y1 + y2").compare()
        assert compared.estimates[compared.estimates.outcome == left].estimate.isna().all()
        assert code in [note.code for note in compared.notes]


def test_assays_that_nobody_has_together_get_no_joint_association():
    table = clinical_table().assign(y3=lambda t: t.y3.where(t.y2.isna()))
    estimates = study(table, "score ~ y2 + y3").compare().estimates
    assert estimates[estimates.outcome == "score"].estimate.isna().all()


def test_a_missing_binary_response_is_drawn_as_one_and_a_missing_time_is_counted():
    table = clinical_table().assign(died=lambda t: t.died.mask(t.index % 10 == 0))
    assert set(next(study(table, "died ~ y2").impute().datasets()).died) == {0, 1}
    compared = study(table, "Surv(days, died) ~ y2").compare()
    assert row(compared.estimates, "Surv(days, died)", "y2", method="mi").n == 135
    assert any("leaves out 15 participants" in note.message for note in compared.notes)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y2 + age", "must read as"),
        ("died ~ y9", "y9"),
        ("Surv(score, days) ~ y2", "0 and 1"),
        ("died ~ log(y2)", "column names"),
        ("died ~ died", "both sides"),
    ],
)
def test_a_bad_formula_is_refused(formula, words):
    with pytest.raises(InputError, match=words):
        study(clinical_table(), formula)


def test_the_section_shows_hazard_ratios_and_no_id():
    text = repr(study(clinical_table(), "Surv(days, died) ~ y2", id="id").imputation())
    assert "Hazard ratio" in text
    assert "could not be finished" not in text
    assert "P00" not in text


def test_the_summary_gives_the_assays_ratio_by_both_methods():
    table = clinical_table()
    text = " ".join(repr(study(table, f"died ~ {RIGHT}").summary()).split())
    assert "The odds ratio of died being 1 for one unit of y2 is" in text
    assert "adjusted for age and arm, and comes from multiple imputation" in text
    ratio = np.exp(PEERS["died"](table).params.y2)
    assert f"The {table.y2.count()} participants with every column of that model give {ratio:.2f}" in text


@pytest.mark.parametrize("private", [False, True])
def test_a_level_with_one_participant_is_shown_only_in_private(private):
    table = clinical_table().assign(site=lambda t: np.where(t.index == 0, "C", np.where(t.age > 50, "A", "B")))
    blocks = study(table, "score ~ y1 + site", include_participants=private).imputation().blocks()
    tables = [block.data for block in blocks if hasattr(block, "data") and "term" in block.data]
    terms = {term for rows in tables for term in rows.dropna(subset="estimate").term}
    assert "site[B]" in terms
    assert ("site[C]" in terms) == private


def test_the_summary_says_which_level_is_the_event():
    table = clinical_table().assign(response=lambda t: np.where(t.died, "stable", "responder"))
    ours = study(table, "response ~ y2 + age", methods="mi")
    assert row(ours.compare().estimates, "response", "y2", method="mi").ratio < 1  # died rises with y2
    text = " ".join(repr(ours.summary()).split())
    assert "The odds ratio of response being responder for one unit of y2 is" in text


def test_the_alphabet_does_not_choose_a_cox_models_event():
    table, left = clinical_table(), "Surv(days, status)"

    def estimate(no, yes, **keys):
        ours = study(table.assign(status=np.where(table.died, yes, no)), f"{left} ~ {RIGHT}", **keys)
        return row(ours.compare().estimates, left, "y2", method="complete_case").estimate

    for no, yes in (("B", "A"), ("success", "failure")):
        with pytest.raises(InputError, match=f"whether '{yes}' or '{no}' is the event"):
            estimate(no, yes)
    peer = PEERS["Surv(days, died)"](table.dropna(subset="y2"))
    wanted = pytest.approx(peer.params[peer.model.exog_names.index("y2")])
    assert estimate("B", "A", categorical={"status": ["B", "A"]}) == wanted
    assert estimate("Alive", "Dead") == estimate("LIVING", "DECEASED") == estimate("remission", "relapse") == wanted


@pytest.mark.parametrize("cluster", [None, "site"])
def test_a_linear_association_by_imputation_has_robust_errors(cluster):
    table = clinical_table().assign(site=np.arange(150) % 9)
    ours = row(study(table, "score ~ y1 + age", cluster=cluster).headline().estimates, "score", "y1")
    x = smf.ols("score ~ y1 + age", table).exog
    expected = bell_mccaffrey(x, table.score, np.array([0, 1, 0]), cluster and table.site)
    assert (ours.estimate, ours.se**2, ours.df) == pytest.approx(expected)


def test_a_logistic_association_in_clusters_has_cr2_errors_of_its_working_model():
    table = clinical_table().assign(site=np.arange(150) % 9)
    rows = study(table, "died ~ y1 + age", cluster="site").compare().estimates
    peer = smf.logit("died ~ y1 + age", table).fit(disp=0)
    x = peer.model.exog * np.sqrt(peer.predict() * (1 - peer.predict()))[:, None]
    expected = bell_mccaffrey(x, peer.resid_pearson, np.array([0, 1, 0]), table.site)[1:]
    for method in ("complete_case", "mi"):
        ours = row(rows, "died", "y1", method=method)
        assert (ours.se**2, ours.df) == pytest.approx(expected, rel=1e-5)


def test_copies_of_each_participant_add_nothing_to_a_cox_model_in_clusters():
    table = clinical_table(400).assign(family=np.arange(400), days=lambda t: t.days + np.linspace(0, 0.5, 400))
    once, thrice = (
        row(study(each, "Surv(days, died) ~ y1", cluster="family").headline().estimates, "Surv(days, died)", "y1")
        for each in (table, table.loc[table.index.repeat(3)].reset_index(drop=True))
    )
    assert thrice.se == pytest.approx(once.se, rel=0.03)
