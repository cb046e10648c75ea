"""Whether those who have a slot span each numeric predictor's range."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.notes import Note, listed, warning
from fimlreport.results.missingness import SMALLEST_CELL

NARROW = 0.6  # of everyone's range, under which a predictor's range among those with an outcome is limited


def predictor_ranges(panel: Panel) -> pd.DataFrame:
    """The middle 90% of each numeric predictor among those with each incomplete slot, beside everyone's."""
    found = []
    for variable in (panel.variables[name] for name in panel.predictors):
        if variable.levels is not None or variable.scope != "participant":
            continue
        values = variable.values[:, 0]
        low, high = np.nanquantile(values, [0.05, 0.95])
        for name, seen in zip(panel.slot_names, (panel.seen & ~np.isnan(variable.values)).T, strict=True):
            if high > low and 1 < seen.sum() < len(seen):
                own = np.quantile(values[seen], [0.05, 0.95])
                coverage = max(min(values[seen].max(), high) - max(values[seen].min(), low), 0) / (high - low)
                shown = own if seen.sum() >= 2 * SMALLEST_CELL else (np.nan, np.nan)
                everyone = (low, high) if len(seen) >= 2 * SMALLEST_CELL else (np.nan, np.nan)
                found.append((variable.name, name, seen.sum(), *shown, *everyone, coverage))
    columns = ["predictor", "slot", "n", "low", "high", "overall_low", "overall_high", "coverage"]
    return pd.DataFrame(found, columns=columns).sort_values("coverage", kind="stable", ignore_index=True)


def range_notes(ranges: pd.DataFrame) -> Iterator[Note]:
    for predictor, rows in ranges[ranges["coverage"] < NARROW].groupby("predictor", sort=False):
        span = f"{'as little as ' * (rows['coverage'].nunique() > 1)}{rows['coverage'].min():.0%}"
        message = (
            f"Those with {listed(rows['slot'], joiner='or')} span a limited range of {predictor} ({span} of"
            " everyone's)."
        )
        yield warning("limited_range", f"{message} Beyond it, the fitted line is an extrapolation.")
