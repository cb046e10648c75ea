"""One simulated study for each feature, at any number of participants, with the Python call that it is there for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import screens, workloads
from benchmarks.workloads import LAYERS, VISITS
from fimlreport import Study

Table = Callable[[int, int], pd.DataFrame]  # of the participants and a seed
SAMPLES = 88  # in an instrument's export
EXPORTED = {"screen": True, "outcomes": ["protein"], "predictors": ["group"]}


def layers(participants: int, seed: int) -> pd.DataFrame:
    """Eight outcomes, and the further columns that features need."""
    table = workloads.layers(participants, 8, seed)
    rng = np.random.default_rng([seed, 1])
    risk = table["y1"] / table["y1"].std()
    return table.assign(
        marker1=risk + rng.normal(size=participants),
        marker2=table["y2"].fillna(0) + rng.normal(0, 2, participants),
        arm=rng.choice(["control", "drug"], participants),
        site=rng.choice(["north", "south", "west"], participants),
        id=[f"P{number}" for number in range(participants)],
        family=np.arange(participants) // 4,
        bmi=np.where(rng.random(participants) < 0.15, np.nan, 26 + risk + rng.normal(0, 4, participants)),
        smoker=np.where(rng.random(participants) < 0.15, None, rng.choice(["no", "yes"], participants)),
        responded=(risk + rng.logistic(size=participants) > 0).astype(int),
        days=np.ceil(rng.exponential(400 * np.exp(-0.4 * risk))),
        died=rng.binomial(1, 0.6, participants),
    )


def visits(participants: int, seed: int) -> pd.DataFrame:
    """Seven visits."""
    table = workloads.visits(participants, 7, seed)
    last = table.groupby("id")["visit"].transform("max")
    return table.assign(last=np.where(table["id"] % 3, 6, last))


def actual_days(participants: int, seed: int) -> pd.DataFrame:
    """Visits every 90 days, each up to a week early or late, at one of 20 sites."""
    table = workloads.visits(participants, 4, seed)
    lateness = np.random.default_rng([seed, 1]).integers(-7, 8, len(table))
    return table.assign(visit=90 * table["visit"] + lateness, site="S" + (table["id"] % 20).astype(str))


def with_whole_layer(participants: int, seed: int) -> pd.DataFrame:
    """The outcomes of `layers`, and 300 genes that go with the first of them."""
    table = layers(participants, seed)
    rng = np.random.default_rng([seed, 2])
    genes = np.outer(table["y1"], rng.normal(0, 0.3, 300)) + rng.normal(size=(participants, 300))
    return table.join(pd.DataFrame(genes).add_prefix("rna.G"))


def layers_not_run(count: int, seed: int) -> pd.DataFrame:
    """Features in three layers of 60 participants, a quarter of whom lack each later layer."""
    return screens.simulate(count, 60, 3, "not run", seed=seed).frame()


def many_features(count: int, seed: int) -> pd.DataFrame:
    """For a screen, the size is the count of features, in each of two layers of 60 participants."""
    return screens.simulate(count, 60, 2, "low", seed=seed).frame()


def sample_sheet(count: int, seed: int) -> pd.DataFrame:
    """The samples of an instrument's export, whatever its count of features."""
    return screens.simulate(2, SAMPLES, 1, seed=seed).samples


def olink_export(count: int, seed: int) -> pd.DataFrame:
    """A long Olink table of so many assays."""
    simulated = screens.simulate(count, SAMPLES, 1, seed=seed)
    values = simulated.values[0]
    assay = np.repeat(np.arange(len(values)), values.shape[1]).astype(str)
    table = pd.DataFrame({"SampleID": np.tile(simulated.samples["id"], len(values)), "NPX": values.ravel().round(4)})
    return table.assign(OlinkID=np.char.add("OID", assay), Assay=np.char.add("A", assay), Panel="Explore")


def maxquant_export(count: int, seed: int) -> pd.DataFrame:
    """MaxQuant's raw intensities of so many proteins, with 0 for those that were not detected."""
    simulated = screens.simulate(count, SAMPLES, 1, "low", seed=seed)
    values = simulated.values[0]
    raw = np.nan_to_num(2 ** (values - np.nanmean(values) + 24)).round()
    names = [f"P{place}" for place in range(len(raw))]
    table = pd.DataFrame({"Protein IDs": names, "Gene names": names, "Potential contaminant": ""})
    return table.join(pd.DataFrame(raw, columns="LFQ intensity " + simulated.samples["id"]))


