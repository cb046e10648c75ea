"""AnnData and MuData, as objects or as files."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.errors import InputError
from fimlreport.io.formats import MATRIX, PLAIN
from fimlreport.io.instruments import ID_COLUMNS, without_flagged
from fimlreport.io.matrix import distinct_names, feature_labels
from fimlreport.io.optional import library
from fimlreport.io.table import Expected, RawTable, check_shape
from fimlreport.notes import Note, listed
from fimlreport.spec.source import Source
from fimlreport.spec.text import MISSING_WORDS, tidy

Assay = tuple[Any, pd.DataFrame, pd.DataFrame]  # AnnData's X, obs and var


def table_from_container(container: Any, source: Source, expected: Expected, name: str) -> RawTable:
    """Read an AnnData or a MuData in memory."""
    check_shape(name, *container.shape)
    assays = {
        key: (_member(each.layers, source.values, name, "values") if source.values else each.X, each.obs, each.var)
        for key, each in _chosen(getattr(container, "mod", {"": container}), source, expected, name).items()
    }
    return _table(name, assays[""][1] if "" in assays else container.obs, assays, source, expected)


def read_container(source: Source, expected: Expected) -> RawTable:
    """Read the one matrix of each assay that the study uses, with its `obs` and `var`, and nothing else."""
    name = source.file.name
    read = library("anndata.io", name).read_elem
    with library("h5py", name).File(source.file, "r") as file:
        assays = {}
        for key, group in _chosen(dict(file["mod"]) if "mod" in file else {"": file}, source, expected, name).items():
            matrix = (
                _member(group.get("layers", {}), source.values, name, "values") if source.values else group.get("X")
            )
            if matrix is not None:
                check_shape(name, *map(int, matrix.attrs.get("shape", getattr(matrix, "shape", ()))))
            assays[key] = (None if matrix is None else read(matrix), read(group["obs"]), read(group["var"]))
        obs = assays[""][1] if "" in assays else read(file["obs"])
    table = _table(name, obs, assays, source, expected)
    return table.with_readings(f"values from {f'the layer {source.values!r}' if source.values else 'X'}")


def _chosen(modalities: Mapping[str, Any], source: Source, expected: Expected, name: str) -> Mapping[str, Any]:
    chosen = source.modality or expected.layer
    return {"": _member(modalities, chosen, name, "modality")} if chosen and "" not in modalities else modalities


def _member(members: Mapping[str, Any], chosen: str, name: str, key: str) -> Any:
    if chosen not in members:
        raise InputError(f"{name} has no '{chosen}'. Its choices for '{key}' are: {listed(members, 12) or 'none'}.")
    return members[chosen]


def _table(name: str, obs: pd.DataFrame, assays: dict[str, Assay], source: Source, expected: Expected) -> RawTable:
    """Lay out the samples' names, their annotations, and each assay's features (`modality.feature` in a MuData)."""
    matrices = []
    features: list[tuple[str, str, str]] = []
    notes: list[Note] = []
    for modality, (matrix, own, var) in assays.items():
        if matrix is None:
            where = f" in {modality}" if modality else ""
            raise InputError(f"{name} has no matrix X{where}. Name one of its layers as the file's 'values'.")
        values = pd.DataFrame(np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float), copy=False)
        if not own.index.equals(obs.index):
            if not own.index.is_unique:
                raise InputError(f"{name} repeats a sample's name in '{modality}'. Give each its own.")
            values = values.set_axis(own.index).reindex(obs.index).reset_index(drop=True)
        described = _unflagged(f"{modality} in {name}" if modality else name, var, source)
        notes += described.notes
        matrices.append(values.iloc[:, described.lines] if described.notes else values)
        titles, labels = _feature_names(described, source, names_samples=source.key_column in {*obs, obs.index.name})
        titles = [f"{modality}.{title}" if modality else title for title in titles]
        features += [(modality, title, label) for title, label in zip(titles, labels, strict=True)]
    if expected.layer:  # its annotations are not features, but one of them may name the samples
        named = [column for column in (source.key_column, *obs.columns) if column in obs and column in expected.names]
        obs = obs.set_index(named[0])[[]] if named else obs[[]]
    elif "" not in assays:
        obs = _pooled(obs, {modality: own for modality, (_, own, _) in assays.items()})
    parts = [obs.index.to_frame(index=False), obs.reset_index(drop=True), *matrices]
    header = list(map(tidy, obs.columns))
    header.insert(0, "" if tidy(obs.index.name) in header else tidy(obs.index.name))
    layers, titles, labels = map(list, zip(*[("", title, "") for title in header], *features, strict=True))
    table = RawTable(name, tuple(titles), pd.concat(parts, axis=1, ignore_index=True), np.arange(1, len(obs) + 1))
    table = replace(table, by_sample=True, layers=tuple(layers), labels=tuple(labels), features=len(features))
    return replace(table, notes=tuple(notes)).with_readings(
        "AnnData" if "" in assays else f"MuData with {listed(assays)}"
    )


def _unflagged(name: str, var: pd.DataFrame, source: Source) -> RawTable:
    """Return `var`, with its index as the first column, less contaminants and decoys. Its `lines` are their places."""
    frame = pd.concat([var.index.to_frame(index=False), var.reset_index(drop=True)], axis=1, ignore_index=True)
    title = "" if var.index.name in var else tidy(var.index.name)
    table = RawTable(name, (title, *map(tidy, var)), frame, np.arange(len(var)))
    kind = PLAIN if source.format == "plain" else MATRIX
    return without_flagged(table, source, kind, [0, *table.places(source.key_column or "", *ID_COLUMNS)])


def _feature_names(var: RawTable, source: Source, names_samples: bool) -> tuple[list[str], list[str]]:
    """Return the features' names and their labels."""
    ids = var.texts(0)
    place = 0
    if source.key_column and not names_samples:
        if source.key_column not in var.header:
            raise InputError(f"{var.name} has no column '{source.key_column}' in obs or var, which 'key_column' names.")
        place = var.header.index(source.key_column)
    names = var.texts(place) if place else ids
    labels = feature_labels(var, source, np.arange(len(ids)), names)
    return distinct_names(names, ids) if place else ids, labels


def _pooled(obs: pd.DataFrame, modalities: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Fill in a MuData's annotations from every modality. Where two disagree, each keeps its own, as 'rna:batch'."""
    pooled = obs.copy()
    tables = {key: own if own.index.equals(obs.index) else own.reindex(obs.index) for key, own in modalities.items()}
    for title in dict.fromkeys(title for own in tables.values() for title in own):
        columns = {key: own[title] for key, own in ({"": obs} | tables).items() if title in own}
        cells = pd.concat([column.astype(object) for column in columns.values()], axis=1)
        texts = cells.map(tidy).to_numpy(object, copy=True)
        texts[np.isin(np.char.lower(texts.astype(str)), list(MISSING_WORDS))] = ""  # as astype(str) leaves 'nan'
        chosen = np.arange(len(cells)), (texts != "").argmax(axis=1)
        if ((texts == texts[chosen][:, None]) | (texts == "")).all():
            pooled[title] = pd.Series(cells.to_numpy()[chosen], obs.index).infer_objects()
            if all(isinstance(column.dtype, pd.CategoricalDtype) for column in columns.values()):
                levels = sorted((column.cat.categories for column in columns.values()), key=len, reverse=True)
                pooled[title] = pd.Categorical(pooled[title], list(dict.fromkeys(chain(*levels))))
        else:
            pooled = pooled.assign(**{f"{key}:{title}": column for key, column in columns.items() if key})
    return pooled
