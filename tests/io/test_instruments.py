from typing import get_args

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fimlreport import Study
from fimlreport.data.loading import load
from fimlreport.data.proposal.study import propose
from fimlreport.io.formats import FORMATS
from fimlreport.spec import Spec
from fimlreport.spec.source import FormatName, Source
from tests.data.tables import OUTCOMES, assert_is_the_study, notes, refusal, written
from tests.io import exports
from tests.io.exports import GENES, IDS, LOGS, SHEET, columns, table, tsv

LOGGED = {"outcomes": "assay", "transform": {"assay": "log2"}}


def read(source, **keys):
    return load(Spec.parse({"data": source, "id": "id", "outcomes": "y1"} | keys))


def samples(source):
    return read(source).column("id", "id").labels()[1]


def limits(source):
    dataset = load(Spec.parse({"id": "id", "layers": {"assay": source}, "outcomes": "assay"}), SHEET)
    return np.column_stack([dataset.column(f"assay.{name}", "outcomes").limits for name in OUTCOMES])


def test_the_key_format_names_every_description():
    assert {"plain", *(kind.name for kind in FORMATS)} == set(get_args(FormatName))


@pytest.mark.parametrize("export", exports.INTENSITIES)
def test_each_export_gives_its_values_and_its_genes_and_nothing_else(export, tmp_path):
    path = export(tmp_path)
    keys = LOGGED | {"missing": {"assay": [1]}} if export is exports.adat else LOGGED
    panel = assert_is_the_study(SHEET, layers={"assay": path}, **keys)
    assert list(panel.dataset.labels.values()) == GENES
    codes = [note.code for note in panel.notes]
    assert "layer_strangers" not in codes
    assert [note.message.split(": ")[1][:2] for note in panel.notes if note.code.endswith("_flagged")] == ["1 "]
    alone = read(path)
    assert alone.size == len(IDS)
    assert set(alone.columns) == {"id", *OUTCOMES}


@pytest.mark.parametrize("export", [exports.olink_wide, exports.olink_workbook])
def test_olinks_wide_export(export, tmp_path):
    path = export(tmp_path)
    assert_is_the_study(SHEET, layers={"assay": path}, outcomes="assay")
    np.testing.assert_array_equal(limits(path), [[5, 6, 7]] * 30)
    assert samples(path) == samples({"file": path, "header_row": 4, "first_row": 8}) == tuple(IDS)


def test_olinks_wide_export_with_its_limits_on_top_or_under_stated_keys(tmp_path):
    rows = exports.olink_wide_rows()
    limit = rows.index[rows[0] == "LOD"]
    moved = pd.concat([rows[:6], rows.loc[limit], rows[6:].drop(limit)])
    path = written(tmp_path, moved.to_csv(index=False, header=False))
    np.testing.assert_array_equal(limits(path), [[5, 6, 7]] * 30)
    source = {"file": exports.olink_wide(tmp_path), "header_row": 4, "first_row": 8, "key_column": "Assay"}
    assert_is_the_study(SHEET, layers={"assay": source}, outcomes="assay")


