"""How often 95% intervals hold the truth, in simulated studies with strong selection.

python -m benchmarks.imputation_coverage [--studies 1500] [--m 20] [--seed 0] [--only mi,cox]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.timing import print_header, print_row
from fimlreport import Study
from fimlreport.simulation.mechanisms import happens
from fimlreport.simulation.population import Population

TRUTH = 0.5
LAYERS = {"outcomes": ["rna", "protein"], "predictors": ["arm", "age"]}
Made = tuple[pd.DataFrame, dict, tuple[str, str, str]]  # the table, its keys, and the row whose value is TRUTH


def around(rng: np.random.Generator, means: np.ndarray | pd.Series, sd: float) -> np.ndarray:
    return Population(np.asarray(means)[:, None], np.array([[sd**2]])).draw(1, rng).ravel()


def assays(rng: np.random.Generator, n: int) -> pd.DataFrame:
    """Protein is drawn given RNA."""
    arm, age = np.arange(n) % 2, rng.standard_normal(n)
    rna = around(rng, arm, 1)
    protein = around(rng, TRUTH * arm + 0.3 * age + 0.7 * (rna - arm), 0.7)
    return pd.DataFrame({"arm": arm, "age": age, "rna": rna, "protein": protein})


def hide(rng: np.random.Generator, table: pd.DataFrame, column: str, driver: pd.Series) -> pd.DataFrame:
    """About half go missing, with the log odds rising by 2 for each SD of `driver`."""
    return table.assign(**{column: table[column].mask(happens(rng, 2 * (driver - driver.mean()) / driver.std()))})


def layers(rng: np.random.Generator, n: int = 200) -> Made:
    table = assays(rng, n)
    return hide(rng, table, "protein", table.rna), LAYERS, ("protein", "", "arm")


def predictor(rng: np.random.Generator, name: str) -> Made:
    table = assays(rng, 200)
    return hide(rng, table, name, table.rna), LAYERS, ("protein", "", "arm")


def formula(rng: np.random.Generator) -> Made:
    table = layers(rng)[0].rename(columns={"rna": "1", "protein": "2"}).reset_index(names="id")
    table["1"] += 0.3 * table.age
    keys = {"id": "id", "time": "visit", "outcomes": "y", "formula": "arm*visit + age"}
    return table.melt(["id", "arm", "age"], var_name="visit", value_name="y"), keys, ("y", "2", "arm")


def clinical(rng: np.random.Generator, family: str) -> Made:
    table = assays(rng, 400)
    linear, left = TRUTH * table.protein + 0.3 * table.age, "response"
    if family == "cox":
        death, end = rng.exponential(np.exp(-linear)), rng.uniform(0.2, 2, len(table))
        table["days"], table["response"], left = np.minimum(death, end), (death <= end) * 1, "Surv(days, response)"
    elif family == "binomial":
        table["response"] = happens(rng, linear) * 1
    else:
        table["response"] = around(rng, linear, 1)
    keys = LAYERS | {"association": {"formula": f"{left} ~ protein + age", "family": family}}
    return hide(rng, table, "protein", table.rna + table.response / table.response.std()), keys, (left, "", "protein")


SCENARIOS = {
    "mi": layers,
    "gaussian": partial(clinical, family="gaussian"),
    "binomial": partial(clinical, family="binomial"),
    "cox": partial(clinical, family="cox"),
    "small": partial(layers, n=40),
    "formula": formula,
    "chained": partial(predictor, name="arm"),
}


def one_study(name: str, m: int, seed: int, place: int) -> list[tuple[float, bool]]:
    table, keys, row = SCENARIOS[name](np.random.default_rng([seed, place]))
    study = Study(table, **keys, methods=["complete_case", "mi"], imputation={"m": m}, seed=place)
    rows = study.compare().estimates.set_index(["outcome", "time", "term"])
    return [(each.estimate, each.ci_low <= TRUTH <= each.ci_high) for each in rows[rows.index == row].itertuples()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", type=int, default=1500)
    parser.add_argument("--m", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default=",".join(SCENARIOS))
    options = parser.parse_args()
    print_header("scenario", "complete cases: mean", "coverage (%)", "mi: mean", "coverage (%)")
    for name in options.only.split(","):
        found = [one_study(name, options.m, options.seed, place) for place in range(options.studies)]
        print_row(name, *(np.nanmean(found, axis=0) * [1, 100]).ravel())


if __name__ == "__main__":
    main()
