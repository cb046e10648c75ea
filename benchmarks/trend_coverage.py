"""How often the default interval of `trend` covers the truth under dropout at random, beside lmerTest's model.

python -m benchmarks.trend_coverage [STUDIES] [WORD ...]
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.sizes import sized
from benchmarks.timing import print_header, print_row
from benchmarks.trend_designs import EFFECT, KEYS, Cohort
from fimlreport import Study
from fimlreport.engine.arrays import Mask
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.trend.attempts import batch_tests
from fimlreport.results.estimates import interval

BATCH = sized(100, tiny=3)  # studies that share their planned times, and are fitted at once
AS_LMER = {"covariance": "random_slopes", "standard_errors": "expected"}
WITH_LIMIT = ("censored", "fiml", "half_limit")
SPLINE = {"trend": {"spline": 3, "over": [0, 4]}}
DESIGNS: dict[str, tuple[Cohort, dict[str, Any]]] = {
    "30 people": (Cohort(30), {}),
    "30 people, 4 visits": (Cohort(30, visits=4), {}),
    "30 people, slopes barely differ": (Cohort(30, slope_sd=0.05), {}),
    "30 people, 10 on a drug with 1.5 times the spread": (Cohort(30, treated=1 / 3, drug_spread=1.5), {}),
    "60 people, serial errors": (Cohort(60, serial=0.6), {}),
    "60 people, skewed": (Cohort(60, skewed=True), {}),
    "200 people": (Cohort(200), {}),
    "200 people, 50 on a drug with 1.5 times the spread": (Cohort(200, treated=0.25, drug_spread=1.5), {}),
    "spline, 30 people": (Cohort(30), SPLINE),
    "spline, 200 people who each bend": (Cohort(200, bend=0.08), SPLINE),
}


def effect_tests(design, y):
    """Test the drug's effect on the slope or the change in each data set of y (B, rows). Each array is (B,)."""
    tested = batch_tests(design, y[:, None], [("y", design.panel.headline_times[0], "arm[drug]")])
    return Tested(tested.estimate[:, 0], tested.variance[:, 0], tested.df[:, 0])


def measure(cohort: Cohort, keys: dict[str, Any], studies: int) -> list[str]:
    """Return the share who stop, the default's bias in its SEs, and the coverage of both. No estimate is a miss."""
    rng = np.random.default_rng(21)
    truth = EFFECT * (4 if keys else 1)
    found = []
    for _ in range(studies // BATCH):
        planned, y = cohort.draw_many(rng, BATCH)
        table = planned.assign(y=rng.standard_normal(len(planned)))
        designs = (Study(table, **KEYS | keys | own).analysis.design for own in ({}, AS_LMER))
        ours, theirs = (effect_tests(design, y) for design in designs)
        stopped = np.isnan(y[:, cohort.visits - 1 :: cohort.visits]).mean(axis=1)
        found.append(
            [stopped, ours.estimate - truth, np.sqrt(ours.variance), covers(ours, truth), covers(theirs, truth)]
        )
    stopped, bias, se, default, lmer = np.nanmean(np.hstack(found), axis=1)
    return [f"{stopped:.0%}", f"{bias / se:z.2f}", f"{100 * default:.1f}", f"{100 * lmer:.1f}"]


def covers(tested: Tested, truth: float) -> Mask:
    low, high, _ = interval(tested.estimate, np.sqrt(tested.variance), np.maximum(tested.df, 1), 0.95)
    return (low <= truth) & (truth <= high)


def measure_with_limit(cohort: Cohort, limit: float, studies: int) -> list[str]:
    """Return the share of values under the limit, and the bias and coverage of each way to treat them."""
    rng = np.random.default_rng(21)
    found = []
    for _ in range(studies):
        table = cohort.draw(rng)
        analysis = Study(table, **KEYS, detection_limit={"y": limit}).analysis
        rows = (focus_rows(analysis.panel, analysis.estimates_of(method)) for method in WITH_LIMIT)
        found.append(pd.concat(rows).assign(under=(table["y"] <= limit).mean()))
    every = pd.concat(found)
    cells = [f"{every['under'].mean():.0%}"]
    for _, own in every.groupby("method", sort=False):
        coverage = ((own["ci_low"] <= EFFECT) & (own["ci_high"] >= EFFECT)).mean()
        cells.append(f"{(own['estimate'].mean() - EFFECT) / own['se'].mean():z.2f}, {100 * coverage:.1f}")
    return cells


def main(studies: str = "4000", *words: str) -> None:
    print_header("design", "stop early", "bias (SEs)", "default (%)", "as lmerTest (%)")
    for name, (cohort, keys) in DESIGNS.items():
        if all(word in name for word in words):
            print_row(name, *measure(cohort, keys, int(studies)))
    print_header("design", "under the limit", *(f"{method}: bias (SEs), coverage (%)" for method in WITH_LIMIT))
    for participants in (30, 100):
        name = f"{participants} people with a limit"
        if all(word in name for word in words):  # each study has its own draws, so there are a tenth as many
            print_row(name, *measure_with_limit(Cohort(participants), 0, max(int(studies) // 10, 1)))


if __name__ == "__main__":
    main(*sys.argv[1:])
