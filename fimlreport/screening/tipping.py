"""The delta that would overturn a hit: how far its missing values would have to lie from where the model puts them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.features.detection import expected_residuals
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.inference.tipping import nearest_crossing
from fimlreport.engine.regression.least_squares import Regressors
from fimlreport.results.estimates import Label
from fimlreport.screening.baselines import Responses
from fimlreport.screening.chunks import CELLS

if TYPE_CHECKING:
    from fimlreport.screening.analysis import Screening


def overturning_delta(
    regressors: Regressors, contrast: Array, shifted: Mask, residuals: Array, hit: Tested, level: float
) -> Array:
    """(B,): the delta nearest zero at which a hit's p-value rises to `level`; NaN if there is none.

    Adding delta to the `shifted` (B, n) cells, whose expected `residuals` (B, n) the model gives, adds delta times
    their indicator's regression to the estimate, and a quadratic in delta to its variance.
    """
    x = regressors.x
    indicator = shifted.astype(float)
    along = indicator @ x
    unit = contrast @ contrast / max(int(x.any(axis=1).sum() - x.any(axis=0).sum()), 1)
    slope = along @ contrast
    bend = unit * (indicator.sum(axis=1) - (along**2).sum(axis=1))
    cross = unit * (indicator * residuals).sum(axis=1)
    critical = -stdtrit(hit.df, level / 2)
    return np.where(
        shifted.any(axis=1), nearest_crossing(hit.estimate, hit.variance, slope, cross, bend, critical), np.nan
    )


def add_tipping(screening: "Screening", label: Label, table: pd.DataFrame, hits: pd.DataFrame, cutoff: float) -> None:
    """`cutoff` is the p-value that a hit must stay under, while the family's other features stay as they are."""
    plan = screening.plan
    features = screening.features
    slot, term = divmod(screening.labels.by_slot.index(label), len(plan.slots[0].contrasts))
    groups = _groups(screening, slot)
    numbers = np.array([hits["estimate"], hits["se"] ** 2, hits["df"]])
    deltas = np.empty((len(groups), len(hits)))
    variances = np.empty(len(hits))
    step = 1 if screening.spec.baseline else max(CELLS // features.values[0].size, 1)  # those that share a design
    for part in (slice(start, start + step) for start in range(0, len(hits), step)):
        members = np.asarray(hits.index[part])
        responses = Responses.of(features.values[members], features.baselines[members])
        regressors = responses.of_first(plan.slots[slot])
        missing = np.isnan(responses.y[:, slot]) & responses.kept
        residuals, variances[part] = _residuals(screening, screening.lead(label), members, responses, slot)
        contrast = regressors.contrasts[term]
        hit = Tested(*numbers[:, part])
        for place, who in enumerate(groups.values()):
            deltas[place, part] = overturning_delta(regressors, contrast, missing & who, residuals, hit, cutoff)
    nearest = np.nan_to_num(np.abs(deltas), nan=np.inf).argmin(axis=0)
    delta = deltas[nearest, np.arange(len(hits))]
    table.loc[hits.index, "delta"] = delta
    table.loc[hits.index, "delta_in_sd"] = delta / np.sqrt(np.where(variances > 0, variances, np.nan))
    table.loc[hits.index, "shifted"] = np.where(np.isnan(delta), "", np.array(list(groups), object)[nearest])


def _groups(screening: "Screening", slot: int) -> dict[str, Mask]:
    """Whose missing values are shifted: each level of `focus` in turn, or each side of a numeric one's mean."""
    panel = screening.panel
    focus = screening.panel.focus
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
    arrays = screening.arrays[method]
    values = responses.y
    residuals = np.zeros((len(members), values.shape[2]))
    if method == "detection_curve":
        own = screening.curves[slot]
        theta = arrays["theta"][members, slot]
        residuals[:, own.run] = expected_residuals(own.curve, theta[:, :-1] @ own.regressors.x.T, np.exp(theta[:, -1]))
        return residuals, np.exp(theta[:, -1])
    if "covariance" not in arrays:
        return residuals, arrays["scaled"][members, slot * len(screening.plan.slots[0].contrasts)]
    covariance = arrays["covariance"][members]
    means = responses.features(screening.plan.joint.x) @ arrays["mean"][members]
    return Conditional(values.mT - means, covariance).completed[..., slot], covariance[:, slot, slot]
