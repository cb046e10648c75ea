"""What each instrument's software writes, as one description for each format.

Headings are compared without letter case or punctuation, so a table that R has saved again is still recognised.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fimlreport.io.stacked import unstack_olink, unstack_perseus
from fimlreport.io.table import RawTable
from fimlreport.spec.text import squeeze

Names = tuple[str, ...]  # one column's headings in different versions, or columns in order of preference


@dataclass(frozen=True)
class Flag:
    """A kind of row that is set aside, unless the source's `keep` has `key`."""

    key: str
    noun: str
    columns: Names = ()  # with none, the columns that name the feature
    pattern: str = r"(?i)\+|1|true|t|yes"
    above: float | None = None  # in place of `pattern`


# A mark that could begin a real name, as in CON_1 or REV_ERB, counts only before an accession.
ACCESSION = r"((sp|tr)[|.]|[A-Z]\d[A-Z\d]{3}\d)"
CONTAMINANT_NAME = rf"CON__|(?i:cont?[-_.]){ACCESSION}|(Cont|CONT)_|(?i:contam(inant)?_)|cRAP[-_.|\d]|(?i:crap[-_])"
DECOY_NAME = rf"REV__|rev_|(?i:decoy_)|(?i:(rev|reversed?|xxx)_){ACCESSION}"
CONTAMINANT = Flag("contaminants", "contaminant", (), rf"(\w\w\||sp\.)?({CONTAMINANT_NAME}).*")
DECOY = Flag("decoys", "decoy", (), rf"({DECOY_NAME}).*")
EVERYWHERE = (
    DECOY,
    Flag("decoys", "decoy", ("Reverse", "Decoy", "Is Decoy", "EG.IsDecoy")),
    CONTAMINANT,
    Flag("contaminants", "contaminant", ("Potential contaminant", "Contaminant", "Is Contaminant")),
    Flag("contaminants", "contaminant", ("Marked as",), r"(?i).*(contaminant|crap).*"),
    Flag("site_only", "site-only protein group", ("Only identified by site",)),
    Flag(
        "unassigned", "unassigned-read total", (), r"__[a-z]+(_[a-zQ]+)*|N_(unmapped|multimapping|noFeature|ambiguous)"
    ),
)


@dataclass(frozen=True)
class Format:
    name: str  # as the key `format` gives it
    title: str
    marks: tuple[Names, ...] = ()  # the header has one heading of each
    feature: Names = ()
    flags: tuple[Flag, ...] = EVERYWHERE
    zero_is_missing: bool = False
    blank: Names = ()  # its own words for no value
    layer: str = "protein"  # what `init` calls it
    unstack: Callable[[RawTable], RawTable | None] | None = None  # for a header of several rows
    corner: Names = ()  # the names of the first of those rows, one under the other
    refused: dict[str, str] = field(default_factory=dict)  # a heading, and why a table that has it cannot be used
    aliases: Names = ()  # other columns by which a sample sheet may name the samples
    # With a column for each sample:
    quantities: Names = ("{}",)  # headings, with {} for the sample
    annotations: Names = ()  # columns that are no samples, though they may hold numbers or nothing
    namings: Names = ("(.*)",)  # each finds a name in what {} stands for; a sample's column fits the first
    totals: str = ""  # headings that are totals, if longer ones begin with them
    # With a row for each sample and feature:
    sample: Names = ()
    values: dict[str, Names] = field(default_factory=dict)  # each with the columns of its limit of detection
    feature_id: Names = ()  # tells apart features of one name
    repeats: bool = False  # a value is written again for each precursor
    warnings: Names = ()  # columns of quality control

    def fits(self, header: Sequence[str], present: set[str]) -> bool:
        """Tell whether a header, whose `headings` are `present`, has this format's marks and values."""
        marks = (*self.marks, self.sample, tuple(self.values)) if self.sample else self.marks
        if not marks or not all(present.intersection(map(squeeze, names)) for names in marks):
            return False
        found = (self.samples_between(header, *quantity.split("{}")) for quantity in self.quantities)
        return bool(self.sample) or any(found)

    def samples_between(self, header: Sequence[str], prefix: str, suffix: str) -> dict[int, str]:
        """Map the places of the headings that have a sample between this start and this end to that sample."""
        found = named_by(header, prefix, suffix)
        return {place: name for place, name in found.items() if re.fullmatch(self.namings[0], name, re.IGNORECASE)}


