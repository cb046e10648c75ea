"""Tell apart the columns of a matrix: those that name its features, those that label them, and its samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fimlreport.engine.arrays import Index
from fimlreport.errors import InputError, nearest
from fimlreport.io.formats import PLAIN, Format, named_by
from fimlreport.io.table import RawTable
from fimlreport.notes import counted
from fimlreport.spec.source import Source
from fimlreport.spec.text import MISSING_WORDS, squeeze, tidy

GENE_COLUMNS = (
    *("Gene names", "Gene name", "Gene symbol", "Gene symbols", "Symbol", "Genes", "Gene", "PG.Genes"),
    *("EntrezGeneSymbol", "hgnc_symbol", "mgi_symbol", "external_gene_name", "feature_name"),
)
FASTA_COLUMNS = ("Description", "Fasta headers")  # which give the gene as GN=TP53
NAME_COLUMNS = ("Protein names", "Protein name", "PG.ProteinNames", "Entry Name", "Target", "Compound name")
LABEL_COLUMNS = (*GENE_COLUMNS, *FASTA_COLUMNS, *NAME_COLUMNS)
ACCESSION_COLUMNS = ("Majority protein IDs", "Protein.Group", "PG.ProteinGroups", "Protein ID", "Accession", "UniProt")
OTHER_MEMBERS = "Indistinguishable Proteins"  # FragPipe lists the rest of a protein group there, with commas
# Columns of numbers that describe a feature or sum up its row, as `squeeze` leaves their headings.
NOT_A_SAMPLE = re.compile(
    r"(grand|row|combined|summarized)?(totals?|sums?|summed|means?|average|avg|median|sd|stdd?ev|cv|counts?)"
    r"(intensity|abundance|area|counts?|reads|expression)?|combined|summarized|(msms|spectral|peptide)counts?"
    r"|(n|number|numberof)?(unique|razor|razorunique|proteotypic)?(peptides|psms|sequences)|intensity|id|aas|calcpi"
    r"|(unique|uniquerazor)?(sequence)?coverage|(sumpep)?score(sequestht|mascot)?"
    r"|(gene|protein|sequence|transcript|effective)?length|(molweight|mw)(kda)?|mass|mz|rt|retentiontime|charge"
    r"|(entrez|gene|entrezgene)id|entrez|chr|chromosome|[pq]val(ue)?|padj|adjpval|fdr|basemean|log2?(fc|foldchange)"
)
# What makes another quantity of a sample, in 'Ratio H/L count S1' or 'S1 Unique Intensity'.
QUALIFIER = re.compile(
    r"(iso)?count|normali[sz]ed|corrected|variability|type|significance[ab]?|locali[sz]ed|nmods|unmodpep|[lmh]"
    r"|(maxlfq)?(unique|total|razor)?"
)


def key_place(table: RawTable, source: Source, *usual: str) -> int | None:
    """Return the place of the source's `key_column` or, if it names none, of the first of the `usual` columns."""
    if source.key_column is None:
        return table.find(*usual)
    if (place := table.find(source.key_column)) is None:
        raise InputError(
            f"{table.name} has no column '{source.key_column}', which 'key_column' names."
            f"{nearest(source.key_column, table.header)}"
        )
    return place


def feature_place(table: RawTable, known: frozenset[str] = frozenset()) -> int:
    """Return the place of the features' names: the first column, unless that is a sample or the rows' numbers."""
    if table.header[0] not in known and not holds_row_numbers(table, 0):
        return 0
    others = (place for place, name in enumerate(table.header) if place and name not in known)
    return next((place for place in others if not table.numeric[place]), 0)


def holds_row_numbers(table: RawTable, place: int) -> bool:
    """Tell whether a column is the one with no name in which R and pandas number the rows."""
    return not table.header[place] and all(tidy(cell).isdigit() for cell in table.series(place).iloc[:1000])


def called(table: RawTable, place: int) -> str:
    return f"column '{table.header[place]}'" if table.header[place] else f"column {place + 1}"


def with_samples_first(table: RawTable, at: int) -> RawTable:
    """Move the column `at`, which names the samples, to the front."""
    order = [at, *(place for place in range(len(table.header)) if place != at)]
    frame = table.frame.iloc[:, order] if at else table.frame
    moved = replace(table, header=tuple(table.header[place] for place in order), frame=frame, by_sample=True)
    return moved.with_readings(f"samples in rows, named in {called(table, at)}")


