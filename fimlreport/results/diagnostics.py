"""What is missing, what goes with being missing, and whether the data can support the model."""

from dataclasses import dataclass

import pandas as pd

from fimlreport.notes import Note


@dataclass(frozen=True)
class Amounts:
    by_outcome: pd.DataFrame  # outcome, time, measured, not_measured, share_missing
    by_participant: pd.DataFrame  # values_missing, participants
    patterns: pd.DataFrame  # true where measured, a column for each slot; the commonest, indexed by their counts
    pattern_count: int
    overlap: pd.DataFrame  # participants with both slots


@dataclass(frozen=True)
class LittleTest:
    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True)
class Associations:
    by_group: pd.DataFrame  # column, level, participants, share_missing, then the share at each outcome or visit
    differences: pd.DataFrame  # variable, complete, incomplete, standardised_difference
    tests: pd.DataFrame  # column, participants, p_value, untested_because, p_adjusted: a row for every column
    observation_model: pd.DataFrame  # column, term, odds_ratio, ci_low, ci_high, of being incomplete
    little_test: LittleTest | None
    notes: tuple[Note, ...]
    lacking_most: int = 0  # if hardly anyone is complete: so many, who lack the most, stand in for the incomplete

    @property
    def state(self) -> str:
        """What the columns are related to, in words."""
        return "lacking many values" if self.lacking_most else "being incomplete"


@dataclass(frozen=True)
class Attendance:
    """Gaps and dropout, for visits whose order is known."""

    classes: pd.DataFrame  # participants in each class (rows), in all and by group (columns)
    retention: pd.DataFrame  # group, time, eligible, attended, still_in
    by_class: pd.DataFrame  # outcome, pattern, time, n, mean, se
    baseline: pd.DataFrame  # each participant-level variable's mean (rows) in each class (columns)
    by_last_value: pd.DataFrame  # outcome, last_value, visits, share_missed, se
    last_value_odds: pd.DataFrame  # outcome, odds_ratio, ci_low, ci_high, p_value, for one SD


@dataclass(frozen=True)
class Missingness:
    amounts: Amounts
    associations: Associations
    attendance: Attendance | None


@dataclass(frozen=True)
class Checks:
    thin_pairs: pd.DataFrame  # first, second, together
    ranges: pd.DataFrame  # predictor, slot, n, low, high, overall_low, overall_high, coverage
    shape: pd.DataFrame  # outcome, n, skewness, excess_kurtosis, beyond_4_sd
    quantiles: pd.DataFrame  # outcome, normal, residual: means of consecutive standardised residuals
    residuals: pd.DataFrame  # outcome, fitted, n, mean, sd, in bins of the fitted value
    influence: pd.DataFrame  # outcome, time, term, largest_shift in SEs, participant as a place in the panel
    notes: tuple[Note, ...]
