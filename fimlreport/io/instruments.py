"""Bring a table of features to one shape, by its format's description: a row for each sample, named in column one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.io.formats import CONTAMINANT, DECOY, FORMATS, Flag, Format, headings
from fimlreport.io.matrix import (
    LABEL_COLUMNS,
    called,
    distinct_names,
    feature_labels,
    feature_place,
    key_place,
    other_names,
    sample_columns,
)
from fimlreport.io.table import Expected, RawTable, check_shape
from fimlreport.notes import counted, listed
from fimlreport.spec.source import Source
from fimlreport.spec.text import squeeze, tidy

# In a table whose rows go by their genes, these still mark a contaminant or a decoy.
ID_COLUMNS = ("Protein", "Protein ID", "Protein.Group", "Accession")
WARNED = r"(?i)warn|warning|fail|flag"


@dataclass(frozen=True)
class Measured:
    """A table's measurements, as samples by features."""

    samples: list[str]
    features: list[str]
    values: Array
    texts: dict[tuple[int, int], str] = field(default_factory=dict)  # the cells that are not numbers


def by_sample(table: RawTable, source: Source, kind: Format, expected: Expected) -> RawTable:
    """Set aside the rows that `kind` flags, and turn or pivot the rest."""
    for heading, reason in kind.refused.items():
        if table.find(heading) is not None:
            raise InputError(f"{table.name} {reason}")
    naming = table.places(*kind.feature) or [feature_place(table)]
    if not kind.sample:
        naming += table.places(source.key_column or "", *ID_COLUMNS)
    table = without_flagged(table.with_readings(kind.title), source, kind, naming)
    table, measured = (_pivoted if kind.sample else _transposed)(table, source, kind, expected)
    values = measured.values
    if kind.zero_is_missing and (zeros := values == 0).any() and not (values < 0).any():
        values[zeros] = np.nan
        message = f"In {table.name}, 0 means not detected: {counted(int(zeros.sum()), 'such cell')} taken as missing."
        table = table.with_note(f"{kind.name}_zeros", message)
    frame = pd.DataFrame(values, columns=range(1, values.shape[1] + 1), copy=False)
    if measured.texts:  # a feature with any text keeps it, so that it is judged only if the study uses it
        worded = sorted({feature for _, feature in measured.texts})
        cells = values[:, worded].astype(object)
        rows, features = np.array(list(measured.texts)).T
        cells[rows, np.searchsorted(worded, features)] = list(measured.texts.values())
        odd = pd.DataFrame(cells, columns=np.add(worded, 1))
        frame = pd.concat([frame.drop(columns=odd.columns), odd], axis=1).sort_index(axis=1)
    frame.insert(0, 0, measured.samples)
    return replace(table, header=("", *measured.features), frame=frame, by_sample=True, layer_name=kind.layer)


def needed_columns(header: Sequence[str], source: Source, expected: Expected) -> list[str] | None:
    """List the few columns of a report of precursors that are used. Return None for any other table."""
    present = headings(header)
    kind = next((kind for kind in FORMATS if kind.repeats and kind.fits(header, present)), None)
    if kind is None or source.format == "plain" or is_taken_as_it_is(kind, source, expected):
        return None
    names = {*kind.feature, *kind.sample, *kind.aliases, *kind.values, *LABEL_COLUMNS, *expected.names, "R.Condition"}
    names.update(filter(None, (source.values, source.key_column, source.label_column)))
    names.update(*(flag.columns for flag in kind.flags))
    return [title for title in header if squeeze(title) in set(map(squeeze, names))]


def is_taken_as_it_is(kind: Format, source: Source, expected: Expected) -> bool:
    """Tell whether the study names a long table's column of values, and so wants its rows as they are."""
    return not source.format and not expected.layer and not expected.names.isdisjoint(kind.values)


def without_named_contaminants(table: RawTable, source: Source) -> RawTable:
    """Drop the features whose names mark them as contaminants or decoys, from a layer with samples in rows."""
    header = list(table.header)
    counts = Counter[str]()
    for flag in (flag for flag in (DECOY, CONTAMINANT) if flag.key not in source.keep and source.format != "plain"):
        for place in np.flatnonzero(_matching(header, flag.pattern)):
            header[place] = ""
            counts[flag.noun] += 1
    return _with_count(replace(table, header=tuple(header)), "matrix", counts) if counts else table


def _matching(texts: Iterable[str], pattern: str) -> Mask:
    return np.array(list(map(re.compile(pattern).fullmatch, texts)), bool)


def _with_count(table: RawTable, name: str, counts: Counter[str]) -> RawTable:
    parts = listed([counted(count, noun) for noun, count in counts.items()], 10)
    return table.with_note(f"{name}_flagged", f"Set aside from {table.name}: {parts}. 'keep' restores them.")


