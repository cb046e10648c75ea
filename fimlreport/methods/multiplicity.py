"""The key `multiplicity`: the column `p_adjusted`, over each method's `focus` effects at every outcome and visit."""

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.multiplicity import holm, max_t
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.fits import Fits
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.models.by_outcome.model import ByOutcome
from fimlreport.models.fiml import Fiml
from fimlreport.models.registry import unsupported
from fimlreport.results.estimates import KEYS


def _correlated_fit(fits: Fits, method: str) -> Fiml | ByOutcome | None:
    """Return the fit whose estimates are correlated as this method's are, if `max_t` is asked for and there is one."""
    if fits.panel.spec.multiplicity != "max_t" or unsupported(fits.panel, "fitted_relations"):
        return None
    model = fits.model_behind(method) if method in (*LIKELIHOODS, "mi") else None
    return model if isinstance(model, Fiml | ByOutcome) and model.converged else None


def adjustment(fits: Fits, method: str) -> str:
    """Return the adjustment that a method gets: Holm's stands in for `max_t` where no fit has the correlations."""
    asked = fits.panel.spec.multiplicity
    return "holm" if asked == "max_t" and _correlated_fit(fits, method) is None else asked


def with_adjusted(fits: Fits, method: str, estimates: pd.DataFrame) -> pd.DataFrame:
    """Return a method's rows with `p_adjusted`, which is empty outside the family of its estimable `focus` effects."""
    panel = fits.panel
    if panel.spec.multiplicity == "none":
        return estimates
    estimates = estimates.reset_index(drop=True)
    family = focus_rows(panel, estimates)
    family = family[family["p_value"].notna()]
    adjusted = np.full(len(estimates), np.nan)
    if len(family) and (panel.focus or panel.spec.baseline):  # a mean's test against zero is otherwise idle
        adjusted[family.index] = _adjusted(fits, method, family)
    return estimates.assign(p_adjusted=adjusted)


def adjusted_last(table: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of stacked tables with `p_adjusted` after all other columns, whichever table brought those."""
    return table[sorted(table.columns, key=lambda name: name == "p_adjusted")].copy()


def _adjusted(fits: Fits, method: str, family: pd.DataFrame) -> Array:
    p_values = family["p_value"].to_numpy(float)
    model = _correlated_fit(fits, method)
    if model is None or len(family) == 1:
        return holm(p_values)
    correlation = model.correlation_of(list(family[KEYS].itertuples(index=False, name=None)))
    return max_t(p_values, correlation, np.random.default_rng(fits.panel.spec.seed))
