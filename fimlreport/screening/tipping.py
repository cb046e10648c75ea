"""The delta that would overturn a hit: how far its missing values would have to lie from where the model puts them."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fimlreport.data.panel import Panel
from fimlreport.data.terms import factors_of
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.borrowing.prediction import expected_values, fitted_variances
from fimlreport.engine.gaussian.conditional import Conditional
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.inference.tipping import nearest_crossing
from fimlreport.engine.regression.least_squares import Regressors
from fimlreport.results.estimates import Label
from fimlreport.screening.borrowing.corrections import working_model
from fimlreport.screening.chunks import CELLS
from fimlreport.screening.fits import ScreenFits
from fimlreport.screening.fitting import measured_only
from fimlreport.screening.keys import CENSORED, CURVE
from fimlreport.screening.responses import Responses
from fimlreport.screening.slot_models import fit_borrowing


def overturning_delta(
    regressors: Regressors, contrast: Array, shifted: Mask, residuals: Array, hit: Tested, level: float
) -> Array:
    """Return the delta (B,) nearest zero at which a hit's p-value rises to `level`; NaN if there is none.

    Adding delta to the `shifted` (B, n) cells, whose expected `residuals` (B, n) the model gives, adds delta times
    their indicator's regression to the estimate, and a quadratic in delta to its variance.
    """
    x = regressors.x
    indicator = shifted.astype(float)
    along = indicator @ x
    unit = contrast @ contrast / max(int(x.any(axis=1).sum() - x.any(axis=0).sum()), 1)
    slope = along @ contrast
    slope_variance = unit * (indicator.sum(axis=1) - (along**2).sum(axis=1))
    cross = unit * (indicator * residuals).sum(axis=1)
    critical = -stdtrit(hit.df, level / 2)
    crossing = nearest_crossing(hit.estimate, hit.variance, slope, cross, slope_variance, critical)
    return np.where(shifted.any(axis=1), crossing, np.nan)


def tipping_points(fits: ScreenFits, label: Label, hits: pd.DataFrame, cutoff: float) -> pd.DataFrame:
    """Return each hit's `delta`, `delta_in_sd` and `shifted` group. Its p-value must stay under `cutoff`."""
    settings = fits.settings
    features = fits.features
    slot, term = divmod(fits.slot_labels.index(label), len(settings.slots[0].contrasts))
    groups = _groups(fits.panel, slot)
    numbers = np.array([hits["estimate"], hits["se"] ** 2, hits["df"]])
    deltas = np.empty((len(groups), len(hits)))
    variances = np.empty(len(hits))
    step = 1 if fits.spec.baseline else max(CELLS // features.values[0].size, 1)  # those that share a design
    for part in (slice(start, start + step) for start in range(0, len(hits), step)):
        members = np.asarray(hits.index[part])
        responses = Responses.of(features, members)
        regressors = responses.first_design(settings.slots[slot])
        missing = np.isnan(responses.y[:, slot]) & responses.kept
        if responses.under is not None:
            missing &= responses.under[:, slot] == 0
        residuals, variances[part] = _residuals(fits, fits.base(label), members, responses, slot)
        if slot in fits.kernels:
            residuals = _with_lenders(fits, responses, slot, residuals)
        contrast = regressors.contrasts[term]
        hit = Tested(*numbers[:, part])
        for place, who in enumerate(groups.values()):
            deltas[place, part] = overturning_delta(regressors, contrast, missing & who, residuals, hit, cutoff)
    nearest = np.nan_to_num(np.abs(deltas), nan=np.inf).argmin(axis=0)
    delta = deltas[nearest, np.arange(len(hits))]
    in_sd = delta / np.sqrt(np.where(variances > 0, variances, np.nan))
    shifted = np.where(np.isnan(delta), "", np.array(list(groups), object)[nearest])
    return pd.DataFrame({"delta": delta, "delta_in_sd": in_sd, "shifted": shifted}, hits.index)


def _groups(panel: Panel, slot: int) -> dict[str, Mask]:
    """Return whose missing values are shifted: each level of `focus`, or each side of a numeric one's mean."""
    focus = panel.focus
    if focus is None:
        return {"all": np.ones(len(panel.y), bool)}
    values = np.broadcast_to(focus.values, (len(panel.y), len(panel.times)))[:, slot % len(panel.times)]
    if focus.levels:
        return {factor.label: values == place for place, factor in enumerate(factors_of(focus))}
    mean = np.nanmean(focus.values)
    return {f"{focus.name} above its mean": values > mean, f"{focus.name} at or below its mean": values <= mean}


def _residuals(fits: ScreenFits, method: str, members: Index, responses: Responses, slot: int) -> tuple[Array, Array]:
    """Return the expected residuals (B, n) of the slot's missing values, and its residual variance (B,)."""
    arrays = fits.arrays[method]
    values = responses.y
    residuals = np.zeros((len(members), values.shape[2]))
    if "variance" in arrays:
        models = fits.models if method in (CURVE, CENSORED) else measured_only(fits.models)
        borrows = method not in ("complete_case", "available_case")
        fit = fit_borrowing(models if borrows else {slot: models[slot]}, [slot], responses)[slot]
        return np.nan_to_num(fit.residuals), fit.variance
    if "covariance" not in arrays:
        precision = 1 if responses.weights is None else responses.weights[:, slot].mean(axis=1)
        return residuals, arrays["scaled"][members, slot * len(fits.settings.slots[0].contrasts)] / precision
    covariance = arrays["covariance"][members]
    means = responses.designs(fits.settings.joint.x) @ arrays["mean"][members]
    return Conditional(values.mT - means, covariance).completed[..., slot], covariance[:, slot, slot]


def _with_lenders(fits: ScreenFits, responses: Responses, slot: int, residuals: Array) -> Array:
    """Give the samples that lack all of a feature's values the residuals (B, n) that their other layers predict."""
    kernel = fits.kernels[slot].kernel
    seen = ~np.isnan(responses.y[:, slot])
    y = np.nan_to_num(responses.y[:, slot])
    everyone = working_model(fits.models[slot], responses, slot)
    model = everyone.among(seen)
    with np.errstate(all="ignore"):
        completed = np.where(seen, y, expected_values(kernel, model, fitted_variances(kernel, model, y), y))
    unlinked = np.isnan(responses.y).all(axis=1) & ~fits.panel.seen[:, slot]
    return np.where(unlinked, np.nan_to_num(everyone.residuals(completed[:, None])[:, 0]), residuals)
