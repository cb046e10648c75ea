"""The `focus` effects by the method that leads in each layer, beside the other methods."""

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Mask
from fimlreport.models.rows import focus_terms
from fimlreport.results.estimates import Label
from fimlreport.screening.chunk_settings import is_tested_change
from fimlreport.screening.fits import ScreenFits
from fimlreport.screening.keys import CENSORED, CURVE
from fimlreport.screening.tipping import tipping_points

FAMILY = ["layer", "time", "term"]
NAMES = ["feature", "label", "outcome"]
RESULTS = ["estimate", "se", "df", "ci_low", "ci_high", "p_value", "q_value"]
SHOWN = [*NAMES, *FAMILY, "method", *RESULTS]


def families(fits: ScreenFits) -> list[Label]:
    """List the `focus` effects at each slot. With visits and no predictor, the changes from the first visit."""
    panel = fits.panel
    terms = focus_terms(panel)
    labels = [label for label in fits.joint_labels if label[2] in terms]
    changes = [label for label in labels if is_tested_change(panel, label)]
    return changes or [label for label in labels if label[1] in panel.headline_times]


def family_rows(fits: ScreenFits, method: str, label: Label) -> pd.DataFrame:
    """Return one method's rows, if any, for one layer, time and term, indexed by the feature's place."""
    table = fits.tables[method]
    labels = fits.grids[method].labels
    feature, row = np.divmod(np.asarray(table.index), len(labels))
    chosen: Mask = row == (labels.index(label) if label in labels else -1)
    return table[chosen].set_axis(feature[chosen])


def focus_effects(fits: ScreenFits) -> pd.DataFrame:
    """Return a row for each feature in each family, with each method's result and what would overturn a hit."""
    return pd.concat([_family(fits, label) for label in families(fits)], ignore_index=True)


def _family(fits: ScreenFits, label: Label) -> pd.DataFrame:
    lead = fits.lead(label)
    table = family_rows(fits, lead, label)[[*SHOWN, "n_observed"]].copy()
    table["hit"] = table["q_value"] < fits.fdr
    finders = pd.Series("", table.index, object)
    dissent = finders.copy()
    for method in fits.compared:
        other = family_rows(fits, method, label)[["estimate", "p_value", "q_value"]].reindex(table.index)
        table[[f"{method}_{name}" for name in other]] = other
        agrees = (other["q_value"] < fits.fdr) & (other["estimate"] * table["estimate"] > 0)
        finders[other["q_value"] < fits.fdr] += f" {method}"
        if label in fits.grids[method].labels:
            dissent[table["hit"] & ~agrees] += f" {method}"
    table["found_by"] = finders.str.strip()
    table["not_found_by"] = dissent.str.strip()
    table["methods_agree"] = table["hit"] & (dissent == "")
    # What the model makes of a feature that a group lacks rests on the curve alone, and is no fold change.
    table["one_group_only"] = False
    if fits.base(label) in (CURVE, CENSORED):
        slots = fits.models[fits.settings.regression_of_row[fits.slot_labels.index(label)]].slots
        unseen = table["available_case_estimate"].isna().to_numpy()
        if len(slots) > 1 and not fits.panel.crossover:  # a change, which needs no whole pair
            unseen = np.asarray(~fits.detection.count[table.index][:, list(slots)].all(axis=1))
        table["one_group_only"] = unseen & table["estimate"].notna()
    table = table.assign(delta=np.nan, delta_in_sd=np.nan, shifted="")
    hits = table[table["hit"]]
    if len(hits) and label[1] in fits.panel.times:
        table.update(tipping_points(fits, label, hits, fits.fdr * len(hits) / table["p_value"].count()))
    return table


def method_effects(fits: ScreenFits, method: str) -> pd.DataFrame:
    """Return one method's results in the rows of `focus_effects`. They are empty where it has none."""
    parts = []
    for label in families(fits):
        places = np.flatnonzero(fits.features.present[:, fits.features.layers.index(label[0])])
        parts.append(family_rows(fits, method, label)[RESULTS].reindex(places))
    return pd.concat(parts, ignore_index=True)


def effect_kinds(effects: pd.DataFrame, fdr: float) -> pd.DataFrame:
    """Mark what each effect is, against available cases, which are each layer and visit analysed alone.

    Gains and losses are among the features that both test; the lead method's other hits are `only_tested`, and those
    of available cases `untested`. A hit is `fragile` if a delta of under one residual SD overturns it.
    """
    hit = effects["hit"]
    alone = effects["available_case_q_value"] < fdr
    both = effects["available_case_q_value"].notna() & effects["q_value"].notna()
    kinds = {"hits": hit, "up": hit & (effects["estimate"] > 0), "fragile": hit & (effects["delta_in_sd"].abs() < 1)}
    kinds |= {"gained": hit & ~alone & both, "lost": alone & ~hit & both}
    return pd.DataFrame(kinds | {"only_tested": hit & ~both, "untested": alone & ~both})


def count_hits(effects: pd.DataFrame, methods: tuple[str, ...], fdr: float) -> pd.DataFrame:
    """Count each family's hits by every method, and its `effect_kinds`."""
    rows = []
    for label, own in effects.groupby(FAMILY, sort=False):
        counts = {"tested": own["p_value"].count(), **effect_kinds(own, fdr).drop(columns="fragile").sum()}
        for method in methods:
            q = own[f"{method}_q_value"]
            counts[method] = (q < fdr).sum() if q.count() else np.nan
        rows.append(dict(zip(FAMILY, label, strict=True)) | {"method": own["method"].iloc[0]} | counts)
    return pd.DataFrame(rows)
