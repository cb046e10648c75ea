"""From the chunks' arrays to each method's estimates: moderated variances, intervals and q-values."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fimlreport.data.screen.panel import FeaturePanel
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.features.moderation import VariancePrior, benjamini_hochberg, fit_prior
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.models.batch import Arrays
from fimlreport.results.estimates import Label, estimates_table


@dataclass(frozen=True)
class EstimateGrid:
    """One method's results as features by rows, (F, c)."""

    labels: list[Label]  # layer, time, term
    tested: Tested
    n: Array
    n_observed: Array
    fraction: Array
    priors: tuple[VariancePrior, ...] = ()


def moderate(arrays: Arrays, wanted: bool) -> tuple[Tested, tuple[VariancePrior, ...]]:
    """Shrink each row's `scaled` variance toward that row's prior, which adds its df to the row's own, capped ones.

    A capped row borrows from other slots through slopes that a few values show. No prior on variances removes that
    doubt, so such a row gains only a handful of df.
    A method that gives a `variance` has moderated it already.
    """
    if "variance" in arrays:
        return Tested(arrays["estimate"], arrays["variance"], arrays["df"]), ()
    scaled = arrays["scaled"]
    df = np.where(arrays["df"] >= 0, arrays["df"], np.nan)
    priors = tuple(fit_prior(*row) if wanted else VariancePrior() for row in zip(scaled.T, df.T, strict=True))
    cap = arrays.get("cap", np.inf)
    df = np.minimum(df, cap)
    shrunk = np.column_stack([prior.posterior(*row) for prior, *row in zip(priors, scaled.T, df.T, strict=True)])
    df = df + np.minimum([prior.df for prior in priors], np.where(np.isfinite(cap), HANDFUL, np.inf))
    estimable = ~np.isnan(arrays["estimate"]) & (df > 0)
    return Tested.where(estimable, arrays["estimate"], arrays["unscaled"] * shrunk, df), priors


def row_layers(features: FeaturePanel, labels: list[Label]) -> Index:
    return np.array([features.layers.index(layer) for layer, _, _ in labels], np.intp)


def observed_counts(features: FeaturePanel, labels: list[Label], arrays: Arrays) -> Array:
    """Count (F, c) the participants with each row's slot or, for a row that spans visits, its layer."""
    slots = {slot: place for place, slot in enumerate(features.panel.slots)}
    places = [slots.get((layer, time), len(slots) + features.layers.index(layer)) for layer, time, _ in labels]
    return np.hstack([arrays["by_slot"], arrays["by_layer"]])[:, places]


def long_table(features: FeaturePanel, method: str, grid: EstimateGrid) -> pd.DataFrame:
    """Return the rows of estimates.csv, feature by feature. A layer has no row for a feature that it lacks.

    The index is each row's place in the flattened grid.
    """
    layer = row_layers(features, grid.labels)
    cells = np.flatnonzero(features.present[:, layer])
    feature, row = np.divmod(cells, len(layer))
    layers, times, terms = np.array(grid.labels, object).T
    outcomes = features.columns.to_numpy()[feature, layer[row]]
    transforms = features.transforms
    named = replace(features.panel, outcomes=tuple(transforms), transforms=tuple(transforms.values()))
    table = estimates_table(
        named,
        method,
        np.array([outcomes, times[row], terms[row]], object).T,
        **{name: getattr(grid.tested, name).take(cells) for name in ("estimate", "variance", "df")},
        n=grid.n.take(cells).astype(np.intp),
        n_observed=grid.n_observed.take(cells).astype(np.intp),
        fraction_missing_information=np.where(np.isnan(grid.tested.estimate), np.nan, grid.fraction).take(cells),
    )
    p = np.full(grid.n.shape, np.nan)
    p[feature, row] = table["p_value"]
    table["q_value"] = np.column_stack([benjamini_hochberg(family) for family in p.T]).take(cells)
    table["feature"] = features.columns.index.to_numpy()[feature]
    table["layer"] = layers[row]
    table["label"] = features.labels.to_numpy()[feature]
    table.index = pd.Index(cells)
    return table
