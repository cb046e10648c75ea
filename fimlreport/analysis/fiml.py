"""The method `fiml`: the joint model's estimates from every observed value."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.analysis.completed import completed_least_squares, regressions
from fimlreport.analysis.inference import Inference, JointTest
from fimlreport.analysis.joint import JointModel, fallback_notes, fit_joint
from fimlreport.analysis.pooling import observed_df
from fimlreport.analysis.rows import AVERAGE, MEAN, Rows, coefficient_rows, combine, focus_terms, model_rows, slot_rows
from fimlreport.analysis.support import support_notes
from fimlreport.data.design import Design, visit_design
from fimlreport.data.options import as_text
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference import Tested
from fimlreport.errors import InputError
from fimlreport.notes import Note, distinct
from fimlreport.results.estimates import Label, MethodResult, estimates_table

Weights = Mapping[tuple[object, ...], float]
METHOD = "fiml"
TEST_COLUMNS = ["outcome", "test", "statistic", "numerator_df", "denominator_df", "p_value"]


@dataclass(frozen=True)
class Fiml:
    design: Design

    @property
    def panel(self) -> Panel:
        return self.design.panel

    @cached_property
    def model(self) -> JointModel:
        spec = self.panel.spec
        return fit_joint(self.design, self.panel.y, spec.structures, spec.likelihood == "reml")

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.model, self.panel.spec.standard_errors, self.panel.spec.degrees_of_freedom)

    @cached_property
    def rows(self) -> Rows:
        return model_rows(self.design)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        if self.panel.eligible is None:
            return self._modelled(self.rows)
        shared = [] if self.design.separate else [self._modelled(coefficient_rows(self.design))]
        return pd.concat([*shared, self._among_eligible()], ignore_index=True)

    def _modelled(self, rows: Rows) -> pd.DataFrame:
        return self._table(rows, self.inference.test(rows), self.inference.missing_information(rows))

    def _among_eligible(self) -> pd.DataFrame:
        design = visit_design(self.design)
        done = completed_least_squares(self.model, regressions(design))
        variance = (done.within + done.between).ravel()
        with np.errstate(all="ignore"):
            fraction = done.between.ravel() / variance
        df = observed_df(done.complete_df.ravel(), fraction)
        df = np.full_like(df, np.inf) if self.panel.spec.degrees_of_freedom == "normal" else df
        return self._table(slot_rows(design), Tested.where(df > 0, done.estimate.ravel(), variance, df), fraction)

    def _table(self, rows: Rows, tested: Tested, fraction: Array) -> pd.DataFrame:
        return estimates_table(
            self.panel,
            METHOD,
            rows.labels,
            **vars(tested),
            n=int(np.count_nonzero(self.panel.analysed)),
            n_observed=rows.observed(self.panel, self.panel.seen),
            fraction_missing_information=np.where(np.isnan(tested.estimate), np.nan, fraction),
        )

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return distinct([*fallback_notes(self.model), *support_notes(self.model, self.estimates)])

    @property
    def result(self) -> MethodResult:
        model = self.model
        facts = {**model.criteria, "converged": model.converged, "covariance": model.structure, "ridge": model.ridge}
        return MethodResult(self.estimates, self.notes, facts)

    @cached_property
    def covariance(self) -> pd.DataFrame:
        """The residual covariance, NaN where the data do not show it; with `covariance_by`, one under the other."""
        model, names = self.model, list(self.panel.slot_names)
        shown = np.broadcast_to(model.together > 0, model.covariances.shape)
        if not model.solution.structure.is_entries or model.structure == "diagonal":
            measured = shown.diagonal(axis1=1, axis2=2) | (model.structure == "known")
            shown = measured[:, :, None] & measured[:, None]
        frames = [
            pd.DataFrame(block, names, names) for block in np.where(shown & model.converged, model.covariances, np.nan)
        ]
        return frames[0] if len(frames) == 1 else pd.concat(frames, keys=model.group_names)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Joint F tests of the `focus` effect: over each outcome's levels and visits, by visit, and across outcomes."""
        panel, found = self.panel, []
        effects = [term for term in focus_terms(panel) if term != MEAN and term not in panel.spec.contrasts]
        name = panel.focus.name if panel.focus else ""

        def add(outcome: str, test: str, outcomes: Sequence[str], times: Sequence[str], least: int = 2) -> None:
            chosen = np.array([o in outcomes and t in times and term in effects for o, t, term in self.rows.labels])
            if chosen.sum() >= least and (
                result := self.inference.joint_test(self.rows.take(chosen), chosen.sum() // len(effects))
            ):
                found.append({"outcome": outcome, "test": test} | asdict(result))

        changes = list({time for _, time, _ in self.rows.labels} - {*panel.times, AVERAGE, ""})
        if panel.eligible is None:
            if len(panel.outcomes) > 1:
                add("(all)", f"{name}, any outcome", panel.outcomes, panel.times)
            for outcome in panel.outcomes:
                add(outcome, f"{name}, any visit" if len(panel.visits) > 1 else name, [outcome], panel.times)
                add(outcome, f"{name} by visit", [outcome], changes, least=1)
        return pd.DataFrame(found, columns=TEST_COLUMNS)

    def contrast(self, weights: Weights, name: str = "contrast") -> pd.DataFrame:
        """A weighted sum of rows of the estimates, each named (outcome, term) or (outcome, time, term)."""
        return self._modelled(self._combined([weights], name))

    def joint_test(self, contrasts: Sequence[Weights]) -> JointTest | None:
        """Test that all of these contrasts are zero. None if the data identify none of them."""
        rows = self._combined(contrasts, "contrast")
        return self.inference.joint_test(rows, int(np.linalg.matrix_rank(rows.slots)))

    def _combined(self, contrasts: Sequence[Weights], name: str) -> Rows:
        if self.panel.eligible is not None:
            raise InputError("With 'eligible_until', each visit describes other people, so rows cannot be combined.")
        places = {label: place for place, label in enumerate(self.rows.labels)}
        mixes, labels = np.zeros((len(contrasts), len(places))), list[Label]()
        for mix, weights in zip(mixes, contrasts, strict=True):
            for key, weight in weights.items():
                parts = tuple(map(as_text, key)) if isinstance(key, tuple) else ()
                label = (parts[0], "", parts[1]) if len(parts) == 2 else parts
                if label not in places:
                    raise InputError(f"{key!r} is no row of the estimates. Name one as {self.rows.labels[-1]!r}.")
                mix[places[label]] += weight
            outcomes = dict.fromkeys(self.rows.labels[place][0] for place in np.flatnonzero(mix))
            labels.append((", ".join(outcomes), "", name))
        return combine(self.rows, labels, mixes)
