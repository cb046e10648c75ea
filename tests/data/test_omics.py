import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from fimlreport import Study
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
    assert f"2 rows of controls set aside and {under} values under" in notes(study)["olink"].message


def test_olink_repeats(tmp_path):
    rows = olink_rows()
    path = written(tmp_path, pd.concat([rows.assign(NPX=rows.NPX + shift) for shift in (-1, 1)]).to_csv(), "npx.csv")
    assert "more than once" in refusal(SHEET, layers={"assay": path}, outcomes="assay")
    assert_is_the_study(SHEET, layers={"assay": {"file": path, "replicates": "mean"}}, outcomes="assay")
    written(tmp_path, rows.replace({"Assay": {"y3": "y2"}}).to_csv(), "npx.csv")
    panel = assert_is_the_study(SHEET, layers={"assay": path}, outcomes="assay")
    assert panel.outcomes == ("assay.y1", "assay.y2_OID02", "assay.y2_OID03")
