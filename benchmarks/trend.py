"""A mixed model with its tests, from a DataFrame to the estimates, beside lmerTest and statsmodels' MixedLM.

python -m benchmarks.trend [TABLE.csv ...], where a further table has the columns id, years, arm and y
"""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.formula.api import mixedlm

from benchmarks.sizes import sized
from benchmarks.timing import cpu_seconds, print_header, print_row, run_r, scratch
from benchmarks.trend_designs import KEYS, Cohort
from fimlreport import Screen, Study

AS_LMER = {"covariance": "random_slopes", "standard_errors": "expected"}
MOST_FOR_STATSMODELS = 2000  # participants, past which it takes minutes


def fit(table: pd.DataFrame, **keys: Any) -> float:
    return float(Study(table, **KEYS, **keys).fit().estimates["estimate"].iloc[1])


def by_statsmodels(table: pd.DataFrame) -> None:
    with warnings.catch_warnings(action="ignore"):
        mixedlm("y ~ arm * years", table, groups="id", re_formula="~years").fit()


def by_lmer(table: pd.DataFrame) -> tuple[float, float]:
    """Return lmerTest's seconds for each outcome, and its last estimate; or NaN without R."""
    with scratch() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        seconds, estimate = run_r("trend.R", Path(folder, "table.csv")) or ("nan", "nan")
    return float(seconds), float(estimate)


def beside_peers(name: str, table: pd.DataFrame) -> None:
    lmer, estimate = by_lmer(table)
    same = cpu_seconds(partial(fit, table, **AS_LMER))
    default = cpu_seconds(partial(fit, table))
    statsmodels = None
    if table["id"].nunique() <= MOST_FOR_STATSMODELS:
        statsmodels = cpu_seconds(partial(by_statsmodels, table))
    gap = abs(fit(table, **AS_LMER) - estimate)
    print_row(name, f"{len(table):,}", same, default, lmer, statsmodels, lmer / same, gap)


def screen_beside_lmer(participants: int, features: int) -> None:
    """Time a screen of features that share their samples, against a loop over lmer on the first 20."""
    rng = np.random.default_rng(1)
    cohort = Cohort(participants)
    planned, y = cohort.draw_many(rng, features)
    table = planned.join(pd.DataFrame(y.T).add_prefix("g"))
    lmer = features * by_lmer(table.iloc[:, :23])[0]
    ours = cpu_seconds(lambda: Screen(table, **KEYS | {"outcomes": ["g*"]}).estimates, 0)
    print_row(f"{features:,} features of {participants} people", ours, lmer, lmer / ours)


def main(*files: str) -> None:
    print_header("data", "rows", "ours (s)", "our default (s)", "lmerTest (s)", "MixedLM (s)", "lmerTest / ours", "gap")
    for file in files:
        beside_peers(Path(file).stem, pd.read_csv(file))
    for participants in (300, 2000, 20_000):
        beside_peers(
            f"{participants:,} people", Cohort(sized(participants, tiny=30), visits=8).draw(np.random.default_rng(1))
        )
    print_header("screen", "ours (s)", "a loop over lmerTest (s)", "lmerTest / ours")
    for participants in (30, 100):
        screen_beside_lmer(participants, sized(5000, tiny=20))


if __name__ == "__main__":
    main(*sys.argv[1:])
