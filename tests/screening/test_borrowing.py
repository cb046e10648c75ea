"""A missing layer borrows from the whole of the others."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.borrowing import SCENARIOS, Scenario, screen_of, simulate
from fimlreport import InputError, Screen, Study

SMALL = Scenario(people=120, features=60)
PROTEIN = "layer == 'protein' and term == 'group[b]'"


def protein(screen, method="fiml_auxiliary"):
    return screen.estimates.query(f"{PROTEIN} and method == '{method}'")


@pytest.fixture(scope="module")
def selected():
    frame, effects = simulate(SMALL, 0)
    return screen_of(SMALL, frame), frame, effects


@pytest.mark.parametrize(
    "name",
    ["selected", "RNA selected too", "empty cells", "linked, lost together", "lost together, weak link left", "blocks"],
)
def test_it_removes_the_bias_of_selected_samples(name):
    scenario = replace(SCENARIOS[name], features=60)
    frame, effects = simulate(scenario, 1)
    screen = screen_of(scenario, frame)
    borrowed, alone = protein(screen), protein(screen, "fiml")
    assert ((borrowed.estimate - effects) ** 2).mean() < 0.6 * ((alone.estimate - effects) ** 2).mean()
    assert ((borrowed.ci_low < effects) & (effects < borrowed.ci_high)).mean() > 0.85
    assert set(screen.screening.effects.query("layer == 'protein'").method) == {"fiml_auxiliary"}


def test_unrelated_layers_cost_next_to_nothing():
    scenario = replace(SMALL, related=False)
    screen = screen_of(scenario, simulate(scenario, 0)[0])
    borrowed, alone = protein(screen), protein(screen, "fiml")
    assert np.median(np.abs(borrowed.estimate.to_numpy() - alone.estimate.to_numpy()) / alone.se) < 0.15
    assert np.median(borrowed.se.to_numpy() / alone.se) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("lost", "least"), [("together", 0.97), ("mostly together", 0.88)])
def test_a_lender_that_is_lost_too_claims_no_precision_for_the_samples_that_lack_it(lost, least):
    scenario = replace(SMALL, rna_alone=True, rna_lost=lost, people=400)
    screen = screen_of(scenario, simulate(scenario, 0)[0])
    # Two fifths lack protein. Knowing a third of them exactly would cut the SE to sqrt(0.6 / 0.73) = 0.9 of itself.
    assert np.quantile(protein(screen).se.to_numpy() / protein(screen, "fiml").se, 0.05) > least
    assert ("rna" in screen.screening.borrowing.lenders[0]) == (lost != "together")


def test_a_lenders_own_effect_is_not_copied(selected):
    screen, frame, _ = selected
    shifted = frame.copy()
    shifted.loc[frame.group == "b", frame.columns.str.startswith("rna.")] += 3
    np.testing.assert_allclose(protein(screen_of(SMALL, shifted)).estimate, protein(screen).estimate, atol=1e-4)


def test_a_whole_layer_keeps_its_own_estimates(selected):
    rows = selected[0].estimates.query("layer == 'rna'")
    np.testing.assert_array_equal(*(rows[rows.method == each].estimate for each in ("fiml", "fiml_auxiliary")))


def test_an_auxiliary_layer_lends_as_an_outcome_does(selected):
    screen, frame, _ = selected
    lent = screen_of(SMALL, frame).replace(outcomes=["protein.*"], auxiliary=["rna.*", "methylation.*"])
    np.testing.assert_allclose(protein(lent).estimate, protein(screen).estimate, atol=1e-4)
    with pytest.raises(InputError, match="'auxiliary' without fiml_auxiliary"):
        lent.replace(methods=["fiml"])


@pytest.mark.parametrize(("visits", "baseline"), [(3, None), (2, "0")])
def test_a_layer_that_was_run_only_at_the_first_visit_lends_to_the_last(visits, baseline):
    first, effects = simulate(SMALL, 0)
    rng = np.random.default_rng(0)
    proteins = first.columns[first.columns.str.startswith("protein.")]
    earlier = first.copy()
    earlier[proteins] = rng.normal(size=(len(first), len(proteins)))
    later = first[["id", "group", *proteins]]
    frame = pd.concat([earlier, *(later.assign(visit=visit) for visit in range(1, visits))])
    frame[proteins] += 0.3 * rng.normal(size=(len(frame), len(proteins)))
    keys = {"outcomes": ["protein.*"], "auxiliary": ["methylation.*"], "time": "visit", "baseline": baseline}
    screen = Screen(frame, id="id", predictors=["group"], **keys)
    last = f"time == '{visits - 1}'"
    borrowed, alone = (protein(screen, each).query(last).estimate - effects for each in ("fiml_auxiliary", "fiml"))
    assert (borrowed**2).mean() < 0.6 * (alone**2).mean()


def test_an_auxiliary_that_cannot_be_used_earns_a_warning(selected):
    screen = Screen(
        selected[1].assign(score=1), id="id", outcomes=["protein.*"], predictors=["group"], auxiliary=["score"]
    )
    assert ("warning", "unused_auxiliary") in [(note.level, note.code) for note in screen.notes]


def test_the_overturning_delta_moves_a_hit_to_about_the_cutoff(selected):
    screen, frame, _ = selected
    hits = screen.hits.query("layer == 'protein'")
    x = np.column_stack([np.ones(len(frame)), frame.group == "b"])
    shifted = frame["protein.protein0"].isna().to_numpy()[:, None] & (
        frame.group.to_numpy()[:, None] == hits["shifted"].str[-2].to_numpy()
    )
    moved = hits["estimate"] + np.linalg.lstsq(x, shifted * hits["delta"].to_numpy())[0][1]
    critical = stats.t.isf(0.05 * len(hits) / 60 / 2, hits["df"])
    assert len(hits)
    np.testing.assert_allclose(moved.abs() / hits["se"], critical, rtol=0.1)


def test_the_report_tells_of_the_selection_and_the_borrowing(selected):
    screen = selected[0]
    assert "differently by group" in str(screen.missingness())
    assert "without protein, borrowing from" in str(screen.summary())
    assert "on missing at random" in str(screen.summary())
    without = screen.replace(methods=["fiml"])
    assert ("warning", "selected_samples") in [(note.level, note.code) for note in without.notes]
    by_chance = replace(SMALL, selected=0)
    quiet = screen_of(by_chance, simulate(by_chance, 0)[0])
    assert "no sign that they do" in str(quiet.missingness())
    assert "more samples to a typical feature" in " ".join(str(quiet.summary()).split())


def test_pooled_imputations_agree_with_the_likelihood(selected):
    screen, frame, _ = selected
    x = np.column_stack([np.ones(len(frame)), frame.group == "b"])
    measured = frame.filter(like="protein.").to_numpy()
    estimates, variances = [], []
    for table in screen.impute("protein", 40):
        y = table.drop(columns="id").to_numpy()
        np.testing.assert_array_equal(y[~np.isnan(measured)], measured[~np.isnan(measured)])
        coefficients, squares = np.linalg.lstsq(x, y)[:2]
        estimates.append(coefficients[1])
        variances.append(squares / (len(x) - 2) * np.linalg.inv(x.T @ x)[1, 1])
    se = np.sqrt(np.mean(variances, axis=0) + (1 + 1 / 40) * np.var(estimates, axis=0, ddof=1))
    rows = protein(screen)
    assert np.median(np.abs(np.mean(estimates, axis=0) - rows.estimate) / rows.se) < 0.2
    assert np.median(se / rows.se) == pytest.approx(1, abs=0.1)
    with pytest.raises(InputError, match="no layer that borrows"):
        screen.impute("rna")


def test_a_sample_with_no_layer_at_all_is_drawn_with_the_whole_spread():
    scenario = replace(SMALL, selected=0)
    frame = simulate(scenario, 0)[0]
    frame.loc[:29, frame.columns.str.contains(".", regex=False)] = np.nan
    drawn = np.array([table.iloc[:30, 1:] for table in screen_of(scenario, frame).impute("protein", 10)])
    measured = frame.filter(like="protein.").groupby(frame.group).var().mean().to_numpy()
    assert np.median(drawn.var(axis=0, ddof=1).mean(axis=0) / measured) == pytest.approx(1, abs=0.15)


def test_undetected_values_are_imputed_low():
    scenario = replace(SMALL, low=True, linked=True)
    frame = simulate(scenario, 0)[0]
    measured = frame.filter(like="protein.").to_numpy()
    drawn = next(screen_of(scenario, frame).impute("protein", 1)).drop(columns="id").to_numpy()
    undetected = np.isnan(measured) & ~np.isnan(measured).all(axis=1, keepdims=True)
    assert np.nanmean(drawn[undetected]) < -0.7  # the curve's midpoint is -0.5
    assert np.isnan(drawn).mean() < 0.05


def test_next_and_impute_from_the_command_line(selected, command, tmp_path):
    frame = selected[1]
    frame.to_csv(tmp_path / "data.csv", index=False)
    flags = ["--id", "id", "--outcomes", "protein.*,methylation.*", "--predictors", "group", "--screen"]
    done = command("next", "data.csv", *flags, cwd=tmp_path)
    assert "would narrow" in done.stdout, done.stderr
    ranking = pd.read_csv(tmp_path / "next" / "next_assays.csv")
    assert set(ranking.id) == set(frame.id[frame["protein.protein0"].isna()])
    assert ranking.se_ratio.is_monotonic_decreasing
    assert command("impute", "data.csv", "protein", "--copies", 2, *flags, cwd=tmp_path).returncode == 0
    assert pd.read_csv(tmp_path / "imputed" / "imputation_2.csv").dropna().shape == (120, 61)


def test_a_study_borrows_from_a_layer_of_any_size():
    frame = simulate(Scenario(people=200, features=150), 2)[0]
    in_screen = protein(screen_of(SMALL, frame)).estimate.to_numpy()[:5]
    outcomes = [f"protein.protein{place}" for place in range(5)]
    layer = frame.filter(like="methylation.").rename(columns=lambda name: name[12:]).assign(id=frame.id)
    keys = {"id": "id", "outcomes": outcomes, "predictors": ["group"], "layers": {"methylation": layer}}
    table = frame[["id", "group", *outcomes]]
    assert "'auxiliary: [methylation]'" in " ".join(str(Study(table, **keys).missingness_predictors()).split())
    study = Study(table, **keys, auxiliary=["methylation"], methods=["fiml", "fiml_auxiliary", "mi", "delta"])
    rows = study.compare().estimates.query("term == 'group[b]'")
    errors = {name: ((own.estimate.to_numpy()[:5] - in_screen) ** 2).mean() for name, own in rows.groupby("method")}
    assert max(errors["fiml_auxiliary"], errors["mi"]) < 0.5 * errors["fiml"]
    assert "from methylation" in str(study.summary()) + str(study.participants())
    assert "Liu D" in str(study.methods())


def test_a_studys_association_and_delta_use_the_layer():
    frame = simulate(Scenario(people=200, features=150), 2)[0]
    frame["response"] = frame["score"]
    keys = {"id": "id", "outcomes": ["protein.protein0"], "predictors": ["group"], "auxiliary": ["methylation.*"]}
    study = Study(frame, **keys, association={"formula": "response ~ protein.protein0"})
    assert "protein0 from methylation" in " ".join(str(study.impute()).split())
    rows = study.compare().estimates.query("term == 'group[b]'").set_index("method")["estimate"]
    assert abs(rows["fiml"] - rows["fiml_auxiliary"]) > 0.1
    assert f"the estimate would be {rows['fiml_auxiliary']:.2f}" in " ".join(str(study.sensitivity()).split())


def test_a_level_of_one_and_an_auxiliary_column_leave_a_page_that_names_nobody(selected):
    frame = selected[1].assign(id=lambda rows: "SUBJ" + rows.id.astype(str))
    frame.loc[frame["protein.protein0"].first_valid_index(), "group"] = "c"
    screen = screen_of(SMALL, frame, auxiliary=["score"])
    text = " ".join(
        str(section()) for section in (screen.summary, screen.missingness, screen.borrowing, screen.methods)
    )
    assert "the auxiliary columns" in text
    assert "SUBJ" not in text
