"""AnnData and MuData, as objects or as files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.errors import InputError
from fimlreport.io.optional import library
from fimlreport.io.table import Expected, RawTable, check_shape
from fimlreport.notes import listed
from fimlreport.spec.source import Source
from fimlreport.spec.text import tidy


def table_from_container(container: Any) -> RawTable:
    check_shape("The table", *container.shape)
    assays = {key: (each.X, each.obs, each.var) for key, each in getattr(container, "mod", {"": container}).items()}
    return _table("the table", container.obs, assays, None)


def read_container(source: Source, expected: Expected) -> RawTable:
    """Read the one matrix of each assay that the study uses, with its `obs` and `var`, and nothing else."""
    name = source.file.name
    read = library("anndata.io", name).read_elem
    with library("h5py", name).File(source.file, "r") as file:
        groups = dict(file["mod"]) if "mod" in file else {"": file}
        if "mod" in file and (chosen := source.modality or expected.layer):
            groups = {"": _member(groups, chosen, name, "modality")}
        assays = {}
        for key, group in groups.items():
            matrix = (
                _member(group.get("layers", {}), source.values, name, "values") if source.values else group.get("X")
            )
            if matrix is None:
                raise InputError(f"{name} has no matrix X. Name one of its layers as the file's 'values'.")
            check_shape(name, *map(int, matrix.attrs.get("shape", getattr(matrix, "shape", ()))))
            assays[key] = (read(matrix), read(group["obs"]), read(group["var"]))
        obs = assays[""][1] if "" in assays else read(file["obs"])
    if expected.layer:  # its annotations are not features, but one of them may name the samples
        named = [column for column in obs.columns if column in expected.names]
        obs = obs.set_index(source.key_column if source.key_column in named else named[0])[[]] if named else obs[[]]
        assays = {"": (assays[""][0], obs, assays[""][2])}
    table = _table(name, obs, assays, source.key_column if not expected.names & {obs.index.name} else None)
    return table.with_readings(f"values from {f'the layer {source.values!r}' if source.values else 'X'}")


def _member(members: Mapping[str, Any], chosen: str, name: str, key: str) -> Any:
    if chosen not in members:
        raise InputError(f"{name} has no '{chosen}'. Its choices for '{key}' are: {listed(members, 12) or 'none'}.")
    return members[chosen]


def _table(name: str, obs: pd.DataFrame, assays: Mapping[str, Any], feature_column: str | None) -> RawTable:
    """Lay out the samples' names, their annotations, and each assay's features (`modality.feature` in a MuData)."""
    parts = [obs.reset_index(drop=True)]
    header = list(map(tidy, obs.columns))
    features: list[tuple[str, str]] = []
    matrices = []
    for modality, (matrix, annotations, var) in assays.items():
        if matrix is None:
            raise InputError(f"{name} has no matrix X{f' in {modality}' if modality else ''}.")
        if feature_column and feature_column not in var:
            raise InputError(f"{name} has no column '{feature_column}' in obs or var, which 'key_column' names.")
        dense = matrix.toarray() if hasattr(matrix, "toarray") else matrix
        values = pd.DataFrame(np.asarray(dense, float), annotations.index, copy=False)
        own = annotations[[column for column in annotations.columns if tidy(column) not in header]]
        if not values.index.equals(obs.index):
            if not values.index.is_unique:
                raise InputError(f"{name} repeats a sample's name in '{modality}'. Give each its own.")
            values, own = values.reindex(obs.index), own.reindex(obs.index)
        parts.append(own.reset_index(drop=True))
        header += map(tidy, own.columns)
        matrices.append(values.reset_index(drop=True))
        titles = map(tidy, var[feature_column] if feature_column else var.index)
        features += [(modality, f"{modality}.{title}" if modality else title) for title in titles]
    frame = pd.concat([obs.index.to_frame(index=False), *parts, *matrices], axis=1, ignore_index=True)
    header = ["" if (title := tidy(obs.index.name)) in header else title, *header]
    layers = ("",) * len(header) + tuple(modality for modality, _ in features)
    table = RawTable(name, (*header, *(title for _, title in features)), frame, np.arange(1, len(frame) + 1))
    table = replace(table, by_sample=True, layers=layers, features=len(features))
    return table.with_readings("AnnData" if "" in assays else f"MuData with {listed(assays)}")
