import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from fimlreport import InputError, Study
from tests.data.tables import OUTCOMES, TABLE, assert_is_the_study, notes, refusal, written

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
anndata.settings.allow_write_nullable_strings = True  # which pandas 3 makes of all text
SHEET = TABLE[["id", "arm", "age"]]
OBS = SHEET.set_index("id").rename_axis(None).astype({"arm": "category"})
VALUES = TABLE.set_index("id").rename_axis(None)[OUTCOMES]
IN_LAYER = [f"assay.{name}" for name in OUTCOMES]


def assay(values, obs=None):
    return anndata.AnnData(
        values.to_numpy(), OBS.loc[values.index, []] if obs is None else obs, pd.DataFrame(index=values.columns)
    )


def test_anndata_as_the_study_and_as_a_layer(tmp_path):
    data, path = assay(VALUES, OBS), tmp_path / "data.h5ad"
    assert_is_the_study(data)
    data.write_h5ad(path)
    assert_is_the_study(path)
    assert assert_is_the_study(SHEET, layers={"assay": path}, outcomes="assay").outcomes == tuple(IN_LAYER)


def test_an_anndata_layer_and_column_of_samples_can_be_chosen(tmp_path):
    data = assay(VALUES * 2, pd.DataFrame({"tube": TABLE.id.to_numpy()}, [f"run{i}" for i in range(30)]))
    data.layers["logged"] = scipy.sparse.csr_matrix(VALUES.to_numpy())
    data.write_h5ad(tmp_path / "data.h5ad")
    source = {"file": tmp_path / "data.h5ad", "values": "logged", "key_column": "tube"}
    assert_is_the_study(SHEET, layers={"assay": source}, outcomes="assay")
    assert "logged" in refusal(SHEET, layers={"assay": source | {"values": "counts"}}, outcomes="assay")


def test_mudata_modalities_are_layers_with_their_own_samples(tmp_path):
    modalities = {"rna": assay(VALUES[["y1"]], OBS), "protein": assay(VALUES[["y2", "y3"]].dropna(how="all")[::-1])}
    data, path = mudata.MuData(modalities), tmp_path / "data.h5mu"
    assert_is_the_study(data, outcomes=["rna", "protein"])
    data.write(path)
    assert_is_the_study(path, outcomes=["rna.y1", "protein.*"])
    assert_is_the_study(SHEET, layers={"rna": path, "p": {"file": path, "modality": "protein"}}, outcomes=["rna", "p"])
    logged = Study(data, outcomes="rna", transform={"rna": "log"})
    np.testing.assert_allclose(logged.panel.y[:, 0], np.log(TABLE.y1))


def protein_groups(folder):
    names = [*OUTCOMES, "REV__a", "CON__b", "CON__c", "site"]
    raw = (2**VALUES).fillna(0).T.reindex(names, fill_value=64.0)
    flags = {"Reverse": ["REV__a"], "Potential contaminant": ["CON__b", "CON__c"], "Only identified by site": ["site"]}
    table = pd.concat([(2 * raw).add_prefix("Intensity "), raw.add_prefix("LFQ intensity ")], axis=1)
    table = table.assign(**{flag: np.where(raw.index.isin(rows), "+", "") for flag, rows in flags.items()}, id=range(7))
    return written(folder, table.rename_axis("Protein IDs").to_csv(sep="\t"), "proteinGroups.txt")


def test_maxquant(tmp_path):
    path, keys = protein_groups(tmp_path), {"outcomes": "assay", "transform": {"assay": "log2"}}
    said = " ".join(note.message for note in assert_is_the_study(SHEET, layers={"assay": path}, **keys).notes)
    assert "1 decoy, 2 contaminants and 1 site-only" in said
    assert f"{VALUES.isna().sum().sum()} such cells" in said
    source = {"file": path, "prefix": "Intensity", "keep": "contaminants"}
    panel = Study(SHEET, id="id", layers={"assay": source}, **keys).panel
    assert panel.outcomes == (*IN_LAYER, "assay.CON__b", "assay.CON__c")
    np.testing.assert_allclose(panel.y[:, :3], VALUES + 1)


def diann_matrix(folder):
    runs = VALUES.T.rename(columns=lambda name: f"F:\\raw\\{name}.mzML.dia")
    about = pd.DataFrame({"Genes": ["A", "B", "C"], "N.Sequences": [3, 4, 5]}, OUTCOMES)
    return written(folder, about.join(runs).rename_axis("Protein.Group").to_csv(sep="\t"), "report.pg_matrix.tsv")


def test_diann(tmp_path):
    path = diann_matrix(tmp_path)
    assert not assert_is_the_study(SHEET, layers={"assay": path}, outcomes=IN_LAYER).notes
    assert_is_the_study(SHEET, layers={"assay": {"file": path, "key_column": "Genes"}}, outcomes="assay.[ABC]")


