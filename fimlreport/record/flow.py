"""What became of each group's participants."""

import numpy as np
import pandas as pd

from fimlreport.disclosure.baseline import focus_groups
from fimlreport.disclosure.boundary import StudyOrScreen

MOST_GROUPS = 4


def flow_of(analysis: StudyOrScreen) -> pd.DataFrame:
    """Count those who were not set aside, in each group of `focus` if the groups are few. The counts are `Counts`'."""
    panel = analysis.panel
    groups, names = focus_groups(analysis.described, MOST_GROUPS)
    measured = panel.as_recorded.seen.any(axis=1)
    stages = {
        "included": np.ones(len(groups), bool),
        "without_outcome": ~measured,
        "left_out": measured & ~analysis.analysed,
        "analysed": analysis.analysed,
        "complete": panel.complete,
    }
    counts = {stage: np.bincount(groups[who], minlength=len(names)) for stage, who in stages.items()}
    return pd.DataFrame({"group": names} | counts)
