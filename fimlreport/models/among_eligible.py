"""The joint model's estimates among those who are still eligible at each visit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.design import visit_design
from fimlreport.engine.inference.rubin import observed_df
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.errors import InputError
from fimlreport.models.completed import completed_least_squares
from fimlreport.models.fiml import Fiml
from fimlreport.models.hypotheses import TEST_COLUMNS
from fimlreport.models.protocol import Description, Weights
from fimlreport.models.regression import regressions, spreads_may_differ
from fimlreport.models.rows import Rows, coefficient_rows, slot_rows

OTHER_PEOPLE = "each visit describes other people"


class AmongEligible(Fiml):
    """The joint model only completes the missing values. Each visit's estimates are least squares on the eligible."""

    @cached_property
    def estimates(self) -> pd.DataFrame:
        tables = [] if self.design.separate else [self._assessed(self._restated(coefficient_rows(self.design)))]
        return pd.concat([*tables, self._at_each_visit()], ignore_index=True)

    def _at_each_visit(self) -> pd.DataFrame:
        design = visit_design(self.design)
        done = completed_least_squares(self.joint, regressions(design, self.panel.due & self.kept[:, None]))
        variance = (done.within + done.between).ravel()
        with np.errstate(all="ignore"):
            fraction = done.between.ravel() / variance
        df = observed_df(done.complete_df.ravel(), fraction)
        if self.panel.spec.degrees_of_freedom == "normal":
            df = np.full_like(df, np.inf)
        return self._table(slot_rows(design), Tested.where(df > 0, done.estimate.ravel(), variance, df), fraction)

    @cached_property
    def tests(self) -> pd.DataFrame:
        return pd.DataFrame([], columns=TEST_COLUMNS)

    def _combined(self, contrasts: Sequence[Weights], name: str) -> Rows:
        raise InputError(f"With 'eligible_until', {OTHER_PEOPLE}, so rows cannot be combined.")

    @property
    def _has_robust_errors(self) -> bool:
        return False

    @cached_property
    def description(self) -> Description:
        fit = self._described_fit()
        unequal = fit.allows_unequal_spread or spreads_may_differ(self.panel.spec)
        return replace(fit, errors="completed_data", allows_unequal_spread=unequal, among_eligible=True)
