"""Coverage of the intervals for correlations, paths and subgroups, under default settings.

    python -m benchmarks.relations_coverage [--replicates 2000] [--people 30 100] [--designs WORD ...] [--methods ...]

RNA and protein are simulated from a regression on each other, and protein is lost more often where RNA is low. The true
values are those of least squares on a very large complete sample, so they hold where no model that is fitted is right.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import fimlreport

LAYERS = ("rna", "protein")
TERMS = {
    "correlation[rna]": "correlation",
    "correlation[rna] in group[control]": "in a group",
    "correlation[rna] in group[case]": "in a group",
    "correlation[rna]:group[case]": "difference",
    "slope[rna]": "slope",
    "group[case] direct": "direct",
    "group[case] indirect": "indirect",
    "group[case] in sex[F]": "subgroup",
    "group[case] in sex[M]": "subgroup",
    "group[case]:sex[M]": "interaction",
}


@dataclass(frozen=True)
class Design:
    effect: float = 0.8  # of the group on RNA
    slope: float = 0.7  # of protein on RNA
    further_slope: float = 0  # in the cases
    spread: float = 1  # of the cases' errors
    lost: float = 0.3  # of protein; a third as much of RNA
    further_outcomes: int = 0
    families: bool = False  # of three, which share half of each error's variance
    score: bool = False  # RNA is a whole number from -2 to 2


DESIGNS = {
    "plain": Design(),
    "complete": Design(lost=0),
    "strong correlation": Design(slope=1.6),
    "no correlation": Design(slope=0),
    "no indirect effect": Design(effect=0, slope=0),
    "unlike groups": Design(further_slope=-0.5, spread=1.6),
    "unlike groups, complete": Design(further_slope=-0.5, spread=1.6, lost=0),
    "five outcomes": Design(further_outcomes=3),
    "families": Design(families=True),
    "a score": Design(score=True),
}


def simulate(design: Design, people: int, rng: np.random.Generator, ages: int | None = None) -> pd.DataFrame:
    """Return a complete data set, in which the first so many `ages` repeat."""
    case = np.arange(people) % 2
    family = np.arange(people) // 3
    errors = rng.standard_normal((2 + design.further_outcomes, people))
    if design.families:
        errors = (errors + rng.standard_normal(errors.shape)[:, family]) / np.sqrt(2)
    errors *= np.where(case, design.spread, 1)
    age = np.resize(rng.standard_normal(ages or people), people)
    rna = design.effect * case + 0.3 * age + errors[0]
    if design.score:
        rna = np.clip(rna.round(), -2, 2)
    protein = 0.3 * case + 0.2 * age + design.slope * rna + design.further_slope * case * errors[0] + errors[1]
    further = {f"other{place}": 0.4 * protein + error for place, error in enumerate(errors[2:])}
    columns = {"group": np.where(case, "case", "control"), "sex": np.where(np.arange(people) // 2 % 2, "M", "F")}
    return pd.DataFrame(columns | {"family": family, "age": age, "rna": rna, "protein": protein} | further)


def with_losses(data: pd.DataFrame, design: Design, rng: np.random.Generator) -> pd.DataFrame:
    """Lose RNA by chance and, among those who have it, protein more often where it is low."""
    without_rna = rng.random(len(data)) < design.lost / 3
    chance = 2 * design.lost * expit(-(data["rna"] - design.effect / 2) * 1.2)
    without_protein = ~without_rna & (rng.random(len(data)) < chance)
    return data.assign(rna=data["rna"].mask(without_rna), protein=data["protein"].mask(without_protein))


@cache
def true_values(design: Design) -> dict[str, float]:
    data = simulate(design, 600_000, np.random.default_rng(0))
    case = (data["group"] == "case").to_numpy()
    x = np.column_stack([np.ones(len(data)), case, data["age"]])
    y = data[["rna", "protein"]].to_numpy()
    coefficients = np.linalg.lstsq(x, y)[0]
    residuals = y - x @ coefficients
    pooled, in_cases, in_controls = (np.corrcoef(residuals[rows].T)[0, 1] for rows in (slice(None), case, ~case))
    slope = np.polyfit(*residuals.T, 1)[0]
    on_rna, total = coefficients[1]
    indirect = on_rna * slope if design.slope else 0
    correlations = (pooled, in_controls, in_cases, in_cases - in_controls)
    values = (*correlations, slope, total - indirect, indirect, total, total, 0)
    return dict(zip(TERMS, values, strict=True))


def coverage(design: Design, people: int, options: argparse.Namespace) -> dict[str, dict[str, float]]:
    """Return the percentage of each method's intervals that hold the true value, for each term."""
    truth = true_values(design)
    rng = np.random.default_rng([options.seed, people])
    covered = defaultdict(lambda: defaultdict(list))
    for _ in range(options.replicates):
        data = with_losses(simulate(design, people, rng), design, rng)
        study = fimlreport.Study(
            data,
            outcomes=["rna", "protein", *(name for name in data if name.startswith("other"))],
            predictors=["group", "age"],
            categorical={"group": ["control", "case"]},
            paths={"protein": ["rna"]},
            subgroups=["sex"] if options.subgroups else None,
            cluster="family" if design.families else None,
            methods=options.methods,
        )
        for table in (study.analysis.relations.table, study.analysis.subgroup_table):
            for row in table.itertuples():
                if row.outcome == "protein" and row.term in truth and not np.isnan(row.estimate):
                    covered[row.method][TERMS[row.term]].append(row.ci_low <= truth[row.term] <= row.ci_high)
    return {method: {term: 100 * np.mean(each) for term, each in own.items()} for method, own in covered.items()}


def screen_coverage(design: Design, people: int, options: argparse.Namespace) -> dict[str, dict[str, float]]:
    """Do the same with one covariance for everyone, as the features of one screen, which is many times quicker."""
    truth = true_values(design)
    rng = np.random.default_rng([options.seed, people])
    data = with_losses(simulate(design, people * options.replicates, rng, people), design, rng)
    layers = (pd.DataFrame(data[name].to_numpy().reshape(-1, people).T).add_prefix(f"{name}.G") for name in LAYERS)
    screen = fimlreport.Screen(
        pd.concat([data[["group", "age"]].head(people), *layers], axis=1),
        outcomes=[f"{name}.*" for name in LAYERS],
        predictors=["group", "age"],
        categorical={"group": ["control", "case"]},
        paths={"protein": ["rna"]},
        methods=["fiml"],
    )
    rows = screen.relations.dropna(subset="estimate")
    covered = rows["term"].map(truth).between(rows["ci_low"], rows["ci_high"])
    return {"screen": (100 * covered.groupby(rows["term"].map(TERMS), sort=False).mean()).to_dict()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=2000)
    parser.add_argument("--people", type=int, nargs="+", default=[30, 100])
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS))
    parser.add_argument("--methods", nargs="+", default=["fiml"])
    parser.add_argument("--subgroups", action="store_true", help="fit the subgroups' model too")
    parser.add_argument("--screen", action="store_true", help="fit the replicates as a screen's features")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    measure = screen_coverage if options.screen else coverage
    for name in options.designs:
        for people in options.people:
            for method, found in measure(DESIGNS[name], people, options).items():
                cells = ", ".join(f"{term} {share:.1f}" for term, share in found.items())
                print(f"{name}, {people} people, {method}: {cells}", flush=True)


if __name__ == "__main__":
    main()
