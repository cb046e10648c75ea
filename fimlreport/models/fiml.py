"""The joint model's estimates from every observed value, with any auxiliaries and incomplete predictors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fimlreport.caching import cached
from fimlreport.data.augmented_design import AugmentedDesign, slots_by_name
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask, diagonal, sums_by
from fimlreport.engine.draws.missing_cells import Values
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.engine.inference.sandwich import by_participant, influence
from fimlreport.engine.inference.satterthwaite import Gradients, Tested
from fimlreport.models.augmentation import (
    OutcomeMarginal,
    as_numbers,
    augmented_values,
    fit_augmented,
    outcome_loglik,
    unused_notes,
    usable_auxiliaries,
)
from fimlreport.models.hypotheses import focus_tests, weighted_sums
from fimlreport.models.incomplete_predictors import IncompletePredictorInference
from fimlreport.models.inference import Inference
from fimlreport.models.joint import JointModel, fallback_notes, fit_joint
from fimlreport.models.protocol import Description, FittedModel, Weights
from fimlreport.models.rows import Rows, combine, model_rows
from fimlreport.models.support import support_notes
from fimlreport.notes import Note, counted, distinct, info, listed, warning
from fimlreport.results.estimates import KEYS, Label, estimates_table


@dataclass(frozen=True)
class Fiml:
    """The multivariate normal regression of a study's slots, as a `FittedModel`.

    Values beyond a limit enter its likelihood as censored. Auxiliaries and incomplete predictors are further slots.
    """

    design: Design
    auxiliary: bool = False  # the study's auxiliaries join the outcomes
    borrowed: dict[str, Array] = field(default_factory=dict, compare=False)  # and these columns (n,): see `by_outcome`
    cache: dict[str, JointModel] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def panel(self) -> Panel:
        return self.design.panel

    @property
    def method(self) -> str:
        if self.panel.censored:
            return "censored"
        return "fiml_auxiliary" if self.auxiliary else "fiml"

    @property
    def converged(self) -> bool:
        return self.joint.converged

    @property
    def standard_errors(self) -> str:
        asked = self.panel.spec.standard_errors
        # Censoring ties the coefficients to the covariance, which the expected information would ignore.
        return "observed" if self.panel.beyond_limits and asked != "sandwich" else asked

    @cached
    def model(self) -> JointModel:
        """The fit of the outcomes alone, among those with every predictor. The model checks look at this one."""
        panel = self.panel
        y = np.where(panel.known[:, None], panel.y, np.nan) if panel.lacking else panel.y
        return fit_joint(self.design, y, panel.spec.structures, panel.spec.likelihood == "reml")

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.model, self.standard_errors, self.panel.spec.degrees_of_freedom)

    @cached_property
    def rows(self) -> Rows:
        return model_rows(self.design)

    @cached
    def joint(self) -> JointModel:
        """The fit that gives the estimates: `model`, augmented by any incomplete predictors and auxiliaries."""
        auxiliaries = (as_numbers(usable_auxiliaries(self.design)) if self.auxiliary else {}) | self.borrowed
        if model := _fit_with_predictors(self.design, auxiliaries):
            return model
        return _fit_with(self.design, (), auxiliaries, self.panel.known) if auxiliaries else self.model

    def adopt_fits(self, other: Self) -> None:
        # Each fit is given this model's panel, so that nothing leads back to the other's keys. Two names may share one.
        moved = {id(fit): replace(fit, design=replace(fit.design, panel=self.panel)) for fit in other.cache.values()}
        self.cache.update({name: moved[id(fit)] for name, fit in other.cache.items()})

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        """The incomplete predictors that `joint` holds."""
        design = self.joint.design
        return design.added[: design.given] if isinstance(design, AugmentedDesign) else ()

    @cached_property
    def kept(self) -> Mask:
        """The participants (n,) whom no missing predictor shuts out of `joint`."""
        return self.panel.having(self.panel.unmodelled) if self.modelled else self.panel.known

    @cached_property
    def _inference(self) -> Inference:
        design = self.joint.design
        if not isinstance(design, AugmentedDesign):
            return self.inference
        choices = (self.standard_errors, self.panel.spec.degrees_of_freedom)
        if design.given:
            return IncompletePredictorInference(self.joint, *choices, self.design, design)
        return Inference(self.joint, *choices)

    def _restated(self, rows: Rows) -> Rows:
        """Restate rows of the study's design in the coefficients of `joint`."""
        if isinstance(self._inference, IncompletePredictorInference):
            return self._inference.restate(rows)
        return rows.padded(self.joint.design)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return self._assessed(self._restated(self.rows))

    def _assessed(self, rows: Rows) -> pd.DataFrame:
        """Estimate and test restated rows, and return them as rows of estimates.csv."""
        inference = self._inference
        own = replace(rows, slots=rows.slots[:, : len(self.panel.slots)])
        if isinstance(inference, IncompletePredictorInference):
            return self._table(own, *inference.assess(rows))
        return self._table(own, inference.test(rows), inference.missing_information(rows))

    def _table(self, rows: Rows, tested: Tested, fraction: Array) -> pd.DataFrame:
        panel = self.panel
        return estimates_table(
            panel,
            self.method,
            rows.labels,
            **vars(tested),
            n=int(np.count_nonzero(panel.analysed & self.kept)),
            n_observed=rows.observed(panel, panel.seen & self.kept[:, None] if panel.lacking else panel.seen),
            fraction_missing_information=np.where(np.isnan(tested.estimate), np.nan, fraction),
        )

    @cached_property
    def _outcome_model(self) -> JointModel:
        """The part of `joint` that the notes speak of: the outcomes' slots alone."""
        return OutcomeMarginal.of(self.joint) if isinstance(self.joint.design, AugmentedDesign) else self.joint

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        model = self._outcome_model
        notes = list(self._predictor_notes())
        notes += unused_notes(self.joint, self.joint.design) if self.auxiliary else ()
        notes += fallback_notes(model, "The model with auxiliaries" if self.auxiliary else "The joint model")
        if self.standard_errors != self.panel.spec.standard_errors:
            unused = f"The censored model does not use 'standard_errors: {self.panel.spec.standard_errors}'"
            notes.append(info("censored_errors", f"{unused}: its own come from its observed information."))
        support = support_notes(model, self.estimates)
        notes += (note for note in support if model is self.joint or note.code != "nothing_to_borrow")
        return distinct(notes)

    def step_down_notes(self, subject: str) -> list[Note]:
        return fallback_notes(replace(self._outcome_model, dependent=()), subject)

    def _predictor_notes(self) -> Iterator[Note]:
        panel = self.panel
        if self.modelled:
            who = counted(int((self.kept & ~panel.known & panel.analysed).sum()), "participant")
            message = (
                f"FIML keeps {who} whose {listed(self.modelled, joiner='or')} is missing, by modelling that with the "
                "outcomes. Complete cases, available cases and the model checks leave them out."
            )
            if not self.design.is_free:
                message += " Effects that visits share are weighted averages of each visit's own."
            yield info("modelled_predictor", message)
        elif lost := int((panel.analysed & ~self.kept).sum()):
            names = listed((name for name in panel.lacking if name not in panel.unmodelled), joiner="or")
            yield warning(
                "unmodelled_predictor",
                f"FIML leaves out {counted(lost, 'participant')} whose {names} is missing, because the data cannot "
                "support a model that holds it.",
            )

    @cached_property
    def facts(self) -> dict[str, Any]:
        model = self.joint
        criteria = model.criteria
        if self.modelled and not self.design.is_free:  # what was maximised is not the formula's likelihood
            criteria = criteria | dict.fromkeys(("loglik", "aic", "bic"), np.nan)
        if isinstance(model.design, AugmentedDesign) and np.isfinite(criteria["loglik"]):
            shift = outcome_loglik(model) - criteria["loglik"]
            criteria = criteria | {key: criteria[key] - 2 * shift for key in ("aic", "bic")}
            criteria["loglik"] += shift
        return criteria | {
            "converged": model.converged,
            "covariance": model.structure,
            "ridge": model.ridge,
            "covariance_groups": list(model.group_names) if model.groups.count > 1 else [],
            "own_slopes": list(self._own_slopes),
            "robust_errors": self._has_robust_errors,
        }

    @property
    def _own_slopes(self) -> tuple[str, ...]:
        """The predictors whose slopes differ with the focus in the fit, though not in the estimates."""
        design = self.joint.design
        groups = self.joint.groups
        names = (name for column in groups.slopes for name in column.term[1:])
        crossed = [name for name in names if design.variables[name].scope == "participant"]
        return tuple(dict.fromkeys([*crossed, *(self.modelled if groups.count > 1 else ())]))

    @property
    def _has_robust_errors(self) -> bool:
        """Whether the default has put robust errors in place of the model's own."""
        return self._inference.is_robust

    @cached_property
    def description(self) -> Description:
        fit = self._described_fit()
        return replace(fit, corrects_small_sample=self._inference.corrects(self._restated(self.rows)))

    def _described_fit(self) -> Description:
        panel = self.panel
        model = self.joint
        kind = "linear regression" if len(panel.slots) == 1 else "multivariate normal regression"
        if panel.spec.cluster:
            errors = "clustered"
        elif self._has_robust_errors:
            errors = "robust"
        elif self.modelled:
            errors = "delta_method"
        else:
            errors = "crossover" if self._inference.has_crossover_allowance else self.standard_errors
        return Description(
            kind="mixed model for repeated measures" if panel.visits else kind,
            structure=model.structure,
            groups=model.groups,
            errors=errors,
            allows_unequal_spread=errors in ("clustered", "robust") or self.standard_errors == "sandwich",
            rejected=model.rejected,
            ridge=model.ridge,
            own_slopes=self._own_slopes,
            auxiliaries=tuple(panel.auxiliary) if self.auxiliary else (),
            modelled=self.modelled,
            left_out=tuple(name for name in panel.lacking if name not in self.modelled),
            most_censored=int(np.count_nonzero(panel.under, axis=1).max()),
            clustered_by=panel.spec.cluster,
        )

    @property
    def conditional_means(self) -> Array:
        return self.joint.conditional_means

    def conditional_draws(self, rng: np.random.Generator) -> Iterator[Array]:
        model = self.joint
        # Draws are made in an order of people and slots that does not depend on the table's.
        people = self.panel.canonical_order
        slots = slots_by_name(model.design)
        cells = np.ix_(people, slots)
        back = np.ix_(np.argsort(people), np.argsort(slots))
        known = np.where(model.used, model.conditional_means, np.nan)
        values = Values(known[cells], np.zeros(known.shape), model.group[people], 1)
        covariances = model.covariances[:, slots][:, :, slots]
        while True:
            yield values.draw(model.means[cells][None], covariances[None], rng)[0][back]

    @property
    def residual_sds(self) -> Array:
        q = len(self.panel.slots)
        variances = diagonal(self.covariance.to_numpy().reshape(-1, q, q))
        weights = diagonal(self.joint.together)[:, :q] * ~np.isnan(variances)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.sqrt(np.nansum(weights * variances, axis=0) / weights.sum(axis=0)))

    @cached_property
    def _covariances(self) -> Array:
        """The residual covariances (groups, q, q), with NaN where the data do not show them."""
        model = self.joint
        own = slice(len(self.panel.slots))
        blocks = model.covariances[:, own, own]
        if isinstance(self._inference, IncompletePredictorInference):
            blocks = self._inference.residual_covariances
        shown = model.together[:, own, own] > 0
        if model.structure != "unstructured" and len(self.panel.slots) > 1:
            measured = shown.diagonal(axis1=1, axis2=2) | (model.structure == "known")
            shown = measured[:, :, None] & measured[:, None]
        return np.where(shown & model.converged, blocks, np.nan)

    @cached_property
    def covariance_by_group(self) -> pd.DataFrame:
        names = list(self.panel.slot_names)
        return pd.concat(
            [pd.DataFrame(block, names, names) for block in self._covariances], keys=self.joint.group_names
        )

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """The residual covariance, averaged over the default's groups. With `covariance_by` it is each group's."""
        if self.panel.spec.covariance_by and self.joint.groups.count > 1:
            return self.covariance_by_group
        blocks = self._covariances
        names = list(self.panel.slot_names)
        weights = self.joint.group_weights[:, None, None] * ~np.isnan(blocks)
        with np.errstate(invalid="ignore"):
            return pd.DataFrame(np.nansum(weights * blocks, axis=0) / weights.sum(axis=0), names, names)

    @cached_property
    def tests(self) -> pd.DataFrame:
        return focus_tests(self.panel, self.rows, lambda rows, k: self._inference.joint_test(self._restated(rows), k))

    def contrast(self, weights: Weights, name: str = "contrast") -> pd.DataFrame:
        return self._assessed(self._combined([weights], name))

    def linearised(self, labels: Sequence[Label]) -> tuple[pd.DataFrame, Gradients]:
        """Return these rows of the estimates, and how they move with the parameters of `joint`."""
        rows = pd.DataFrame(labels, columns=KEYS).merge(self.estimates, "left")
        return rows, self._inference.gradients(self._chosen(labels))

    def correlation_of(self, labels: Sequence[Label]) -> Array:
        """Return the correlations (c, c) among these rows' estimates. One that is not estimable has none."""
        covariance = np.nan_to_num(self._inference.covariance(self._chosen(labels)))
        sd = np.sqrt(np.where(diagonal(covariance) > 0, diagonal(covariance), np.inf))
        correlation: Array = covariance / np.outer(sd, sd)
        np.fill_diagonal(correlation, 1)
        return correlation

    def influences(self, contrasts: Sequence[Weights]) -> Array:
        """Return how far each participant, or each cluster, moves each of these contrasts, (n or clusters, c)."""
        model = self.joint
        rows = self._combined(contrasts, "contrast")
        moves = np.zeros((len(self.panel.y), len(contrasts)))
        if model.converged:
            gradients = self._inference.gradients(rows)
            (direct,), (indirect,) = influence(model.solution, by_participant(model.solution), gradients.by_parameter)
            sampling = (model.means - model.means.mean(axis=0)) @ rows.slots.T * rows.is_mean / len(moves)
            moves = direct @ model.solution.point.phi[0] @ gradients.contrasts[0].T + indirect + sampling
        return moves if self.panel.cluster is None else sums_by(self.panel.cluster, moves.T).T

    def _chosen(self, labels: Sequence[Label]) -> Rows:
        """Return these rows, restated, in this order."""
        places = {label: place for place, label in enumerate(self.rows.labels)}
        mixes = np.array([places[label] for label in labels])[:, None] == np.arange(len(places))
        return combine(self._restated(self.rows), list(labels), mixes.astype(float))

    def joint_test(self, contrasts: Sequence[Weights]) -> JointTest | None:
        rows = self._combined(contrasts, "contrast")
        return self._inference.joint_test(rows, int(np.linalg.matrix_rank(rows.slots)))

    def _combined(self, contrasts: Sequence[Weights], name: str) -> Rows:
        return combine(self._restated(self.rows), *weighted_sums(self.panel, self.rows, contrasts, name))


