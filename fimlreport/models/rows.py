"""The rows of the estimates table, as contrasts of a design's coefficients."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign, outcome_design
from fimlreport.data.cells import find_level
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.terms import OVER_VISITS, OVERALL_MEAN, ReportedTime
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.errors import InputError
from fimlreport.models.own_slopes import Projection
from fimlreport.notes import listed
from fimlreport.results.estimates import Label

MEAN = OVERALL_MEAN.label
AVERAGE = OVER_VISITS.label


@dataclass(frozen=True)
class Rows:
    """The labels of c rows of the estimates table, and each one's contrast of the coefficients."""

    labels: list[Label]
    contrasts: Array  # (c, P); zeros for a row that the design leaves out
    slots: Array  # (c, q) the weight of each slot in the row; zeros for a coefficient that visits share
    is_mean: Mask  # (c,) the term is `mean`, whose variance includes the sampling of the predictors

    def take(self, chosen: Mask) -> Self:
        return type(self)(
            list(compress(self.labels, chosen)), self.contrasts[chosen], self.slots[chosen], self.is_mean[chosen]
        )

    def at_visits(self, panel: Panel, terms: Collection[str]) -> Self:
        """Keep these terms' rows at single slots, with no shared coefficient, average or change."""
        return self.take(np.array([time in panel.times and term in terms for _, time, term in self.labels]))

    def padded(self, design: Design) -> Self:
        """Turn rows of the outcomes' design into rows of a fitted `design`, which may hold more slots and slopes."""
        contrasts = (
            Projection(outcome_design(design)).contrasts(self.contrasts) if design.own_slopes else self.contrasts
        )
        if not isinstance(design, AugmentedDesign):
            return replace(self, contrasts=contrasts)
        return replace(self, contrasts=design.pad_contrasts(contrasts), slots=design.pad_slots(self.slots))

    def __add__(self, other: Self) -> Self:
        arrays = [
            np.concatenate([getattr(self, name), getattr(other, name)]) for name in ("contrasts", "slots", "is_mean")
        ]
        return type(self)(self.labels + other.labels, *arrays)

    @property
    def slot(self) -> Index:
        """Return the slot (c,) of each row that concerns only one."""
        return np.asarray(self.slots.argmax(axis=1))

    def observed(self, panel: Panel, seen: Mask) -> Index:
        """Count the participants in `seen` (n, q) who have each row's slot or, for a wider row, its outcome."""
        counts = np.count_nonzero(seen, axis=0)[self.slot]
        wider = np.count_nonzero(self.slots, axis=1) != 1
        if wider.any():
            by_outcome = seen.reshape(len(seen), len(panel.outcomes), -1).any(axis=2).sum(axis=0)
            totals = dict(zip(panel.outcomes, by_outcome, strict=True))
            counts[wider] = [totals.get(label[0], 0) for label in compress(self.labels, wider)]
        return np.asarray(counts)


def focus_terms(panel: Panel) -> tuple[str, ...]:
    """Return the terms that the study is about: the effects of `focus` and its `contrasts`, or else the mean."""
    return (*(term.label for term in panel.focus_effects), *panel.spec.contrasts) or (MEAN,)


def described(panel: Panel, terms: Iterable[str]) -> str:
    """'the effects of group and age' in place of their many terms; the terms themselves if none is an effect."""
    terms = dict.fromkeys(terms)
    effects = (term for term in map(panel.term_named, terms) if term.kind == "effect")
    own = {name for term in effects for name in term.predictors}
    names = [name for name in panel.predictors if name in own]
    return f"the effects of {listed(names)}" if names else listed(terms)


def _focus_values(design: Design, weights: Array | None, fixed: Mapping[str, float] = {}) -> dict[str, Array]:
    """Return the design's columns' values (q, columns) for each effect of `focus`, adjusted mean and contrast.

    Everyone is given the `fixed` values of other predictors.
    """
    panel = design.panel
    focus = design.panel.focus
    if panel.spec.contrasts and not (focus and focus.levels):
        raise InputError("'contrasts' compare the levels of 'focus', which must be a categorical predictor.")
    if focus is None or (focus.levels is None and design.separate and not (panel.spec.formula or panel.subgroup)):
        return {}
    if focus.curve:  # its effect is the mean slope between the quartiles
        low, high = focus.curve.span
        means = [design.average(weights, {**fixed, focus.name: end}) / (high - low) for end in (low, high)]
    else:
        count = len(focus.levels) if focus.levels else 2  # a number's effect is that of going from 0 to 1
        means = [design.average(weights, {**fixed, focus.name: level}) for level in range(count)]
    if len(means) > 1 and not any(focus.name in column.term for column in design.columns):
        means = [np.zeros_like(mean) for mean in means]  # the design left the focus out, so nothing is estimable
    values = {term.label: mean - means[0] for term, mean in zip(panel.focus_effects, means[1:], strict=True)}
    if focus.levels is None:
        return values
    values |= {term.label: mean for term, mean in zip(panel.adjusted_means, means, strict=True)}
    for name, by_level in panel.spec.contrasts.items():
        places = [find_level(level, focus.levels) for level in by_level]
        if None in places or not any(by_level.values()):
            raise InputError(
                f"'contrasts: {name}' must weigh levels of {focus.name}, which are {listed(focus.levels, 12)}."
            )
        values[name] = np.tensordot(list(by_level.values()), [means[place or 0] for place in places], axes=1)
    return values


