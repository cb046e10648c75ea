"""Bias and coverage of the censored, weighted and selection estimates, each where its own assumption holds.

python -m benchmarks.beyond_mar_coverage [--studies N] [--only WORD]

The effect of `drug` on the last outcome, or at the last visit, is EFFECT in every simulated study.
"""

import argparse
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.timing import print_header, print_row
from fimlreport import Study
from fimlreport.simulation.mechanisms import happens
from fimlreport.simulation.population import Population

EFFECT = 0.8
Made = tuple[pd.DataFrame, dict]


def normal(rng: np.random.Generator, n: int, slots: int, correlation: float = 0.6) -> tuple[np.ndarray, np.ndarray]:
    drug = np.arange(n) % 2
    means = np.tile(EFFECT * drug[:, None], slots)
    return drug, Population(means, (1 - correlation) * np.eye(slots), shared=np.sqrt(correlation)).draw(1, rng)[0]


def as_layers(drug: np.ndarray, y: np.ndarray, **columns: np.ndarray) -> Made:
    outcomes = {f"y{place}": values for place, values in enumerate(y.T)}
    return pd.DataFrame({"drug": drug} | outcomes | columns), {"outcomes": list(outcomes), "predictors": "drug"}


def as_visits(drug: np.ndarray, y: np.ndarray, **columns: np.ndarray) -> Made:
    who, when = np.indices(y.shape).reshape(2, -1)
    table = {"id": who, "visit": when, "drug": drug[who]} | {k: v.ravel() for k, v in (columns | {"y": y}).items()}
    return pd.DataFrame(table), {"id": "id", "time": "visit", "outcomes": "y", "predictors": "drug"}


def under_limit(rng: np.random.Generator, visits: bool) -> Made:
    """A third of the values are under the limit, and others are missing at random."""
    drug, y = normal(rng, 150, 4 if visits else 3)
    y[:, 1:][happens(rng, np.repeat(-2 + 0.7 * np.maximum(y[:, :1], 0), y.shape[1] - 1, axis=1))] = np.nan
    table, keys = (as_visits if visits else as_layers)(drug, np.exp(y))
    keys |= {"transform": dict.fromkeys(np.atleast_1d(keys["outcomes"]).tolist(), "log"), "detection_limit": {"y*": 1}}
    return table, keys | ({"covariance": "compound_symmetry"} if visits else {"imputation": {"m": 20}})


def by_severity(rng: np.random.Generator, **weighting: object) -> Made:
    """Severity, which the outcome's model lacks, goes with the value and, more so on the drug, with its loss."""
    drug, y = normal(rng, 800, 2)
    severity = y[:, 0] - EFFECT * drug
    y[happens(rng, -1 + (0.1 + 0.8 * drug) * severity), 1] = np.nan
    table, keys = as_layers(drug, y[:, 1:], severity=severity, product=drug * severity)
    return table, keys | {"weighting": {"predictors": ["drug", "severity", "product"]} | weighting}


def dropout(rng: np.random.Generator, previous: float, current: float, **keys: object) -> Made:
    drug, y = normal(rng, 500, 3)
    leaves = happens(rng, -2 + previous * y[:, :-1] + current * y[:, 1:])
    y[:, 1:][np.logical_or.accumulate(leaves, axis=1)] = np.nan
    table, own = as_visits(drug, y)
    return table, own | keys


def by_state(rng: np.random.Generator) -> Made:
    """A visit's assay is likelier when the clinical state then is bad, and after a high assay."""
    drug, y = normal(rng, 800, 3)
    state, last = y + 0.7 * rng.normal(size=y.shape), y[:, 0]
    for visit in (1, 2):
        y[~happens(rng, 0.6 + 0.6 * state[:, visit] + 0.2 * last), visit] = np.nan
        last = np.where(np.isnan(y[:, visit]), last, y[:, visit])
    table, keys = as_visits(drug, y, state=state)
    return table, keys | {"weighting": {"predictors": ["drug", "state", "y"]}}


def by_own_value(rng: np.random.Generator) -> Made:
    drug, y = normal(rng, 400, 2)
    y[happens(rng, -1.5 + 1.2 * y[:, 1] + 0.8 * drug), 1] = np.nan
    table, keys = as_layers(drug, y)
    return table, keys | {"sensitivity": {"log_odds": [1.2]}}


ROBUST = {"doubly_robust": True}
SCENARIOS: dict[str, tuple[Callable[[np.random.Generator], Made], tuple[str, ...]]] = {
    "limits, 3 layers": (lambda rng: under_limit(rng, False), ("censored", "mi", "fiml", "half_limit")),
    "limits, 4 visits": (lambda rng: under_limit(rng, True), ("censored", "fiml")),
    "loss by severity": (by_severity, ("ipw", "fiml")),
    "dropout by the last value": (lambda rng: dropout(rng, 0.8, 0), ("ipw", "complete_case")),
    "visits by clinical state": (by_state, ("ipw", "fiml")),
    "robust, wrong weights": (
        lambda rng: by_severity(rng, **ROBUST, predictors=["drug"], outcome_predictors=["severity"]),
        ("ipw", "fiml"),
    ),
    "robust, wrong outcome model": (lambda rng: by_severity(rng, **ROBUST, outcome_predictors=[]), ("ipw", "fiml")),
    "robust, dropout, wrong weights": (
        lambda rng: dropout(rng, 0.8, 0, weighting=ROBUST | {"predictors": ["drug"], "outcome_predictors": ["y"]}),
        ("ipw", "complete_case"),
    ),
    "robust, dropout, wrong outcome model": (
        lambda rng: dropout(rng, 0.8, 0, weighting=ROBUST | {"outcome_predictors": []}),
        ("ipw", "complete_case"),
    ),
    "selection, a layer": (by_own_value, ("selection", "fiml")),
    "selection, dropout": (lambda rng: dropout(rng, 0.3, 1.5, sensitivity={"log_odds": [1.5]}), ("selection", "fiml")),
}


def simulate(name: str, studies: int) -> None:
    (make, methods), found = SCENARIOS[name], []
    for seed in range(studies):
        table, keys = make(np.random.default_rng([seed, len(name)]))
        analysis = Study(table, **keys).analysis
        for method in methods:
            rows = analysis.result(method).estimates
            found.append(rows[(rows["term"] == "drug") & rows["time"].isin(analysis.panel.times)].iloc[-1])
    for method, rows in pd.DataFrame(found).groupby("method", sort=False):
        given = rows.dropna(subset="estimate")
        bias = (given["estimate"].mean() - EFFECT) / given["estimate"].std()
        covered = ((given["ci_low"] <= EFFECT) & (given["ci_high"] >= EFFECT)).mean()
        print_row(name, method, f"{bias:+.2f}", f"{100 * covered:.1f}", len(rows) - len(given))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--only", default="", help="the scenarios whose names hold this")
    options = parser.parse_args()
    print_header("study", "method", "bias, in SEs", "coverage (%)", "no estimate")
    for name in (name for name in SCENARIOS if options.only in name):
        simulate(name, options.studies)


if __name__ == "__main__":
    main()
