"""A screen's relations.csv: each linked feature's correlations between layers and its paths, with q-values."""

from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import product

import numpy as np
import pandas as pd

from fimlreport.data.paths import outcome_paths
from fimlreport.data.terms import ReportedTerm
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.features.moderation import benjamini_hochberg
from fimlreport.engine.relations.correlations import FisherZ
from fimlreport.engine.relations.paths import PathCoefficients
from fimlreport.relations.tables import PathRows
from fimlreport.results.estimates import Label, estimates_table
from fimlreport.screening.fits import ScreenFits
from fimlreport.screening.relation_fits import path_key
from fimlreport.screening.responses import Responses

COLUMNS = [
    "method",
    "outcome",
    "time",
    "term",
    "estimate",
    "se",
    "df",
    "ci_low",
    "ci_high",
    "p_value",
    "n",
    "n_observed",
]


def relation_table(fits: ScreenFits) -> pd.DataFrame:
    """Return the rows, family by family. A feature has none for layers that it lacks."""
    parts = [] if fits.no_relations or fits.settings.joint.relations is None else list(_families(fits))
    parts = [part for part in parts if len(part)]
    if not parts:
        return pd.DataFrame(columns=[*COLUMNS, "q_value", "feature", "layer", "label"])
    return pd.concat(parts, ignore_index=True)


def _families(fits: ScreenFits) -> Iterator[pd.DataFrame]:
    """Yield the rows of each layer, visit and term, over which the q-values are worked out."""
    panel = fits.panel
    settings = fits.settings.joint.relations
    assert settings is not None
    arrays = fits.arrays["fiml"]
    confidence = fits.spec.confidence
    seen = ~np.isnan(Responses.of(fits.features, slice(None)).y)

    def family(label: Label, slots: Index, place: int, numbers: tuple[Array, ...]) -> pd.DataFrame:
        return _family(
            fits, label, slots, seen[:, slots].all(axis=1).sum(axis=1), *(each[:, place] for each in numbers)
        )

    z = arrays["fisher_z"]
    found = FisherZ(z, arrays["fisher_variance"], None if settings.small_sample else np.full(z.shape, np.inf))
    found = found.where(~np.isnan(z))
    numbers = (found.r, found.variance_of_r, found.test_df, *found.interval(confidence), found.p_value)
    for place, pair in enumerate(np.column_stack([settings.first, settings.second])):
        term = ReportedTerm("correlation", name=panel.slots[pair[1]][0])
        outcome, time = panel.slots[pair[0]]
        rows = family((outcome, time, term.label), pair, place, numbers)
        yield rows.drop(columns=["ratio", "ratio_ci_low", "ratio_ci_high"], errors="ignore")
    for turn, (path, time) in enumerate(product(outcome_paths(panel), panel.times)):
        own = PathRows.of(PathCoefficients(*(arrays[path_key(turn, each.name)] for each in fields(PathCoefficients))))
        numbers = (own.estimate, own.variance, own.df, *own.tested(confidence))
        for place, label in enumerate(path.labels(time)):
            yield family(label, settings.paths[turn].slots, place, numbers)


def _family(fits: ScreenFits, label: Label, slots: Index, together: Index, *numbers: Array) -> pd.DataFrame:
    """Return one row for each feature that has the layers of these `slots`.

    `numbers` are every feature's estimate, variance, df, interval's ends and p-value.
    """
    features = fits.features
    layer, time, term = label
    linked = np.flatnonzero(features.present[:, slots // len(fits.panel.times)].all(axis=1))
    if not len(linked):
        return pd.DataFrame()
    estimate, variance, df, low, high, p_value = (each[linked] for each in numbers)
    outcomes = features.columns[layer].to_numpy()[linked]
    transforms = features.transforms
    table = estimates_table(
        replace(features.panel, outcomes=tuple(transforms), transforms=tuple(transforms.values())),
        "fiml",
        [(outcome, time, term) for outcome in outcomes],
        estimate=estimate,
        variance=variance,
        df=df,
        n=fits.arrays["fiml"]["n"][linked].astype(np.intp),
        n_observed=together[linked],
        tested=(low, high, p_value),
    )
    return table.assign(
        q_value=benjamini_hochberg(table["p_value"].to_numpy()),
        feature=features.columns.index.to_numpy()[linked],
        layer=layer,
        label=features.labels.to_numpy()[linked],
    )
