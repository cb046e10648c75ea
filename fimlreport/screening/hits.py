"""The `focus` effects by the method that leads in each layer, beside the other methods."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Mask
from fimlreport.models.rows import AVERAGE, focus_terms
from fimlreport.results.estimates import Label
from fimlreport.screening.tipping import add_tipping

if TYPE_CHECKING:
    from fimlreport.screening.analysis import Screening

FAMILY = ["layer", "time", "term"]
SHOWN = ["feature", "outcome", *FAMILY, "method", "estimate", "se", "df", "ci_low", "ci_high", "p_value", "q_value"]


def families(screening: "Screening") -> list[Label]:
    """The `focus` effects at each slot. With visits and no predictor, the changes from the first visit."""
    panel = screening.panel
    terms = focus_terms(screening.panel)
    labels = [label for label in screening.labels.joint if label[2] in terms]
    changes = [label for label in labels if label[1] not in (*panel.times, AVERAGE, "")]
    if panel.focus is None and changes and "fiml" in screening.methods:
        return changes
    return [label for label in labels if label[1] in panel.times]


def family_rows(screening: "Screening", method: str, label: Label) -> pd.DataFrame:
    """One method's rows for one layer, time and term, indexed by the feature's place. Empty if it has none."""
    table = screening.table(method)
    labels = screening.grid(method).labels
    feature, row = np.divmod(np.asarray(table.index), len(labels))
    chosen: Mask = row == (labels.index(label) if label in labels else -1)
    return table[chosen].set_axis(feature[chosen])


def effects(screening: "Screening") -> pd.DataFrame:
    """A row for each feature in each family, with each method's estimate and q-value, and what would overturn a hit."""
    return pd.concat([_family(screening, label) for label in families(screening)], ignore_index=True)


def _family(screening: "Screening", label: Label) -> pd.DataFrame:
    lead = screening.lead(label)
    level = screening.level
    table = family_rows(screening, lead, label)[[*SHOWN, "n_observed"]].copy()
    table["hit"] = table["q_value"] < level
    dissent = pd.Series("", table.index, object)
    for method in screening.compared:
        other = family_rows(screening, method, label)[["estimate", "p_value", "q_value"]].reindex(table.index)
        table[[f"{method}_{name}" for name in other]] = other
        agrees = (other["q_value"] < level) & (other["estimate"] * table["estimate"] > 0)
        if other["estimate"].notna().any() or label in screening.grid(method).labels:
            dissent[table["hit"] & ~agrees] += f" {method}"
    table["not_found_by"] = dissent.str.strip()
    table["methods_agree"] = table["hit"] & (dissent == "")
    # What the model makes of a feature that a group lacks rests on the curve alone, and is no fold change.
    table["one_group_only"] = False
    if lead == "detection_curve":
        unscaled = screening.arrays["available_case"]["unscaled"][:, screening.labels.by_slot.index(label)]
        table["one_group_only"] = np.isnan(unscaled[table.index]) & table["estimate"].notna()
    table["delta"] = np.nan
    table["delta_in_sd"] = np.nan
    table["shifted"] = ""
    if table["hit"].any() and label in screening.labels.by_slot:
        hits = table[table["hit"]]
        add_tipping(screening, label, table, hits, level * len(hits) / table["p_value"].count())
    return table


def tally(screening: "Screening") -> pd.DataFrame:
    """For each family: every method's hits, and those that the lead one gains and loses against complete cases."""
    rows = []
    for label, own in screening.effects.groupby(FAMILY, sort=False):
        hit = own["hit"]
        complete = own["complete_case_q_value"] < screening.level
        counts = {"tested": own["p_value"].count(), "hits": hit.sum(), "up": (hit & (own["estimate"] > 0)).sum()}
        counts |= {"gained": (hit & ~complete).sum(), "lost": (complete & ~hit).sum()}
        for method in screening.compared:
            q = own[f"{method}_q_value"]
            counts[method] = (q < screening.level).sum() if q.count() else np.nan
        rows.append(dict(zip(FAMILY, label, strict=True)) | {"method": own["method"].iloc[0]} | counts)
    return pd.DataFrame(rows)
