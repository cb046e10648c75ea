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
from tests.io import exports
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


def proposal_of(table, folder, name="data.csv"):
    return propose(Source(file=written(folder, table.to_csv(index=False), name)), find_layers=True)


def features(samples, count=40, **about):
    rng = np.random.default_rng(0)
    values = pd.DataFrame(rng.normal(20, 1, (count, len(samples))), columns=list(samples))
    return pd.concat([pd.DataFrame(about), values], axis=1)


@pytest.mark.parametrize("export", [*exports.INTENSITIES, exports.olink_wide])
def test_each_export_and_its_sheet_make_a_study_of_the_samples(export, tmp_path):
    written(tmp_path, SHEET.to_csv(index=False), "samples.csv")
    study, _ = asked(export(tmp_path))
    assert (study.spec.predictors, study.panel.ids) == (("arm", "age"), tuple(TABLE.id))
    assert [name.partition(".")[2] for name in study.panel.outcomes] == OUTCOMES


def test_an_export_that_names_its_groups_needs_no_sheet(tmp_path):
    study, _ = asked(exports.spectronaut_long(tmp_path))
    assert (study.panel.focus.name, study.panel.focus.levels) == ("R.Condition", ("control", "drug"))


@pytest.mark.parametrize(
    "about",
    [
        {"Organism": ["yeast", "human"] * 60, "Sequence": [f"PEPTIDE{i}K" for i in range(120)], "Length": range(120)},
        {"ID": [f"ENSG{i:011d}" for i in range(120)], "biotype": ["coding", "other"] * 60},
        {"Name": [a + b for a in ("ALDO", "TUB", "ACT", "HSP", "COX") for b in "ABCDEFGHIJKLMNOPQRSTUVWX"]},
    ],
    ids=["by heading", "by accessions", "by wording"],
)
def test_a_table_of_features_is_not_taken_for_one_of_people(about, tmp_path):
    proposal = proposal_of(features([f"S{i}" for i in range(6)], 120, **about), tmp_path)
    assert proposal.samples == [f"S{i}" for i in range(6)]
    assert proposal.lacks_groups


def test_people_whose_ids_look_like_accessions_are_still_people(tmp_path):
    table = features(["crp", "il6", "tnf"], id=[f"P{i:05d}" for i in range(40)])
    assert proposal_of(table, tmp_path).spec.outcomes == ("crp", "il6", "tnf")


def test_tables_that_would_make_no_study_are_refused(tmp_path):
    results = features(["baseMean", "log2FoldChange", "lfcSE", "pvalue", "padj"], gene=[f"G{i}" for i in range(40)])
    with pytest.raises(InputError, match="table of results"):
        proposal_of(results, tmp_path)
    long = features(["S1", "S2", "S3"], gene=[f"G{i}" for i in range(40)]).melt("gene", var_name="sample")
    with pytest.raises(InputError, match="a row for each sample and gene"):
        proposal_of(long, tmp_path)


@pytest.mark.parametrize("extra", [{}, {"remark": "fine"}])
def test_many_outcomes_with_nothing_to_compare_do_not_run(extra, tmp_path):
    table = features([f"m{i}" for i in range(30)], sample=[f"S{i}" for i in range(40)], **extra)
    file = write_proposal(written(tmp_path, table.to_csv(index=False)), tmp_path / "out")
    assert "Which group is each sample in?" in file.read_text()
    with pytest.raises(InputError, match="'group'"):
        Study.load(file)


def tissues(folder):
    sheet = pd.DataFrame({"plex": np.arange(24) // 8, "channel": ["126", "127N", "127C", "128N"] * 6})
    sheet = sheet.assign(sample=[f"S{i}" for i in range(24)], tissue=["tumour", "normal"] * 12)
    features(sheet["sample"], gene=[f"G{i}" for i in range(40)]).to_csv(folder / "proteins.csv", index=False)
    return sheet


def test_the_biological_factor_comes_before_the_plex_and_repeated_people_are_asked_about(tmp_path):
    proposal = proposal_of(tissues(tmp_path).assign(Individual_ID=np.arange(24) // 2), tmp_path, "samples.csv")
    spec = proposal.spec
    assert (spec.id, spec.time, spec.predictors, spec.block) == ("sample", None, ("tissue", "plex"), "Individual_ID")
    assert any("same Individual_ID" in question for question in proposal.questions)


def test_a_plex_of_one_group_is_a_block(tmp_path):
    spec = proposal_of(tissues(tmp_path).assign(tissue=["tumour"] * 8 + ["normal"] * 16), tmp_path, "samples.csv").spec
    assert (spec.predictors, spec.block) == (("tissue",), "plex")


def test_an_instruments_zeros_are_missing_and_not_logged(tmp_path):
    table = features([f"S{i}" for i in range(6)], 300, gene=[f"G{i}" for i in range(300)])
    table.iloc[:, 1:] = 200 + np.exp(2 * table.iloc[:, 1:] - 32)
    table.iloc[::7, 1] = 0
    spec = proposal_of(table, tmp_path).spec
    assert (spec.missing, spec.transform) == ({"data": ("0",)}, {"data": "log2"})


@pytest.mark.parametrize("spread", [12, 2000])
def test_actual_days_are_asked_about(spread, tmp_path):
    rng = np.random.default_rng(0)
    table = (
        trial()[["patient", "arm"]]
        .assign(futime=rng.integers(100, 4000, 80))
        .merge(pd.Series(range(4), name="k"), "cross")
    )
    table = table.assign(day=table.pop("k") * spread + rng.integers(spread, size=320), bili=rng.normal(size=320))
    proposal = proposal_of(table, tmp_path)
    spec = proposal.spec
    assert (spec.id, spec.time, spec.outcomes, spec.cluster, spec.as_is) == ("patient", "day", ("bili",), None, ())
    assert "How should day be modelled?" in proposal.questions[-1]


def test_rows_that_were_carried_forward_are_left_out(tmp_path):
    table = visits_table()
    carried = np.arange(len(table)) % 9 == 8
    study = of_table(table.assign(DTYPE=np.where(carried, "LOCF", "")), tmp_path)
    assert study.spec.subset == {"DTYPE": ("",)}
    assert study.panel.seen.sum() == table.y[~carried].count()
