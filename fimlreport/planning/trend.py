"""Power and sample size for a future two-arm study that is followed up as a pilot with `trend` was."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.engine.inference.power import t_test_power
from fimlreport.errors import InputError
from fimlreport.notes import listed
from fimlreport.planning.power import Sizing
from fimlreport.spec.planning import PlanOptions

SET_BY_PILOT = ("sd", "correlation", "visits", "decay", "dropout", "subset", "replicates")


@dataclass(frozen=True)
class TrendPower(Sizing):
    """Each arm's slope or change has the pilot's variance, scaled by the number of participants."""

    options: PlanOptions
    panel: Panel  # the pilot's
    outcome: str
    effect: float
    # By method: the arms' average variance for one participant enrolled, and the df that each one brings.
    per_participant: Mapping[str, tuple[float, float]]

    @classmethod
    def from_pilot(cls, options: PlanOptions, panel: Panel, estimates: pd.DataFrame) -> Self:
        """Plan from the pilot's `estimates` by every method. Unless it is given, the effect is the pilot's too."""
        if stated := [key for key in SET_BY_PILOT if getattr(options, key) is not None]:
            raise InputError(f"A plan from a pilot with 'trend' keeps its follow-up, so leave out '{stated[0]}'.")
        if panel.focus is None or len(panel.focus.levels or ()) != 2:
            raise InputError("A plan compares two arms, so the pilot study's 'focus' must have two levels.")
        if panel.block is not None:
            raise InputError("A plan takes participants as independent, and the pilot's 'block' says otherwise.")
        if panel.beyond_limits:
            raise InputError("A plan takes every value as measured, and the pilot has some beyond a limit.")
        outcome = options.outcome or panel.outcomes[0]
        if outcome not in panel.outcomes:
            raise InputError(f"'outcome' is {outcome}, and the pilot study has {listed(panel.outcomes)}.")
        rows = estimates[(estimates["outcome"] == outcome) & estimates["time"].isin(panel.headline_times)]
        arms = [term.label for term in panel.adjusted_means]
        sizes = np.bincount(panel.focus.values[panel.analysed, 0].astype(np.intp), minlength=2)
        found = {}
        for method in ("fiml", "complete_case", "available_case"):
            own = rows[rows["method"] == method].set_index("term").reindex([*arms, panel.focus_effects[0].label])
            if own["se"].notna().all():
                se, df = own[["se", "df"]].to_numpy().T
                found[method] = float(np.mean(se[:2] ** 2 * sizes)), float(df[2] / sizes.sum())
        if "fiml" not in found:
            raise InputError(f"The pilot study has no estimate for {outcome} in one of its arms.")
        estimate = rows[(rows["method"] == "fiml") & (rows["term"] == panel.focus_effects[0].label)]["estimate"]
        return cls(options, panel, outcome, options.effect or float(estimate.iloc[0]), found)

    @property
    def compared(self) -> tuple[str, ...]:
        return tuple(self.per_participant)

    def power_at(self, participants: int, method: str = "fiml") -> float:
        """Return the two-sided test's power with so many participants, in equal arms."""
        variance, df = self.per_participant[method]
        shift = abs(self.effect) / np.sqrt(4 * variance / participants)
        spare = min(df * participants, participants - 2)
        return t_test_power(shift, spare, self.options.alpha) if spare >= 1 else 0.0
