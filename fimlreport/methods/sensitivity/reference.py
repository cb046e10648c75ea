"""The methods `jump_to_reference`, `copy_reference` and `copy_increments`.

They run by imputation and Rubin's rules, or by conditional means and the jackknife (Wolbers and others 2022).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import options_of, planned_shifts, steps
from fimlreport.data.design import visit_design
from fimlreport.engine.arrays import Array, Index, Mask, concatenated
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.engine.gaussian.solution import fit
from fimlreport.methods.imputation.completed import Batch, Imputations
from fimlreport.methods.imputation.multiple_imputation import WORK, MultipleImputation
from fimlreport.methods.imputation.pooling import pool_each_slot
from fimlreport.methods.sensitivity.assumptions import ASSUMPTIONS
from fimlreport.methods.sensitivity.reimpute import Leavers
from fimlreport.methods.sensitivity.response import DeltaResponses, respond, respond_once
from fimlreport.models.fiml import Fiml
from fimlreport.models.regression import regressions
from fimlreport.models.rows import slot_rows
from fimlreport.results.estimates import estimates_table

# The assumptions often differ by a tenth of a standard error, which 20 imputations' Monte Carlo error would hide.
DEFAULT_M = 500
MOST_REFITS = 500  # with more participants or clusters, each refit leaves out a random group of them
BATCH_NUMBERS = 1_000_000


@dataclass(frozen=True)
class ByImputation:
    """Reference-based estimates by imputation. The assumptions share draws, so they differ little by chance."""

    mi: MultipleImputation

    @cached_property
    def leavers(self) -> Leavers:
        return Leavers(self.mi.model.start)

    @cached_property
    def imputations(self) -> Imputations:
        """The imputations of `mi` and, unless the study says how many, more where they are cheap."""
        own = self.mi.imputations
        m = min(DEFAULT_M, own.affordable(WORK / 10))
        return own if self.mi.asked or m <= own.m else own.extended(m)

    @property
    def facts(self) -> dict[str, object]:
        return {"variance": "rubin", "m": self.imputations.m}

    def batches(self, method: str) -> Iterator[Batch]:
        """Yield the completed data sets, with the values after dropout as the method assumes them."""
        imputations = self.imputations
        model = self.mi.model
        for draws in imputations.parts:
            values = np.repeat(model.y[None], len(draws.cells), axis=0)
            values[:, model.missing] = draws.cells
            columns = imputations.completed(draws).columns if model.chained else {}
            drawn = {each.name: columns[each.name] for each in model.chained}
            self.leavers.reimpute(ASSUMPTIONS[method], values, draws.mean, draws.covariance, drawn)
            yield imputations.completed(replace(draws, cells=values[:, model.missing]))

    def estimates(self, method: str) -> pd.DataFrame:
        return pool_each_slot(self.mi.model, self.batches(method)).table(self.mi.panel, method)

    def delta_terms(self, method: str) -> Array:
        """Return the slope, cross and slope_variance (3, K, c) of a method's estimates under the study's shifts."""
        panel = self.mi.panel
        design = visit_design(self.mi.model.analysed)
        return respond(design, self.batches(method), planned_shifts(panel), steps(panel)).by_rubins_rules()


@dataclass(frozen=True)
class ByJackknife:
    """Reference-based estimates from conditional means, refitted without each participant or cluster in turn."""

    fiml: Fiml
    methods: tuple[str, ...]  # they share the refits

    @cached_property
    def leavers(self) -> Leavers:
        return Leavers(self.fiml.joint)

    @cached_property
    def _unit(self) -> Index:
        """The refit that leaves each participant out, (n,)."""
        panel = self.fiml.panel
        unit = np.argsort(panel.canonical_order) if panel.cluster is None else panel.cluster
        if unit.max() < MOST_REFITS:
            return unit
        return np.asarray(np.random.default_rng(panel.spec.seed).permutation(unit.max() + 1)[unit] % MOST_REFITS)

    @property
    def refits(self) -> int:
        return int(self._unit.max()) + 1

    @property
    def facts(self) -> dict[str, object]:
        return {"variance": "jackknife", "refits": self.refits}

    def _fits(self) -> Iterator[tuple[Mask, Array, Array, Array]]:
        """Yield batches of who is kept, the means, covariances and conditional means. The first keeps everyone."""
        model = self.fiml.joint
        whole = model.solution
        slots = model.used.shape[1]
        largest = max(whole.y.size * slots, (model.groups.count * whole.structure.pairs.count) ** 2)
        size = max(1, BATCH_NUMBERS // largest)
        for first in range(-1, self.refits, size):
            kept = self._unit != np.arange(first, min(first + size, self.refits))[:, None]
            y = np.where(kept[..., None], whole.y, np.nan)
            refit = fit(
                y,
                whole.x,
                whole.structure,
                ties=whole.ties,
                group=whole.group,
                reml=whole.point.reml,
                ridge=model.ridge,
            )
            if not refit.converged.all():
                raise ArithmeticError("the jackknife needs a fit without each participant, and one has no maximum")
            means = whole.x @ refit.mean_matrix
            completed = means + Conditional(whole.y - means, refit.covariance, whole.groups).completed
            yield kept, refit.mean_matrix, refit.covariance.reshape(len(kept), -1, slots, slots), completed

    @cached_property
    def _responses(self) -> dict[str, DeltaResponses]:
        design = visit_design(self.fiml.design)
        panel = self.fiml.panel
        factors = [shift.factor() for shift in planned_shifts(panel)] if options_of(panel).delta else []
        eligible = np.ones_like(panel.attended) if panel.eligible is None else panel.eligible
        moves = steps(panel)
        parts: list[DeltaResponses] = []
        for kept, mean, covariance, values in self._fits():
            versions = np.repeat(values[None], len(self.methods), axis=0)
            for method, version in zip(self.methods, versions, strict=True):
                self.leavers.reimpute(ASSUMPTIONS[method], version, mean, covariance, {})
            for place, who in enumerate(kept):
                fits = regressions(replace(design, panel=replace(panel, eligible=eligible & who[:, None])))
                parts.append(respond_once(fits, versions[:, place], factors, moves))
        responses = concatenated(parts)
        return {name: responses.take(slice(place, None, len(self.methods))) for place, name in enumerate(self.methods)}

    def estimates(self, method: str) -> pd.DataFrame:
        """Return a method's rows of estimates.csv."""
        panel = self.fiml.panel
        rows = slot_rows(visit_design(self.fiml.design))
        estimates = self._responses[method].estimate
        variance = (self.refits - 1) * estimates[1:].var(axis=0)
        known = np.where(variance > 0, 1, np.nan)
        return estimates_table(
            panel,
            method,
            rows.labels,
            estimate=known * estimates[0],
            variance=known * variance,
            df=known * (np.inf if panel.spec.degrees_of_freedom == "normal" else self.refits - 1),
            n=len(panel.y),
            n_observed=rows.observed(panel, panel.seen),
        )

    def delta_terms(self, method: str) -> Array:
        """Return the slope, cross and slope_variance (3, K, c) of a method's estimates under the study's shifts."""
        responses = self._responses[method]
        terms = responses.take(slice(1, None)).pooled(0, 1 - 1 / self.refits)
        return np.stack([responses.slope[0], *terms[1:]])
