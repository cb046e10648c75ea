"""The tables that MaxQuant, DIA-NN and Olink write, as a row for each sample."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.io.matrix import key_place, transposed
from fimlreport.io.table import RawTable, check_shape
from fimlreport.notes import counted, listed
from fimlreport.spec.source import Source

MAXQUANT_VALUES = ("LFQ intensity ", "Reporter intensity corrected ", "Intensity ", "iBAQ ")
MAXQUANT_FLAGS = {  # each with its noun, and its column's names in different versions
    "decoys": ("decoy", "Reverse", "Decoy"),
    "contaminants": ("contaminant", "Potential contaminant", "Contaminant"),
    "site_only": ("site-only protein group", "Only identified by site"),
}
DIANN_ANNOTATIONS = (
    *("Protein.Group", "Protein.Ids", "Protein.Names", "Genes", "First.Protein.Description"),
    *("N.Sequences", "N.Proteotypic.Sequences"),
)
OLINK_SAMPLE = "SampleID"


def format_of(table: RawTable, source: Source) -> str:
    if source.format:
        return source.format
    if table.find("Protein IDs", "Majority protein IDs") is not None and _maxquant_prefix(table):
        return "maxquant"
    if table.header[0] == "Protein.Group" and table.find("Genes", "Protein.Names", "Protein.Ids") is not None:
        return "diann"
    return "olink" if all(table.find(name) is not None for name in (OLINK_SAMPLE, "Assay", "NPX")) else "plain"


def by_sample(table: RawTable, source: Source, kind: str, known: frozenset[str]) -> RawTable:
    return {"maxquant": _maxquant, "diann": _diann, "olink": _olink}[kind](table, source, known)


def _needed(table: RawTable, *names: str) -> int:
    if (place := table.find(*names)) is None:
        raise InputError(f"{table.name} has no column '{names[0]}'. If it is an ordinary table, add 'format: plain'.")
    return place


def _among(table: RawTable, names: tuple[str, ...], words: set[str]) -> Mask | None:
    """Mark the rows that hold one of `words` in the first of these columns. Return None if there is none."""
    place = table.find(*names)
    return None if place is None else np.array([text.casefold() in words for text in table.texts(place)], bool)


def _maxquant_prefix(table: RawTable) -> str:
    return next((start for start in MAXQUANT_VALUES if any(name.startswith(start) for name in table.header)), "")


def _maxquant(table: RawTable, source: Source, known: frozenset[str]) -> RawTable:
    at = key_place(table, source)
    at = _needed(table, "Protein IDs", "Majority protein IDs") if at is None else at
    kept = np.ones(len(table.lines), bool)
    counts = []
    for flag, (noun, *names) in MAXQUANT_FLAGS.items():
        if flag not in source.keep and (flagged := _among(table, tuple(names), {"+"})) is not None:
            counts.append(counted(int((flagged & kept).sum()), noun))
            kept &= ~flagged
    table = transposed(table.rows(np.flatnonzero(kept)), at, source.prefix or _maxquant_prefix(table), known)
    zeros = table.frame.isin([0])
    count = counted(int(zeros.to_numpy().sum()), "such cell")
    table = table.with_note("maxquant_zeros", f"In {table.name}, 0 means not detected: {count} taken as missing.")
    if not kept.all():
        table = table.with_note(
            "maxquant_flagged", f"Set aside from {table.name}: {listed(counts)}. 'keep' restores them."
        )
    return replace(table, frame=table.frame.mask(zeros)).with_readings("MaxQuant protein groups")


def _diann(table: RawTable, source: Source, known: frozenset[str]) -> RawTable:
    if table.find("Precursor.Id") is not None:
        raise InputError(f"{table.name} is DIA-NN's table of precursors. Give its pg_matrix, of protein groups.")
    at = key_place(table, source)
    at = _needed(table, DIANN_ANNOTATIONS[0]) if at is None else at
    runs = 1 + max(place for place, name in enumerate(table.header) if name in DIANN_ANNOTATIONS or place == at)
    return transposed(table, at, source.prefix or "", known, runs).with_readings("DIA-NN protein groups")


def _olink(table: RawTable, source: Source, known: frozenset[str]) -> RawTable:
    """Pivot a row for each sample and assay. A sample that was run twice gets two rows, as replicates."""
    real = np.ones(len(table.lines), bool)
    for name, word in (("SampleType", "sample"), ("AssayType", "assay")):
        if (marked := _among(table, (name, name.replace("Type", "_Type")), {word})) is not None:
            real &= marked
    table = table.rows(np.flatnonzero(real))
    controls = int((~real).sum())
    at = key_place(table, source)
    sample, samples = _labels(table, _needed(table, OLINK_SAMPLE) if at is None else at)
    assay, names = _assays(table)
    run = pd.Series(sample).groupby(sample * len(names) + assay).cumcount().to_numpy()
    _, first, row = np.unique(run * len(samples) + sample, return_index=True, return_inverse=True)
    check_shape(table.name, len(first), len(names))

    def spread(place: int) -> Array:
        grid = np.full((len(first), len(names) + 1), np.nan)
        grid[row, assay + 1], text = table.numbers_and_text(place)
        if text.any():
            where = f"{table.name}, row {table.lines[text][0]}, column '{table.header[place]}'"
            raise InputError(f"{where}: '{table.series(place)[text].iloc[0]}' is not a number. Correct it.")
        return grid

    value = _needed(table, source.values or "NPX")
    limit = table.find("LOD", "PlateLOD", "MaxLOD")
    values = spread(value)
    limits = None if limit is None else spread(limit)
    frame = pd.concat(
        [pd.DataFrame(np.array(samples, object)[sample[first]]), pd.DataFrame(values[:, 1:])], axis=1, ignore_index=True
    )
    warned = _among(table, ("QC_Warning", "SampleQC"), {"warn", "warning", "fail"})
    facts = [
        f"{counted(controls, 'row')} of controls set aside" if controls else "",
        "" if limits is None else f"{counted(int((values < limits).sum()), 'value')} under the limit of detection",
        "" if warned is None else f"{counted(int(warned.sum()), 'value')} with a QC warning kept",
        "assays on several panels named with their OlinkID" if any("_OID" in name for name in names) else "",
    ]
    if any(facts):
        table = table.with_note("olink", f"In {table.name}: {listed(filter(None, facts))}.")
    table = table.with_readings(f"Olink long table, values from '{table.header[value]}'")
    table = table.with_readings("" if limit is None else f"limits from '{table.header[limit]}'")
    return replace(table, header=("", *names), frame=frame, lines=table.lines[first], by_sample=True, limits=limits)


def _labels(table: RawTable, place: int) -> tuple[Index, tuple[str, ...]]:
    places, texts = pd.factorize(np.array(table.texts(place), object))
    if not len(texts) or "" in texts:
        row = f", row {table.lines[texts[places] == ''][0]}, column '{table.header[place]}'" if len(texts) else ""
        raise InputError(f"{table.name}{row}: each row of an Olink table needs its sample and its assay.")
    return places, tuple(texts)


def _assays(table: RawTable) -> tuple[Index, tuple[str, ...]]:
    """Return each row's assay, and their names. A protein that is on several panels is named with its OlinkID."""
    protein, proteins = _labels(table, _needed(table, "Assay"))
    if (place := table.find("OlinkID")) is None:
        return protein, proteins
    assay, ids = _labels(table, place)
    names = [proteins[protein[row]] for row in np.unique(assay, return_index=True)[1]]
    times = Counter(names)
    return assay, tuple(f"{name}_{own}" if times[name] > 1 else name for name, own in zip(names, ids, strict=True))