def test_each_plate_of_each_olink_panel_has_its_own_limit(tmp_path):
    foot = [("Max LOD", 9, 9, 9), ("Plate LOD", 1, 2, 3, 0, "A0", "B0"), ("Plate LOD", 4, 5, 6, 0, "A1", "B1")]
    path = written(tmp_path, exports.olink_wide_rows(foot).to_csv(index=False, header=False))
    at = np.arange(30)
    np.testing.assert_array_equal(limits(path), np.column_stack([1 + at % 2 * 3, 2 + at % 2 * 3, 3 + at // 15 * 3]))


def test_olinks_foot_rows_are_no_participants_in_a_table_that_was_tidied(tmp_path):
    text = LOGS.to_csv(index_label="id") + ",,,\nLOD,1,1,1\nMissing Data freq.,0.1,0.1,0.1\n"
    assert samples(written(tmp_path, text)) == tuple(IDS)


@pytest.mark.parametrize(
    ("value", "others", "limit"),
    [
        *(("NPX", {}, name) for name in ("LOD", "LODNPX", "Plate LOD", "Plate_LOD", "Max_LOD", "NCLOD")),
        ("NPX", {"LOD": np.nan, "MaxLOD": 0}, "PlateLOD"),
        ("PCNormalizedNPX", {"NPX": 0, "LOD": 0}, "PCNormalizedLOD"),
        ("Quantified_value", {"NPX": 0, "LOD": 0}, "LODQuant"),
        ("Quantified_value", {}, "Plate LOD"),
        ("PCNormalizedNPX", {"NPX": 0, "LOD": 0}, None),
        ("Quantified_value", {"NPX": 0, "LOD": 0}, None),
    ],
)
def test_an_olink_limit_is_on_the_scale_of_its_values(value, others, limit, tmp_path):
    rows = LOGS.reset_index(names="SampleID").melt("SampleID", var_name="Assay", value_name=value)
    path = written(tmp_path, rows.assign(**others, **{limit or "Index": 5.5}).to_csv(index=False))
    source = {"file": path, "values": value}
    if limit:
        assert (limits(source) == 5.5).all()
    else:
        keys = {"layers": {"assay": source}, "outcomes": "assay", "detection_limit": {"assay": "file"}}
        assert "states none" in refusal(SHEET, **keys)


@pytest.mark.parametrize(
    ("prefix", "others"),
    [
        ("iBAQ", ["iBAQ peptides", "iBAQ"]),
        ("Ratio H/L", ["Ratio H/L count {}", "Ratio H/L normalized {}", "Ratio H/L variability [%] {}"]),
        (
            "Ratio H/L",
            ["Ratio H/L iso-count {}", "Ratio H/L iso-count", "Ratio H/L normalized {}", "Ratio H/L normalized"],
        ),
        ("Intensity", ["Intensity L {}", "Intensity H {}", "Intensity L", "Intensity H"]),
        ("Reporter intensity corrected 1", ["Reporter intensity corrected 1", "Reporter intensity count 1 {}"]),
    ],
)
def test_counts_and_totals_are_no_samples(prefix, others, tmp_path):
    parts = [columns(name) if "{}" in name else {name: [7] * 4} for name in others]
    frame = table({"Protein IDs": [*OUTCOMES, "P1"]}, *parts, columns(f"{prefix} {{}}"))
    assert samples({"file": tsv(tmp_path, frame, "proteinGroups.txt"), "prefix": prefix}) == tuple(IDS)


def test_totals_of_reporter_channels_and_of_a_plain_matrix_are_no_samples(tmp_path):
    headings = [f"Reporter intensity corrected {channel}{plex}" for plex in ("", " A", " B") for channel in (1, 2)]
    frame = table({"Protein IDs": OUTCOMES}, dict.fromkeys(headings, (1, 2, 3)))
    assert samples(tsv(tmp_path, frame, "proteinGroups.txt")) == ("1 A", "2 A", "1 B", "2 B")
    path = written(tmp_path, LOGS.T.assign(Length=900, Total=LOGS.sum(), Total_1=5).to_csv())
    assert samples(path) == (*IDS, "Total_1")
    assert len(samples({"file": path, "format": "plain"})) == len(IDS) + 3


@given(st.permutations(["Sequence coverage {} [%]", "Peptides in {}", "Area {}"]), st.sampled_from("\t,;"))
def test_spaces_in_headings_never_win_as_the_separator(tmp_path_factory, headings, separator):
    frame = table({"name": [*OUTCOMES, "CON__1"]}, *(columns(heading) for heading in headings))
    path = written(tmp_path_factory.mktemp("spaces"), frame.to_csv(sep=separator, index=False))
    assert_is_the_study(SHEET, layers={"assay": {"file": path, "prefix": "Area"}}, **LOGGED)


def test_a_suffix_is_found_or_asked_for(tmp_path):
    names = {"name": [*OUTCOMES, "rev_1"]}
    assert_is_the_study(SHEET, layers={"assay": tsv(tmp_path, table(names, columns("{}_area")), "a.tsv")}, **LOGGED)
    path = tsv(tmp_path, table(names, columns("{} Area"), columns("{} Unique Area", scale=2)), "a.tsv")
    assert "'… Area' and '… Unique Area'" in refusal(SHEET, layers={"assay": path}, **LOGGED)
    assert not assert_is_the_study(SHEET, layers={"assay": {"file": path, "suffix": "Area"}}, **LOGGED).notes[1:]


@pytest.mark.parametrize("name", ["F{}", "F{}: Sample, {}", "Abundances (Normalized): F{}: Sample, {}"])
def test_a_sheet_may_name_discoverers_samples_in_several_ways(name, tmp_path):
    sheet = SHEET.assign(file=[name.format(*pair) for pair in enumerate(IDS, 1)])
    assert_is_the_study(sheet, sample="file", layers={"assay": exports.discoverer(tmp_path)}, **LOGGED)


def test_precursors_are_not_taken_for_protein_groups(tmp_path):
    source = {"file": exports.diann_report(tmp_path), "values": "Precursor.Normalised"}
    assert "differs from an earlier row" in refusal(SHEET, layers={"assay": source}, **LOGGED)
    kept = read({"file": source["file"], "keep": "low_confidence"}).matrix(OUTCOMES)
    np.testing.assert_allclose(kept, (2**LOGS).fillna(99))


@pytest.mark.parametrize(
    ("export", "column"),
    [(exports.spectronaut_long, "R.Condition"), (exports.perseus, "Group"), (exports.adat, "SampleGroup")],
)
def test_an_export_that_names_its_groups_needs_no_sheet(export, column, tmp_path):
    study = Study(export(tmp_path), outcomes="*", predictors=column, as_is=OUTCOMES)
    assert study.panel.outcomes == tuple(OUTCOMES)
    np.testing.assert_array_equal(study.panel.variables[column].values[:, 0], SHEET.arm == "drug")


def test_one_workbook_may_hold_the_sheet_and_the_export(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        exports.maxquant_table().to_excel(book, sheet_name="Groups", index=False)
        SHEET.to_excel(book, sheet_name="People", index=False)
    assert_is_the_study(tmp_path / "book.xlsx", layers={"assay": tmp_path / "book.xlsx"}, **LOGGED)


@pytest.mark.parametrize("export", [exports.fragpipe_tmt, exports.featurecounts, exports.perseus, exports.fragpipe])
def test_columns_in_another_order_under_headings_in_lower_case(export, tmp_path):
    frame = pd.read_csv(export(tmp_path), sep="\t", skiprows=int(export is exports.featurecounts))
    frame = frame.iloc[:, ::-1].rename(columns=lambda title: title.replace("MaxLFQ", "Max LFQ").lower())
    assert_is_the_study(SHEET, layers={"assay": tsv(tmp_path, frame, "again.tsv")}, **LOGGED)


def test_somascans_controls_and_warnings_are_counted(tmp_path):
    said = notes(Study(exports.adat(tmp_path), outcomes="y1"))
    assert "2 control samples" in said["control_samples"].message
    assert "1 sample with a QC warning" in said["somascan"].message


def test_names_that_repeat_are_told_apart_by_their_ids(tmp_path):
    frame = exports.maxquant_table().assign(**{"Gene names": ["TP53", "TP53", "", ""]})
    source = {"file": tsv(tmp_path, frame, "proteinGroups.txt"), "key_column": "Gene names"}
    panel = assert_is_the_study(SHEET, layers={"assay": source}, **LOGGED)
    assert panel.outcomes == ("assay.TP53_y1", "assay.TP53_y2", "assay.y3")


@pytest.mark.parametrize(
    "name",
    [
        *("CON__P1", "contam_sp|P1|X", "Cont_P1", "cRAP-P1", "sp|cRAP001|X", "REV__P1"),
        *("cRAP.P00761", "CON_A2I7N0", "cont_P00761", "CONTAMINANT_P1", "REV_P12345", "Reverse_sp|P1|X", "decoy_P1"),
    ],
)
def test_contaminants_and_decoys_that_only_their_names_mark(name, tmp_path):
    values = LOGS.assign(**{name: 1.5, "REV1": 2.5, "CONT": 3.5})
    for frame in (values, values.T):
        path = written(tmp_path, frame.to_csv())
        for keep, extra in (([], []), (["contaminants", "decoys"], [name])):
            keys = {"id": "id", "layers": {"a": {"file": path, "keep": keep}}, "outcomes": "a"}
            found = load(Spec.parse(keys), pd.DataFrame({"id": IDS})).matching(["a"], "outcomes")
            assert found == tuple(f"a.{each}" for each in (*OUTCOMES, *extra, "REV1", "CONT"))


def test_a_contaminant_is_known_by_its_accession_when_rows_go_by_their_genes(tmp_path):
    frame = table({"Gene": [*OUTCOMES, "ALB"], "Protein": ["P1", "P2", "P3", "contam_sp|P02769|X"]}, columns("{}"))
    assert_is_the_study(SHEET, layers={"assay": tsv(tmp_path, frame, "genes.tsv")}, **LOGGED)


def test_an_anndatas_contaminants_are_set_aside_by_name_and_by_mark():
    var = pd.DataFrame({"Reverse": [False] * 4 + [True]}, [*OUTCOMES, "CON__P1", "P2"]).rename_axis("protein")
    data = anndata.AnnData(LOGS.assign(a=1.0, b=2.0).to_numpy(), SHEET.set_index("id"), var)
    panel = assert_is_the_study(SHEET, layers={"assay": data}, outcomes="assay")
    assert any("1 decoy and 1 contaminant" in note.message for note in panel.notes)
    assert set(OUTCOMES) == set(Study(data, outcomes=OUTCOMES).panel.dataset.columns) - {"id", "arm", "age"}


def test_diann_marks_its_decoys_with_a_one(tmp_path):
    rows = exports.diann_rows().assign(Decoy=0)
    decoys = rows.assign(Decoy=1, **{"Protein.Group": "P9", "PG.MaxLFQ": 7.0})
    pd.concat([rows, decoys]).to_parquet(tmp_path / "report.parquet", index=False)
    assert_is_the_study(SHEET, layers={"assay": tmp_path / "report.parquet"}, **LOGGED)


@pytest.mark.parametrize(
    ("export", "column"), [(exports.diann_parquet, "Genes"), (exports.spectronaut_long, "PG.Genes")]
)
def test_key_column_may_name_a_long_reports_features(export, column, tmp_path):
    layers = {"assay": {"file": export(tmp_path), "key_column": column}}
    assert assert_is_the_study(SHEET, layers=layers, **LOGGED).outcomes == tuple(f"assay.{gene}" for gene in GENES)


def test_discoverers_ratios_are_no_samples_under_a_stated_prefix(tmp_path):
    found = samples({"file": exports.discoverer(tmp_path), "prefix": "Abundance"})
    assert found == tuple(f"F{at}" for at in range(1, 31))


def test_spectronaut_calls_its_text_a_workbook(tmp_path):
    path = exports.spectronaut_pivot(tmp_path).rename(tmp_path / "Report.xls")
    assert_is_the_study(SHEET, layers={"assay": path}, **LOGGED)


@pytest.mark.parametrize("export", [exports.perseus_copied, exports.featurecounts, exports.spectronaut_long])
def test_other_exports_after_r_has_respelt_their_headings(export, tmp_path):
    frame = pd.read_csv(export(tmp_path), sep="\t", skiprows=int(export is exports.featurecounts))
    path = written(tmp_path, frame.set_axis(frame.columns.str.replace(r"\W", ".", regex=True), axis=1).to_csv())
    assert_is_the_study(SHEET, layers={"assay": path}, **LOGGED)


def test_a_row_that_was_added_under_olinks_limits_is_no_participant(tmp_path):
    rows = exports.olink_wide_rows()
    rows.loc[len(rows), :3] = ["Detected in", 28, 29, 30]
    path = written(tmp_path, rows.to_csv(index=False, header=False))
    assert samples(path) == tuple(IDS)
    np.testing.assert_array_equal(limits(path), [[5, 6, 7]] * 30)


def test_plasma_and_serum_are_not_olinks_controls(tmp_path):
    rows = LOGS.assign(Sample_Type=["SAMPLE", "Plasma", "Serum"] * 10).reset_index(names="SampleID")
    rows.loc[len(rows)] = ["NC1", 1, 1, 1, "NEGATIVE_CONTROL"]
    rows = rows.melt(["SampleID", "Sample_Type"], var_name="Assay", value_name="NPX")
    assert samples(written(tmp_path, rows.to_csv(index=False))) == tuple(IDS)


@pytest.mark.parametrize("heading", ["Total intensity", "Summed Abundance", "rowMeans", "Avg", "MS/MS count"])
def test_other_spellings_of_a_total_are_no_samples(heading, tmp_path):
    assert samples(written(tmp_path, LOGS.T.assign(**{heading: 9.5}).to_csv())) == tuple(IDS)


@pytest.mark.parametrize(
    ("about", "headings"),
    [
        (
            {"Protein": [*OUTCOMES, "P1"], "Protein Probability": 1.0, "Is Contaminant": [False] * 3 + [True]}
            | dict.fromkeys(["Length", "Total Spectral Count", "Unique Intensity", "Razor Intensity"], 7),
            ["{}"],
        ),
        (
            {
                "Peptide Sequence": [*OUTCOMES, "K"],
                "Start": 1,
                "Protein": ["P1"] * 3 + ["contam_P2"],
                "Entry Name": "X",
            },
            ["{} Spectral Count", "{} Intensity"],
        ),
        (
            {"Sequence": [*OUTCOMES, "K"], "A Count": 1, "Leading razor protein": ["P1"] * 3 + ["CON__P2"]},
            ["Experiment {}", "Intensity {}"],
        ),
        ({"PG.Genes": [*OUTCOMES, "Cont_ALB"], "PG.MolecularWeight": 9.5}, ["[1] {}.raw.PG.Quantity"]),
        ({"Protein IDs": [*OUTCOMES, "CON__P1"], "Unique sequence coverage [%]": 5, "Intensity": 9, "id": 1}, ["{}"]),
    ],
)
def test_the_same_programs_other_tables_give_their_samples_alone(about, headings, tmp_path):
    path = tsv(tmp_path, table(about, *map(columns, headings)), "export.tsv")
    assert samples(path) == tuple(IDS)
    assert_is_the_study(SHEET, layers={"assay": path}, **LOGGED)


def test_spectronauts_peptides_are_not_proposed_as_participants(tmp_path):
    about = {"PG.ProteinGroups": "P1", "PEP.StrippedSequence": ["AAK", "CCK", "DDR", "EER"]}
    path = tsv(tmp_path, table(about, columns("{}.raw.PEP.Quantity")), "export.tsv")
    assert len(propose(Source(file=path)).samples) == len(IDS)
