"""Whether borrowing from whole layers is unbiased, covers and pays, in simulated screens, and what it costs in time.

    python -m benchmarks.borrowing [REPEATS] [SCENARIO ...]
    python -m benchmarks.borrowing time [FEATURES] [PEOPLE]
    python -m benchmarks.borrowing tall [FEATURES] [PEOPLE]

The layers share a few factors, through loadings that are skewed and partly curved, with heavy-tailed noise. That is not
the model that is fitted. A fifth of the features differ between the groups, in every layer.
"""

import resource
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import fimlreport
from benchmarks import screens
from benchmarks.timing import scratch

LAYERS = ("protein", "rna", "methylation")  # the first is the one that is judged
EFFECT = 0.5


@dataclass(frozen=True)
class Scenario:
    people: int = 160
    features: int = 120
    related: bool = True  # the layers share their factors
    rna_alone: bool = False  # or only protein and RNA do
    selected: float = 1  # how far the groups lose different kinds of sample, as told by their methylation
    rna_lost: str = ""  # 'selected' as protein is, 'together' with it, or 'mostly together'
    linked: bool = False  # a protein has its own RNA
    namesake: bool = False  # and a methylation site of the same name, which says little of it
    empty: float = 0  # the share of cells that are empty by chance
    low: bool = False  # low proteins go undetected
    block: int = 0  # the size of blocks, each within one group
    visits: int = 1
    auxiliary: bool = False  # a column, and no layer, says who is selected
    study: str = ""  # a method: five proteins are then a single study, with the other layers as its auxiliaries
    keys: dict = field(default_factory=dict)


SCENARIOS = {
    "by chance": Scenario(selected=0),
    "selected": Scenario(),
    "strongly selected": Scenario(selected=4),
    "40 people": Scenario(people=40, selected=0),
    "unrelated": Scenario(related=False),
    "unrelated, 40 people": Scenario(related=False, people=40),
    "RNA selected too": Scenario(rna_lost="selected"),
    "only RNA related, mostly lost too": Scenario(rna_alone=True, rna_lost="mostly together"),
    "empty cells": Scenario(empty=0.2),
    "linked": Scenario(linked=True),
    "linked, RNA selected too": Scenario(linked=True, rna_lost="selected", empty=0.05),
    "linked, lost together": Scenario(linked=True, rna_lost="together"),
    "lost together, weak link left": Scenario(linked=True, rna_lost="together", namesake=True),
    "detection curve": Scenario(low=True),
    "blocks": Scenario(block=4, keys={"block": "family"}),
    "two visits": Scenario(visits=2, keys={"time": "visit"}),
    "auxiliary column": Scenario(auxiliary=True, keys={"auxiliary": ["score"]}),
    "single study": Scenario(rna_lost="selected", study="fiml_auxiliary"),
    "single study, mi": Scenario(rna_lost="selected", study="mi"),
}