def _flagged(table: RawTable, flag: Flag, places: Iterable[int]) -> Mask:
    marked = np.zeros(len(table.lines), bool)
    for place in places:
        if flag.above is None:
            codes, texts = table.codes(place)
            marked |= _matching(texts, flag.pattern)[codes]
        else:  # a q-value of 0.01 in single precision may be a hair over
            marked |= table.numbers_and_text(place)[0] > flag.above * (1 + 1e-6)
    return marked


def without_flagged(table: RawTable, source: Source, kind: Format, naming: list[int]) -> RawTable:
    """Set aside the rows that `kind` flags. The columns at `naming` hold the features' names."""
    kept = np.ones(len(table.lines), bool)
    counts = Counter[str]()
    for flag in (flag for flag in kind.flags if flag.key not in source.keep):
        marked = kept & _flagged(table, flag, table.places(*flag.columns) if flag.columns else naming)
        by_feature = kind.sample and not flag.columns
        counts[flag.noun] += table.series(naming[0])[marked].nunique() if by_feature else int(marked.sum())
        kept &= ~marked
    if kept.all():
        return table
    table = _with_count(table, kind.name, +counts)
    if not kept.any():
        raise InputError(f"No row is left. {table.notes[-1].message}")
    return table.rows(np.flatnonzero(kept))


def _needed(table: RawTable, *names: str) -> int:
    if not (places := table.places(*names)):
        raise InputError(f"{table.name} has no column '{names[0]}'. If it is an ordinary table, add 'format: plain'.")
    return places[0]


def _transposed(table: RawTable, source: Source, kind: Format, expected: Expected) -> tuple[RawTable, Measured]:
    """Read a table with a row for each feature and a column for each sample."""
    usual = next(iter(table.places(*kind.feature)), feature_place(table, expected.samples))
    at = key_place(table, source, *expected.names if expected.layer and not kind.feature else ())
    at = usual if at is None else at
    columns, reading = sample_columns(table, source, kind, expected.samples, at)
    rows: dict[int, Array] = {}
    texts: dict[tuple[int, int], str] = {}
    for place, name in columns.items():
        values, text = table.numbers_and_text(place, kind.blank)
        if name in expected.samples or text.sum() <= 4 * np.count_nonzero(~np.isnan(values)):
            texts |= {(len(rows), row): tidy(table.frame.iat[row, place]) for row in np.flatnonzero(text).tolist()}
            rows[place] = values
    if not rows:
        raise InputError(f"{table.name} has no column of numbers for its {reading}.")
    namings = [[_named(naming, columns[place]) for place in rows] for naming in (*kind.namings, "(.*)")]
    namings.sort(key=lambda names: len(set(names)) < len(names))
    annotations = None if table.annotations is None else table.annotations.loc[list(rows)].reset_index(drop=True)
    if not any(names := table.texts(at)):
        raise InputError(
            f"{table.name} has no features' names in {called(table, at)}. Name their column as 'key_column'."
        )
    features = names if at == usual else distinct_names(names, table.texts(usual))
    labels = feature_labels(table, source, np.arange(len(names)), names)
    table = replace(
        table.with_readings(reading, f"features named in {called(table, at)}"),
        lines=np.array(list(rows)) + 1,
        column_lines=np.r_[table.lines[:1] - 1, table.lines],
        labels=("", *labels),
        other_names=("", *other_names(table)),
        aliases=tuple(namings[1:]),
    )
    if annotations is not None:
        warned = annotations.filter(kind.warnings).astype(str).map(re.compile(WARNED).fullmatch).notna().any(axis=1)
        table = _with_facts(_annotated(table, kind, annotations), kind, {"sample": int(warned.sum())})
    return table, Measured(namings[0], features, np.array(list(rows.values())), texts)


def _named(naming: str, text: str) -> str:
    match = re.fullmatch(naming, text, re.IGNORECASE)
    return match[1] if match else text


def _annotated(table: RawTable, kind: Format, annotations: pd.DataFrame) -> RawTable:
    """Keep what the file says of each sample. Some of it gives them other names."""
    aliases = [list(map(tidy, cells)) for _, cells in annotations.filter(kind.aliases).items()]
    return replace(table, annotations=annotations, aliases=(*table.aliases, *aliases))


def _with_facts(table: RawTable, kind: Format, warned: dict[str, int], *facts: str) -> RawTable:
    facts += tuple(f"{counted(count, noun)} with a QC warning kept" for noun, count in warned.items() if count)
    return table.with_note(kind.name, f"In {table.name}: {listed(filter(None, facts))}.") if any(facts) else table


