import mudata
import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Screen, Study
from fimlreport.data.proposal import propose, write_proposal
from fimlreport.spec.source import Source
from fimlreport.spec.study_file import load_spec
from tests.data.tables import CSV, OUTCOMES, TABLE, written
from tests.data.test_omics import OBS, SHEET, VALUES, assay, diann_matrix, olink_rows, protein_groups
from tests.studies import visits_table

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def proposed(path):
    study = Study.load(write_proposal(path, path.parent / "out" / "study.yaml"))
    assert study.fit().estimates.estimate.notna().any()
    return study


def of_table(table, folder):
    return proposed(written(folder, table.to_csv(index=False)))


def test_a_row_for_each_participant(tmp_path):
    spec = of_table(TABLE.assign(site=np.arange(30) % 3, remark=TABLE.id + " seen"), tmp_path).spec
    assert (spec.id, spec.time, spec.predictors, spec.explain_by) == ("id", None, ("arm", "age"), ("site",))
    assert spec.outcomes == tuple(OUTCOMES)
    assert "# Not used: remark." in (tmp_path / "out" / "study.yaml").read_text()


def test_a_long_table_with_several_parameters(tmp_path):
    table = pd.concat([visits_table().assign(PARAMCD=name) for name in ("CRP", "ALB")])
    spec = of_table(table, tmp_path).spec
    assert (spec.id, spec.time, spec.outcomes, spec.subset) == ("id", "visit", ("y",), {"PARAMCD": ("CRP",)})


def test_a_column_for_each_visit(tmp_path):
    panel = of_table(TABLE.rename(columns={"y1": "crp_w12", "y2": "crp_w0", "y3": "crp_w4"}), tmp_path).panel
    assert (panel.outcomes, panel.visits) == (("crp",), ("w0", "w4", "w12"))
    np.testing.assert_array_equal(panel.y, TABLE[["y2", "y3", "y1"]])


def test_codes_are_settled(tmp_path):
    study = of_table(TABLE.assign(arm=np.arange(30) % 3).fillna(-999), tmp_path)
    np.testing.assert_array_equal(study.panel.y, TABLE[OUTCOMES])
    assert study.panel.variables["arm"].levels == ("0", "1", "2")


@pytest.mark.parametrize("kind", ["maxquant", "diann", "olink", "matrix", "anndata", "mudata", "excel"])
@pytest.mark.parametrize("with_sheet", [False, True])
def test_other_formats(kind, with_sheet, tmp_path):
    if with_sheet:
        written(tmp_path, SHEET.to_csv(index=False), "samples.csv")
    path = tmp_path / {"anndata": "a.h5ad", "mudata": "a.h5mu", "excel": "a.xlsx"}.get(kind, "a.csv")
    made = {
        "maxquant": lambda: protein_groups(tmp_path),
        "diann": lambda: diann_matrix(tmp_path),
        "olink": lambda: olink_rows().to_csv(path),
        "matrix": lambda: VALUES.T.rename_axis("gene").to_csv(path),
        "anndata": lambda: assay(VALUES, OBS).write_h5ad(path),
        "mudata": lambda: mudata.MuData({"rna": assay(VALUES, OBS)}).write(path),
        "excel": lambda: TABLE.to_excel(path, startrow=3, index=False),
    }[kind]()
    study = proposed(made or path)
    np.testing.assert_array_equal(np.isnan(study.panel.y), VALUES.isna())
    assert study.spec.predictors == ("arm", "age") * (with_sheet or kind in ("anndata", "mudata", "excel"))


def test_an_existing_study_file_is_left_alone(tmp_path):
    own = written(tmp_path, "mine", "study.yaml")
    with pytest.raises(InputError, match="Name another file"):
        write_proposal(written(tmp_path, CSV), own)
    assert own.read_text() == "mine"


def asked(path):
    """The proposed study, and its questions as one text."""
    questions = []
    study = Study.load(write_proposal(path, path.parent / "out", questions.append))
    return study, " ".join(questions)


def asked_of(table, folder):
    return asked(written(folder, table.to_csv(index=False)))


