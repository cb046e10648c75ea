"""One simulated study as each instrument's software writes it. Each has a contaminant or a control besides."""

import numpy as np
import pandas as pd

from tests.data.tables import OUTCOMES, TABLE, written

SHEET = TABLE[["id", "arm", "age"]]
LOGS = TABLE.set_index("id").rename_axis(None)[OUTCOMES]
GENES = ["TP53", "EGFR", "MYC"]
IDS = list(LOGS.index)


def columns(heading, gap=np.nan, scale=1.0):
    """The intensities, with a fourth row for what is to be set aside."""
    raw = (scale * 2**LOGS).assign(other=64.0).T.reset_index(drop=True)
    return raw.astype(object).where(raw.notna(), gap).rename(columns=heading.format)


def long_rows(gap=np.nan):
    return columns("{}", gap).assign(name=[*OUTCOMES, "Cont_P00761"], gene=[*GENES, "TRYP"]).melt(["name", "gene"])


def table(*parts):
    return pd.concat(map(pd.DataFrame, parts), axis=1)


def tsv(folder, frame, name, above=""):
    return written(folder, above + frame.to_csv(sep="\t", index=False, lineterminator="\n"), name)


def maxquant_table():
    return table(
        {"Protein IDs": [*OUTCOMES, "P00761"], "Gene names": [*GENES, ""], "Intensity": 9, "iBAQ peptides": 12},
        columns("Sequence coverage {} [%]", 0, 0.01),
        columns("Intensity {}", 0, 2),
        columns("iBAQ {}", 0),
        columns("LFQ intensity {}", 0),
        {"Reverse": "", "Potential contaminant": ["", "", "", "+"], "id": range(4)},
    )


def maxquant(folder):
    return tsv(folder, maxquant_table(), "proteinGroups.txt")


def maxquant_saved_by_r(folder):
    frame = maxquant_table()
    return written(folder, frame.set_axis(frame.columns.str.replace(r"\W", ".", regex=True), axis=1).to_csv(), "p.csv")


def fragpipe(folder):
    about = {
        "Protein": [*(f"sp|{name}|X_HUMAN" for name in OUTCOMES), "contam_sp|P00761|TRYP_PIG"],
        "Protein ID": [*OUTCOMES, "P00761"],
        "Gene": [*GENES, ""],
        "Organism": "Homo sapiens",
        "Protein Probability": 1.0,
        "Combined Spectral Count": 7,
    }
    kinds = {"Spectral Count": 0.1, "Intensity": 2, "MaxLFQ Intensity": 1, "MaxLFQ Unique Intensity": 3}
    frame = table(about, *(columns(f"{{}} {kind}", 0, scale) for kind, scale in kinds.items()))
    return tsv(folder, frame, "combined_protein.tsv")


def fragpipe_tmt(folder):
    about = {"Index": [*OUTCOMES, "contam_P00761"], "NumberPSM": 9, "Gene": [*GENES, ""], "MaxPepProb": 1.0}
    frame = table(about | {"ReferenceIntensity": 20.0}, columns("{}", "NA"), {"RefInt_pool": [20.0] * 4})
    return tsv(folder, frame, "abundance_protein_MD.tsv")


def diann_rows():
    """Two precursors for each value. Where the study has a gap, there is a value that fails one filter."""
    rows = long_rows()
    gap = rows.value.isna()
    rows = pd.DataFrame(
        {
            "File.Name": "D:\\runs\\" + rows.variable + ".raw",
            "Run": rows.variable,
            "Protein.Group": rows.name,
            "Genes": rows.gene,
            "PG.Quantity": 5.0,
            "PG.MaxLFQ": rows.value.astype(float).fillna(99),
            "Q.Value": np.where(gap & (rows.index % 3 == 0), 0.02, 0.001),
            "Global.PG.Q.Value": np.where(gap & (rows.index % 3 == 1), 0.02, 0.001),
            "PG.Q.Value": np.where(gap & (rows.index % 3 == 2), 0.06, 0.04),
        }
    )
    return pd.concat([rows.assign(**{"Precursor.Id": f"PEPTIDE{z}", "Precursor.Normalised": z}) for z in (2, 3)])


def diann_report(folder):
    return tsv(folder, diann_rows(), "report.tsv")


def diann_parquet(folder):
    diann_rows().drop(columns="File.Name").to_parquet(folder / "report.parquet", index=False)
    return folder / "report.parquet"


def spectronaut_long(folder):
    names = {"variable": "R.FileName", "name": "PG.ProteinGroups", "gene": "PG.Genes", "value": "PG.Quantity"}
    rows = long_rows("NaN").rename(columns=names)
    rows.insert(0, "R.Condition", rows["R.FileName"].map(SHEET.set_index("id").arm))
    return tsv(folder, pd.concat([rows.assign(**{"EG.PrecursorId": f"_PEP_.{z}"}) for z in (2, 3)]), "Report.tsv")


def spectronaut_pivot(folder):
    def numbered(frame):
        return frame.set_axis([f"[{at}] {title}" for at, title in enumerate(frame, 1)], axis=1)

    frame = table(
        {"PG.ProteinGroups": [*OUTCOMES, "CON__P00761"], "PG.Genes": [*GENES, ""], "PG.Qvalue": 0.0},
        numbered(columns("{}.raw.PG.NrOfPrecursorsIdentified", 0, 0.1)),
        numbered(columns("{}.raw.PG.Quantity", "Filtered")),
    )
    return tsv(folder, frame, "Report.tsv")


