"""Studies whose values are missing at random, drawn without the package's simulator, and the truth of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

Generator = np.random.Generator
LEVELS = np.array(["a", "b", "c", "d"])


@dataclass(frozen=True)
class Drawn:
    table: pd.DataFrame
    keys: dict[str, object]
    row: tuple[str, str, str]  # outcome, time and term
    truth: float


def noise(rng: Generator, shape: tuple[int, ...], kind: str) -> np.ndarray:
    """Errors of mean 0 and variance 1. A heavy-tailed participant's values are extreme together."""
    if kind == "skewed":
        return rng.standard_exponential(shape) - 1
    if kind == "heavy":
        return rng.standard_normal(shape) * np.sqrt(2 / rng.chisquare(4, (shape[0], 1)))
    return rng.standard_normal(shape)


def layers(
    rng: Generator,
    sizes: Sequence[int] = (150, 150),
    slopes: Sequence[float] = (0.5, 0.5),
    spreads: Sequence[float] = (1, 1),
    predicting: int = 1,
    log_odds: float = -0.5,
    errors: str = "normal",
    effect: float = 0.4,
    rare_layer: int = 0,
) -> Drawn:
    """The last layer correlates with the first by each group's `slopes`, and is lost where the first is high."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    shocks = noise(rng, (len(group), predicting + 1), errors)
    slope, spread = np.take(slopes, group), np.take(spreads, group)
    others = 0.5 * shocks[:, :1] + np.sqrt(0.75) * shocks[:, 1:predicting]
    last = spread * (slope * shocks[:, 0] + np.sqrt(1 - slope**2) * shocks[:, -1]) + effect * (group > 0)
    last[rng.random(len(group)) < expit(log_odds + 1.5 * shocks[:, 0])] = np.nan
    table = pd.DataFrame(np.column_stack([shocks[:, 0], others])).add_prefix("y").assign(last=last)
    if rare_layer:
        table["rare"] = (shocks[:, 0] + rng.standard_normal(len(group))) * np.where(
            rng.permutation(len(group)) < rare_layer, 1, np.nan
        )
    keys = {"outcomes": list(table), "predictors": ["group"]}
    return Drawn(table.assign(group=LEVELS[group]), keys, ("last", "", f"group[{LEVELS[len(sizes) - 1]}]"), effect)


def trial(
    rng: Generator,
    per_arm: int = 100,
    baseline_slopes: Sequence[float] = (0.6, 0.6),
    spreads: Sequence[float] = (1, 1),
    lost_baselines: float = 0,
    outcome: str = "normal",
) -> Drawn:
    """Three visits after a baseline. People leave more often after a high baseline and a high last value."""
    arm = np.repeat([0, 1], per_arm)
    baseline, trend = rng.standard_normal((2, len(arm), 1))
    later = np.take(baseline_slopes, arm)[:, None] * baseline + 0.5 * noise(rng, (len(arm), 3), "normal")
    later += np.take(spreads, arm)[:, None] * trend * [0.3, 0.5, 0.7]
    values = np.hstack([baseline, later])
    if outcome == "binary":
        values = (values > 0.5).astype(float)
    elif outcome == "count":
        values = rng.poisson(np.exp(1 + values / 2)).astype(float)
    standard, gone = (values - values.mean()) / values.std(), np.zeros(len(arm), bool)
    for visit in (2, 3):
        gone |= rng.random(len(arm)) < expit(-1.6 + 0.7 * standard[:, 0] + 0.7 * standard[:, visit - 1])
        values[gone, visit] = np.nan
    values[rng.random(len(arm)) < lost_baselines, 0] = np.nan
    people = np.repeat(np.arange(len(arm)), 4)
    table = pd.DataFrame({"id": people, "visit": np.tile(range(4), len(arm)), "arm": LEVELS[arm][people]})
    keys = {"id": "id", "time": "visit", "outcomes": ["y"], "predictors": ["arm"]}
    keys |= {"baseline": "0"} if outcome == "normal" else {}
    return Drawn(table.assign(y=values.ravel()), keys, ("y", "3", "arm[b]"), 0)


def omitted_interaction(rng: Generator, per_group: int = 150) -> Drawn:
    """Age matters in one group only, and the old lack the outcome. The groups' average difference is 0.4."""
    group, age = np.repeat([0, 1], per_group), rng.standard_normal(2 * per_group)
    y = group * (0.4 + 0.8 * age) + rng.standard_normal(len(age))
    y[rng.random(len(age)) < expit(-0.5 + 1.2 * age)] = np.nan
    table = pd.DataFrame({"group": LEVELS[group], "age": 60 + 10 * age, "y": y})
    return Drawn(table, {"outcomes": ["y"], "predictors": ["group", "age"]}, ("y", "", "group[b]"), 0.4)


def curved(rng: Generator, people: int = 400) -> Drawn:
    """A wave over a uniform age, with a growing SD. The least-squares slope of sin(2 pi age) is -6 / pi."""
    age = rng.random(people)
    first, own = rng.standard_normal((2, people))
    last = np.sin(2 * np.pi * age) + (0.2 + age) * (0.6 * first + 0.8 * own)
    last[rng.random(people) < expit(-0.5 + 1.5 * first)] = np.nan
    table = pd.DataFrame({"age": age, "first": first, "last": last})
    return Drawn(table, {"outcomes": ["first", "last"], "predictors": ["age"]}, ("last", "", "age"), -6 / np.pi)


