"""The methods `jump_to_reference`, `copy_reference` and `copy_increments`, by imputation and Rubin's rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import planned_shifts, steps
from fimlreport.data.design import visit_design
from fimlreport.engine.arrays import Array
from fimlreport.methods.imputation.completed import Batch, Imputations
from fimlreport.methods.imputation.each_slot import pool_each_slot
from fimlreport.methods.imputation.multiple_imputation import WORK, MultipleImputation
from fimlreport.methods.sensitivity.assumptions import ASSUMPTIONS
from fimlreport.methods.sensitivity.reimpute import Leavers
from fimlreport.methods.sensitivity.response import respond

# The assumptions often differ by a tenth of a standard error, which 20 imputations' Monte Carlo error would hide.
DEFAULT_M = 500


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
        """Return the slope, cross and bend (3, K, c) of a method's estimates under the study's shifts."""
        panel = self.mi.panel
        design = visit_design(self.mi.model.analysed)
        return respond(design, self.batches(method), planned_shifts(panel), steps(panel)).by_rubins_rules()
