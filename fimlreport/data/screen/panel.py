"""A screen's values: a panel that all features share, and each feature's values in its slots."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from fimlreport.data.assembly import assemble
from fimlreport.data.cells import Column, without_codes
from fimlreport.data.dataset import Dataset
from fimlreport.data.panel import Panel, slot_name
from fimlreport.data.roles.censored import censor, check_limit_names, without_signs
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.schedule import apply_baseline, baseline_visit
from fimlreport.data.screen.keys import FeatureKeys
from fimlreport.data.screen.labels import feature_labels
from fimlreport.data.screen.links import link_features
from fimlreport.data.trend.occasions import by_occasion
from fimlreport.data.validation.values import check_codes, check_zeros
from fimlreport.data.variables import TRANSFORMS, scale_of
from fimlreport.data.visits.layout import one_row_each
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.notes import Note, counted, info, listed, warning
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
    transforms: dict[str, str]  # by column, of those that have one
    rows: Index  # (q, n) the long table's row behind each sample, or -1; with `baseline`, at every visit
    under: Array | None = None  # (F, q, n) 1 where the value is only known to be under its limit, -1 over it, else 0
    recorded: Array | None = None  # `values` at every visit, with its limit in each such cell; None if nothing changed
    weights: Array | None = None  # (F, q, n) precision weights, where a layer has counts
    not_assayed: Mask | None = None  # (F, q, n) the cells that a whole plex lacks, where a layer has plexes
    normalisation: dict[str, str] = field(default_factory=dict)  # the method, by layer, of those that had one
    offsets: dict[str, Array] = field(default_factory=dict)  # and their samples' levels before it, by the table's row

    @property
    def layers(self) -> tuple[str, ...]:
        return self.panel.outcomes

    def samples(self, layer: str) -> tuple[Index, Index]:
        """Return the visit and the participant of each of the m samples that were run in a layer, visit by visit."""
        visit, participant = np.nonzero(self.panel.seen.T[self.slot_layer == self.layers.index(layer)])
        return visit, participant

    def cells(self, layer: str) -> tuple[Index, Index, Index]:
        """Return the index that takes the layer's features by its samples, (F, m), from an array like `values`."""
        place = self.layers.index(layer)
        visit, participant = self.samples(layer)
        return np.flatnonzero(self.present[:, place])[:, None], place * len(self.panel.times) + visit, participant

    def sample_rows(self, layer: str) -> Index:
        """Return the long table's row (m,) behind each of the layer's samples."""
        visit, participant = self.samples(layer)
        later = np.split(self.rows, len(self.layers))[self.layers.index(layer)][-len(self.panel.times) :]
        return np.asarray(later[visit, participant])

    def sample_names(self, layer: str) -> list[str]:
        """Name the layer's samples, for private listings only."""
        panel = self.panel
        if self.spec.sample:
            places, names = self.keys.long.column(self.spec.sample, "sample").labels()
            return [names[place] for place in places[self.sample_rows(layer)]]
        ids = panel.participant_ids()
        return [
            slot_name(ids[who], panel.times[visit], self.spec.time)
            for visit, who in zip(*self.samples(layer), strict=True)
        ]

    def focus_groups(self) -> Index:
        """Number (n, visits) the levels of `focus`, or the two sides of a numeric one's mean. With none, all are 0."""
        focus = self.panel.focus
        values = np.zeros((1, 1)) if focus is None else np.nan_to_num(focus.values)
        if focus and not focus.levels:
            values = (focus.values > np.nanmean(focus.values)).astype(float)
        return np.broadcast_to(values, (len(self.panel.y), len(self.panel.times))).astype(np.intp)

    def is_as_is(self, layer: str) -> bool:
        return not self.keys.as_is.isdisjoint(self.columns[layer])

    def with_transform(self, layer: str, how: str) -> Self:
        """Record that the layer's values have been transformed."""
        by_layer = tuple(
            how if name == layer else own for name, own in zip(self.layers, self.panel.transforms, strict=True)
        )
        by_column = self.transforms | dict.fromkeys(filter(None, self.columns[layer]), how)
        return replace(self, panel=replace(self.panel, transforms=by_layer), transforms=by_column)

    def with_normalisation(self, layer: str, method: str, offsets: Array) -> Self:
        """Record how the layer was normalised, and its samples' `offsets` (m,) before that."""
        by_row = np.full(self.keys.long.size, np.nan)
        by_row[self.sample_rows(layer)] = offsets
        return replace(self, normalisation=self.normalisation | {layer: method}, offsets=self.offsets | {layer: by_row})

    @cached_property
    def limited(self) -> tuple[str, ...]:
        """The layers that have a value beyond a known limit."""
        under = self.under
        return () if under is None else tuple(layer for layer in self.layers if under[self.cells(layer)].any())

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
    if whole.spec.detection_limit or whole.spec.upper_limit:
        check_limit_names(dataset, keys.outcomes)
    limit_notes: list[Note] = []
    raw = {layer: _numbers(keys, own, limit_notes) for layer, own in names.items()}
    panel, rows = _shared_panel(keys, {layer: ~np.isnan(np.fmax.reduce(each)) for layer, (each, _) in raw.items()})
    panel = _with_reference(panel)
    visits = len(panel.times)
    notes = [*panel.notes, *keys.notes, *link_notes, *limit_notes]
    shared = []
    values = np.empty((len(columns), *rows.shape))
    under = None
    for place, (layer, own) in enumerate(names.items()):
        slots = slice(place * visits, (place + 1) * visits)
        present = np.asarray(columns[layer] != "")
        numbers, sides = raw.pop(layer)
        if sides is not None:
            under = np.zeros(values.shape) if under is None else under
            under[present, slots] = np.where(rows[slots] < 0, 0, sides.take(rows[slots], axis=1))
        used = numbers.take(rows[slots], axis=1)
        used[:, rows[slots] < 0] = np.nan
        kinds = {transforms.get(name, "") for name in own}
        shared.append(max(kinds) if len(kinds) == 1 else "")
        if len(kinds) == 1 and not dataset.as_is(first := dataset.column(own[0], "outcomes")):
            notes += check_zeros(layer, used, shared[-1], first.table)
        _transform(dataset, rows[slots], own, transforms, used)
        values[present, slots] = used
        values[~present, slots] = np.nan
    panel = replace(panel, transforms=tuple(shared), notes=tuple(notes))
    if under is not None and whole.spec.baseline:
        raise InputError(
            "A screen does not take 'baseline' with values beyond a limit, whose changes are not known. Leave out"
            " 'baseline' to test each visit."
        )
    return FeaturePanel(whole.spec, panel, columns, keys, values, values[:, :0], transforms, rows, under)