def dose(rng: Generator, people: int = 300, fan: float = 0, drift: float = 0, genotype: bool = False) -> Drawn:
    """A numeric focus, with which the outcome's SD grows by `fan` and its slope on the first layer by `drift`."""
    amount = rng.binomial(2, 0.3, people) - 0.6 if genotype else rng.standard_normal(people)
    first, own = rng.standard_normal((2, people))
    last = 0.3 * amount + (0.4 + drift * amount) * first + 0.8 * np.exp(fan * amount) * own
    last[rng.random(people) < expit(-0.5 + 1.5 * first)] = np.nan
    table = pd.DataFrame({"dose": amount, "first": first, "last": last})
    return Drawn(table, {"outcomes": ["first", "last"], "predictors": ["dose"]}, ("last", "", "dose"), 0.3)


def under_a_limit(rng: Generator, per_group: int = 100) -> Drawn:
    """The groups have the same mean and different SDs, and the lowest values are censored."""
    group = np.repeat([0, 1], per_group)
    table = pd.DataFrame({"group": LEVELS[group], "y": 5 + (1 + group) * rng.standard_normal(len(group))})
    keys = {"outcomes": ["y"], "predictors": ["group"], "detection_limit": {"y": 4.5}}
    return Drawn(table, keys, ("y", "", "group[b]"), 0)


def with_auxiliary(rng: Generator) -> Drawn:
    """As `layers` with unlike correlations, but the first layer is an auxiliary."""
    drawn = layers(rng, slopes=(0.1, 0.7))
    return Drawn(drawn.table, drawn.keys | {"outcomes": ["last"], "auxiliary": ["y0"]}, drawn.row, drawn.truth)