def trial(n=80):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(20, 4, n).round(2) for name in ("baseline", "anxiety", "score")}
    return pd.DataFrame({"patient": [f"P{i}" for i in range(n)], "arm": ["Active", "Placebo"] * (n // 2)} | columns)


@pytest.mark.parametrize(
    ("name", "restated", "outcomes"),
    [
        ("change", lambda t: t.score - t.baseline, ("change",)),
        ("total", lambda t: t.score + 2 * t.anxiety, ("anxiety", "score")),
        ("titre", lambda t: np.exp(t.score / 3), ("anxiety", "score")),
    ],
)
def test_no_outcome_restates_the_others(name, restated, outcomes, tmp_path):
    study, questions = asked_of(trial().assign(**{name: restated}), tmp_path)
    assert study.spec.outcomes == outcomes
    assert name in questions


@pytest.mark.parametrize(
    ("levels", "reference"),
    [(["DRUG", "PLACEBO"], "PLACEBO"), (["KO", "wild-type"], "wild-type"), (["b", "a"], None)],
)
def test_the_control_is_the_reference_or_it_is_asked_for(levels, reference, tmp_path):
    study, questions = asked_of(trial().assign(arm=levels * 40), tmp_path)
    assert study.panel.focus.levels[0] == (reference or "a")
    assert ("Is a the reference" in questions) == (reference is None)


def test_what_the_treatment_may_have_changed_is_not_adjusted_for(tmp_path):
    table = trial().assign(responder=lambda t: np.where(t.score > 20, "yes", "no"), batch=np.arange(80) // 20)
    study, questions = asked_of(table[["patient", "responder", *table.columns[1:5], "batch"]], tmp_path)
    assert study.spec.predictors == ("arm", "baseline", "batch")
    assert len(study.panel.variables["batch"].levels) == 4
    assert "Should responder be" in questions


def test_a_batch_that_hides_the_effect_is_pointed_out(tmp_path):
    assert "cannot be told apart" in asked_of(trial().assign(plate=np.arange(80) % 4), tmp_path)[1]


def test_one_persons_rows_are_not_taken_as_independent(tmp_path):
    study, _ = asked_of(trial().assign(patient=np.arange(80) % 20), tmp_path)
    assert study.spec.cluster == "patient"


def test_flagged_values_are_censored(tmp_path):
    table = trial().assign(score_below=lambda t: (t.score < 17) * 1, score=lambda t: t.score.clip(17))
    study, _ = asked_of(table, tmp_path)
    np.testing.assert_array_equal(study.panel.under[:, 1], table.score_below)


def test_a_screens_features_share_one_scale(tmp_path):
    spreads = np.random.default_rng(0).normal(0, np.linspace(0.1, 2, 40), (80, 40))
    table = trial()[["patient", "arm"]].join(pd.DataFrame(np.exp(spreads)).add_prefix("m_"))
    spec = load_spec(write_proposal(written(tmp_path, table.to_csv(index=False)), tmp_path / "out"))
    assert (spec.screen, spec.outcomes, spec.transform) == (True, ("m_*",), {"m_*": "log2"})


def test_layers_in_separate_files(tmp_path):
    table = trial().rename(columns={"baseline": "il6"}).set_index("patient")
    table[["arm"]].to_csv(tmp_path / "samples.csv")
    table[["anxiety", "il6"]].to_csv(tmp_path / "rna.csv")
    table[["il6"]].to_csv(tmp_path / "rna_again.csv")
    table[["score"]][10:].T.rename_axis("protein").to_csv(tmp_path / "protein.tsv", sep="\t")
    table[["score"]].rename(index=lambda name: f"Q{name}").to_csv(tmp_path / "strangers.csv")
    study, _ = asked(tmp_path / "samples.csv")
    assert study.panel.outcomes == ("protein.score", "rna.anxiety", "rna.il6")
    alone = propose(Source(file=tmp_path / "rna.csv"), find_layers=True)
    assert (alone.spec.predictors, list(alone.spec.layers)) == (("arm",), ["rna"])
    assert "protein.tsv too?" in alone.questions[0]


def test_a_matrix_with_no_groups_runs_only_once_its_sheet_is_filled_in(tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 6))
    pd.DataFrame(values, [f"G{i}" for i in range(30)]).add_prefix("S").to_csv(tmp_path / "m.csv", index_label="gene")
    file, sheet = write_proposal(tmp_path / "m.csv", tmp_path / "out"), tmp_path / "out" / "samples.csv"
    with pytest.raises(InputError, match=r"'group' has no values in samples\.csv"):
        Screen.load(file)
    pd.read_csv(sheet).assign(group=list("aaabbb")).to_csv(sheet, index=False)
    effects = Screen.load(file).estimates.query("method == 'fiml' and term == 'group[b]'")
    np.testing.assert_allclose(effects.estimate, values[:, 3:].mean(axis=1) - values[:, :3].mean(axis=1))


def test_two_outcomes_of_a_few_animals_get_one_model(tmp_path):
    table = visits_table(20, missing=0.05).assign(z=lambda t: np.random.default_rng(0).normal(size=len(t)))
    spec = of_table(table, tmp_path).spec
    assert (spec.outcomes, spec.screen) == (("y", "z"), False)


def test_numbered_families_are_no_outcome_and_are_asked_about(tmp_path):
    proposal = propose(Source(file=written(tmp_path, TABLE.assign(family=np.arange(30) // 2).to_csv(index=False))))
    assert proposal.spec.outcomes == tuple(OUTCOMES)
    assert any("'cluster: family'" in question for question in proposal.questions)