def as_joint(model: FittedModel) -> Fiml:
    """Return the model as the joint one, for work on its likelihood. `models.registry` keeps other models from that."""
    if not isinstance(model, Fiml):
        raise TypeError(f"{type(model).__name__} is not the joint model.")
    return model


def _fit_with(design: Design, predictors: tuple[str, ...], auxiliaries: dict[str, Array], kept: Mask) -> JointModel:
    """Fit the outcomes of the `kept` participants (n,), with incomplete predictors and auxiliaries as further slots."""
    augmented = AugmentedDesign.of(design, (*predictors, *auxiliaries), len(predictors))
    y = augmented_values(design.panel, predictors, auxiliaries)
    return fit_augmented(augmented, np.where(kept[:, None], y, np.nan))


def _fit_with_predictors(design: Design, auxiliaries: dict[str, Array]) -> JointModel | None:
    """Fit the incomplete predictors with the outcomes. Return None if there are none, or the data cannot support it."""
    panel = design.panel
    held = {name for column in design.columns for name in column.term}
    predictors = tuple(name for name in panel.lacking if name in held and name not in panel.unmodelled)
    if not predictors:
        return None
    model = _fit_with(design.freed(predictors), predictors, auxiliaries, panel.having(panel.unmodelled))
    # Shared effects are weighted by the freed model's covariance, which a prior would distort.
    is_sound = model.converged and (design.is_free or not model.ridge)
    holds_all = model.used[:, len(panel.slots) :][:, : len(predictors)].any(axis=0).all()
    return model if is_sound and holds_all else None
