"""What is missing."""

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.engine.gaussian.patterns import group_rows
from fimlreport.results.diagnostics import Amounts

COMMONEST = 12


def amounts(panel: Panel) -> Amounts:
    """Count the missing values by slot, by participant and by pattern."""
    seen = panel.seen
    names = list(panel.slot_names)
    lacking = panel.unmeasured
    outcomes, times = zip(*panel.slots, strict=True)
    by_outcome = pd.DataFrame(
        {
            "outcome": outcomes,
            "time": times,
            "measured": seen.sum(axis=0),
            "not_measured": lacking.sum(axis=0),
            "share_missing": lacking.sum(axis=0) / np.maximum(panel.due.sum(axis=0), 1),
        }
    )
    counts, people = np.unique(lacking.sum(axis=1), return_counts=True)
    order, starts, sizes = group_rows(~seen[None])
    top = np.argsort(-sizes, kind="stable")[:COMMONEST]
    present = seen.astype(np.float32 if len(seen) < 2**24 else float)
    return Amounts(
        by_outcome,
        pd.DataFrame({"values_missing": counts, "participants": people}),
        pd.DataFrame(seen[order[starts[top]]], pd.Index(sizes[top], name="participants"), names),
        len(sizes),
        pd.DataFrame((present.T @ present).astype(int), names, names),
    )
