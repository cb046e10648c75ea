"""Whether the data can support the model."""

from dataclasses import dataclass

import pandas as pd

from fimlreport.notes import Note


@dataclass(frozen=True)
class Checks:
    thin_pairs: pd.DataFrame  # first, second, together
    ranges: pd.DataFrame  # predictor, slot, n, low, high, overall_low, overall_high, coverage
    shape: pd.DataFrame  # outcome, n, skewness, excess_kurtosis, beyond_4_sd
    quantiles: pd.DataFrame  # outcome, normal, residual: means of consecutive standardised residuals
    residuals: pd.DataFrame  # outcome, fitted, n, mean, sd, in bins of the fitted value
    influence: (
        pd.DataFrame
    )  # outcome, time, term, largest_shift (in standard errors), participant (a place in the panel)
    notes: tuple[Note, ...]