def discoverer(folder):
    def filed(frame, start):
        return frame.set_axis([f"{start}: F{at}: Sample, {name}" for at, name in enumerate(frame, 1)], axis=1)

    about = {
        "Checked": False,
        "Master": ["IsMasterProtein"] * 3 + ["IsMasterProteinCandidate"],
        "Accession": [*OUTCOMES, "P1"],
        "Description": [f"A protein OS=Homo sapiens GN={gene} PE=1" for gene in (*GENES, "X")],
        "# Peptides": 4,
        "Abundance Ratio: (drug) / (control)": 1.5,
    }
    frame = table(about, filed(columns("{}", scale=2), "Abundance"), filed(columns("{}"), "Abundances (Normalized)"))
    return tsv(folder, frame, "Proteins.txt")


def _perseus_table():
    about = {"Reverse": ["", "", "", "+"], "Score": 30.5, "Protein IDs": [*OUTCOMES, "P1"], "Gene names": [*GENES, ""]}
    return table(columns("LFQ intensity {}", "NaN"), about)


def perseus(folder):
    header, body = _perseus_table().to_csv(sep="\t", index=False, lineterminator="\n").split("\n", 1)
    rows = ["#!{Type}" + "\t".join("E" * len(IDS) + "CNTT"), "#!{C:Group}" + "\t".join([*SHEET.arm, "", "", "", ""])]
    return written(folder, "\n".join([header, *rows, body]), "matrix.txt")


def perseus_copied(folder):
    letters = {"Reverse": "C", "Score": "N", "Protein IDs": "T", "Gene names": "T"}
    return tsv(folder, _perseus_table().rename(columns={name: f"{c}: {name}" for name, c in letters.items()}), "m.txt")


def featurecounts(folder):
    about = {"Geneid": [*OUTCOMES, "__no_feature"], "Chr": "1;1", "Start": "5;90", "End": "20;99", "Strand": "+;+"}
    frame = table(about | {"Length": 26, "gene_name": [*GENES, ""]}, columns("bam/{}.sorted.bam"))
    command = " ".join(f'"bam/{name}.sorted.bam"' for name in IDS)
    return tsv(folder, frame, "counts.txt", f'# Program:featureCounts v2.0.6; Command:"featureCounts" {command}\n')


def adat(folder):
    """SomaScan has no gaps, so they are written as 1."""
    reagents = {"SeqId": [*OUTCOMES, "2171-12"], "Target": "x", "EntrezGeneSymbol": [*GENES, "NONE"]}
    reagents = pd.DataFrame(reagents | {"Type": ["Protein"] * 3 + ["Hybridization Control Elution"]})
    samples = pd.DataFrame({"PlateId": "P1", "SampleId": IDS, "SampleType": "Sample", "SampleGroup": SHEET.arm})
    samples["RowCheck"] = ["FLAG"] + ["PASS"] * (len(IDS) - 1)
    lines = [["^HEADER"], ["!Version", "1.2"]]
    for part, frame in (("COL", reagents), ("ROW", samples)):
        lines += [[f"^{part}_DATA"], ["!Name", *frame], ["!Type", *["String"] * frame.shape[1]]]
    lines += [["^TABLE_BEGIN"], *([""] * 5 + [name, *cells] for name, cells in reagents.items()), [*samples, *[""] * 5]]
    lines += [
        [*about, "", *map(str, row)] for about, row in zip(samples.values, columns("{}", 1).T.values, strict=True)
    ]
    lines += [["P1", "170261", kind, "", "PASS", "", *"5555"] for kind in ("Calibrator", "Buffer")]
    return written(folder, "".join("\t".join(line) + "\n" for line in lines), "study.adat")


def olink_wide_rows(foot=(("LOD", 5, 6, 7),)):
    """Two panels, each with its own plates. The first has y1 and y2."""
    plates = [[f"A{at % 2}", f"B{at // 15}"] for at in range(len(IDS))]
    rows = [
        ["A project", "Olink NPX Signature"],
        ["NPX data"],
        ["Panel", "One", "One", "Two", "Two", "One", "Two", "One", "Two"],
        ["Assay", *OUTCOMES, "Det Ctrl", "Plate ID", "Plate ID", "QC Warning", "QC Warning"],
        ["Uniprot ID", "P1", "P2", "P3"],
        ["OlinkID", "OID1", "OID2", "OID3"],
        [],
        *([name, *LOGS.loc[name], 1, *own, "Pass", "Pass"] for name, own in zip(IDS, plates, strict=True)),
        ["CONTROL_SAMPLE_AS 1", 1, 1, 1, 1, "A0", "B0", "Pass", "Pass"],
        [],
        *foot,
        ["Missing Data freq.", "3%", "3%", "3%"],
        ["Normalization", "Intensity", "Intensity", "Intensity"],
    ]
    return pd.DataFrame(rows)


def olink_wide(folder):
    return written(folder, olink_wide_rows().to_csv(sep=";", index=False, header=False), "npx.csv")


def olink_workbook(folder):
    olink_wide_rows().to_excel(folder / "npx.xlsx", index=False, header=False)
    return folder / "npx.xlsx"


INTENSITIES = (
    *(maxquant, maxquant_saved_by_r, fragpipe, fragpipe_tmt, diann_report, diann_parquet, spectronaut_long),
    *(spectronaut_pivot, discoverer, perseus, perseus_copied, featurecounts, adat),
)
