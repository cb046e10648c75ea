"""A finding: one effect, with everything that the study's analyses say about that same effect."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import pandas as pd

from fimlreport.data.delta_adjustment import Shift
from fimlreport.results.estimates import KEYS, Label
from fimlreport.results.sensitivity import Curve


@dataclass(frozen=True)
class Estimate:
    """One row of estimates.csv or, with a `delta`, of sensitivity.csv."""

    method: str
    outcome: str
    time: str
    term: str
    estimate: float
    se: float
    ci_low: float
    ci_high: float
    p_value: float
    n: int
    n_observed: int  # the participants whose own value of this outcome, at this visit, the method uses
    ratio: float = math.nan
    ratio_ci_low: float = math.nan
    ratio_ci_high: float = math.nan
    delta: float = math.nan
    p_adjusted: float = math.nan

    @classmethod
    def all_in(cls, rows: pd.DataFrame) -> tuple[Self, ...]:
        """Return the rows that have an estimate."""
        if not len(rows):
            return ()
        columns = rows.columns.intersection([field.name for field in fields(cls)])
        records: Any = rows.loc[rows["estimate"].notna(), columns].to_dict("records")
        return tuple(cls(**record) for record in records)

    @property
    def label(self) -> Label:
        return self.outcome, self.time, self.term

    @property
    def excludes_zero(self) -> bool:
        return self.ci_low > 0 or self.ci_high < 0

    @property
    def width(self) -> float:
        return self.ci_high - self.ci_low

    def gap_to(self, other: "Estimate") -> float:
        """Return the distance to another estimate, in this one's standard errors.

        A few complete cases have so large a standard error that, in theirs, an estimate of twice the size looks near.
        """
        return abs(self.estimate - other.estimate) / self.se if self.se else 0.0


@dataclass(frozen=True)
class TippingPoint:
    """The delta nearest zero at which an effect's interval meets zero under one shift. It is NaN if there is none."""

    shift: Shift
    delta: float
    delta_in_sd: float
    assay: str = ""  # the one that is shifted, where an association's assays take turns

    @classmethod
    def of(cls, curve: Curve) -> Self:
        return cls(curve.shift, curve.tipping.delta, curve.tipping.delta_in_sd)

    @property
    def distance(self) -> float:
        """Its size in residual SDs, which is infinite if there is no tipping point."""
        return math.inf if math.isnan(self.delta_in_sd) else abs(self.delta_in_sd)


@dataclass(frozen=True)
class Alternative:
    """An effect by another analysis. It has an estimate for each assumed delta, or one, or none if it failed."""

    method: str
    estimates: tuple[Estimate, ...]
    shift: Shift | None = None


@dataclass(frozen=True)
class Finding:
    """One effect by the lead method. Every other estimate in it has the same outcome, time and term."""

    kind: Literal["effect", "mean", "association"]
    lead: Estimate
    due: int  # the participants who could have had the outcome then; in an association, those whom it describes
    measured: int  # those who have it; in an association, those who have every column of its model
    over_time: bool  # it is a slope or a change over a period, and belongs to no one visit
    comparison: Estimate | None  # by complete cases, or by the next best thing to compare the lead method with
    tipping_points: tuple[TippingPoint, ...] = ()  # under each shift that reaches it, the nearest first
    one_sd_lower: Alternative | None = None  # a mean, had the shifted values been a residual SD lower
    censored: Estimate | None = None  # by the censored model, where some values are beyond a limit
    shortcuts: tuple[Estimate, ...] = ()  # with those values taken as missing, and as half the limit
    requested: tuple[Alternative, ...] = ()  # by each further analysis that the study asks for
    complete_cases_withheld: bool = False  # they may have an estimate, but a shared report cannot show it

    @property
    def has_null(self) -> bool:
        """Whether zero means 'no effect', as it does not for a plain mean."""
        return self.kind != "mean" or self.over_time

    @property
    def gap(self) -> float:
        """The distance to `comparison` in the lead method's standard errors, or zero with nothing to compare."""
        return self.lead.gap_to(self.comparison) if self.comparison else 0.0


def rows_at(rows: pd.DataFrame, label: Label) -> pd.DataFrame:
    """Select the rows that have this outcome, time and term."""
    return rows[(rows[KEYS] == list(label)).all(axis=1)]


def clearness(estimate: Estimate) -> tuple[float, float, Label]:
    """Return a key that sorts the clearest effect first. Ties go by name, so the order of columns has no say."""
    return estimate.p_value, -abs(estimate.estimate) / (estimate.se or math.inf), estimate.label
