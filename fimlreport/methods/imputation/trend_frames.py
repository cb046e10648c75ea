"""A trend's completed data sets as DataFrames, for users' own analyses."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from fimlreport.engine.arrays import Array
from fimlreport.methods.imputation.frames import cells_of
from fimlreport.methods.imputation.trend import TrendImputation


def frame_of(mi: TrendImputation, y: Array) -> pd.DataFrame:
    """Return the values (K, rows) in long form, with a row for each visit that was made or missed."""
    panel = mi.model.panel
    series = mi.design.series
    who = series.participant
    source = np.searchsorted(mi.own_rows, np.arange(len(who)), side="right") - 1
    columns = {panel.spec.id or "id": np.array(panel.participant_ids(), object)[who], panel.spec.time: series.time}
    for name in dict.fromkeys(filter(None, (*panel.predictors, panel.spec.block, panel.spec.covariance_by))):
        columns[name] = cells_of(panel.variables[name], panel.variables[name].values[who, 0])
    columns |= {name: cells_of(each, each.values[source, 0]) for name, each in mi.model.series.changing.items()}
    return pd.DataFrame(columns | dict(zip(panel.outcomes, y, strict=True)))


def completed_frames(mi: TrendImputation) -> Iterator[pd.DataFrame]:
    return (frame_of(mi, y) for y in islice(chain.from_iterable(mi.batches()), mi.m))


def observed_frame(mi: TrendImputation) -> pd.DataFrame:
    """Return the same rows before imputation. A value beyond a limit is missing there."""
    y = np.full(mi.design.series.y.shape, np.nan)
    y[:, mi.own_rows] = mi.model.series.measured
    return frame_of(mi, y)
