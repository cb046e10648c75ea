"""What became of each group's participants."""

import numpy as np
import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.disclosure.baseline import focus_groups
from fimlreport.disclosure.boundary import StudyOrScreen
from fimlreport.record.study import record_of

MOST_GROUPS = 4


def association_counts(analysis: StudyOrScreen) -> tuple[int, int] | None:
    """Return the numbers who are analysed and complete in the association, if the study is about that."""
    if isinstance(analysis, Analysis) and (record := record_of(analysis)).is_about_association:
        return record.behind_headline
    return None


def flow_of(analysis: StudyOrScreen) -> pd.DataFrame:
    """Count those who were not set aside, in each group of `focus` if the groups are few."""
    panel = analysis.panel
    if own := association_counts(analysis):
        analysed, complete = own
        totals = {"included": len(panel.y), "without_outcome": 0, "left_out": len(panel.y) - analysed}
        return pd.DataFrame([{"group": "All", **totals, "analysed": analysed, "complete": complete}])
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
