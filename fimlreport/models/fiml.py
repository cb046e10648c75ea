"""The methods `fiml`, `fiml_auxiliary` and `censored`: the joint model's estimates from every observed value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.engine.inference.rubin import observed_df
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.models.augmentation import (
    OutcomeMarginal,
    as_numbers,
    augmented_values,
    fit_augmented,
    outcome_loglik,
    unused_notes,
    usable_auxiliaries,
)
from fimlreport.models.completed import completed_least_squares
from fimlreport.models.hypotheses import focus_tests, weighted_sums
from fimlreport.models.incomplete_predictors import IncompletePredictorInference
from fimlreport.models.inference import Inference
from fimlreport.models.joint import JointModel, fallback_notes, fit_joint
from fimlreport.models.regression import regressions
from fimlreport.models.rows import Rows, coefficient_rows, combine, model_rows, slot_rows
from fimlreport.models.support import support_notes
from fimlreport.notes import Note, counted, distinct, info, listed, warning
from fimlreport.results.estimates import MethodResult, estimates_table

Weights = Mapping[tuple[object, ...], float]


@dataclass(frozen=True)
class Fiml:
    design: Design
    auxiliary: bool = False  # the study's auxiliaries join the outcomes

    @property
    def panel(self) -> Panel:
        return self.design.panel

    @property
    def method(self) -> str:
        if self.panel.censored:
            return "censored"
        return "fiml_auxiliary" if self.auxiliary else "fiml"

    @property
    def standard_errors(self) -> str:
        """Censoring ties the coefficients to the covariance, which the expected information would ignore."""
        asked = self.panel.spec.standard_errors
        return "observed" if self.panel.beyond_limits and asked != "sandwich" else asked

    @cached_property
    def model(self) -> JointModel:
        """The outcomes alone, among those with every predictor. The model checks look at this one."""
        panel = self.panel
        y = np.where(panel.known[:, None], panel.y, np.nan) if panel.lacking else panel.y
        return fit_joint(self.design, y, panel.spec.structures, panel.spec.likelihood == "reml")

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.model, self.standard_errors, self.panel.spec.degrees_of_freedom)

    @cached_property
    def rows(self) -> Rows:
        return model_rows(self.design)

    @cached_property
    def _modellable(self) -> tuple[str, ...]:
        held = {name for column in self.design.columns for name in column.term}
        return tuple(name for name in self.panel.lacking if name in held and name not in self.panel.unmodelled)

    @cached_property
    def joint(self) -> JointModel:
        """The model that gives the estimates: `model`, widened by any incomplete predictors and auxiliaries."""
        panel = self.panel
        design = self.design
        given = self._modellable
        further = as_numbers(usable_auxiliaries(design)) if self.auxiliary else {}

        def fitted(wide: AugmentedDesign, kept: Mask) -> JointModel:
            y = augmented_values(panel, wide.added[: wide.given], further)
            return fit_augmented(wide, np.where(kept[:, None], y, np.nan))

        if given:
            freed = AugmentedDesign.of(design.freed(given), (*given, *further), len(given))
            model = fitted(freed, panel.having(panel.unmodelled))
            # Shared effects are weighted by the freed model's covariance, which a prior would distort.
            sound = model.converged and (design.is_free or not model.ridge)
            if sound and model.used[:, len(panel.slots) :][:, : len(given)].any(axis=0).all():
                return model
        return fitted(AugmentedDesign.of(design, tuple(further), 0), panel.known) if further else self.model

    @cached_property
    def modelled(self) -> tuple[str, ...]:
        """The incomplete predictors that `joint` holds."""
        wide = self.joint.design
        return wide.added[: wide.given] if isinstance(wide, AugmentedDesign) else ()

    @cached_property
    def _kept(self) -> Mask:
        """(n,): those whom no missing predictor shuts out of `joint`."""
        return self.panel.having(self.panel.unmodelled) if self.modelled else self.panel.known

    @cached_property
    def _inference(self) -> Inference:
        wide = self.joint.design
        choices = (self.standard_errors, self.panel.spec.degrees_of_freedom)
        if not isinstance(wide, AugmentedDesign):
            return self.inference
        return (
            IncompletePredictorInference(self.joint, *choices, self.design, wide)
            if wide.given
            else Inference(self.joint, *choices)
        )

    def _restated(self, rows: Rows) -> Rows:
        """Rows of the design, as `_inference` takes them."""
        if isinstance(self._inference, IncompletePredictorInference):
            return self._inference.restate(rows)
        return rows.padded(self.joint.design)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        if self.panel.eligible is None:
            return self._assessed(self._restated(self.rows))
        shared = [] if self.design.separate else [self._assessed(self._restated(coefficient_rows(self.design)))]
        return pd.concat([*shared, self._among_eligible()], ignore_index=True)

    def _assessed(self, rows: Rows) -> pd.DataFrame:
        inference = self._inference
        own = replace(rows, slots=rows.slots[:, : len(self.panel.slots)])
        if isinstance(inference, IncompletePredictorInference):
            return self._table(own, *inference.assess(rows))
        return self._table(own, inference.test(rows), inference.missing_information(rows))

    def _among_eligible(self) -> pd.DataFrame:
        design = visit_design(self.design)
        done = completed_least_squares(self.joint, regressions(design, self.panel.due & self._kept[:, None]))
        variance = (done.within + done.between).ravel()
        with np.errstate(all="ignore"):
            fraction = done.between.ravel() / variance
        df = observed_df(done.complete_df.ravel(), fraction)
        df = np.full_like(df, np.inf) if self.panel.spec.degrees_of_freedom == "normal" else df
        return self._table(slot_rows(design), Tested.where(df > 0, done.estimate.ravel(), variance, df), fraction)

    def _table(self, rows: Rows, tested: Tested, fraction: Array) -> pd.DataFrame:
        panel = self.panel
        return estimates_table(
            panel,
            self.method,
            rows.labels,
            **vars(tested),
            n=int(np.count_nonzero(panel.analysed & self._kept)),
            n_observed=rows.observed(panel, panel.seen & self._kept[:, None] if panel.lacking else panel.seen),
            fraction_missing_information=np.where(np.isnan(tested.estimate), np.nan, fraction),
        )

    @cached_property
    def narrowed(self) -> JointModel:
        """`joint` as the notes see it: the outcomes' slots alone."""
        return OutcomeMarginal.of(self.joint) if isinstance(self.joint.design, AugmentedDesign) else self.joint

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        model = self.narrowed
        notes = list(self._predictor_notes())
        notes += unused_notes(self.joint, self.joint.design) if self.auxiliary else ()
        notes += fallback_notes(model, "The model with auxiliaries" if self.auxiliary else "The joint model")
        support = support_notes(model, self.estimates)
        if self.standard_errors != self.panel.spec.standard_errors:
            unused = f"The censored model does not use 'standard_errors: {self.panel.spec.standard_errors}'"
            notes.append(info("censored_errors", f"{unused}: its own come from its observed information."))
        return distinct(
            [*notes, *(note for note in support if model is self.joint or note.code != "nothing_to_borrow")]
        )

    def _predictor_notes(self) -> Iterator[Note]:
        panel = self.panel
        if self.modelled:
            who = counted(int((self._kept & ~panel.known & panel.analysed).sum()), "participant")
            yield info(
                "modelled_predictor",
                f"FIML keeps {who} whose {listed(self.modelled, joiner='or')} is missing, by modelling that with the "
                "outcomes. Complete cases, available cases and the model checks leave them out."
                + " Effects that visits share are weighted averages of each visit's own."
                * (not self.design.is_free),
            )
        elif lost := int((panel.analysed & ~self._kept).sum()):
            names = listed((name for name in panel.lacking if name not in panel.unmodelled), joiner="or")
            yield warning(
                "unmodelled_predictor",
                f"FIML leaves out {counted(lost, 'participant')} whose {names} is missing, because the data cannot "
                "support a model that holds it.",
            )

    @cached_property
    def facts(self) -> dict[str, Any]:
        """This method's entry under `fits` in results.json."""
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
            "own_slopes": list(self.own_slopes),
            "robust_errors": self.has_robust_errors,
        }

    @property
    def own_slopes(self) -> tuple[str, ...]:
        """The predictors whose slopes differ with the focus in the fit, though not in the estimates."""
        design = self.joint.design
        groups = self.joint.groups
        names = (name for column in groups.slopes for name in column.term[1:])
        crossed = [name for name in names if design.variables[name].scope == "participant"]
        return tuple(dict.fromkeys([*crossed, *(self.modelled if groups.count > 1 else ())]))

    @property
    def has_robust_errors(self) -> bool:
        """Whether the default has put robust errors in place of the model's own."""
        return self.panel.eligible is None and self._inference.is_robust

    @property
    def corrects_small_sample(self) -> bool:
        """Whether some interval is widened because its outcome has few values beside those that it borrows from."""
        return self.panel.eligible is None and self._inference.corrects(self._restated(self.rows))

    @property
    def result(self) -> MethodResult:
        return MethodResult(self.estimates, self.notes, self.facts)

    @cached_property
    def _covariances(self) -> Array:
        """(groups, q, q): the residual covariances, NaN where the data do not show them."""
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
        """Each group's residual covariance, one under the other."""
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
        """Joint F tests of the `focus` effect."""
        return focus_tests(self.panel, self.rows, lambda rows, k: self._inference.joint_test(self._restated(rows), k))

    def contrast(self, weights: Weights, name: str = "contrast") -> pd.DataFrame:
        """A weighted sum of rows of the estimates, each named (outcome, term) or (outcome, time, term)."""
        return self._assessed(self._combined([weights], name))

    def joint_test(self, contrasts: Sequence[Weights]) -> JointTest | None:
        """Test that all of these contrasts are zero. None if the data identify none of them."""
        rows = self._combined(contrasts, "contrast")
        return self._inference.joint_test(rows, int(np.linalg.matrix_rank(rows.slots)))

    def _combined(self, contrasts: Sequence[Weights], name: str) -> Rows:
        return combine(self._restated(self.rows), *weighted_sums(self.panel, self.rows, contrasts, name))
