"""Bias and coverage where each of many outcomes has its own model, with values missing at random.

    python -m benchmarks.many_outcomes_coverage [--studies 500] [--only visits]

Each study is analysed under default settings. The effect is read for its first few outcomes, which are those that the
mechanism aims at, and at the last visit. Loss goes by other outcomes, and differently in the arms, so that it biases
the effect.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.timing import print_header, print_row
from fimlreport import Study
from fimlreport.engine.arrays import Array
from fimlreport.methods.least_squares import available_case
from fimlreport.models.by_outcome.model import ByOutcome

EFFECT = 0.3
READ = 4  # outcomes of each study, and half as many with visits
Rng = np.random.Generator
Made = tuple[pd.DataFrame, dict[str, Any]]


def factors(rng: Rng, n: int, p: int, heavy_tails: bool = False) -> Array:
    """Return values (n, p) of about unit variance with three factors."""
    noise = rng.standard_t(5, (n, p)) * 0.6**0.5 if heavy_tails else rng.normal(size=(n, p))
    return np.asarray(rng.normal(size=(n, 3)) @ rng.normal(0.38, 0.21, (3, p)) + 0.66 * noise)


def pairs(rng: Rng, n: int, p: int, correlation: float) -> Array:
    """Return values with no factor: each of the first half is correlated with its partner in the second alone."""
    first, second = rng.normal(size=(2, n, p // 2))
    return np.hstack([correlation * second + (1 - correlation**2) ** 0.5 * first, second])


def arms(n: int) -> Array:
    return np.arange(n)[:, None] % 2.0


def study(rng: Rng, y: Array, **keys: Any) -> Made:
    """Add the predictors' effects to residuals y (visits, n, p), and return the table and its keys."""
    n = y.shape[1]
    people = pd.DataFrame({"id": np.arange(n), "drug": arms(n)[:, 0], "age": rng.normal(size=n)})
    values = y + EFFECT * arms(n) + 0.3 * people[["age"]].to_numpy()
    table = pd.concat([people.assign(visit=v).join(pd.DataFrame(own).add_prefix("y")) for v, own in enumerate(values)])
    keys |= {"id": "id", "outcomes": ["y*"], "predictors": ["drug", "age"]}
    return table, keys | ({"time": "visit"} if len(y) > 1 else {})


def by_factor(rng: Rng, n: int = 300, p: int = 100) -> Made:
    y = factors(rng, n, p)
    chance = expit(-1.2 + 2 * arms(n) * y[:, p // 2 :].mean(axis=1, keepdims=True))
    y[:, : p // 2][rng.random((n, p // 2)) < chance] = np.nan
    return study(rng, y[None])


def by_layer(rng: Rng) -> Made:
    y = factors(rng, 300, 100, heavy_tails=True)
    y[:, :50] += 0.7 * rng.normal(size=(300, 1))  # what only this layer shows
    y *= 1 + 0.5 * arms(300)
    y[rng.random(300) < expit(-0.5 + 1.5 * arms(300)[:, 0] * y[:, 50:].mean(axis=1)), :50] = np.nan
    y[rng.random(y.shape) < 0.05] = np.nan
    return study(rng, y[None])


def by_partner(rng: Rng, correlation: float, slope: float) -> Made:
    y = pairs(rng, 300, 100, correlation)
    y[:, :50][rng.random((300, 50)) < expit(-1 + slope * (2 * arms(300) - 1) * y[:, 50:])] = np.nan
    return study(rng, y[None])


def under_limits(rng: Rng) -> Made:
    table, keys = by_factor(rng, p=92)
    return table, keys | {"detection_limit": {"y*": -0.6}}


def dropout(rng: Rng, is_crossed: bool) -> Made:
    """Return 10 outcomes at 10 visits. Unless they are crossed, each also follows the last value of the tenth."""
    n = 300
    own, drift = factors(rng, n, 10), factors(rng, n, 10)
    y = np.empty((10, n, 10))
    stays = np.ones(n, bool)
    for visit in range(10):
        values = 0.7 * (own + drift)
        y[visit] = np.where(stays[:, None], values, np.nan)
        severity = values.mean(axis=1) if is_crossed else values[:, -1]
        stays &= rng.random(n) > expit(-3.2 + 1.2 * arms(n)[:, 0] * severity)
        drift = 0.6 * drift + 0.8 * factors(rng, n, 10)
        if not is_crossed:
            drift[:, :-1] += 0.4 * values[:, -1:]
    y[..., :-1][rng.random((10, n, 9)) < 0.04] = np.nan
    return study(rng, y)


def before_and_after(rng: Rng) -> Made:
    """Return 92 outcomes at baseline and once more. Who leaves goes by the baseline of the last, in one arm."""
    n = 150
    before = factors(rng, n, 92)
    after = 0.5 * before + 0.7 * factors(rng, n, 92)
    after[:, :-1] += 0.5 * before[:, -1:]
    after[rng.random(n) < expit(-1 + 1.5 * arms(n)[:, 0] * before[:, -1])] = np.nan
    y = np.array([before - EFFECT * arms(n), after])  # the arms are alike at baseline
    y[..., :-1][rng.random((2, n, 91)) < 0.05] = np.nan
    return study(rng, y, baseline="0")


SCENARIOS: dict[str, Callable[[Rng], Made]] = {
    "factors": by_factor,
    "factors, 60 people": lambda rng: by_factor(rng, n=60),
    "factors, 92 outcomes with 23% under a limit": under_limits,
    "a whole layer lost; heavy tails, unequal spreads": by_layer,
    "no factors; loss by a close partner": lambda rng: by_partner(rng, 0.7, 1.0),
    "no factors; slight loss by a distant partner": lambda rng: by_partner(rng, 0.2, 0.3),
    "10 by 10 visits; dropout by the outcomes' mean": lambda rng: dropout(rng, True),
    "10 by 10 visits; dropout by another outcome": lambda rng: dropout(rng, False),
    "`baseline`, 150 people; dropout by another outcome's": before_and_after,
}


def simulate(name: str, studies: int) -> None:
    found = []
    for seed in range(studies):
        table, keys = SCENARIOS[name](np.random.default_rng([seed, len(name)]))
        analysis = Study(table, **keys).analysis
        model, panel = analysis.fullest, analysis.panel
        assert isinstance(model, ByOutcome)
        read = READ // 2 if panel.visits else READ
        tables = [model.part(outcome).estimates for outcome in panel.outcomes[:read]]
        tables += [available_case(analysis.measured.of_outcomes(place)).estimates for place in range(read)]
        rows = pd.concat(tables)
        found.append(rows[(rows["term"] == "drug") & (rows["time"] == panel.times[-1])].assign(study=seed))
    rows = pd.concat(found, ignore_index=True)
    rows["covers"] = 100.0 * ((rows["ci_low"] <= EFFECT) & (rows["ci_high"] >= EFFECT))
    is_available = rows["method"] == "available_case"
    own = rows[~is_available]
    bias = (own["estimate"].mean() - EFFECT) / own["estimate"].std()
    coverage = f"{own['covers'].mean():.1f} ± {own.groupby('study')['covers'].mean().sem():.1f}"
    print_row(name, f"{bias:+.2f}", coverage, f"{rows.loc[is_available, 'covers'].mean():.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--only", default="", help="the scenarios whose names hold this")
    options = parser.parse_args()
    print_header("study", "bias, in SEs", "coverage (%)", "of available cases")
    for name in (name for name in SCENARIOS if options.only in name):
        simulate(name, options.studies)


if __name__ == "__main__":
    main()
