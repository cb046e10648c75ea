"""How the primary method's `focus` effects differ from those of complete and of available cases."""

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.models.rows import focus_terms
from fimlreport.results.estimates import KEYS


def focus_rows(panel: Panel, estimates: pd.DataFrame) -> pd.DataFrame:
    """Select the rows that the study is about: its `focus` terms at each outcome and visit."""
    return estimates[estimates["term"].isin(focus_terms(panel)) & estimates["time"].isin(panel.headline_times)]


def gains(panel: Panel, primary: pd.DataFrame, complete: pd.DataFrame, available: pd.DataFrame) -> pd.DataFrame:
    """Return the primary method's focus rows, with these further columns.

    complete_*, available_*: those methods' numbers.
    shift: the primary estimate less the complete-case one, in the complete-case standard errors.
    se_ratio, se_ratio_available: the primary standard error over theirs.
    participants_gained: how many more complete cases would give the primary's precision.
    """
    table = focus_rows(panel, primary)
    for name, other in (("complete", complete), ("available", available)):
        numbers = other.set_index(KEYS)[["estimate", "se", "ci_low", "ci_high", "p_value"]]
        table = table.join(numbers.add_prefix(f"{name}_"), on=KEYS)
    ratio = table["se"] / table["complete_se"]
    return table.assign(
        shift=(table["estimate"] - table["complete_estimate"]) / table["complete_se"],
        se_ratio=ratio,
        se_ratio_available=table["se"] / table["available_se"],
        participants_gained=np.count_nonzero(panel.complete) * (1 / ratio**2 - 1),
    ).reset_index(drop=True)
