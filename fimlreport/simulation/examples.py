"""Simulated example studies. Every value comes from a seeded generator: these are not data about anyone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fimlreport.engine.arrays import Array, Mask
from fimlreport.simulation.mechanisms import Dropout, Lost, lose
from fimlreport.simulation.population import FeaturePopulation, Population


@dataclass(frozen=True)
class Example:
    """An example's table and the keys of its study file."""

    columns: dict[str, list[Any]]  # None where missing
    keys: dict[str, Any]  # of its study file
    layers: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # further tables, by their layer


def _cells(values: Array) -> list[float | None]:
    return [None if np.isnan(value) else round(value, 3) for value in values.tolist()]


def layers(seed: int = 3) -> Example:
    """Protein fails more often where RNA is low, so the complete cases understate the variant's effect."""
    rng = np.random.default_rng(seed)
    n = 300
    variant = rng.random(n) < 0.45
    age = rng.normal(55, 9, n).round()
    batch = rng.integers(0, 3, n)
    correlation = np.array([[1, 0.75, 0.45, -0.4], [0.75, 1, 0.5, -0.3], [0.45, 0.5, 1, -0.2], [-0.4, -0.3, -0.2, 1]])
    means = (
        np.array([8, 6, 4, 0]) + np.outer(variant, [0.7, 0.5, 0.3, 0]) + np.outer(age - 55, [0.01, 0.02, 0.01, 0.02])
    )
    losses = (Lost([1], -0.6 + 1.6 * 8.3, given=0, slope=-1.6), Lost([2], -2 + 1.8 * (batch == 2)), Lost([3], -2.2))
    y = lose(Population(means, correlation).draw(1, rng), losses, rng)[0]
    outcomes = ["rna", "protein", "metabolite", "methylation"]
    columns = {
        "id": [f"SIM{number:03}" for number in range(1, n + 1)],
        "genotype": np.where(variant, "variant", "wild_type").tolist(),
        "age": age.astype(int).tolist(),
        "batch": [f"batch {place + 1}" for place in batch],
    }
    keys = {
        "title": "Simulated example: a variant's effect on four omics layers",
        "id": "id",
        "outcomes": outcomes,
        "predictors": ["genotype", "age"],
        "categorical": {"genotype": ["wild_type", "variant"]},
        "explain_by": ["batch"],
    }
    return Example(columns | {name: _cells(values) for name, values in zip(outcomes, y.T, strict=True)}, keys)


def longitudinal(seed: int = 5) -> Example:
    """Participants leave after a high value, and miss some visits by chance. A missed visit has no row."""
    rng = np.random.default_rng(seed)
    n = 240
    weeks = np.array([0, 4, 8, 12, 24])
    drug = np.arange(n) % 2 == 1
    age = rng.normal(58, 10, n).round()
    site = rng.integers(0, 3, n)
    covariance = (0.45 + 0.55 * 0.9 ** np.abs(weeks[:, None] - weeks)) * np.outer(1 + weeks / 80, 1 + weeks / 80)
    means = 6 + 0.015 * (age[:, None] - 58) + np.outer(drug, [0, -0.25, -0.45, -0.6, -0.7]) + 0.01 * weeks
    leaving = Dropout(len(weeks), -2.5 - 1.2 * 6, slope=1.2, gaps=-2.8 + 1.2 * (site == 2))
    y = lose(Population(means, covariance).draw(1, rng), [leaving], rng)[0]
    seen = ~np.isnan(y)
    who, when = np.nonzero(seen)
    columns = {
        "id": [f"SIM{number + 1:03}" for number in who],
        "visit": [f"Week {week}" if week else "Baseline" for week in weeks[when]],
        "arm": np.where(drug[who], "drug", "placebo").tolist(),
        "age": age[who].astype(int).tolist(),
        "site": [f"site {place + 1}" for place in site[who]],
        "marker": _cells(y[seen]),
    }
    keys = {
        "title": "Simulated example: a marker over 24 weeks, with gaps and dropout",
        "id": "id",
        "time": "visit",
        "outcomes": ["marker"],
        "predictors": ["arm", "age"],
        "categorical": {"arm": ["placebo", "drug"]},
        "explain_by": ["site"],
    }
    return Example(columns, keys)


def cohort(seed: int = 2) -> Example:
    """A marker rises 0.15 a year faster in carriers. Yearly visits are never on time, and stop after high values."""
    rng = np.random.default_rng(seed)
    n = 260
    planned = np.arange(5)
    days = 365 * planned + (planned > 0) * rng.integers(-45, 46, (n, len(planned)))
    carrier = rng.random(n) < 0.4
    age = rng.normal(60, 8, n).round()
    level = rng.normal(5 + 0.02 * (age - 60), 0.8)
    slope = rng.normal(0.2 + 0.15 * carrier, 0.25)
    values = level[:, None] + slope[:, None] * days / 365 + rng.normal(0, 0.4, days.shape)
    y = lose(values[None], [Dropout(len(planned), -2.2 - 1.3 * 5.5, slope=1.3, gaps=-2.5)], rng)[0]
    seen = ~np.isnan(y)
    who = np.nonzero(seen)[0]
    columns = {
        "id": [f"SIM{number + 1:03}" for number in who],
        "day": days[seen].tolist(),
        "genotype": np.where(carrier[who], "carrier", "wild_type").tolist(),
        "age": age[who].astype(int).tolist(),
        "marker": _cells(y[seen]),
    }
    keys = {
        "title": "Simulated example: a marker's course over four years, on each person's own days",
        "id": "id",
        "time": "day",
        "outcomes": ["marker"],
        "predictors": ["genotype", "age"],
        "categorical": {"genotype": ["wild_type", "carrier"]},
        "trend": "linear",
    }
    return Example(columns, keys)


