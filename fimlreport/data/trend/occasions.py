"""A screen with `trend` keeps its samples as each participant's first, second and so on, in place of visits.

Normalising and the checks of samples then work as they do at planned visits. No model uses these numbers.
"""

from dataclasses import replace

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.data.visits.layout import MAX_VISITS
from fimlreport.errors import InputError


def by_occasion(panel: Panel) -> Panel:
    """Give a panel with `trend` a slot for each outcome and occasion. Return any other as it is."""
    if (series := panel.series) is None:
        return panel
    if (count := int(series.visits.max())) > MAX_VISITS:
        raise InputError(f"A participant has {count:,} rows, and in a screen the limit is {MAX_VISITS}.")
    y = np.full((len(panel.y), len(series.y), count), np.nan)
    y[series.participant, :, series.occasion] = series.y.T
    return replace(panel, y=y.reshape(len(y), -1), visits=tuple(f"sample {place + 1}" for place in range(count)))


def by_participant(panel: Panel) -> Panel:
    """Undo `by_occasion`."""
    if panel.series is None:
        return panel
    return replace(panel, y=np.fmax.reduce(panel.y.reshape(len(panel.y), len(panel.outcomes), -1), axis=2), visits=())