def _numbers(keys: FeatureKeys, names: list[str], notes: list[Note]) -> tuple[Array, Array | None]:
    """Return the values (names, rows) before any transform and, if some are beyond a limit, each one's side."""
    dataset = keys.long
    if not (dataset.spec.detection_limit or dataset.spec.upper_limit):
        try:
            return _matrix(keys, names), None
        except InputError:
            if all(without_signs(dataset.column(name, "outcomes"))[1] is None for name in names):
                raise
    values = np.empty((len(names), dataset.size))
    under = np.zeros(values.shape)
    plain = np.ones(len(names), bool)
    for place, name in enumerate(names):
        column, typed = without_signs(dataset.column(name, "outcomes"))
        read = column.numbers()
        if censored := censor(dataset, column, read, typed, notes):
            values[place], under[place] = censored
            plain[place] = False
            if not dataset.as_is(column):  # a code such as -999 is under any limit, and is still no measurement
                check_codes(column, read)
    if plain.any():
        values[plain] = _matrix(keys, list(compress(names, plain)))
    return values, under if under.any() else None


def _matrix(keys: FeatureKeys, names: list[str]) -> Array:
    values = keys.long.matrix(names).T
    for codes in set(map(keys.further_codes.get, names)):
        if codes:
            own = np.array([keys.further_codes.get(name) == codes for name in names])
            values[own] = without_codes(values[own], codes)
    return values


def _with_reference(panel: Panel) -> Panel:
    """Take the first level of `focus` that anyone has as the reference, as when `subset` leaves out the stated one."""
    focus = panel.focus
    if focus is None or not focus.levels or (focus.values == 0).any():
        return panel
    kept = focus.without_empty_levels()
    levels = kept.levels or ()
    cause = f"No {panel.spec.unit} in the analysis has {focus.name} {focus.levels[0]}, the reference in 'categorical'"
    if len(levels) < 2:
        raise InputError(f"{cause}, and only {listed(levels)} is left. Keep two levels in 'subset'.")
    note = info("new_reference", f"{cause}, so {levels[0]} is the reference.")
    return replace(panel, variables=panel.variables | {focus.name: kept}, notes=(*panel.notes, note))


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
    panel = by_occasion(panel)
    rows = np.rint(np.nan_to_num(panel.y.T - np.pi, nan=-1)).astype(np.intp)
    if panel.focus is None and spec.structures == ("unstructured",):  # any visit can be the one that changes are from
        panel = replace(panel, ordered=True)
    return replace(panel, outcomes=tuple(run), dataset=dataset), rows


def from_baseline(features: FeaturePanel) -> FeaturePanel:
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
    weights = features.weights
    if weights is not None:
        weights = weights.reshape(cube.shape)[:, :, at + 1 :].reshape(later.shape)
    return replace(features, panel=panel, values=later, baselines=cube[:, :, at].copy(), weights=weights)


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