def proteomics(seed: int = 7) -> Example:
    """The first 100 of 1,500 proteins change with treatment. The table is raw, with MaxQuant's headings.

    Samples differ in how much was loaded, faint proteins go undetected and are written as 0, and the last 15 rows are
    contaminants.
    """
    rng = np.random.default_rng(seed)
    proteins = np.arange(1500)
    treated = np.arange(12) >= 6
    effect = np.where(proteins < 100, rng.choice([-1, 1], len(proteins)) * rng.gamma(5, 0.3, len(proteins)), 0)
    spread = 0.3 * np.sqrt(6 / rng.chisquare(6, (len(proteins), 1)))
    loading = rng.normal(0, 0.3, len(treated))
    log2 = rng.normal(25, 2.2, (len(proteins), 1)) + np.outer(effect, treated) + loading
    log2 += spread * rng.standard_normal(log2.shape)
    intensities = np.where(log2 + 0.6 * rng.logistic(size=log2.shape) > 22.3, 2**log2, 0).round().astype(int)
    ids = [f"SIM{number + 1:02}" for number in range(len(treated))]
    table = {
        "Protein IDs": [f"SIMP{number + 1:04}" for number in proteins],
        "Gene names": [f"GENE{number + 1:04}" for number in proteins],
        "Potential contaminant": np.where(proteins >= 1485, "+", "").tolist(),
    }
    table |= {f"LFQ intensity {name}": values.tolist() for name, values in zip(ids, intensities.T, strict=True)}
    keys = {
        "title": "Simulated example: 1,500 proteins in treated and control cultures",
        "id": "id",
        "outcomes": ["protein"],
        "predictors": ["group"],
        "categorical": {"group": ["control", "treated"]},
        "screen": True,
    }
    return Example({"id": ids, "group": np.where(treated, "treated", "control").tolist()}, keys, {"protein": table})


def screen(seed: int = 11) -> Example:
    """The first 120 of 2,000 genes differ in disease, as do the first 30 of 400 metabolites.

    Every layer reflects a sample's mix of cells. The metabolites were run mostly for the diseased samples that are rich
    in one kind of cell, and for the healthy ones that are poor in it. Low proteins go undetected, and the last batch
    detects fewer.
    """
    rng = np.random.default_rng(seed)
    n = 48
    genes = 2000
    disease = np.arange(n) % 2 == 1
    batch = np.arange(n) // 16
    effect = np.where(np.arange(genes) < 120, rng.choice([-1, 1], genes) * rng.gamma(4, 0.2, genes), 0)
    effect[:8] *= 7
    covariance = 0.55**2 * np.array([[1, 0.64, -0.64], [0.64, 1, -0.64], [-0.64, -0.64, 1]])
    undetected = Lost([1], 1.6 * (19.8 + 0.8 * (batch == 2)), given=1, slope=-1.6)
    features = FeaturePopulation(
        Population(np.tile([8.0, 22, 0], (n, 1)), covariance), disease * 1.0, across=[undetected]
    )
    y = features.draw(np.outer(effect, [1, 0.8, -0.5]), rng)
    tissue = np.random.default_rng([seed, 1])
    cell_mix = tissue.uniform(-1.7, 1.7, n // 2).repeat(2)  # the groups are matched on it
    y += tissue.normal(0, 0.15, (genes, 1, 3)) * cell_mix[:, None]
    ids = [f"SIM{number:03}" for number in range(1, n + 1)]
    tables = dict[str, dict[str, list[Any]]]()
    for slot, (layer, listed, run) in enumerate((("rna", 1, 0.95), ("protein", 0.7, 0.8), ("methylation", 1, 0.6))):
        has = (rng.random(genes) < listed) | (np.arange(genes) < 8)
        tables[layer] = {"gene": [f"GENE{number + 1:04}" for number in np.flatnonzero(has)]}
        tables[layer] |= {ids[who]: _cells(y[has, who, slot]) for who in np.flatnonzero(rng.random(n) < run)}
    tables["metabolite"] = _metabolites(ids, disease, cell_mix, tissue)
    columns = {
        "id": ids,
        "status": np.where(disease, "disease", "healthy").tolist(),
        "batch": [f"batch {place + 1}" for place in batch],
    }
    keys = {
        "title": "Simulated example: 2,000 genes in three layers, and metabolites for some samples",
        "id": "id",
        "outcomes": list(tables),
        "predictors": ["status", "batch"],
        "categorical": {"status": ["healthy", "disease"]},
        "explain_by": ["batch"],
        "screen": True,
    }
    return Example(columns, keys, tables)


def _metabolites(ids: list[str], disease: Mask, cell_mix: Array, rng: np.random.Generator) -> dict[str, list[Any]]:
    count = 400
    effect = np.where(np.arange(count) < 30, rng.choice([-1, 1], count) * rng.gamma(8, 0.15, count), 0)
    values = np.outer(effect, disease) + np.outer(rng.normal(0, 0.7, count), cell_mix)
    values += rng.normal(5, 1, (count, 1)) + rng.normal(0, 0.35, values.shape)
    run = np.where(disease, cell_mix, -cell_mix) + rng.normal(0, 0.3, len(ids)) > -0.3
    names = {"metabolite": [f"METB{number + 1:04}" for number in range(count)]}
    return names | {ids[who]: _cells(values[:, who]) for who in np.flatnonzero(run)}


EXAMPLES: dict[str, Callable[[], Example]] = {
    "layers": layers,
    "longitudinal": longitudinal,
    "cohort": cohort,
    "proteomics": proteomics,
    "screen": screen,
}
