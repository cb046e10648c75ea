import struct
import zipfile

import anndata
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from fimlreport import Study
from tests.data.tables import KEYS, OUTCOMES, TABLE, assert_is_the_study, notes, refusal

CODED = TABLE.assign(arm=np.where(TABLE.arm == "drug", 1, 2))
LABELS = {"arm": {1: "drug", 2: "control"}}


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
    return path


def test_the_sheet_with_the_studys_columns_is_found(tmp_path):
    path = workbook(tmp_path / "book.xlsx", About=pd.DataFrame({"Notes": ["none"]}), Values=TABLE)
    assert assert_is_the_study(path).dataset.tables[0].readings == ("sheet 'Values'", "header in row 3")


def test_a_sheet_is_chosen_by_name_or_number(tmp_path):
    path = workbook(tmp_path / "book.xlsx", Raw=TABLE.assign(y1=TABLE.y1 + 1), Clean=TABLE)
    assert notes(Study(path, **KEYS))["several_sheets"].level == "warning"
    assert_is_the_study({"file": path, "sheet": "Clean"})
    assert_is_the_study({"file": path, "sheet": 2})
    assert "Did you mean 'Clean'" in refusal({"file": path, "sheet": "Claen"})


def test_workbook_cells_of_mixed_kinds(tmp_path):
    cells = TABLE.astype(object)
    cells.loc[0, "y1"], cells.loc[cells.y2.isna(), "y2"] = str(TABLE.y1[0]), "#N/A"
    assert_is_the_study(workbook(tmp_path / "book.xlsx", Data=cells))
    cells.loc[1, "y1"] = "#DIV/0!"
    assert "row 5, column 'y1': '#DIV/0!'" in refusal(workbook(tmp_path / "book.xlsx", Data=cells))