@dataclass(frozen=True)
class Recipe:
    call: Callable[[Study], object]
    more: dict[str, Any] = field(default_factory=dict)
    table: Table = layers
    export: Table | None = None  # an instrument's table, which is read from a file

    @property
    def keys(self) -> dict[str, Any]:
        keys = {"id": "id"} | (VISITS if self.table in (visits, actual_days) else LAYERS) | self.more
        return {key: value for key, value in keys.items() if value is not None}

    def keys_with_export(self, size: int, seed: int, folder: Path) -> dict[str, Any]:
        """Write any export into `folder`, and return the keys that name it."""
        if self.export is None:
            return self.keys
        self.export(size, seed).to_csv(file := folder / "export.csv", index=False)
        return self.keys | {"layers": {"protein": str(file)}}


def method(name: str) -> Callable[[Study], object]:
    return lambda study: study.analysis.result(name)


def association(formula: str, family: str) -> Recipe:
    return Recipe(lambda study: study.analysis.association, {"association": {"formula": formula, "family": family}})


RECIPES = {
    "layers": Recipe(Study.fit),
    "cluster": Recipe(Study.fit, {"cluster": "family"}),
    "block": Recipe(Study.fit, {"block": "family"}),
    "groups that differ": Recipe(Study.fit, {"predictors": ["arm", "age"]}),
    "binary outcome": Recipe(Study.fit, {"outcomes": ["y2", "responded"], "predictors": ["arm", "age"]}),
    "spline of a predictor": Recipe(Study.fit, {"predictors": None, "formula": "arm + ns(age, 3)"}),
    "correlations": Recipe(lambda study: study.correlations().estimates, {"predictors": ["arm", "site"]}),
    "paths": Recipe(lambda study: study.paths().estimates, {"paths": {"y3": ["y1", "y2"]}}),
    "subgroups": Recipe(lambda study: study.subgroups().estimates, {"predictors": ["arm"], "subgroups": ["site"]}),
    "a whole layer as auxiliary": Recipe(method("fiml_auxiliary"), {"auxiliary": ["rna.*"]}, with_whole_layer),
    "auxiliaries": Recipe(method("fiml_auxiliary"), {"auxiliary": ["marker1", "marker2"]}),
    "incomplete predictor": Recipe(Study.fit, {"predictors": ["genotype", "bmi"]}),
    "chained imputation": Recipe(method("mi"), {"predictors": ["genotype", "smoker"]}),
    "logistic association": association("responded ~ y2 + y3 + age", "binomial"),
    "Cox association": association("Surv(days, died) ~ y2 + y3 + age", "cox"),
    "detection limits": Recipe(Study.fit, {"detection_limit": {"y1": -1, "y2": -1, "y3": -1}}),
    "doubly robust weights": Recipe(method("ipw"), {"weighting": {"doubly_robust": True}}),
    "selection model": Recipe(method("selection"), {"sensitivity": {"log_odds": [-0.5, 0, 0.5], "outcomes": ["y2"]}}),
    "tipping points": Recipe(method("delta"), {"sensitivity": {"delta": [-1, 0, 1], "by": "genotype"}}),
    "what to measure next": Recipe(lambda study: study.measure_next().curve, {"measure_next": {"outcome": "y2"}}),
    "bootstrap": Recipe(lambda study: study.analysis.simulations.bootstrap, {"simulation": {"bootstrap": 500}}),
    "visits": Recipe(Study.fit, table=visits),
    "formula, Kenward-Roger": Recipe(
        Study.fit, {"predictors": None, "formula": "arm*visit + age", "standard_errors": "kenward_roger"}, visits
    ),
    "structure, by arm": Recipe(Study.fit, {"covariance": "toeplitz_heterogeneous", "covariance_by": "arm"}, visits),
    "eligible until": Recipe(Study.fit, {"eligible_until": "last"}, visits),
    "reference-based": Recipe(method("jump_to_reference"), {"sensitivity": {"reference": "control"}}, visits),
    "windows": Recipe(
        Study.fit, {"windows": {f"Day {day}": [day - 14, day, day + 14] for day in (0, 90, 180, 270)}}, actual_days
    ),
    "trend": Recipe(Study.fit, {"trend": "linear"}, actual_days),
    "trend, with a block": Recipe(Study.fit, {"trend": "linear", "block": "site"}, actual_days),
    "Olink export": Recipe(lambda screen: screen.estimates, EXPORTED, sample_sheet, olink_export),
    "MaxQuant export": Recipe(lambda screen: screen.estimates, EXPORTED, sample_sheet, maxquant_export),
    "screen that borrows": Recipe(
        lambda screen: screen.estimates,
        {"screen": True, "outcomes": ["rna.*", "protein.*", "methylation.*"], "predictors": ["group", "age"]},
        layers_not_run,
    ),
    "screen": Recipe(
        lambda screen: screen.estimates,
        {"screen": True, "outcomes": ["rna.*", "protein.*"], "predictors": ["group", "age"]},
        many_features,
    ),
}
