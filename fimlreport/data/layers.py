"""Further tables joined to the main one by sample name, with their participants in rows or in columns."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fimlreport.data.cells import Column
from fimlreport.data.dataset import Dataset, getters
from fimlreport.data.options import as_text
from fimlreport.data.reading import Table, Wanted, read_table
from fimlreport.data.source import Source
from fimlreport.errors import InputError
from fimlreport.notes import counted, info, warning


def join_layers(dataset: Dataset) -> Dataset:
    spec = dataset.spec
    key = spec.sample or spec.id or ""
    places, samples = dataset.column(key, "sample" if spec.sample else "id").labels()
    for layer, source in spec.layers.items():
        keys = frozenset({key, source.key_column or key})
        table = read_table(source, Wanted(keys.union(samples), keys))
        dataset = _join(dataset, layer, source, table, [samples[place] if place >= 0 else "" for place in places])
    return dataset


def _join(dataset: Dataset, layer: str, source: Source, table: Table, samples: list[str]) -> Dataset:
    key, known = source.key_column or dataset.spec.sample or dataset.spec.id or "", set(samples) - {""}
    if source.key_column and key not in table.header:
        raise InputError(f"Layer '{layer}': {table.name} has no column '{key}', which 'key_column' names.")
    at = table.header.index(key) if key in table.header else 0
    down = ["" if cell != cell else as_text(cell) for cell in table.frame.iloc[:, at]]
    across = ["" if place == at else name for place, name in enumerate(table.header)]
    in_rows = len(known.intersection(down)) >= len(known.intersection(across))
    in_rows = in_rows if source.orientation is None else source.orientation == "rows"
    names, features = (down, across) if in_rows else (across, down)

    if not known.intersection(names):
        raise InputError(
            f"Layer '{layer}': no name in {table.name} matches '{dataset.spec.sample or dataset.spec.id}' in "
            f"{dataset.tables[0].name}, which has names such as '{min(known, default='')}'. Rename the samples, or "
            "give the column that holds the layer's names as 'sample'."
        )
    if repeated := [name for name, times in Counter(names).items() if times > 1 and name in known]:
        raise InputError(f"Layer '{layer}': {table.name} has the sample '{repeated[0]}' more than once. Keep one.")
    position = {name: place for place, name in enumerate(names) if name}
    rows = np.array([position.get(sample, -1) for sample in samples], np.intp)

    def get(place: int) -> Column:
        series = table.frame.iloc[:, place] if in_rows else table.frame.iloc[place]
        lines = table.lines if in_rows else np.full(len(names), table.lines[place])
        column = Column.of(f"{layer}.{features[place]}", series, table.name, lines, table.decimal)
        return replace(column.take(rows), layer=layer)

    notes = dataset.notes
    if strangers := sum(bool(name) and name not in known for name in names) + names.count("") * in_rows:
        level = warning if strangers > 0.1 * len(position) and (rows < 0).any() else info
        main = dataset.tables[0].name
        notes += (
            level("layer_strangers", f"Set aside from layer {layer}: {counted(strangers, 'sample')} not in {main}."),
        )
    readings = (
        *table.readings,
        f"samples in {'rows' if in_rows else 'columns'}",
        f"{len(known & set(names)):,} joined",
    )
    columns = dataset.columns | getters(features, get, table.name, f"{layer}.")
    return replace(dataset, tables=(*dataset.tables, replace(table, readings=readings)), columns=columns, notes=notes)