def test_one_far_cell_is_refused_before_memory_is_taken(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "id", 1
    book.save(tmp_path / "far.xlsx")
    assert "cells in a sheet" in refusal(tmp_path / "far.xlsx")


def test_spss_labels_are_levels_in_code_order_and_declared_codes_are_missing(tmp_path):
    path, labels = tmp_path / "data.sav", LABELS | {"y2": {-99: "no sample"}}
    ranges = {name: [-99] for name in OUTCOMES}
    pyreadstat.write_sav(CODED.fillna(-99), path, variable_value_labels=labels, missing_ranges=ranges)
    assert assert_is_the_study(path).variables["arm"].levels == ("drug", "control")
    assert Study({"file": path, "value_labels": False}, **KEYS).panel.variables["arm"].levels is None


def test_stata_codes_labelled_as_missing(tmp_path):
    labels = LABELS | {name: {-9: "Not done"} for name in OUTCOMES}
    pyreadstat.write_dta(CODED.fillna(-9), tmp_path / "data.dta", variable_value_labels=labels)
    assert_is_the_study(tmp_path / "data.dta")


def test_a_labelled_scale_stays_numeric_as_an_outcome(tmp_path):
    table, labels = pd.DataFrame({"pain": [1, 2, 3, 2]}), {"pain": {1: "mild", 2: "moderate", 3: "severe"}}
    pyreadstat.write_sav(table, tmp_path / "data.sav", variable_value_labels=labels)
    assert Study(tmp_path / "data.sav", outcomes="pain").panel.y[:, 0].tolist() == [1, 2, 3, 2]


def test_sas_transport(tmp_path):
    pyreadstat.write_xport(TABLE.rename(columns=str.upper), tmp_path / "data.xpt", file_format_version=5)
    assert_is_the_study(tmp_path / "data.xpt")


def sas_catalog(name, labels):
    """No library writes a catalog, so this lays out the few bytes that ReadStat's reader looks at."""
    entries = b"".join(struct.pack("<2xH6xI8x", 24, at) + struct.pack(">d", -code) for at, code in enumerate(labels))
    texts = b"".join(struct.pack("<8xH", len(text)) + text.encode() + b"\0" for text in labels.values())
    block = struct.pack("<8x8s22xII60x", name.encode().ljust(8), len(labels), len(labels)) + entries + texts
    content = bytearray(1024 + 4 * 4096)
    for place, part in {
        12: bytes.fromhex("c2ea8163b31411cfbd92080009c7318c181f1011"),  # the magic number
        37: b"\1",  # little-endian
        70: bytes([20]),  # UTF-8
        196: struct.pack("<III", 1024, 4096, 4),  # the header's size, a page's size, and the pages
        216: b"9.0401M0",
        1024 + 4096 + 856: struct.pack("<4sIH40xc", b"XLSR", 4, 16, b"O"),  # the index: page 4, from byte 16
        1024 + 3 * 4096 + 16: struct.pack("<6xH8x", len(block)) + block,
    }.items():
        content[place : place + len(part)] = part
    return bytes(content)


@pytest.mark.parametrize("form", ["ARMF", "ARMF8.", "armf."])
def test_sas_formats_take_their_labels_from_the_catalog(form, tmp_path):
    pyreadstat.write_xport(CODED, tmp_path / "data.xpt", variable_format={"arm": form})
    (tmp_path / "formats.sas7bcat").write_bytes(sas_catalog("ARMF", LABELS["arm"]))
    assert assert_is_the_study(tmp_path / "data.xpt").variables["arm"].levels == ("drug", "control")


@pytest.mark.parametrize("name", ["data.sas7bcat", "FORMATS.SAS7BCAT", "trial_formats.sas7bcat"])
def test_a_catalog_by_another_name_is_found(name, tmp_path):
    pyreadstat.write_xport(CODED, tmp_path / "data.xpt", variable_format={"arm": "ARMF"})
    (tmp_path / name).write_bytes(sas_catalog("ARMF", LABELS["arm"]))
    assert_is_the_study(tmp_path / "data.xpt")


def test_merged_cells_that_were_saved_as_text_are_refused(tmp_path):
    table = TABLE.assign(arm=pd.Series(np.repeat(["drug", "control"], 15)).where(np.arange(30) % 5 == 0))
    table.to_csv(tmp_path / "data.csv", index=False)
    assert "column 'arm': only the first of every 5 rows" in refusal(tmp_path / "data.csv")


def merged(path, table, *ranges):
    table.to_excel(path, index=False)
    book = openpyxl.load_workbook(path)
    for cells in ranges:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_a_merged_cell_gives_its_value_to_each_row_unless_it_is_a_measurement(tmp_path):
    table = TABLE.assign(arm=np.repeat(["drug", "control"], 15), y1=np.arange(30.0))
    footnoted = pd.concat([table, pd.DataFrame({"id": ["Values are on a log scale"]})])
    panel = Study(merged(tmp_path / "book.xlsx", footnoted, "B2:B16", "B17:B31", "A32:F32"), **KEYS).panel
    assert panel.variables["arm"].values[:, 0].tolist() == [1] * 15 + [0] * 15
    assert "row 3, column 'y1': one measurement" in refusal(merged(tmp_path / "book.xlsx", table, "D3:D5"))


def test_merged_cells_in_an_opendocument_sheet(tmp_path):
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string"{more}><text:p>{text}</text:p></table:table-cell>'

    arms = [cell(arm, ' table:number-rows-spanned="3"') for arm in "ab"]
    arms = [each for arm in arms for each in (arm, *["<table:covered-table-cell/>"] * 2)]
    rows = [cell("y") + cell("arm"), *(cell(y * y) + arm for y, arm in enumerate(arms))]
    spaces = " ".join(f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"' for x in ("office", "table", "text"))
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<table:table table:name="Data">{body}</table:table>'
        book.writestr("content.xml", f"<office:document-content {spaces}>{sheet}</office:document-content>")
    panel = Study(tmp_path / "book.ods", outcomes="y", predictors="arm").panel
    assert panel.variables["arm"].values[:, 0].tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("error", ["#REF!", "#VALUE!", "#NAME?", "#BEZUG!", "#ССЫЛКА!", "#N/D", "Err:502"])
@pytest.mark.parametrize("column", ["id", "arm"])
def test_a_spreadsheets_error_is_no_level_and_no_id(error, column, tmp_path):
    table = TABLE.copy()
    table.loc[3, column] = error
    table.to_csv(tmp_path / "data.csv", index=False)
    for data in (tmp_path / "data.csv", merged(tmp_path / "book.xlsx", table)):
        assert f"row 5, column '{column}': '{error}' is a spreadsheet's error" in refusal(data)
    if column == "arm":
        assert Study(table, **KEYS, missing=[error]).panel.variables["arm"].levels == ("control", "drug")


@pytest.mark.parametrize(("key", "limit", "side"), [("detection_limit", 0.3, 1), ("upper_limit", 0.7, -1)])
def test_values_at_a_limit_are_censored_in_single_precision(key, limit, side, tmp_path):
    values = np.float32([limit] * 4 + [0.4, 0.5, 0.6, 0.45, limit + side * 1e-6])
    frame = pd.DataFrame({"y": values})
    frame.to_stata(tmp_path / "data.dta", write_index=False)
    container = anndata.AnnData(frame.rename(index=str))
    for data in (frame, frame.astype(float), tmp_path / "data.dta", container):
        assert Study(data, outcomes="y", **{key: {"y": limit}}).panel.under[:, 0].tolist() == [side] * 4 + [0] * 5


def test_levels_and_codes_in_single_precision_are_as_they_were_typed(tmp_path):
    frame = pd.DataFrame({"dose": [0.1, 0.3] * 4, "y": [1, 2, 4, 3, 5, 7, 6, -99.9]}, dtype="float32")
    frame.to_stata(tmp_path / "data.dta", write_index=False)
    keys = {"outcomes": "y", "predictors": "dose", "categorical": {"dose": []}, "missing": [-99.9]}
    panel = Study(tmp_path / "data.dta", **keys).panel
    assert panel.variables["dose"].levels == ("0.1", "0.3")
    assert np.nanmin(panel.y) == 1


@pytest.mark.parametrize(
    "frame",
    [
        TABLE.convert_dtypes(),
        TABLE.convert_dtypes(dtype_backend="pyarrow"),
        TABLE.astype({"arm": "category", "id": "category"}),
        TABLE.astype(object).where(TABLE.notna(), None),
        TABLE.set_index("id"),
        TABLE.set_index(["id", "arm"]),
        TABLE.set_index("id").rename_axis(None),
    ],
    ids=["nullable", "arrow", "categorical", "objects", "index", "two indexes", "unnamed index"],
)
def test_pandas_frames_in_memory_and_as_parquet(frame, tmp_path):
    assert_is_the_study(frame)
    frame.to_parquet(tmp_path / "data.parquet")
    assert_is_the_study(tmp_path / "data.parquet")


def test_a_polars_enum_sets_the_reference_and_a_categorical_does_not(tmp_path):
    frame = pl.from_pandas(TABLE)
    ordered = frame.with_columns(pl.col("arm").cast(pl.Enum(["drug", "control"])))
    assert assert_is_the_study(ordered).variables["arm"].levels == ("drug", "control")
    drug_first = frame.reverse().with_columns(pl.col("arm").cast(pl.Categorical))
    drug_first.write_parquet(tmp_path / "data.parquet")
    for data in (drug_first, tmp_path / "data.parquet"):
        assert Study(data, **KEYS).panel.variables["arm"].levels == ("control", "drug")


def test_a_misspelt_id_is_not_replaced_by_the_index():
    assert "Did you mean 'id'" in refusal(TABLE.set_axis(TABLE.id.rename(None)), id="idd")