def olink_rows():
    long = VALUES.rename_axis("SampleID").reset_index().melt("SampleID", var_name="Assay", value_name="NPX")
    long = long.assign(OlinkID="OID0" + long.Assay.str[1], LOD=4.0 + long.Assay.str[1].astype(int), SampleType="SAMPLE")
    return pd.concat([long, *[long[:1].assign(SampleID="NC", SampleType="NEGATIVE_CONTROL")] * 2])


def test_olink_keeps_its_limits(tmp_path):
    path = written(tmp_path, olink_rows().to_csv(index=False, sep=";"), "npx.csv")
    assert_is_the_study(SHEET, layers={"assay": path}, outcomes="assay")
    study = Study(pd.DataFrame({"id": ["P0003", "absent", "P0001"]}), id="id", layers={"assay": path}, outcomes="assay")
    np.testing.assert_array_equal(study.panel.dataset.column("assay.y2", "outcomes").limits, [6, np.nan, 6])
    under = (VALUES.to_numpy() < [5, 6, 7]).sum()
    assert f"{under} values under" in notes(study)["olink"].message
    assert "2 control rows" in notes(study)["olink_flagged"].message


def test_olink_repeats(tmp_path):
    rows = olink_rows()
    path = written(tmp_path, pd.concat([rows.assign(NPX=rows.NPX + shift) for shift in (-1, 1)]).to_csv(), "npx.csv")
    assert "more than once" in refusal(SHEET, layers={"assay": path}, outcomes="assay")
    assert_is_the_study(SHEET, layers={"assay": {"file": path, "replicates": "mean"}}, outcomes="assay")
    written(tmp_path, rows.replace({"Assay": {"y3": "y2"}}).to_csv(), "npx.csv")
    panel = assert_is_the_study(SHEET, layers={"assay": path}, outcomes="assay")
    assert panel.outcomes == ("assay.y1", "assay.y2_OID02", "assay.y2_OID03")


def test_an_anndatas_features_may_be_named_in_var(tmp_path):
    data = assay(VALUES, OBS.rename_axis("id"))
    data.var["symbol"] = ["IL6", "TNF", "TNF"]
    data.write_h5ad(tmp_path / "data.h5ad")
    for given in (tmp_path / "data.h5ad", data):
        panel = assert_is_the_study(SHEET, layers={"a": {"file": given, "key_column": "symbol"}}, outcomes="a")
        assert panel.outcomes == ("a.IL6", "a.TNF_y2", "a.TNF_y3")


def test_a_mudatas_annotations_come_from_every_modality(tmp_path):
    def modality(names, rows, batch):
        return assay(VALUES[names].iloc[rows], OBS.iloc[rows].assign(batch=batch))

    data = mudata.MuData({"rna": modality(["y1"], slice(20), "a"), "protein": modality(["y2"], slice(10, 30), "b")})
    data.write(tmp_path / "data.h5mu")
    for given in (data, tmp_path / "data.h5mu"):
        dataset = Study(given, id="id", outcomes=["rna", "protein"], predictors=["arm", "age"]).panel.dataset
        assert list(dataset.column("arm", "predictors").cells) == list(TABLE.arm)
        np.testing.assert_array_equal(dataset.column("age", "predictors").numbers(), TABLE.age)
        assert "rna:batch" in refusal(given, outcomes="rna", predictors="batch")


@pytest.mark.parametrize(
    "layer",
    [VALUES[::-1], VALUES.T.rename_axis("gene"), TABLE[["id", *OUTCOMES]], assay(VALUES[::-1], OBS[::-1])],
    ids=["samples in rows", "samples in columns", "an id column", "AnnData"],
)
def test_a_layer_may_be_a_table_in_memory(layer, tmp_path):
    for data in (SHEET, written(tmp_path, SHEET.to_csv(index=False))):
        assert_is_the_study(data, layers={"assay": layer}, outcomes="assay")
    study = Study(SHEET, id="id", layers={"assay": layer}, outcomes="assay")
    np.testing.assert_array_equal(study.replace(predictors="arm").panel.y, VALUES)
    study.save(tmp_path / "study.yaml")
    with pytest.raises(InputError, match="table in memory"):
        Study.load(tmp_path / "study.yaml", SHEET)
    np.testing.assert_array_equal(Study.load(tmp_path / "study.yaml", SHEET, layers={"assay": layer}).panel.y, VALUES)


def test_a_report_of_layers_in_memory(tmp_path):
    study = Study(SHEET, id="id", layers={"assay": VALUES.T}, outcomes="assay.y1", methods=["complete_case"])
    study.report(tmp_path)
    assert pd.read_csv(tmp_path / "estimates.csv").estimate[0] == pytest.approx(VALUES.y1.mean())
