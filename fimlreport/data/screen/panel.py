"""A screen's values: a panel that all features share, and each feature's values in its slots."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.assembly import assemble
from fimlreport.data.cells import Column, without_codes
from fimlreport.data.dataset import Dataset
from fimlreport.data.panel import Panel
from fimlreport.data.roles.censored import without_signs
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.schedule import apply_baseline, baseline_visit
from fimlreport.data.screen.keys import FeatureKeys
from fimlreport.data.screen.labels import feature_labels
from fimlreport.data.screen.links import link_features
from fimlreport.data.validation.values import check_assay
from fimlreport.data.variables import TRANSFORMS, scale_of
from fimlreport.data.visits.layout import one_row_each
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.notes import counted, info, listed, warning
from fimlreport.spec import Spec

CELLS = 2_000_000_000  # features times participants times slots: 16 GB


@dataclass(frozen=True)
class FeaturePanel:
    """The outcomes of `panel` are the layers. It has a value wherever a layer was run: some feature was detected."""

    spec: Spec
    panel: Panel
    columns: pd.DataFrame  # features by layers: the column that holds each, or "" where the layer lacks it
    keys: FeatureKeys
    values: Array  # (F, q, n) transformed; NaN where missing
    baselines: Array  # (F, layers, n) the values at the `baseline` visit, which `values` lacks; (F, 0, n) with none

    @property
    def layers(self) -> tuple[str, ...]:
        return self.panel.outcomes

    def two_valued(self, feature: str) -> list[str]:
        """List the feature's columns that a study would take as binary, and so read otherwise than the screen does."""
        by_layer = np.split(self.values[self.columns.index.get_loc(feature)], len(self.layers))
        named = zip(self.columns.loc[feature], by_layer, strict=True)
        return [str(column) for column, values in named if column and scale_of(values) == "binary"]

    @cached_property
    def labels(self) -> "pd.Series[str]":
        """Each feature's gene or protein name, or else its own."""
        return feature_labels(self.columns, self.keys.dataset.labels)

    @cached_property
    def slot_layer(self) -> Index:
        """The layer (q,) of each slot."""
        return np.repeat(np.arange(len(self.layers)), len(self.panel.times))

    @cached_property
    def present(self) -> Mask:
        """Whether each layer has each feature, (F, layers)."""
        return np.asarray(self.columns != "")


def assemble_features(whole: Dataset) -> FeaturePanel:
    """Link the columns into features, and lay each one's transformed values out in a shared panel's slots."""
    keys = FeatureKeys(whole)
    dataset = keys.long
    transforms = keys.transform
    columns, link_notes = link_features(dataset, keys.outcomes)
    if columns.size * dataset.size > CELLS:
        raise InputError(
            f"{len(columns):,} features in {columns.shape[1]} layers by {dataset.size:,} samples is over"
            f" the limit of {CELLS:,} values for one screen. Split the features into several."
        )
    names = {str(layer): [name for name in column if name] for layer, column in columns.items()}
    raw = {layer: _numbers(keys, own) for layer, own in names.items()}
    panel, rows = _shared_panel(keys, {layer: ~np.isnan(np.fmax.reduce(each)) for layer, each in raw.items()})
    visits = len(panel.times)
    notes = [*panel.notes, *keys.notes, *link_notes]
    shared = []
    values = np.empty((len(columns), *rows.shape))
    for place, (layer, own) in enumerate(names.items()):
        slots = slice(place * visits, (place + 1) * visits)
        present = np.asarray(columns[layer] != "")
        used = raw.pop(layer).take(rows[slots], axis=1)
        used[:, rows[slots] < 0] = np.nan
        kinds = {transforms.get(name, "") for name in own}
        shared.append(max(kinds) if len(kinds) == 1 else "")
        if len(kinds) == 1 and not dataset.as_is(first := dataset.column(own[0], "outcomes")):
            notes += check_assay(layer, used, shared[-1], first.table)
        _transform(dataset, rows[slots], own, transforms, used)
        values[present, slots] = used
        values[~present, slots] = np.nan
    panel = replace(panel, transforms=tuple(shared), notes=tuple(notes))
    features = FeaturePanel(whole.spec, panel, columns, keys, values, values[:, :0])
    return _from_baseline(features) if whole.spec.baseline else features


