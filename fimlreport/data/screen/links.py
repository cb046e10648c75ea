"""Which columns of a screen are one feature: those that share a name across layers, or a row of `feature_map`."""

import numpy as np
import pandas as pd

from fimlreport.data.dataset import Dataset
from fimlreport.data.screen.labels import link_by_label
from fimlreport.errors import InputError, nearest
from fimlreport.io import Expected, read_table
from fimlreport.notes import Note, counted, info, listed, warning
from fimlreport.spec.options import as_text
from fimlreport.spec.source import Source

MAIN = "values"  # the layer of columns that belong to no other
NAME = "feature"  # the optional column of `feature_map` that names each row


def layer_prefixes(dataset: Dataset) -> list[str]:
    """A prefix that `outcomes` gives as `rna.*` is a layer too, so that one table can hold several."""
    return [*dataset.layers, *(entry[:-2] for entry in dataset.spec.outcomes if entry.endswith(".*"))]


def link_features(dataset: Dataset, outcomes: tuple[str, ...]) -> tuple[pd.DataFrame, list[Note]]:
    """Return features by layers, with the column that holds each or "" where the layer lacks it, and the notes."""
    prefixes = layer_prefixes(dataset)
    left = list(outcomes)
    by_layer = dict[str, dict[str, str]]()
    for layer in sorted(dict.fromkeys(prefixes), key=len, reverse=True):
        by_layer[layer] = {name[len(layer) + 1 :]: name for name in left if name.startswith(f"{layer}.")}
        left = [name for name in left if not name.startswith(f"{layer}.")]
    by_layer[MAIN] = by_layer.get(MAIN, {}) | {name: name for name in left}
    by_layer = {layer: by_layer[layer] for layer in dict.fromkeys([*prefixes, MAIN]) if by_layer[layer]}
    if dataset.spec.feature_map:
        return _by_map(dataset.spec.feature_map, by_layer)
    notes = [*_fold_case(by_layer), *link_by_label(by_layer, dataset.labels)]
    columns = _by_name(by_layer)
    if len(by_layer) > 1 and (columns != "").sum(axis=1).max() == 1:
        message = f"No feature has the same name in two of {listed(by_layer)}, so none has a partner of its own."
        advice = "If some belong together, as a gene and its protein do, link them with 'feature_map'."
        return columns, [info("unlinked_layers", f"{message} {advice}")]
    return columns, notes


def _fold_case(by_layer: dict[str, dict[str, str]]) -> list[Note]:
    """Give names that differ only in case the first layer's spelling, unless some layer has both."""
    spellings = dict[str, dict[str, None]]()
    for found in by_layer.values() if len(by_layer) > 1 else ():
        for name in found:
            spellings.setdefault(name.casefold(), {})[name] = None
    linked, apart = [], []
    for first, *others in (own for own in spellings.values() if len(own) > 1):
        held = [[name for name in (first, *others) if name in found] for found in by_layer.values()]
        if max(map(len, held)) == 1:
            linked.append(f"{first} with {others[0]}")
            for found, names in zip(by_layer.values(), held, strict=True):
                if names and names != [first]:
                    found[first] = found.pop(names[0])
        elif any(len(names) == 1 for names in held):
            apart.append(f"{first} and {others[0]}")
    notes = []
    if linked:
        message = f"{counted(len(linked), 'name')} that differ only in case were linked, such as {linked[0]}."
        notes.append(info("linked_by_case", message))
    if apart:
        message = f"{counted(len(apart), 'name')}, such as {apart[0]}, differ only in case within one layer."
        notes.append(
            warning("unlinked_by_case", f"{message} They are linked only as spelt; 'feature_map' can do more.")
        )
    return notes


def _by_name(by_layer: dict[str, dict[str, str]]) -> pd.DataFrame:
    names = list(dict.fromkeys(name for found in by_layer.values() for name in found))
    columns = {layer: [found.get(name, "") for name in names] for layer, found in by_layer.items()}
    return pd.DataFrame(columns, pd.Index(names, dtype=object), dtype=object)


def _by_map(source: Source, by_layer: dict[str, dict[str, str]]) -> tuple[pd.DataFrame, list[Note]]:
    """Each row is a feature, and a column may serve several. Columns that the map leaves out are linked by name."""
    text = frozenset([*by_layer, NAME])
    table = read_table(source, Expected(text, text))
    layers = [layer for layer in by_layer if layer in table.header]
    if len(layers) < 2:
        absent = next((layer for layer in by_layer if layer not in layers), "")
        raise InputError(
            f"'feature_map': {table.name} needs a column for each of two or more layers ({listed(by_layer)}), and has"
            f" {listed(table.header)}.{nearest(absent, table.header)}"
        )
    cells = {
        name: ["" if pd.isna(cell) else as_text(cell) for cell in table.frame.iloc[:, table.header.index(name)]]
        for name in (*layers, NAME)
        if name in table.header
    }
    mapped = pd.DataFrame({layer: [by_layer[layer].get(cell, "") for cell in cells[layer]] for layer in layers})
    if unmatched := [layer for layer in layers if (mapped[layer] == "").all()]:
        raise InputError(
            f"'feature_map': no name under '{unmatched[0]}' in {table.name} is a feature of that layer, which has"
            f" names such as '{next(iter(by_layer[unmatched[0]]))}'."
        )
    joined = [" + ".join(dict.fromkeys(filter(None, row))) for row in zip(*map(cells.get, layers), strict=True)]
    names = [own or made for own, made in zip(cells.get(NAME, joined), joined, strict=True)]
    mapped.index = pd.Index(names, dtype=object)
    unknown = sum(bool(cell) and cell not in by_layer[layer] for layer in layers for cell in cells[layer])
    mapped = mapped[(mapped != "").any(axis=1).to_numpy() & ~mapped.duplicated().to_numpy()]
    used = set(np.ravel(mapped))
    rest = _by_name({layer: {k: v for k, v in found.items() if v not in used} for layer, found in by_layer.items()})
    taken = set(mapped.index)
    rest.index = pd.Index([f"{name} (unmapped)" if name in taken else name for name in rest.index], dtype=object)
    if mapped.index.has_duplicates:
        raise InputError(
            f"'feature_map': {table.name} has two different rows called '{mapped.index[mapped.index.duplicated()][0]}'."
            f" Give each its own name under '{NAME}'."
        )
    message = f"{table.name} links {counted(len(mapped), 'feature')};"
    message += f" {len(rest):,} more are not in it, and go by their names."
    if unknown:
        message += f" It has {counted(unknown, 'name')} that the study's outcomes lack."
    columns = pd.concat([mapped.reindex(columns=list(by_layer), fill_value=""), rest]).astype(object)
    return columns, [info("feature_map", message)]