def headings(header: Sequence[str]) -> set[str]:
    """Squeeze a whole header at once, which is much faster than one heading at a time."""
    return set(squeeze("\0".join(header)).split("\0"))


def named_by(header: Sequence[str], prefix: str, suffix: str) -> dict[int, str]:
    """Map the places of the headings that have this start and this end to the rest of each."""
    start = _respelt(prefix)
    end = _respelt(suffix)
    pattern = re.compile(f"{start}(.*[^ :_.])[ :_.]*{end}" if suffix else f"{start}(.*)", re.IGNORECASE)
    matches = {place: pattern.fullmatch(title) for place, title in enumerate(header)}
    names = {place: match[1].lstrip(" :_." if prefix else "") for place, match in matches.items() if match}
    return {place: name for place, name in names.items() if name}


def _respelt(text: str) -> str:
    """Return a pattern for `text` with any punctuation in place of its own, and perhaps some within 'MaxLFQ'."""
    words = (re.sub(r"(?<=[a-z])(?=[A-Z])", r"[\\W_]?", word) for word in re.split(r"[\W_]+", text))
    return r"[\W_]+?".join(words)


def _unsure(*columns: str, above: float = 0.01) -> Flag:
    return Flag("low_confidence", "low-confidence row", columns, above=above)


MAXQUANT_QUANTITIES = ("LFQ intensity {}", "Reporter intensity corrected {}", "Intensity {}", "iBAQ {}")
MAXQUANT_TOTALS = r"reporterintensity(corrected)?\d+|(lfqintensity|intensity|ibaq)[lmh]"
SPECTRONAUT_GROUPS = ("PG.ProteinGroups", "PG.ProteinAccessions", "PG.UniProtIds", "PG.Genes")
OLINK_LIMITS = ("LOD", "PlateLOD", "MaxLOD")