def _subgroup_values(design: Design, weights: Array | None) -> dict[str, Array]:
    """Return the columns' values for each effect within each subgroup, and for its differences from the first."""
    panel = design.panel
    if not panel.subgroup:
        return {}
    levels = panel.variables[panel.subgroup].levels or ()
    by_level = [_focus_values(design, weights, {panel.subgroup: place}) for place in range(len(levels))]
    values: dict[str, Array] = {}
    for terms in panel.subgroup_terms:
        first, *others = effects = [each[terms.effect.label] for each in by_level]
        values |= {term.label: effect for term, effect in zip(terms.within, effects, strict=True)}
        values |= {term.label: effect - first for term, effect in zip(terms.differences, others, strict=True)}
    return values


def slot_values(design: Design, among: Mask | None = None) -> dict[str, Array]:
    """Return each term that is reported at a slot, as values (q, columns) of the design's columns.

    Means are taken over everyone, or over those in `among` (n, q).
    """
    weights = None if among is None else among / np.maximum(among.sum(axis=0), 1)
    values: dict[str, Array] = {}
    if design.separate and len(design.columns) + len(design.redundant) > 1:
        ones = np.ones((len(design.owner), 1))
        units = np.eye(len(design.columns) + len(design.redundant), len(design.columns))
        values = {
            column.label: ones * unit for column, unit in zip(design.columns + design.redundant, units, strict=True)
        }
    # Where those who missed a visit lack a time-varying predictor, the average would be that of those who came.
    mean = design.average(weights) * design.predictors_known(among)[:, None]
    return values | {MEAN: mean} | _focus_values(design, weights) | _subgroup_values(design, weights)


def slot_rows(design: Design, among: Mask | None = None) -> Rows:
    """Return every term at every slot, slot by slot."""
    values = slot_values(design, among)
    contrasts = design.place(np.stack(list(values.values()))).swapaxes(0, 1).reshape(-1, design.size)
    labels = [(outcome, time, term) for outcome, time in design.panel.slots for term in values]
    slots = np.repeat(np.eye(len(design.owner)), len(values), axis=0)
    return Rows(labels, contrasts, slots, np.array([term == MEAN for _, _, term in labels]))


def coefficient_rows(design: Design) -> Rows:
    """Return a formula's own coefficients, which belong to no one visit."""
    outcomes = design.panel.outcomes
    columns = design.columns + design.redundant
    labels = [(outcome, "", column.label) for column in columns for outcome in outcomes]
    return Rows(
        labels,
        np.eye(len(labels), design.size),
        np.zeros((len(labels), len(design.owner))),
        np.zeros(len(labels), bool),
    )


def visit_weights(panel: Panel) -> dict[tuple[str, str], Array]:
    """Return the weights (q,) of each outcome's average over visits and changes from the first, by outcome and time."""
    visits = len(panel.visits)
    weights = {}
    measured = panel.seen.any(axis=0).reshape(-1, visits)
    units = np.eye(len(panel.slots)).reshape(len(panel.outcomes), visits, -1)
    for outcome, used, unit in zip(panel.outcomes, measured, units, strict=True):
        weights[outcome, AVERAGE] = used @ unit / max(used.sum(), 1)
        first = int(used.argmax())
        for later in range(first + 1, visits) if panel.ordered else ():
            change = ReportedTime("change", (panel.visits[first], panel.visits[later]))
            weights[outcome, change.label] = unit[later] - unit[first]
    if taken := [time for _, time in weights if time in panel.visits]:
        raise InputError(f"A visit cannot be called '{taken[0]}', which names a summary over the visits. Rename it.")
    return weights


def across_visits(panel: Panel, rows: Rows) -> Rows:
    """Average the focus effects and means of `slot_rows` over the visits, and take their changes from the first."""
    terms = len(rows.labels) // len(panel.slots)
    wanted = focus_terms(panel)
    names = [term for _, _, term in rows.labels[:terms]]
    chosen = [place for place, name in enumerate(names) if name in wanted or panel.term_named(name).kind == "mean"]
    labels = []
    mixes = []
    for (outcome, time), by_slot in visit_weights(panel).items():
        for term in chosen:
            mix = np.zeros((len(panel.slots), terms))
            mix[:, term] = by_slot
            labels.append((outcome, time, names[term]))
            mixes.append(mix.ravel())
    combined = combine(rows, labels, np.array(mixes))
    # A formula with no interaction has no change in an effect.
    return combined.take(np.count_nonzero(combined.contrasts, axis=1) > 0)


def combine(rows: Rows, labels: list[Label], mixes: Array) -> Rows:
    """Return rows that weigh the old ones by `mixes` (new, old). One that rests on a row that is left out is too."""
    contrasts = mixes @ rows.contrasts
    contrasts[np.abs(contrasts) < 1e-12 * (np.abs(mixes) @ np.abs(rows.contrasts))] = 0
    contrasts[(mixes != 0) @ ~rows.contrasts.any(axis=1)] = 0
    only_means = ~((mixes != 0) @ ~rows.is_mean)
    slots = np.where(only_means[:, None], mixes @ rows.slots, np.abs(mixes) @ np.abs(rows.slots))
    return Rows(labels, contrasts, slots, only_means)


def model_rows(design: Design, among: Mask | None = None) -> Rows:
    """Return every row that a likelihood fit reports."""
    rows = slot_rows(design, among)
    if len(design.panel.visits) > 1:
        rows += across_visits(design.panel, rows)
    return rows if design.separate else coefficient_rows(design) + rows


def model_labels(design: Design) -> list[Label]:
    """Return the labels of `model_rows`, without contrasts that would be large for many outcomes."""
    return [label for part in design.in_parts() for label in model_rows(part).labels]