def unrecorded_category(rng: Generator, people: int = 300) -> Drawn:
    """A covariate with three levels is unrecorded where the outcome is high, and the groups' correlations differ."""
    drawn = layers(rng, (people // 2,) * 2, slopes=(0.2, 0.6), log_odds=-1.5)
    stage = rng.integers(3, size=people)
    table = drawn.table.assign(y0=drawn.table["y0"] + 0.4 * stage, last=drawn.table["last"] + 0.3 * stage)
    unrecorded = rng.random(people) < expit(-1.5 + table["y0"] + (table["group"] == "b"))
    table["stage"] = pd.Series(LEVELS[stage]).mask(unrecorded)
    return Drawn(table, drawn.keys | {"predictors": ["group", "stage"]}, drawn.row, drawn.truth)


def binary_outcome(rng: Generator, people: int = 400) -> Drawn:
    """A response is likelier, and likelier to be unrecorded, where RNA is high. It follows a probit curve."""
    group = np.repeat([0, 1], people // 2)
    rna = group + rng.standard_normal(people)
    response = (1.5 * rna + rng.standard_normal(people) > 0.5).astype(float)
    response[rng.random(people) < expit(-1.5 + 1.5 * rna)] = np.nan
    table = pd.DataFrame({"group": LEVELS[group], "rna": rna, "response": response})
    controls, treated = ndtr((1.5 * np.arange(2) - 0.5) / np.hypot(1.5, 1))
    keys = {"outcomes": ["rna", "response"], "predictors": ["group"]}
    return Drawn(table, keys, ("response", "", "group[b]"), treated - controls)


def unlogged(rng: Generator, people: int = 400) -> Drawn:
    """A lognormal outcome is analysed as it is, and is lost where another layer is high, as it is in the treated."""
    group = np.repeat([0, 1], people // 2)
    shared, own = rng.standard_normal((2, people))
    first = shared + 0.7 * group
    last = np.exp(0.7 * (0.6 * shared + 0.8 * own + 0.4 * group))
    last[rng.random(people) < expit(-1 + 1.2 * first)] = np.nan
    table = pd.DataFrame({"group": LEVELS[group], "first": first, "last": last})
    keys = {"outcomes": ["first", "last"], "predictors": ["group"]}
    return Drawn(table, keys, ("last", "", "group[b]"), np.exp(0.7**2 / 2) * np.expm1(0.7 * 0.4))


def not_one_line(rng: Generator, by_sex: bool, people: int = 400) -> Drawn:
    """The last layer follows the first in men alone, or else levels off. It is lost where the first is high.

    The groups differ in sex and in the first layer. The truth of the curve is by Gauss-Hermite quadrature.
    """
    group = np.repeat([0, 1], people // 2)
    male = rng.random(people) < 0.25 + 0.5 * group
    first = 0.7 * group + rng.standard_normal(people)
    last = 0.4 * group + (0.8 * male * first if by_sex else 1.5 * np.tanh(first)) + 0.6 * rng.standard_normal(people)
    last[rng.random(people) < expit(-1 + 1.2 * first)] = np.nan
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    through_first = 0.8 * 0.7 / 2 if by_sex else 1.5 * np.average(np.tanh(nodes + 0.7), weights=weights)
    table = pd.DataFrame({"group": LEVELS[group], "sex": np.where(male, "M", "F"), "first": first, "last": last})
    keys = {"outcomes": ["first", "last"], "predictors": ["group", "sex"]}
    return Drawn(table, keys, ("last", "", "group[b]"), 0.4 + through_first)


def clinical(rng: Generator, family: str, people: int = 500) -> Drawn:
    """A log ratio of 0.8 for each SD of an assay that is lost where another is high. Hazards are Weibull's."""
    assay, own = rng.standard_normal((2, people))
    table = pd.DataFrame({"other": 0.6 * assay + 0.8 * own, "assay": assay})
    table.loc[rng.random(people) < expit(table["other"]), "assay"] = np.nan
    if family == "binomial":
        table["response"] = (rng.random(people) < expit(-0.5 + 0.8 * assay)).astype(int)
        left = "response"
    else:
        death, end = np.sqrt(rng.standard_exponential(people) / np.exp(0.8 * assay)), rng.uniform(0.3, 2, people)
        table = table.assign(years=np.minimum(death, end), died=(death < end).astype(int))
        left = "Surv(years, died)"
    keys = {"outcomes": ["other", "assay"], "association": {"formula": f"{left} ~ assay"}}
    return Drawn(table, keys, (left, "", "assay"), 0.8)


UNLIKE = (0.1, 0.7)
DESIGNS: dict[str, Callable[[Generator], Drawn]] = {
    "Groups alike, 150 each": layers,
    "Groups alike, 15 each": partial(layers, sizes=(15, 15)),
    "Groups alike, 8 each": partial(layers, sizes=(8, 8)),
    "Correlations 0.1 and 0.7, 150 each": partial(layers, slopes=UNLIKE),
    "Correlations 0.1 and 0.7, 25 each": partial(layers, sizes=(25, 25), slopes=UNLIKE),
    "Correlations 0.1 and 0.7, 10 each": partial(layers, sizes=(10, 10), slopes=UNLIKE),
    "Correlations 0.1 and 0.7, with an auxiliary": with_auxiliary,
    "Correlations 0.1 and 0.7, and a layer in 10 people": partial(layers, slopes=UNLIKE, rare_layer=10),
    "Correlations 0.1 and 0.7, skewed": partial(layers, slopes=UNLIKE, errors="skewed"),
    "Correlations 0.1 and 0.7, heavy tails": partial(layers, slopes=UNLIKE, errors="heavy"),
    "Twice the SD in 50 against 150": partial(layers, sizes=(150, 50), spreads=(1, 2)),
    "Twice the SD in 20 against 60": partial(layers, sizes=(60, 20), spreads=(1, 2)),
    "Twice the SD in 8 against 40": partial(layers, sizes=(40, 8), spreads=(1, 2)),
    "Three arms, each unlike": partial(layers, sizes=(100, 100, 60), slopes=(0.1, 0.4, 0.7), spreads=(1, 1, 1.5)),
    "A rare third level of 7, twice the SD": partial(layers, sizes=(100, 100, 7), slopes=(0.5,) * 3, spreads=(1, 1, 2)),
    "9 layers, 30 each, 60% of one lost": partial(layers, sizes=(30, 30), predicting=8, log_odds=0.6),
    "9 layers, 60 each, correlations 0.1 and 0.7": partial(layers, sizes=(60, 60), predicting=8, slopes=UNLIKE),
    "Trial, arms alike": trial,
    "Trial, 15 an arm": partial(trial, per_arm=15),
    "Trial, one arm varies more": partial(trial, spreads=(0.5, 1.8)),
    "Trial, the baseline's slope differs": partial(trial, baseline_slopes=(0.9, 0.2)),
    "The same, with 15% of baselines lost": partial(trial, baseline_slopes=(0.9, 0.2), lost_baselines=0.15),
    "Trial, binary outcome": partial(trial, outcome="binary"),
    "Trial, counts": partial(trial, outcome="count"),
    "A binary outcome, lost where a layer is high": binary_outcome,
    "A lognormal outcome, not logged": unlogged,
    "The same in 2,000 people": partial(unlogged, people=2000),
    "A relation that levels off": partial(not_one_line, by_sex=False),
    "The same in 100 people": partial(not_one_line, by_sex=False, people=100),
    "A relation in one sex only": partial(not_one_line, by_sex=True),
    "An omitted interaction with age": omitted_interaction,
    "Numeric focus": dose,
    "Numeric focus, 60 people, growing SD": partial(dose, people=60, fan=0.5),
    "Numeric focus, growing SD": partial(dose, fan=0.5),
    "Numeric focus, growing correlation": partial(dose, drift=0.25),
    "Numeric focus, curved, growing SD": curved,
    "Genotype, growing SD and correlation": partial(dose, fan=0.4, drift=0.3, genotype=True),
    "Unequal SDs under a limit": under_a_limit,
    "A category is unrecorded": unrecorded_category,
    "Logistic association": partial(clinical, family="binomial"),
    "Cox association": partial(clinical, family="cox"),
}
