"""What simulation says about a study's intervals, and what further assays would add."""

from dataclasses import dataclass

import pandas as pd

from fimlreport.results.estimates import Label

AT_RANDOM = "at_random"
DEPARTURE = "departure"


@dataclass(frozen=True)
class LeftOut:
    reason: str  # a clause; empty where there is nothing to remark on


@dataclass(frozen=True)
class OwnPerformance:
    table: pd.DataFrame  # `Replicates.performance`, under each `assumption`, with who is `shifted` and the `shift`
    leading: Label
    replicates: int  # the most that any method had
    untried: dict[str, str]  # why, for each of the study's methods that was not simulated
    imputations: int | None  # of each replicate; None where they are as in the study
    within: float  # the correlation within a cluster


@dataclass(frozen=True)
class Bootstrap:
    table: pd.DataFrame  # the model's estimates, with bootstrap_se, bootstrap_low, bootstrap_high and disagrees
    resamples: int


@dataclass(frozen=True)
class NextAssays:
    effect: Label
    se: float  # as the study stands
    curve: pd.DataFrame  # order (ranked or random), assays, cost, se_ratio, and then the count of each kind of assay
    ranking: pd.DataFrame  # best first: participant (a place in the panel), assay, time, cost. Never shown in a report
    kinds: tuple[str, ...]
    priced: bool
