"""The `focus` effects by the method that leads in each layer, beside the other methods."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fimlreport.analysis.model.rows import AVERAGE, focus_terms
from fimlreport.analysis.screening.baselines import Responses
from fimlreport.analysis.screening.chunks import CELLS
from fimlreport.analysis.screening.tipping import overturning_delta
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.conditional import Conditional
from fimlreport.engine.detection import expected_residuals
from fimlreport.engine.inference import Tested
from fimlreport.results.estimates import Label

if TYPE_CHECKING:
    from fimlreport.analysis.screening.session import Screening

FAMILY = ["layer", "time", "term"]
SHOWN = ["feature", "outcome", *FAMILY, "method", "estimate", "se", "df", "ci_low", "ci_high", "p_value", "q_value"]


def families(screening: "Screening") -> list[Label]:
    """The `focus` effects at each slot. With visits and no predictor, the changes from the first visit."""
    panel, terms = screening.panel, focus_terms(screening.panel)
    labels = [label for label in screening.labels.joint if label[2] in terms]
    changes = [label for label in labels if label[1] not in (*panel.times, AVERAGE, "")]
    if panel.focus is None and changes and "fiml" in screening.methods:
        return changes
    return [label for label in labels if label[1] in panel.times]


def family_rows(screening: "Screening", method: str, label: Label) -> pd.DataFrame:
    """One method's rows for one layer, time and term, indexed by the feature's place. Empty if it has none."""
    table, labels = screening.table(method), screening.grid(method).labels
    feature, row = np.divmod(np.asarray(table.index), len(labels))
    chosen: Mask = row == (labels.index(label) if label in labels else -1)
    return table[chosen].set_axis(feature[chosen])


def effects(screening: "Screening") -> pd.DataFrame:
    """A row for each feature in each family, with each method's estimate and q-value, and what would overturn a hit."""
    return pd.concat([_family(screening, label) for label in families(screening)], ignore_index=True)


def _family(screening: "Screening", label: Label) -> pd.DataFrame:
    lead, level = screening.lead(label), screening.level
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
    table["delta"], table["delta_in_sd"], table["shifted"] = np.nan, np.nan, ""
    if table["hit"].any() and label in screening.labels.by_slot:
        hits = table[table["hit"]]
        _add_tipping(screening, label, table, hits, level * len(hits) / table["p_value"].count())
    return table


def _add_tipping(screening: "Screening", label: Label, table: pd.DataFrame, hits: pd.DataFrame, cutoff: float) -> None:
    """`cutoff` is the p-value that a hit must stay under, while the family's other features stay as they are."""
    plan, features = screening.plan, screening.features
    slot, term = divmod(screening.labels.by_slot.index(label), len(plan.slots[0].contrasts))
    groups, numbers = _groups(screening, slot), np.array([hits["estimate"], hits["se"] ** 2, hits["df"]])
    deltas, variances = np.empty((len(groups), len(hits))), np.empty(len(hits))
    step = 1 if screening.spec.baseline else max(CELLS // features.values[0].size, 1)  # those that share a design
    for part in (slice(start, start + step) for start in range(0, len(hits), step)):
        members = np.asarray(hits.index[part])
        responses = Responses.of(features.values[members], features.baselines[members])
        regressors, missing = responses.of_first(plan.slots[slot]), np.isnan(responses.y[:, slot]) & responses.kept
        residuals, variances[part] = _residuals(screening, screening.lead(label), members, responses, slot)
        contrast, hit = regressors.contrasts[term], Tested(*numbers[:, part])
        for place, who in enumerate(groups.values()):
            deltas[place, part] = overturning_delta(regressors, contrast, missing & who, residuals, hit, cutoff)
    nearest = np.nan_to_num(np.abs(deltas), nan=np.inf).argmin(axis=0)
    delta = deltas[nearest, np.arange(len(hits))]
    table.loc[hits.index, "delta"] = delta
    table.loc[hits.index, "delta_in_sd"] = delta / np.sqrt(np.where(variances > 0, variances, np.nan))
    table.loc[hits.index, "shifted"] = np.where(np.isnan(delta), "", np.array(list(groups), object)[nearest])


def _groups(screening: "Screening", slot: int) -> dict[str, Mask]:
    """Whose missing values are shifted: each level of `focus` in turn, or each side of a numeric one's mean."""
    panel, focus = screening.panel, screening.panel.focus
    if focus is None:
        return {"all": np.ones(len(panel.y), bool)}
    values = np.broadcast_to(focus.values, (len(panel.y), len(panel.times)))[:, slot % len(panel.times)]
    if focus.levels:
        return {f"{focus.name}[{level}]": values == place for place, level in enumerate(focus.levels)}
    mean = np.nanmean(focus.values)
    return {f"{focus.name} above its mean": values > mean, f"{focus.name} at or below its mean": values <= mean}


def _residuals(
    screening: "Screening", method: str, members: Index, responses: Responses, slot: int
) -> tuple[Array, Array]:
    """The expected residuals (B, n) of the slot's missing values under `method`, and its residual variance (B,)."""
    arrays, values = screening.arrays[method], responses.y
    residuals = np.zeros((len(members), values.shape[2]))
    if method == "detection_curve":
        own, theta = screening.curves[slot], arrays["theta"][members, slot]
        residuals[:, own.run] = expected_residuals(own.curve, theta[:, :-1] @ own.regressors.x.T, np.exp(theta[:, -1]))
        return residuals, np.exp(theta[:, -1])
    if "covariance" not in arrays:
        return residuals, arrays["scaled"][members, slot * len(screening.plan.slots[0].contrasts)]
    covariance, means = (
        arrays["covariance"][members],
        responses.features(screening.plan.joint.x) @ arrays["mean"][members],
    )
    return Conditional(values.mT - means, covariance).completed[..., slot], covariance[:, slot, slot]


def tally(screening: "Screening") -> pd.DataFrame:
    """For each family: every method's hits, and those that the lead one gains and loses against complete cases."""
    rows = []
    for label, own in screening.effects.groupby(FAMILY, sort=False):
        hit, complete = own["hit"], own["complete_case_q_value"] < screening.level
        counts = {"tested": own["p_value"].count(), "hits": hit.sum(), "up": (hit & (own["estimate"] > 0)).sum()}
        counts |= {"gained": (hit & ~complete).sum(), "lost": (complete & ~hit).sum()}
        for method in screening.compared:
            q = own[f"{method}_q_value"]
            counts[method] = (q < screening.level).sum() if q.count() else np.nan
        rows.append(dict(zip(FAMILY, label, strict=True)) | {"method": own["method"].iloc[0]} | counts)
    return pd.DataFrame(rows)