def _numbers(keys: FeatureKeys, names: list[str]) -> Array:
    """Return the values (names, rows), before any transform."""
    try:
        values = keys.long.matrix(names).T
    except InputError:
        _refuse_typed_limits(keys.long, names)
        raise
    for codes in set(map(keys.further_codes.get, names)):
        if codes:
            own = np.array([keys.further_codes.get(name) == codes for name in names])
            values[own] = without_codes(values[own], codes)
    return values


def _refuse_typed_limits(dataset: Dataset, names: list[str]) -> None:
    for column in (dataset.column(name, "outcomes") for name in names):
        if (beyond := without_signs(column)[1]) is not None:
            row = int(np.flatnonzero(beyond)[0])
            raise InputError(
                f"{column.place(row)}: '{column.cells[row]}' is a value beyond a limit, which a screen does not take."
                " Add such texts to 'missing': where low values go missing, the detection curve allows for that."
            ) from None


def _shared_panel(keys: FeatureKeys, run: dict[str, Mask]) -> tuple[Panel, Index]:
    """Return the panel, and the long table's row behind each of its cells (q, n), or -1 where a layer was not run.

    Each layer stands in as a column of row numbers, so `assemble` sets aside and counts as it does for any study.
    """
    dataset = keys.dataset
    spec = dataset.spec
    table = dataset.tables[0]
    if not any(each.any() for each in run.values()):
        raise InputError(f"The study has no value of {listed(spec.outcomes, joiner='or')} to analyse.")
    # With a fraction, no row's number is one of the codes for missing.
    cells = {f"{layer}.*": np.where(own, np.arange(len(own)) + np.pi, np.nan) for layer, own in run.items()}
    changes: dict[str, Any] = keys.for_study(()) | {"outcomes": tuple(cells), "baseline": None}
    changes["as_is"] += tuple(cells)
    if spec.visit_columns:  # the stand-ins are as wide as the table
        visits = keys.long.columns[spec.time or ""]().cells[:: dataset.size]
        changes["visit_columns"] |= {name: (f"({place}) *",) for place, name in enumerate(cells)}
        parts = (zip(visits, own.reshape(len(visits), -1), strict=True) for own in cells.values())
        cells = {f"({place}) {visit}": own for place, part in enumerate(parts) for visit, own in part}
    lines = dataset.column(spec.id, "id").lines if spec.id else table.lines
    columns = dataset.columns | {name: partial(Column, name, own, table.name, lines) for name, own in cells.items()}
    panel = assemble(replace(dataset, spec=spec.model_copy(update=changes), columns=columns))
    rows = np.rint(np.nan_to_num(panel.y.T - np.pi, nan=-1)).astype(np.intp)
    return replace(panel, outcomes=tuple(run), dataset=dataset), rows


def _from_baseline(features: FeaturePanel) -> FeaturePanel:
    """Part the baseline visit from the later ones. It differs by feature, so the shared panel's terms lack it."""
    panel = features.panel
    size, _, n = features.values.shape
    at = baseline_visit(panel)
    cut = apply_baseline(panel)
    cube = features.values.reshape(size, len(panel.outcomes), -1, n)
    absent = np.asarray(~panel.seen[:, at :: len(panel.visits)].any(axis=1))
    if absent.all():
        raise InputError(f"'baseline': nobody has a value at '{panel.visits[at]}', so there is no change from there.")
    later = np.where(absent, np.nan, cube[:, :, at + 1 :]).reshape(size, -1, n)
    notes = cut.notes
    if lost := int((absent & cut.seen.any(axis=1)).sum()):
        message = f"Left out: {counted(lost, 'participant')} with no sample at {panel.visits[at]}, and so no change."
        notes += ((warning if lost > 0.05 * n else info)("no_baseline", message),)
    variables = {name: cut.variables[name] for name in panel.variables}
    y = np.where(absent[:, None], np.nan, cut.y)
    panel = replace(cut, y=y, terms=panel.terms, variables=variables, notes=notes)
    return replace(features, panel=panel, values=later, baselines=cube[:, :, at].copy())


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
            VariableReader(own, one_row_each(own)).outcome(name)
        values[chosen] = TRANSFORMS[how](values[chosen])