def sample_columns(
    table: RawTable, source: Source, kind: Format, known: frozenset[str], at: int
) -> tuple[dict[int, str], str]:
    """Map the places of the columns that may be samples to their names, and say how they were chosen."""
    allowed = set(range(len(table.header)) if table.annotations is None else table.annotations.index) - {at}
    if kind is not PLAIN:
        described = table.places(*kind.feature, *kind.annotations, *LABEL_COLUMNS)
        allowed -= {place for place in described if table.header[place] not in known}
    header = [title if place in allowed else "" for place, title in enumerate(table.header)]
    if source.prefix or source.suffix:
        prefix = source.prefix or ""
        suffix = source.suffix or ""
        found = kind.samples_between(header, prefix, suffix) or named_by(header, prefix, suffix)
    elif kind.quantities != PLAIN.quantities and len(known.intersection(header)) > 1:  # the sheet has whole headings
        return {place: title for place, title in enumerate(header) if title in known}, "samples in columns"
    else:
        choices = ((quantity, kind.samples_between(header, *quantity.split("{}"))) for quantity in kind.quantities)
        quantity, found = next((choice for choice in choices if choice[1]), (kind.quantities[0], {}))
        prefix, suffix = quantity.split("{}")
    start = "a folder" if "\\" in prefix or prefix.endswith("/") or prefix.count("/") > 1 else repr(prefix.strip())
    ends = [f"start with {start}" if prefix else "", f"end with {suffix.strip()!r}" if suffix else ""]
    reading = f"samples in columns that {' and '.join(filter(None, ends))}" if any(ends) else "samples in columns"
    if kind is PLAIN:
        return found, reading
    others = _other_quantities(found, header, kind) if any(ends) else set()
    others |= {place for place, name in found.items() if NOT_A_SAMPLE.fullmatch(squeeze(name))}
    others = {place for place in others if found[place] not in known}
    if others:
        reading += f", less {counted(len(others), 'column')} of counts, totals or other quantities"
    return {place: name for place, name in found.items() if place not in others}, reading


def _other_quantities(found: dict[int, str], header: list[str], kind: Format) -> set[int]:
    """Find the columns that fit a prefix or a suffix, but hold a total, or another quantity of a sample."""
    names = set(found.values())
    others = set()
    for place, name in found.items():
        splits = [(name[: gap.start()], name[gap.end() :]) for gap in re.finditer(r"[\W_]+", name)]
        splits += [(after, before) for before, after in splits]
        qualified = any(word and QUALIFIER.fullmatch(squeeze(word)) and rest in names for word, rest in splits)
        is_total = QUALIFIER.fullmatch(squeeze(name)) or re.fullmatch(kind.totals, squeeze(header[place]))
        if qualified or (is_total and any(re.match(rf"{re.escape(name)}[\W_]", other) for other in names)):
            others.add(place)
    return others


def distinct_names(names: Sequence[str], ids: Sequence[str]) -> list[str]:
    """Add its id to a name that several features have. A feature with no name goes by its id."""
    times = Counter(names)
    return [f"{name}_{own}" if name and times[name] > 1 else name or own for name, own in zip(names, ids, strict=True)]


def feature_labels(table: RawTable, source: Source, rows: Index, names: Sequence[str]) -> list[str]:
    """Return the gene of each of `rows` or, failing that, its protein's name, or else its entry in `names`."""
    places = table.places(*LABEL_COLUMNS)
    if source.label_column and not (places := table.places(source.label_column)):
        hint = nearest(source.label_column, table.header)
        raise InputError(f"{table.name} has no column '{source.label_column}', which 'label_column' names.{hint}")
    labels = list(names)
    for place in reversed(places):
        texts = map(tidy, table.series(place).to_numpy()[rows])
        if not source.label_column and place in table.places(*FASTA_COLUMNS):
            texts = map(";".join, map(re.compile(r"\bGN=([^\s;]+)").findall, texts))
        labels = [old if text.casefold() in MISSING_WORDS else text for text, old in zip(texts, labels, strict=True)]
    return labels


def other_names(table: RawTable) -> list[str]:
    """Return every gene, protein name and accession that each row has, with semicolons between them."""
    columns = [table.texts(place) for place in table.places(*GENE_COLUMNS, *NAME_COLUMNS, *ACCESSION_COLUMNS)]
    columns += [[text.replace(",", ";") for text in table.texts(place)] for place in table.places(OTHER_MEMBERS)]
    return [
        ";".join(text for text in row if text.casefold() not in MISSING_WORDS) for row in zip(*columns, strict=True)
    ]