MATRIX = Format("matrix", "", layer="")  # any other table with samples in columns
PLAIN = Format("plain", "", flags=(), layer="")  # the same, taken as it is
FORMATS = (
    Format(
        "perseus",
        "Perseus matrix",
        feature=(
            "Protein IDs",
            "Majority protein IDs",
            "Protein.Group",
            *SPECTRONAUT_GROUPS,
            "Protein ID",
            "Accession",
        ),
        zero_is_missing=True,
        unstack=unstack_perseus,
        quantities=(*MAXQUANT_QUANTITIES, "{}"),
    ),
    Format(
        "maxquant",
        "MaxQuant protein groups",
        marks=(("Protein IDs", "Majority protein IDs"),),
        feature=("Protein IDs", "Majority protein IDs"),
        zero_is_missing=True,
        quantities=MAXQUANT_QUANTITIES,
        totals=MAXQUANT_TOTALS,
    ),
    Format(
        "maxquant",
        "MaxQuant peptides",
        marks=(("Sequence",), ("Leading razor protein",)),
        feature=("Sequence", "Leading razor protein"),
        zero_is_missing=True,
        quantities=MAXQUANT_QUANTITIES,
        totals=MAXQUANT_TOTALS,
    ),
    Format(
        "fragpipe",
        "FragPipe proteins of one plex",
        marks=(("Protein", "Protein ID"), ("Razor Intensity",), ("Protein Probability",)),
        feature=("Protein ID", "Protein"),
        zero_is_missing=True,
        annotations=("Group", "SubGroup", "Percent Coverage", "Top Peptide Probability", "Indistinguishable Proteins"),
        namings=(r"(?!(?:total|unique|razor|stripped|protein|is)[\W_])(.*)",),
    ),
    Format(
        "fragpipe",
        "FragPipe combined peptides",
        marks=(("Peptide Sequence",), ("Protein", "Protein ID")),
        feature=("Modified Sequence", "Peptide Sequence"),
        zero_is_missing=True,
        quantities=("{} MaxLFQ Intensity", "{} Intensity"),
    ),
    Format(
        "fragpipe",
        "FragPipe combined proteins",
        marks=(("Protein", "Protein ID"), ("Protein Probability", "Top Peptide Probability", "Entry Name")),
        feature=("Protein ID", "Protein"),
        zero_is_missing=True,
        quantities=("{} MaxLFQ Intensity", "{} Razor Intensity", "{} Intensity"),
    ),
    Format(
        "fragpipe",
        "FragPipe TMT report",
        marks=(("Index",), ("ReferenceIntensity", "MaxPepProb")),
        feature=("Index", "Protein", "ProteinID"),
        annotations=("NumberPSM", "MaxPepProb", "ReferenceIntensity", "Start", "End", "Spectrum Number"),
        namings=(r"(?!Ref[\W_]?D?[\W_]?Int[\W_])(.*)",),
    ),
    Format(
        "diann",
        "DIA-NN main report",
        marks=(("Protein.Group",),),
        feature=("Protein.Group",),
        # These are the filters that DIA-NN's manual gives for its own protein matrix.
        flags=(
            *EVERYWHERE,
            _unsure("Q.Value", "Global.Q.Value", "Global.PG.Q.Value", "Lib.Q.Value", "Lib.PG.Q.Value"),
            _unsure("PG.Q.Value", above=0.05),
            Flag("unassigned", "unassigned precursor", ("Protein.Group",), ""),
        ),
        zero_is_missing=True,
        aliases=("File.Name",),
        sample=("Run", "File.Name"),
        values={"PG.MaxLFQ": (), "PG.Normalised": (), "PG.Quantity": ()},
        repeats=True,
    ),
    Format(
        "diann",
        "DIA-NN protein groups",
        marks=(("Protein.Group",), ("Genes", "Protein.Names", "Protein.Ids")),
        feature=("Protein.Group",),
        zero_is_missing=True,
        refused={"Precursor.Id": "is DIA-NN's table of precursors. Give its pg_matrix, or its main report."},
        annotations=("Protein.Ids", "First.Protein.Description", "N.Sequences", "N.Proteotypic.Sequences"),
    ),
    Format(
        "spectronaut",
        "Spectronaut long report",
        marks=(SPECTRONAUT_GROUPS,),
        feature=SPECTRONAUT_GROUPS,
        flags=(*EVERYWHERE, _unsure("PG.Qvalue", "EG.Qvalue")),
        zero_is_missing=True,
        blank=("filtered",),
        aliases=("R.Label",),
        sample=("R.FileName", "R.Raw File Name", "R.Label"),
        values={"PG.Quantity": (), "PG.MS2Quantity": (), "PG.MS1Quantity": ()},
        repeats=True,
    ),
    Format(
        "spectronaut",
        "Spectronaut pivot report",
        marks=(SPECTRONAUT_GROUPS,),
        feature=SPECTRONAUT_GROUPS,
        zero_is_missing=True,
        blank=("filtered",),
        quantities=("{}.PG.Quantity", "{}.PG.MS2Quantity", "{}.PG.MS1Quantity", "{}.PG.Log2Quantity"),
        namings=(r"(?:\[\d+\] ?|X\.\d+\.\.)?(.+?)(?:\.(?:raw|d|htrms|wiff|mzml))?",),
    ),
    Format(
        "proteome_discoverer",
        "Proteome Discoverer proteins",
        marks=(("Accession",),),
        feature=("Accession",),
        flags=(
            *EVERYWHERE,
            Flag("non_master", "non-master protein", ("Master",), r"(?i).*(candidate|rejected).*|none"),
            Flag("low_confidence", "low-confidence row", ("Protein FDR Confidence: Combined",), "Low|Medium"),
        ),
        zero_is_missing=True,
        quantities=("Abundances (Normalized): {}", "Abundance: {}", "Abundances (Scaled): {}"),
        # 'F1: 126, Sample, liver' has the file, a reporter's channel, the kind of sample and the study's factors.
        namings=(r"(F\d+(?:[\W_]+1\d\d[NC]?D?\b)?)(?:[\W_].*)?", r".*?(?:Sample|Control)[\W_]+(.+)", r".*, (.+)"),
    ),
    Format(
        "olink",
        "Olink table",
        marks=(("Assay",),),
        feature=("Assay",),
        flags=(
            Flag("controls", "control row", ("SampleType",), r"(?i).*(c(on)?tro?l|calibrator|blank|empty).*"),
            Flag("controls", "control row", ("AssayType",), r"(?i)(?!assay$).+"),
            Flag("controls", "control row", ("SampleID",), r"(?i)(control_sample|(neg\w*|plate|sample)_c(on)?tro?l).*"),
            Flag("controls", "control row", ("Assay",), r"(?i)(inc|det|ext|amp)\w* c(on)?tro?l( \d)?"),
        ),
        blank=("no data",),
        unstack=unstack_olink,
        corner=("Panel", "Assay"),
        sample=("SampleID",),
        values={
            "NPX": ("LODNPX", *OLINK_LIMITS, "NCLOD", "FixedLOD"),
            "PCNormalizedNPX": ("PCNormalizedLOD", "NCPCNormalizedLOD", "FixedPCNormalizedLOD"),
            "Quantified_value": ("LODQuant", *OLINK_LIMITS),
        },
        feature_id=("OlinkID", "Panel"),
        warnings=("QC_Warning", "SampleQC"),
    ),
    Format(
        "somascan",
        "SomaScan ADAT",
        marks=(("SeqId",), ("SomaId", "Target")),
        feature=("SeqId",),
        flags=(Flag("controls", "control reagent", ("Type",), r"(?i)(?!protein$).+"),),
        aliases=("SubjectID", "SampleName", "ExtIdentifier", "SsfExtId", "TubeUniqueID", "Barcode", "Barcode2d"),
        warnings=("RowCheck",),
    ),
    Format(
        "featurecounts",
        "featureCounts table",
        marks=(("Geneid",), ("Chr",), ("Length",)),
        feature=("Geneid",),
        layer="rna",
        annotations=("Chr", "Start", "End", "Strand", "Length"),
        # A sample is named by its alignment's file, or by that file's folder.
        namings=(
            r"(?:.*[\\/])?(.+?)(?:[._-]?(?:aligned|sort|markdup|dedup).*|\.[bs]am)?",
            r"(?:.*[\\/])?([^\\/]+)[\\/][^\\/]+",
        ),
    ),
)


def recognised(table: RawTable, stated: str | None) -> tuple[Format, RawTable]:
    """Return the table's format, among those called `stated` if that is given, and the table with a one-row header."""
    kinds = [kind for kind in (*FORMATS, PLAIN, MATRIX) if stated in (None, kind.name)]
    present = headings(table.header)
    for kind in kinds:
        if kind.unstack and (unstacked := kind.unstack(table)):
            return kind, unstacked
        if kind.fits(table.header, present):
            return kind, table
    return kinds[-1], table


def instrument_header(rows: Sequence[Sequence[str]]) -> int | None:
    """Return the place of the first row that is the header of a known format."""
    for place, row in enumerate(rows):
        # The marks are at a header's ends, and a matrix may have a hundred thousand columns between.
        present = headings((*row[:200], *row[200:][-50:]))
        for kind in FORMATS:
            stacked = zip(*(each[:200] for each in rows[place : place + len(kind.corner)]), strict=False)
            if kind.corner in stacked or kind.fits(row, present):
                return place
    return None