def _pivoted(table: RawTable, source: Source, kind: Format, expected: Expected) -> tuple[RawTable, Measured]:
    """Read a table with a row for each sample and feature. A sample that was run twice gets two rows, as replicates."""
    at = key_place(table, source)
    feature, names, features = _features(table, kind)
    each_feature = np.unique(feature, return_index=True)[1]
    told_apart = features != names
    if at is not None:
        codes, keys = table.codes(at)
        if at in table.places(*kind.feature)[:1]:  # a wide export has 'Assay' over its samples' names
            at = None
        elif len(keys) > 1 and (codes == codes[each_feature][feature]).all():  # the key names the features
            features = distinct_names([keys[code] for code in codes[each_feature]], features)
            at = None
    at = _needed(table, *kind.sample) if at is None else at
    sample, samples = _keys(table, at)
    value = _needed(table, *[source.values] if source.values else kind.values)
    numbers, text = table.numbers_and_text(value, kind.blank)
    cell = sample * len(features) + feature
    if kind.repeats:
        used = _once_each(table, value, cell, np.where(numbers == 0, np.nan, numbers), text)
        row = sample
    else:
        used = np.arange(len(cell))
        run = pd.Series(cell).groupby(cell).cumcount().to_numpy()
        row = np.unique(run * len(samples) + sample, return_inverse=True)[1]
    first = np.unique(row, return_index=True)[1]
    check_shape(table.name, len(first), len(features))

    def spread(cells: Array) -> Array:
        grid = np.full((len(first), len(features)), np.nan)
        grid[row[used], feature[used]] = cells[used]
        return grid

    values = spread(numbers)
    texts = {(int(row[at]), int(feature[at])): tidy(table.frame.iat[int(at), value]) for at in np.flatnonzero(text)}
    limit = _limit_place(table, kind, value)
    limits = None if limit is None else spread(table.numbers_and_text(limit)[0])
    warned = _flagged(table, Flag("", "", pattern=WARNED), table.places(*kind.warnings))
    labels = feature_labels(table, source, each_feature, names)
    others = [place for place in range(len(table.header)) if place not in (value, limit)]
    annotations = _constant_within(table, table.places(*kind.aliases) if expected.layer else others, row, first)
    table = _with_facts(
        _annotated(table, kind, annotations),
        kind,
        {"value": int(warned.sum())},
        "" if limits is None else f"{counted(int((values < limits).sum()), 'value')} under the limit of detection",
        f"features of one name told apart by {listed(kind.feature_id, joiner='or')}" if told_apart else "",
    )
    readings = [
        f"{what} from '{table.header[at]}'" for what, at in (("values", value), ("limits", limit)) if at is not None
    ]
    table = replace(
        table.with_readings(*readings),
        lines=table.lines[first],
        labels=("", *labels),
        other_names=("", *other_names(table.rows(each_feature))),
        limits=None if limits is None else np.column_stack([np.full(len(first), np.nan), limits]),
        log2_limits="NPX" in table.header[value].upper(),
    )
    return table, Measured([samples[place] for place in sample[first]], features, values, texts)


def _keys(table: RawTable, place: int) -> tuple[Index, list[str]]:
    codes, texts = table.codes(place)
    if "" in texts:
        where = f"{table.name}, row {table.lines[codes == texts.index('')][0]}, column '{table.header[place]}'"
        raise InputError(f"{where}: each row of this table needs its sample and its feature.")
    return codes, texts


def _features(table: RawTable, kind: Format) -> tuple[Index, list[str], list[str]]:
    """Return each row's feature, the features' names, and those made distinct, as of a protein on several panels."""
    feature, names = _keys(table, _needed(table, *kind.feature))
    for place in table.places(*kind.feature_id)[:1]:
        own, ids = table.codes(place)
        feature, pairs = pd.factorize(feature * len(ids) + own)
        names = [names[pair // len(ids)] for pair in pairs]
        return feature, names, distinct_names(names, [ids[pair % len(ids)] for pair in pairs])
    return feature, names, names


def _once_each(table: RawTable, value: int, cell: Index, numbers: Array, text: Mask) -> Index:
    """Choose one row for each sample and feature. Its other precursors must have the same value."""
    rows = np.flatnonzero(~np.isnan(numbers) | text)
    rows = rows[~pd.DataFrame({"cell": cell[rows], "value": numbers[rows]}).duplicated().to_numpy()]
    if len(twice := rows[pd.Index(cell[rows]).duplicated()]):
        raise InputError(
            f"{table.name}, row {table.lines[twice[0]]}: '{table.header[value]}' differs from an earlier row of the"
            " same run and protein group. As 'values', name a column with one value for each."
        )
    return rows


def _limit_place(table: RawTable, kind: Format, value: int) -> int | None:
    """Find the limits that are on the values' own scale. A column that could be of two scales is of the first."""
    taken = set[int]()
    for name, limits in kind.values.items():
        if table.places(name) == [value]:
            own = [place for place in table.places(*limits) if place not in taken]
            return next((place for place in own if not np.isnan(table.numbers_and_text(place)[0]).all()), None)
        if table.places(name):
            taken.update(table.places(*limits))
    return None


def _constant_within(table: RawTable, places: list[int], row: Index, first: Index) -> pd.DataFrame:
    """Return those of the columns that describe the samples, with a row for each."""
    columns = {}
    for place in (place for place in places if table.header[place]):
        codes = pd.factorize(table.series(place))[0]
        if (codes == codes[first][row]).all():
            columns[table.header[place]] = table.series(place).to_numpy()[first]
    return pd.DataFrame(columns, range(len(first)))
