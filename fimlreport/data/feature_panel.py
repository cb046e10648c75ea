"""A screen's values: a panel that all features share, and each feature's values in its slots."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from fimlreport.data.assembly import assemble, outcome_names
from fimlreport.data.cells import Column
from fimlreport.data.dataset import Dataset
from fimlreport.data.features import link_features
from fimlreport.data.layout import one_row_each
from fimlreport.data.panel import Panel
from fimlreport.data.slips import number_slips
from fimlreport.data.spec import Spec
from fimlreport.data.variables import TRANSFORMS, Interpreter
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.notes import Note, listed

CELLS = 2_000_000_000  # features times participants times slots: 16 GB


@dataclass(frozen=True)
class FeaturePanel:
    """The outcomes of `panel` are the layers. It has a value wherever a layer was run: some feature was detected."""

    spec: Spec
    panel: Panel
    columns: pd.DataFrame  # features by layers: the column that holds each, or "" where the layer lacks it
    transforms: dict[str, str]  # of each column that has one
    values: Array  # (F, q, n) transformed; NaN where missing

    @property
    def layers(self) -> tuple[str, ...]:
        return self.panel.outcomes

    @cached_property
    def slot_layer(self) -> Index:
        """(q,)"""
        return np.repeat(np.arange(len(self.layers)), len(self.panel.times))

    @cached_property
    def present(self) -> Mask:
        """(F, layers): the layer has the feature."""
        return np.asarray(self.columns != "")


def assemble_features(dataset: Dataset) -> FeaturePanel:
    spec = dataset.spec
    plain = replace(dataset, spec=spec.model_copy(update={"transform": {}}))
    links = link_features(dataset, outcome_names(plain))
    transforms = _transforms(dataset)
    if links.columns.size * dataset.size > CELLS:
        raise InputError(
            f"{len(links.columns):,} features in {links.columns.shape[1]} layers by {dataset.size:,} samples is over"
            f" the limit of {CELLS:,} values for one screen. Split the features into several."
        )
    names = {str(layer): [name for name in column if name] for layer, column in links.columns.items()}
    raw = {layer: _matrix(dataset, own) for layer, own in names.items()}
    panel, rows = _shared_panel(dataset, {layer: ~np.isnan(np.fmax.reduce(each)) for layer, each in raw.items()})
    visits, notes = len(panel.times), [*panel.notes, *links.notes]
    values = np.empty((len(links.columns), *rows.shape))
    for place, (layer, own) in enumerate(names.items()):
        slots, present = slice(place * visits, (place + 1) * visits), np.asarray(links.columns[layer] != "")
        used = raw.pop(layer).take(rows[slots], axis=1)
        used[:, rows[slots] < 0] = np.nan
        taken = dataset.take(np.unique(rows[slots][rows[slots] >= 0]))
        notes += _odd_codes(taken, layer, own, used)
        values[present, slots], values[~present, slots] = _transformed(taken, own, transforms, used), np.nan
    shared = tuple(
        kinds.pop() if len(kinds := {transforms.get(name, "") for name in own}) == 1 else "" for own in names.values()
    )
    return FeaturePanel(spec, replace(panel, transforms=shared, notes=tuple(notes)), links.columns, transforms, values)


def _matrix(dataset: Dataset, names: list[str]) -> Array:
    return np.stack([dataset.column(name, "outcomes").numbers() for name in names])


def _transforms(dataset: Dataset) -> dict[str, str]:
    """Each column's. A key may be a glob or a layer here, and a column's own name overrides those."""
    spec, found = dataset.spec, dict[str, str]()
    for key, how in sorted(spec.transform.items(), key=lambda item: item[0] in dataset.columns):
        entry = f"{key}.*" if f"{key}.*" in spec.outcomes else key
        found |= dict.fromkeys(dataset.matching([entry], "transform"), how)
    return found


def _shared_panel(dataset: Dataset, run: dict[str, Mask]) -> tuple[Panel, Index]:
    """The panel, and the dataset's row behind each of its cells, (q, n), which is -1 where a layer was not run.

    Each layer stands in as a column of row numbers, so `assemble` sets aside and counts as it does for any study.
    """
    spec, table, stand_ins = dataset.spec, dataset.tables[0], {f"{layer}.*": layer for layer in run}
    lines = dataset.column(spec.id, "id").lines if spec.id else table.lines
    columns = {
        name: partial(Column, name, np.where(run[layer], np.arange(dataset.size) + np.pi, np.nan), table.name, lines)
        for name, layer in stand_ins.items()  # the fraction keeps a row's number from being a code for missing
    }
    keys = {
        "outcomes": tuple(stand_ins),
        "transform": {name: how for name, how in spec.transform.items() if name in dataset.columns},
        "incomplete_predictors": "drop",
    }
    if not any(each.any() for each in run.values()):
        raise InputError(f"The study has no value of {listed(spec.outcomes, joiner='or')} to analyse.")
    panel = assemble(replace(dataset, spec=spec.model_copy(update=keys), columns=dataset.columns | columns))
    rows = np.rint(np.nan_to_num(panel.y.T - np.pi, nan=-1)).astype(np.intp)
    return replace(panel, outcomes=tuple(run), dataset=dataset), rows


def _odd_codes(dataset: Dataset, layer: str, names: list[str], values: Array) -> list[Note]:
    """A code for missing lies at an end of the whole layer's range. Among thousands of features, one's own end is
    often 99 by chance."""
    notes: list[Note] = []
    for signed in (np.fmax.reduce(values, axis=(1, 2)), -np.fmin.reduce(values, axis=(1, 2))):
        column = dataset.column(names[int(np.nan_to_num(signed, nan=-np.inf).argmax())], "outcomes")
        if dataset.size and not {layer, column.name}.intersection(dataset.spec.as_is):
            notes += number_slips(replace(column, name=column.layer or column.name), column.numbers())
    return notes


def _transformed(dataset: Dataset, names: list[str], transforms: dict[str, str], values: Array) -> Array:
    """Change `values` (F, visits, n) in place. A value with no transform is refused as in any study."""
    kinds = np.array([transforms.get(name, "") for name in names])
    for how in set(kinds.tolist()) - {""}:
        members = np.flatnonzero(kinds == how)
        chosen = slice(None) if len(members) == len(names) else members
        with np.errstate(all="ignore"):
            lowest = np.fmin.reduce(values[chosen], axis=(1, 2))
            outside = ~np.isfinite(TRANSFORMS[how](lowest)) & ~np.isnan(lowest)
        if outside.any():
            name = names[members[outside.argmax()]]
            alone = dataset.spec.model_copy(update={"transform": {name: how}, "id": None})
            Interpreter(own := replace(dataset, spec=alone), one_row_each(own)).outcome(name)
        values[chosen] = TRANSFORMS[how](values[chosen])
    return values
