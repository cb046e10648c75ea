"""The effects that simulations and the choice of further assays are about."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.errors import InputError
from fimlreport.models.fiml import Fiml
from fimlreport.models.inference import Inference
from fimlreport.models.joint import JointModel
from fimlreport.models.rows import Rows, focus_terms
from fimlreport.notes import listed
from fimlreport.results.estimates import estimates_table


def last_focus_rows(panel: Panel, rows: Rows) -> Rows:
    """Return the `focus` rows at each outcome's last measured visit, or at every visit if those have no order."""
    measured = [panel.slots[slot] for slot in np.flatnonzero(panel.seen.any(axis=0))]
    slots = set(dict(measured).items() if panel.ordered else measured)
    terms = focus_terms(panel)
    return rows.take(np.array([(outcome, time) in slots and term in terms for outcome, time, term in rows.labels]))


@dataclass(frozen=True)
class Target:
    """The fit that simulations and planning build on, and its estimable `focus` effects."""

    model: JointModel
    rows: Rows  # of the study's own design
    estimates: pd.DataFrame  # a line for each of `rows`

    @classmethod
    def of(cls, fiml: Fiml) -> Self:
        """Take the target from a fit. With an incomplete predictor, it is the model of those who lack none."""
        model = fiml.model if fiml.panel.lacking else fiml.joint
        rows = last_focus_rows(fiml.panel, fiml.rows)
        wide = rows.padded(model.design)
        inference = Inference(model, fiml.inference.standard_errors, fiml.inference.degrees_of_freedom)
        tested = inference.test(wide)
        table = estimates_table(
            fiml.panel,
            "",
            rows.labels,
            estimate=tested.estimate,
            variance=tested.variance,
            df=tested.df,
            n=0,
            n_observed=rows.slot,
            fraction_missing_information=inference.missing_information(wide),
        )
        estimable = table["estimate"].notna().to_numpy()
        table = table[estimable].drop(columns=["method", "n", "n_observed"]).reset_index(drop=True)
        return cls(model, rows.take(estimable), table)

    def leading(self, outcome: str | None = None, term: str | None = None) -> int:
        """Return the place of the effect that has lost most information, among those that fit `outcome` and `term`."""
        table = self.estimates
        for key, value in (("outcome", outcome), ("term", term)):
            if value is None:
                continue
            if value not in (choices := list(table[key].unique())):
                raise InputError(f"The {key} cannot be '{value}'; it takes {listed(choices, 12, 'or')}.")
            table = table[table[key] == value]
        return int(table.index[int(table["fraction_missing_information"].round(6).argmax())])
