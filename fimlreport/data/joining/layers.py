"""Further tables joined to the main one by sample name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.dataset import Dataset
from fimlreport.data.joining import sample_names
from fimlreport.data.joining.replicates import averaged
from fimlreport.data.spelling import respelt, study_names
from fimlreport.engine.arrays import Index
from fimlreport.errors import InputError
from fimlreport.io import Expected, RawTable, read_table
from fimlreport.io.formats import FORMATS, Format, recognised
from fimlreport.io.instruments import by_sample, without_named_contaminants
from fimlreport.io.matrix import holds_row_numbers, key_place, with_samples_first
from fimlreport.notes import Note, counted, info, listed, warning
from fimlreport.spec.source import Source

SAMPLE_COLUMNS = frozenset({"Sample", *(name for kind in FORMATS for name in kind.sample)})  # in which 007 is not 7


def join_layers(dataset: Dataset) -> Dataset:
    spec = dataset.spec
    places, samples = dataset.column(spec.sample or spec.id or "", "sample" if spec.sample else "id").labels()
    if spec.sample and spec.id and spec.sample != spec.id:
        _refuse_shared_samples(dataset, places, samples)
    for layer, source in spec.layers.items():
        table = _read_layer(dataset, layer, source, frozenset(samples))
        dataset = _join(dataset, layer, table, places, samples)
    return dataset


def _refuse_shared_samples(dataset: Dataset, places: Index, samples: tuple[str, ...]) -> None:
    column = dataset.column(dataset.spec.id or "", "id")
    who, ids = column.labels()
    rows = np.flatnonzero((places >= 0) & (who >= 0))
    owner = np.zeros(len(samples), np.intp)
    owner[places[rows]] = who[rows]
    if len(shared := rows[owner[places[rows]] != who[rows]]):
        row = int(shared[0])
        raise InputError(
            f"{column.table}, row {column.lines[row]}: the sample '{samples[places[row]]}' belongs to both "
            f"'{ids[who[row]]}' and '{ids[owner[places[row]]]}'. Correct the column that 'sample' names."
        )


def _read_layer(dataset: Dataset, layer: str, source: Source, known: frozenset[str]) -> RawTable:
    """Read a layer so that it has a row for each sample, whose name is in the first column."""
    key = dataset.spec.sample or dataset.spec.id or ""
    keys = frozenset({key, source.key_column or key})
    outcomes = frozenset("*" if name == layer else name.removeprefix(f"{layer}.") for name in dataset.spec.outcomes)
    expected = Expected(keys, keys | SAMPLE_COLUMNS, outcomes, known, layer)
    table = read_table(source, expected)
    if table.by_sample:
        return table
    kind, unstacked = recognised(table, source.format or ("matrix" if source.orientation == "rows" else None))
    table = (
        by_sample(unstacked, source, kind, expected) if kind.title else _oriented(table, source, kind, key, expected)
    )
    if table.aliases:
        table.frame.isetitem(0, np.array(sample_names.best_naming(table, known), object))
    return table


def _oriented(table: RawTable, source: Source, kind: Format, key: str, expected: Expected) -> RawTable:
    """Take the samples to be wherever most of their names are: down a column, or across the header."""
    known = expected.samples

    def fit(names: Sequence[str]) -> float:
        rules = sample_names.rules("loose") if len(names) < 10 * len(known) + 100 else {}
        return len(sample_names.pair(names, known, rules)) ** 2 / max(len(names), 1)

    stated = key_place(table, source, key)
    worded = [place for place, numeric in enumerate(table.numeric) if not numeric][:8]
    candidates = sorted({0, min(1, len(table.header) - 1), *worded}) if stated is None else [stated]
    down = {place: fit(table.texts(place)) / (2 if holds_row_numbers(table, place) else 1) for place in candidates}
    at = max(down, key=down.__getitem__)
    across = fit(table.header)
    has_affix = bool(source.prefix or source.suffix)
    if not has_affix and not across and not down[at] and (found := sample_names.affixes(table.header, known)):
        if len(found) > 1:
            examples = listed([f"'{prefix}…{suffix}'" for prefix, suffix in found], 8)
            raise InputError(
                f"{table.name} has several columns for each sample: {examples}. Name one start as the layer's 'prefix',"
                " or one end as its 'suffix'."
            )
        source = source.model_copy(update=dict(zip(("prefix", "suffix"), found[0], strict=True)))
        has_affix = True
    if source.orientation == "rows" or (not source.orientation and not has_affix and down[at] >= across):
        if source.label_column:
            raise InputError(f"{table.name} has its features in columns, so 'label_column' has nothing to name.")
        return without_named_contaminants(with_samples_first(table, at), source)
    return by_sample(table, source, kind, expected)


def _join(dataset: Dataset, layer: str, table: RawTable, places: Index, samples: tuple[str, ...]) -> Dataset:
    source = dataset.spec.layers[layer]
    names = table.texts(0)
    pairs = sample_names.pair(names, samples, sample_names.rules(source.match))
    _refuse_failed_join(dataset, layer, table, pairs, samples)
    repeated = [name for name, times in Counter(names).items() if times > 1 and name in pairs]
    if repeated and not source.replicates:
        raise InputError(
            f"Layer '{layer}': {table.name} has the sample '{repeated[0]}' more than once. Keep one or, if they are "
            "technical replicates, give the layer 'replicates: mean'."
        )
    overlooked = Counter(difference for _, difference in pairs.values() if difference)
    table = replace(table, header=("", *table.header[1:])).with_readings(
        f"{counted(len(pairs), 'sample')} joined",
        *(f"{count:,} of them despite {difference}" for difference, count in overlooked.items()),
    )
    own = Dataset.of(dataset.spec, respelt(table, study_names(dataset.spec), f"{layer}."), layer)
    unmatched = len(set(names) - pairs.keys() - {""}) + names.count("")
    notes = _unmatched(dataset, layer, unmatched, len(pairs), len(samples))
    if repeated:
        groups, distinct = pd.factorize(np.array(names, object))
        own = averaged(own, groups, lambda name: True)
        names = list(distinct)
    position = {pairs[name][0]: row for row, name in enumerate(names) if name in pairs}
    own = own.take(np.array([*(position.get(sample, -1) for sample in samples), -1], np.intp)[places])
    if both := own.columns.keys() & dataset.columns.keys():
        raise InputError(f"'{min(both)}' is a column of the main table and a feature of layer '{layer}'. Rename one.")
    return replace(
        dataset,
        tables=dataset.tables + own.tables,
        columns=dataset.columns | own.columns,
        notes=dataset.notes + own.notes + notes,
        numeric=dataset.numeric + own.numeric,
        labels=dataset.labels | own.labels,
        other_names=dataset.other_names | own.other_names,
    )


def _refuse_failed_join(
    dataset: Dataset, layer: str, table: RawTable, pairs: dict[str, tuple[str, str]], samples: tuple[str, ...]
) -> None:
    names = [name for name in dict.fromkeys(table.texts(0)) if name]
    main = dataset.tables[0].name
    key = dataset.spec.sample or dataset.spec.id
    match = dataset.spec.layers[layer].match
    left = set(names) - pairs.keys()
    free = set(samples) - {partner for partner, _ in pairs.values()}
    if match is None and (near := sample_names.pair(left, free, sample_names.LOOSE)):
        partner, difference = near[name := min(near)]
        raise InputError(
            f"Layer '{layer}': {len(left):,} of the {counted(len(names), 'name')} in {table.name} match no '{key}' in "
            f"{main}, and {len(near):,} would but for {difference}, as '{name}' and '{partner}'. If those are the same "
            "samples, give the layer 'match: loose'; if not, 'match: exact'."
        )
    if not pairs:
        raise InputError(
            f"Layer '{layer}': none of the {counted(len(names), 'name')} in {table.name} ({listed(names, 2)}) matches "
            f"'{key}' in {main} ({listed(samples, 2)}). If {main} has a column with the layer's names, give it as "
            "'sample'; if the layer has them elsewhere, give it 'key_column', 'prefix', 'suffix' or 'orientation'."
        )


def _unmatched(dataset: Dataset, layer: str, unmatched: int, joined: int, samples: int) -> tuple[Note, ...]:
    """Note the layer's unmatched samples. Warn if the main table has some too, as they may be the same ones."""
    message = f"Set aside from layer {layer}: {counted(unmatched, 'sample')} not in {dataset.tables[0].name}."
    if unmatched > 0.1 * (joined + unmatched) and joined < samples:
        message += f" The layer also lacks {samples - joined:,} of that table's, so their names may be spelt otherwise."
        return (warning("layer_strangers", message),)
    return (info("layer_strangers", message),) if unmatched else ()
