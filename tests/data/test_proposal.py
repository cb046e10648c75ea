import mudata
import numpy as np
import pandas as pd
import pytest

from fimlreport import InputError, Study
from fimlreport.data.proposal import write_proposal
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
