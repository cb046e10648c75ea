"""The imputation model as a sequence of conditional distributions, and a batch of chains through them.

    incomplete categories, and incomplete numbers under an interaction      an equation each
    numeric outcomes, other incomplete predictors, and auxiliaries          jointly normal
    binary outcomes, visit by visit                                         a logistic equation each
    the association's response                                              its own model

Each is conditional on all before it, so their product is one joint distribution that holds the study's model and the
association's (Ibrahim et al. 2002; Bartlett et al. 2015). A step of the chain is a Gibbs step through it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.data.design import Part, product_of
from fimlreport.data.schedule import baseline_names
from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.methods.association.fit import formula_columns
from fimlreport.methods.imputation.equations import (
    CoxEquation,
    Equation,
    Formula,
    LinearEquation,
    LogisticEquation,
)
from fimlreport.methods.imputation.groups import ImputationGroups, covariance_prior, plausible_covariances
from fimlreport.methods.imputation.model import ImputationModel, baseline_keys, is_category
from fimlreport.methods.imputation.normal import JointNormal, NormalFormula
from fimlreport.methods.imputation.order import CanonicalOrder
from fimlreport.methods.imputation.regressors import Regressor, State
from fimlreport.models.overlap import SMALL_SHARE

Conditional = Equation | JointNormal


@dataclass(frozen=True)
class Chains:
    """The state of a batch of chains. The conditionals and `values` change in place as the chains move."""

    conditionals: tuple[Conditional, ...]
    values: State

    @property
    def normal(self) -> JointNormal | None:
        return next((each for each in self.conditionals if isinstance(each, JointNormal)), None)

    def take(self, chains: Index) -> Self:
        """Return copies of some chains, which may repeat."""
        values = {name: each[chains] for name, each in self.values.items()}
        return type(self)(tuple(each.take(chains) for each in self.conditionals), values)

    def step(self, rng: np.random.Generator) -> None:
        """Draw every parameter given the completed data, and then every missing value given the parameters."""
        for conditional in self.conditionals:
            conditional.draw_parameters(self.values, rng)
        for place, conditional in enumerate(self.conditionals):
            later = self.conditionals[place + 1 :]
            dependents = [each for each in later if not each.parents.isdisjoint(conditional.names)]
            conditional.draw_values(self.values, dependents, rng)


def _numbered(labels: Index) -> Index:
    """Number the distinct labels from zero, as they first appear."""
    _, first, place = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[place]


def _without(regressors: Sequence[Regressor], others: Sequence[Regressor]) -> tuple[Regressor, ...]:
    """Return the regressors that are not among the `others`."""

    def is_same(first: Regressor, second: Regressor) -> bool:
        return set(first.parts) == set(second.parts) and np.allclose(first.known, second.known, rtol=1e-9, atol=0)

    return tuple(each for each in regressors if not any(is_same(each, other) for other in others))


@dataclass(frozen=True)
class Factorisation:
    """Builds each conditional distribution. Arrays have the participants in canonical order, and slots in place."""

    model: ImputationModel

    @cached_property
    def order(self) -> CanonicalOrder:
        return CanonicalOrder.of(self.model)

    @cached_property
    def y(self) -> Array:
        """The values (n, slots) that the chains condition on."""
        return np.where(self.model.start.used, self.model.y, np.nan)[self.order.rows]

    @cached_property
    def under(self) -> Array:
        return np.asarray((self.model.under * self.model.start.used)[self.order.rows])

    @cached_property
    def baseline(self) -> Array:
        """The baseline (n, slots) of each slot that is a change. With a drawn baseline, a slot is the later value."""
        panel = self.model.panel
        baseline = np.zeros(self.y.shape)
        for place, name in enumerate(baseline_names(panel.outcomes) if panel.spec.baseline else ()):
            if name not in self.model.drawn_baselines:
                slots = slice(place * len(panel.times), (place + 1) * len(panel.times))
                baseline[:, slots] = mean_filled(panel.variables[name].values)[self.order.rows]
        return baseline

    @cached_property
    def groups(self) -> ImputationGroups:
        return ImputationGroups.of(self.model).take(self.order.rows)

    @cached_property
    def fitted_slots(self) -> Index:
        return self.order.slots[self.model.fitted[self.order.slots]]

    @cached_property
    def equation_slots(self) -> list[int]:
        """The slots that have equations of their own, by visit, with any response of the association last."""
        model = self.model
        visits = len(self.model.panel.times)
        own = [int(slot) for slot in self.fitted_slots if model.binary[slot] or slot == model.response_slot]
        return sorted(own, key=lambda slot: (slot == model.response_slot, slot % visits))

    @cached_property
    def normal_slots(self) -> Index:
        return self.fitted_slots[~np.isin(self.fitted_slots, self.equation_slots)]

    @cached_property
    def clusters(self) -> tuple[Index, ...]:
        """The labels with random intercepts: the clusters and, if the focus varies within them, its levels in each."""
        panel = self.model.panel
        rows = self.order.rows
        if panel.cluster is None:
            return ()
        labels = [_numbered(panel.cluster[rows])]
        focus = panel.focus
        if focus and focus.scope == "participant" and is_category(focus) and focus.name not in panel.lacking:
            level = np.searchsorted(focus.distinct, focus.values[rows, 0])
            cells = _numbered(labels[0] * len(focus.distinct) + level)
            if 1.5 * labels[0].max() < cells.max() < len(rows) / 1.5:
                labels.append(cells)
        return tuple(labels)

    @cached_property
    def features(self) -> tuple[Regressor, ...]:
        """The design's columns, each split into its known part and the part that the chains draw."""
        design = self.model.design
        drawn = {variable.name for variable in self.model.chained}
        found = []
        known = design.features(without=drawn) if drawn else design.x
        for place in self.order.features:
            parts = tuple(part for part in design.feature_parts[place] if part[0] in drawn)
            found.append(Regressor(known[self.order.rows, place], parts))
        return tuple(found)

    @cached_property
    def observed(self) -> dict[str, Array]:
        """The values (n,) of each variable that has an equation of its own, in the model's order, NaN if missing."""
        model = self.model
        rows = self.order.rows
        observed = {variable.name: variable.values[rows, 0] for variable in model.chained}
        for slot in self.equation_slots:
            values = self.y[:, slot] + self.baseline[:, slot]
            if model.binary[slot]:  # adding the baseline back may leave rounding
                low, high = self._two_values(slot)
                values = np.select([values > (low + high) / 2, ~np.isnan(values)], [high, low], np.nan)
            observed[model.slot_names[slot]] = values
        if model.response is not None and model.response_slot is None:
            observed[model.response.name] = model.response.values[rows, 0]
        return observed

    def _two_values(self, slot: int) -> Array:
        """Return the lower and higher value of the binary outcome that a slot belongs to."""
        visits = len(self.model.panel.times)
        own = slice(slot - slot % visits, slot - slot % visits + visits)
        values = self.y[:, own] + self.baseline[:, own]
        return np.array([np.nanmin(values), np.nanmax(values)])

    def _slot_regressors(self, slots: Sequence[int] | Index) -> list[Regressor]:
        """Return a regressor for each slot, unless the data cannot predict a good share of it."""
        found = []
        for slot in slots:
            if not self.model.missing[:, slot].any():
                found.append(Regressor(self.y[:, slot] + self.baseline[:, slot]))
            elif self.model.unidentified[:, slot].mean() <= SMALL_SHARE:
                found.append(Regressor(np.ones(len(self.y)), ((self.model.slot_names[slot], None),)))
        return found

    @cached_property
    def _association(self) -> tuple[tuple[Regressor, ...], Mask]:
        """The association's terms, and the participants (n,) whom it is fitted to if they have its response."""
        model = self.model
        panel = model.panel
        rows = self.order.rows
        clinical = panel.clinical
        assert clinical is not None
        slots = {model.slot_names[slot]: slot for slot in self.fitted_slots if model.missing[:, slot].any()}
        drawn = {*slots, *(variable.name for variable in model.chained)}
        names = {typed: baseline_keys(panel).get(each.name, each.name) for typed, each in clinical.variables.items()}
        known = {typed: each.values[rows, 0] for typed, each in clinical.variables.items() if names[typed] not in drawn}
        usable = np.ones(len(rows), bool) if clinical.at_risk is None else clinical.at_risk[rows]
        usable &= ~np.isnan(sum(known.values(), np.zeros(len(rows))))
        for slot in (slots[name] for name in names.values() if name in slots):
            usable &= ~model.unidentified[rows, slot] & (slot >= len(panel.slots) or panel.due[rows, slot])

        def regressor(parts: tuple[Part, ...]) -> Regressor:
            product = product_of(tuple(part for part in parts if part[0] in known), known)
            own = tuple((names[typed], level) for typed, level in parts if typed not in known)
            return Regressor(np.nan_to_num(product * np.ones(len(rows))), own)

        return tuple(regressor(column.parts) for column in formula_columns(panel, clinical)), usable

    @cached_property
    def _formulas(self) -> tuple[dict[str, Formula], Mask]:
        """Each equation's formula by its variable's name, and those (n,) whom the normal part is fitted to."""
        model = self.model
        formulas = {}
        later = np.zeros(len(self.y), bool)  # who has a value in a later equation
        if model.response is not None and model.response_slot is None:
            terms, usable = self._association
            missing = np.isnan(self.observed[model.response.name])
            extras = _without([*self.features, *self._slot_regressors(self.fitted_slots)], terms)
            later = usable & ~missing
            formulas[model.response.name] = Formula(model.response.name, terms, extras, missing, later, self.clusters)
        for place, slot in reversed(list(enumerate(self.equation_slots))):
            earlier = self._slot_regressors([*self.normal_slots, *self.equation_slots[:place]])
            earlier += [each.times(group) for group in self.groups.indicators() for each in earlier]
            terms = self.features
            if slot == model.response_slot:
                terms += _without(self._association[0], terms)
            later = later | ~np.isnan(self.y[:, slot])
            name = model.slot_names[slot]
            missing = np.isnan(self.y[:, slot]) | (self.under[:, slot] != 0)
            formulas[name] = Formula(name, terms, _without(earlier, terms), missing, later, self.clusters)
        in_normal = later | ~np.isnan(self.y[:, self.normal_slots]).all(axis=1)
        later = in_normal
        for place, variable in reversed(list(enumerate(model.chained))):
            not_yet = {each.name for each in model.chained[place:]}
            terms = tuple(each for each in self.features if each.names.isdisjoint(not_yet))
            missing = np.isnan(self.observed[variable.name])
            later = later | ~missing
            formulas[variable.name] = Formula(variable.name, terms, (), missing, later, self.clusters)
        return formulas, in_normal

    def normal_formula(self, slots: Index) -> NormalFormula:
        """Return the joint normal model of some slots."""
        return NormalFormula(
            names=tuple(self.model.slot_names[slot] for slot in slots),
            y=self.y[:, slots],
            under=self.under[:, slots],
            baseline=self.baseline[:, slots],
            features=self.features,
            groups=self.groups,
            prior=covariance_prior(self.model, self.groups, slots),
            fitted=self._formulas[1],
            clusters=self.clusters,
        )

    @cached_property
    def normal(self) -> NormalFormula:
        return self.normal_formula(self.normal_slots)

    def estimates(self, slots: Index, size: int) -> tuple[Array, Array]:
        """Return the likelihood's mean (size, p, q) and covariances (size, groups, q, q) of some slots."""
        start = self.model.start
        mean = start.mean_matrix[np.ix_(self.order.features, slots)]
        covariance = plausible_covariances(self.model)[np.ix_(self.groups.family, slots, slots)]
        return np.repeat(mean[None], size, axis=0), np.repeat(covariance[None], size, axis=0)

    def start(self, mean: Array, covariance: Array, rng: np.random.Generator) -> Chains:
        """Return chains whose normal slots are drawn at these parameters, and other values from the observed ones."""
        values = {}
        for name, own in self.observed.items():
            missing = np.isnan(own)
            values[name] = np.repeat(own[None], len(mean), axis=0)
            values[name][:, missing] = rng.choice(own[~missing], (len(mean), missing.sum()))
        normal = []
        if len(self.normal_slots):
            normal.append(JointNormal(self.normal, mean, covariance))
            normal[0].draw_values(values, (), rng)
        before = [variable.name for variable in self.model.chained]
        after = [name for name in self.observed if name not in before]
        if normal and after:
            normal[0].share(values)
        conditionals: list[Conditional] = [*self._equations(before, values), *normal, *self._equations(after, values)]
        return Chains(tuple(conditionals), values)

    def _equations(self, names: list[str], values: State) -> Iterator[Equation]:
        """Yield the equations of the named variables. One that has a single value needs none, and keeps that value."""
        model = self.model
        rows = self.order.rows
        slots = {model.slot_names[slot]: slot for slot in self.equation_slots}
        categories = {variable.name for variable in model.chained if is_category(variable)}
        categories |= {name for name, slot in slots.items() if model.binary[slot]}
        clinical = model.panel.clinical
        for name in names:
            formula = self._formulas[0][name]
            own = self.observed[name]
            family = clinical.family if clinical and model.response and name == model.response.name else ""
            levels = np.unique(own[~np.isnan(own)])
            if clinical and family == "cox":
                if own[formula.fitted].any():
                    time = clinical.variables[clinical.response[0]].values[rows, 0]
                    yield CoxEquation(replace(formula, clusters=()), values, time)
            elif len(levels) < 2 or not formula.fitted.any():
                continue
            elif name in categories or family == "binomial":
                yield LogisticEquation(formula, values, levels)
            else:
                under = self.under[:, slots[name]] if name in slots else np.zeros(len(rows))
                yield LinearEquation(formula, values, under)

    def completed(self, chains: Chains) -> Array:
        """Return the chains' values (B, n, fitted slots), as the study analyses them."""
        normal = chains.normal
        if normal and not self.equation_slots:
            return normal.y
        columns = dict(zip(self.normal_slots, np.moveaxis(normal.y, 2, 0), strict=True)) if normal else {}
        for slot in self.equation_slots:
            columns[slot] = chains.values[self.model.slot_names[slot]] - self.baseline[:, slot]
        return np.stack([columns[slot] for slot in self.fitted_slots], axis=2)
