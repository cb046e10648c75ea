"""How often the default interval of `trend` covers the truth under dropout at random, beside lmerTest's model.

python -m benchmarks.trend_coverage [STUDIES] [WORD ...]
"""

import sys
from typing import Any

import numpy as np

from benchmarks.timing import print_header, print_row
from benchmarks.trend_designs import EFFECT, KEYS, Cohort
from fimlreport import Study

AS_LMER = {"covariance": "random_slopes", "standard_errors": "expected"}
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


def measure(cohort: Cohort, keys: dict[str, Any], studies: int) -> list[str]:
    """Return the share who stop, the default's share of boundary fits and bias in SEs, and both coverages."""
    rng = np.random.default_rng(21)
    truth = EFFECT * (4 if keys else 1)
    found = []
    for _ in range(studies):
        table = cohort.draw(rng)
        default, lmer = (Study(table, **KEYS | keys | own).analysis.fiml for own in ({}, AS_LMER))
        ours, theirs = (fit.estimates[fit.estimates["term"] == "arm[drug]"].iloc[0] for fit in (default, lmer))
        stopped = 1 - (table.groupby("id").size() == cohort.visits).mean()
        covered = [row.ci_low <= truth <= row.ci_high for row in (ours, theirs)]
        found.append([stopped, default.facts["boundary"], *covered, ours.estimate - truth, ours.se])
    stopped, boundary, ours, theirs, bias, se = np.nanmean(found, axis=0)
    return [f"{stopped:.0%}", f"{boundary:.0%}", f"{bias / se:.2f}", f"{100 * ours:.1f}", f"{100 * theirs:.1f}"]


def main(studies: str = "2000", *words: str) -> None:
    print_header("design", "stop early", "on the boundary", "bias (SEs)", "default (%)", "as lmerTest (%)")
    for name, (cohort, keys) in DESIGNS.items():
        if all(word in name for word in words):
            print_row(name, *measure(cohort, keys, int(studies)))


if __name__ == "__main__":
    main(*sys.argv[1:])
