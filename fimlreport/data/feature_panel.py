"""A screen's values: a panel that all features share, and each feature's values in its slots."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from fimlreport.data.assembly import assemble, outcome_names
from fimlreport.data.cells import Column
from fimlreport.data.dataset import Dataset
from fimlreport.data.features import MAIN, layer_prefixes, link_features
from fimlreport.data.layout import one_row_each
from fimlreport.data.panel import Panel
from fimlreport.data.slips import assay_slips
from fimlreport.data.spec import Spec
from fimlreport.data.variables import TRANSFORMS, Interpreter
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.notes import listed

CELLS = 2_000_000_000  # features times participants times slots: 16 GB


@dataclass(frozen=True)
class FeaturePanel:
    """The outcomes of `panel` are the layers. It has a value wherever a layer was run: some feature was detected."""

    spec: Spec
    panel: Panel
    columns: pd.DataFrame  # features by layers: the column that holds each, or "" where the layer lacks it
    transforms: dict[str, str]  # of each column that has one
    as_is: frozenset[str]  # the columns whose odd-looking values are real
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
    spec, transforms = dataset.spec, _transforms(dataset)
    as_is = frozenset(name for entry in spec.as_is for name in _named(dataset, entry, "as_is"))
    links = link_features(dataset, outcome_names(_unchecked(dataset)))
    exempt = replace(dataset, spec=spec.model_copy(update={"as_is": as_is}))
    if links.columns.size * dataset.size > CELLS:
        raise InputError(
            f"{len(links.columns):,} features in {links.columns.shape[1]} layers by {dataset.size:,} samples is over"
            f" the limit of {CELLS:,} values for one screen. Split the features into several."
        )
    names = {str(layer): [name for name in column if name] for layer, column in links.columns.items()}
    raw = {layer: exempt.matrix(own).T for layer, own in names.items()}
    panel, rows = _shared_panel(dataset, {layer: ~np.isnan(np.fmax.reduce(each)) for layer, each in raw.items()})
    visits, notes, shared = len(panel.times), [*panel.notes, *links.notes], []
    values = np.empty((len(links.columns), *rows.shape))
    for place, (layer, own) in enumerate(names.items()):
        slots, present = slice(place * visits, (place + 1) * visits), np.asarray(links.columns[layer] != "")
        used = raw.pop(layer).take(rows[slots], axis=1)
        used[:, rows[slots] < 0] = np.nan
        kinds = {transforms.get(name, "") for name in own}
        shared.append(max(kinds) if len(kinds) == 1 else "")
        if len(kinds) == 1 and not exempt.as_is(first := dataset.column(own[0], "outcomes")):
            notes += assay_slips(layer, used, shared[-1], first.table)
        _transform(dataset, rows[slots], own, transforms, used)
        values[present, slots], values[~present, slots] = used, np.nan
    panel = replace(panel, transforms=tuple(shared), notes=tuple(notes))
    return FeaturePanel(spec, panel, links.columns, transforms, as_is, values)


def _named(dataset: Dataset, entry: str, key: str) -> tuple[str, ...]:
    """The columns that a key's entry stands for. In a screen it may be a glob, or any layer's name."""
    if entry == MAIN and entry not in dataset.columns and entry not in dataset.layers:
        layers = tuple(f"{layer}." for layer in layer_prefixes(dataset))
        return tuple(name for name in outcome_names(_unchecked(dataset)) if not name.startswith(layers))
    return dataset.matching([f"{entry}.*" if f"{entry}.*" in dataset.spec.outcomes else entry], key)


def _unchecked(dataset: Dataset) -> Dataset:
    """Without the keys whose entries only a screen understands."""
    return replace(dataset, spec=dataset.spec.model_copy(update={"transform": {}, "as_is": ()}))


def _transforms(dataset: Dataset) -> dict[str, str]:
    """Each column's. Its own name overrides a glob or a layer."""
    entries = sorted(dataset.spec.transform.items(), key=lambda item: item[0] in dataset.columns)
    return {name: how for entry, how in entries for name in _named(dataset, entry, "transform")}


def _shared_panel(dataset: Dataset, run: dict[str, Mask]) -> tuple[Panel, Index]:
    """The panel, and the dataset's row behind each of its cells, (q, n), which is -1 where a layer was not run.

    Each layer stands in as a column of row numbers, so `assemble` sets aside and counts as it does for any study.
    """
    spec, table, stand_ins = dataset.spec, dataset.tables[0], {f"{layer}.*": layer for layer in run}
    lines = dataset.column(spec.id, "id").lines if spec.id else table.lines
    columns = {
        name: partial(Column, name, np.where(run[layer], np.arange(dataset.size) + np.pi, np.nan), table.name, lines)
        for name, layer in stand_ins.items()  # with a fraction, no row's number is one of the codes for missing
    }
    keys = {
        "outcomes": tuple(stand_ins),
        "transform": {name: how for name, how in spec.transform.items() if name in dataset.columns},
        "as_is": (*stand_ins, *(name for name in spec.as_is if name in dataset.columns or name in dataset.layers)),
        "incomplete_predictors": "drop",
    }
    if not any(each.any() for each in run.values()):
        raise InputError(f"The study has no value of {listed(spec.outcomes, joiner='or')} to analyse.")
    panel = assemble(replace(dataset, spec=spec.model_copy(update=keys), columns=dataset.columns | columns))
    rows = np.rint(np.nan_to_num(panel.y.T - np.pi, nan=-1)).astype(np.intp)
    return replace(panel, outcomes=tuple(run), dataset=dataset), rows


def _transform(dataset: Dataset, rows: Index, names: list[str], transforms: dict[str, str], values: Array) -> None:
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
            own = replace(dataset.take(np.unique(rows[rows >= 0])), spec=alone)
            Interpreter(own, one_row_each(own)).outcome(name)
        values[chosen] = TRANSFORMS[how](values[chosen])