def simulate(scenario: Scenario, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return one table with every layer, and each protein's true effect."""
    rng = np.random.default_rng(seed)
    size = scenario.features
    person = np.tile(np.arange(scenario.people), scenario.visits)
    n = len(person)
    family = person // max(scenario.block, 1)
    group = family % 2
    effects = EFFECT * (np.arange(size) < size / 5)

    def persistent(columns: int) -> np.ndarray:
        own = 0.6 * rng.normal(size=(scenario.people, columns))[person] + 0.8 * rng.normal(size=(n, columns))
        return 0.8 * own + 0.6 * rng.normal(size=(scenario.people, columns))[family] if scenario.block else own

    shared = persistent(6)
    own_gene = persistent(size)
    values = {}
    for layer in LAYERS:
        apart = scenario.rna_alone if layer == "methylation" else not scenario.related
        factors = persistent(6) if apart else shared
        factors = np.column_stack([factors, 0.5 * (factors[:, 1] ** 2 - 1)])
        loadings = rng.gamma(2, 0.3, (7, size)) * rng.choice([-1, 1], (7, size)) / np.sqrt(np.arange(1, 8))[:, None]
        noise = 0.7 * rng.standard_t(6, (n, size)) + own_gene * (0.8 if scenario.linked and layer in LAYERS[:2] else 0)
        values[layer] = (factors @ loadings + noise) * rng.lognormal(0, 0.2, size) + np.outer(group, effects)

    first = np.linalg.svd(values["methylation"] - np.outer(group, effects), full_matrices=False)[0][:, 0] * np.sqrt(n)
    score = shared[:, 0] + 0.3 * rng.normal(size=n)
    pull = (score if scenario.auxiliary else first) * (2 * group - 1) * scenario.selected
    lost = rng.logistic(size=n) + pull < -0.4
    if scenario.low:
        values["protein"] += np.linspace(-1, 5, size)[rng.permutation(size)]
        values["protein"][values["protein"] + 0.5 * rng.normal(size=(n, size)) < -0.5] = np.nan
    values["protein"][lost] = np.nan
    if scenario.rna_lost:
        chance = rng.logistic(size=n)
        ways = {"selected": chance + pull < -1, "together": lost, "mostly together": lost & (chance < 0.7)}
        values["rna"][ways[scenario.rna_lost]] = np.nan
    for layer in LAYERS[scenario.low :]:
        values[layer] += rng.normal(10, 2, size)
    table = {"id": person, "visit": np.arange(n) // scenario.people, "family": family, "score": score}
    parts = [pd.DataFrame(table | {"group": np.where(group, "b", "a")})]
    for layer in LAYERS[:1] if scenario.auxiliary else LAYERS:
        prefix = "gene" if scenario.namesake or (scenario.linked and layer in LAYERS[:2]) else layer
        cells = np.where(rng.random((n, size)) < scenario.empty, np.nan, values[layer])
        parts.append(pd.DataFrame(cells).add_prefix(f"{layer}.{prefix}"))
    return pd.concat(parts, axis=1), effects


def screen_of(scenario: Scenario, frame: pd.DataFrame, **changes: object) -> "fimlreport.Screen":
    outcomes = [f"{layer}.*" for layer in (LAYERS[:1] if scenario.auxiliary else LAYERS)]
    return fimlreport.Screen(frame, id="id", outcomes=outcomes, predictors=["group"], **scenario.keys | changes)


def estimates_of(scenario: Scenario, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the groups' differences in the proteins, at the last visit."""
    if scenario.study:
        keys = {"outcomes": [f"protein.protein{place}" for place in range(5)], "methods": ["fiml", scenario.study]}
        study = fimlreport.Study(frame, id="id", predictors=["group"], auxiliary=["rna.*", "methylation.*"], **keys)
        return study.compare().estimates.query("term == 'group[b]'").assign(q_value=np.nan)
    rows = screen_of(scenario, frame).estimates.query("layer == 'protein' and term == 'group[b]'")
    return rows[rows["time"] == ("" if scenario.visits == 1 else str(scenario.visits - 1))]


def measure(scenario: Scenario, repeats: int) -> dict[str, float]:
    """Compare the method that borrows with the one that leads without it."""
    parts = []
    for seed in range(repeats):
        frame, effects = simulate(scenario, seed)
        rows = estimates_of(scenario, frame)
        parts.append(rows.assign(truth=effects[rows["outcome"].str.extract(r"(\d+)$")[0].astype(int)], seed=seed))
    table = pd.concat(parts).eval("error = estimate - truth").eval("covered = ci_low < truth < ci_high")
    without = table[table["method"] == ("detection_curve" if scenario.low else "fiml")]
    borrowed = table[table["method"] == (scenario.study or "fiml_auxiliary")]
    changed = borrowed[borrowed["truth"] != 0]
    false = borrowed.query("q_value < 0.05").eval("false = truth == 0").groupby("seed")["false"].mean()
    return {
        "squared error, against without": (borrowed["error"] ** 2).mean() / (without["error"] ** 2).mean(),
        "width, against without": borrowed["se"].median() / without["se"].median(),
        "covered without": 100 * without["covered"].mean(),
        "covered": 100 * borrowed["covered"].mean(),
        "its MCSE": 100 * borrowed.groupby("seed")["covered"].mean().sem(),
        "true effects covered": 100 * changed["covered"].mean(),
        "their bias": changed["error"].mean(),
        "bias's MCSE": changed.groupby("seed")["error"].mean().sem(),
        "hits that are false": np.nan if scenario.study else 100 * false.sum() / repeats,
    }


def with_and_without(data: object, **keys: object) -> dict[str, float]:
    """Return the CPU seconds from the data to a screen's estimates and hits."""
    seconds = {}
    for title, methods in (("without", ["complete_case", "available_case", "fiml"]), ("with", None)):
        start = time.process_time()
        screen = fimlreport.Screen(data, methods=methods, **keys)
        assert ("fiml_auxiliary" in set(screen.estimates["method"])) == (methods is None)
        assert screen.hits is not None
        seconds[title] = time.process_time() - start
        del screen
    return seconds | {"ratio": seconds["with"] / seconds["without"]}


def timings(features: int = 20_000, people: int = 500) -> pd.DataFrame:
    """Time three layers, of which two lack samples."""
    rows = {}
    study = screens.simulate(features, people, missing="not run")
    with scratch() as folder:
        rows["all linked, from files"] = with_and_without(**study.write(Path(folder)), **study.keys("age"))
    for name, changes in {"unlinked": {}, "two linked, 5% empty": {"linked": True, "empty": 0.05}}.items():
        frame = simulate(Scenario(people, features, rna_lost="selected", **changes), 0)[0]
        outcomes = [f"{layer}.*" for layer in LAYERS]
        rows[f"{name}, in memory"] = with_and_without(frame, id="id", outcomes=outcomes, predictors=["group"])
    return pd.DataFrame(rows).T


def tall(features: int = 200, people: int = 20_000) -> pd.Series:
    """Return the CPU seconds and the peak memory of a screen with many samples, beside one matrix of them all."""
    frame = simulate(Scenario(people, features, rna_lost="selected"), 0)[0]
    seconds = with_and_without(frame, id="id", outcomes=[f"{layer}.*" for layer in LAYERS], predictors=["group"])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return pd.Series(seconds | {"peak MB": peak, "MB of samples by samples": 8 * people**2 / 1e6})


if __name__ == "__main__":
    if timed := {"time": timings, "tall": tall}.get("".join(sys.argv[1:2])):
        print(timed(*map(int, sys.argv[2:])).round(2).to_string())
    else:
        repeats = int(sys.argv[1]) if sys.argv[1:] else 100
        results = {name: measure(SCENARIOS[name], repeats) for name in sys.argv[2:] or SCENARIOS}
        print(pd.DataFrame(results).T.round(3).to_string())
