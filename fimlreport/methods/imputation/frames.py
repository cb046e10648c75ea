"""Completed data sets as DataFrames, for users' own analyses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.data.schedule import baseline_names
from fimlreport.data.variables import Variable, at_visit
from fimlreport.engine.arrays import Array
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.imputation.model import slot_keys


def as_observed(panel: Panel) -> Batch:
    """Return the data before imputation. With no baseline there is no change from it."""
    recorded = panel.as_recorded
    y = np.where(recorded.under != 0, np.nan, recorded.y).reshape(len(panel.y), len(panel.outcomes), -1)
    if panel.spec.baseline:
        baselines = np.stack([panel.variables[name].values for name in baseline_names(panel.outcomes)], axis=1)
        y = np.where(np.isnan(baselines), np.nan, y)
    return Batch(panel, y.reshape(1, len(y), -1), {})


def cells_of(variable: Variable, values: Array) -> Any:
    if variable.levels is None:
        return values
    return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), pd.Index(variable.levels))


def frames(batch: Batch, wide: bool) -> Iterator[pd.DataFrame]:
    """Yield each data set, with a row for each visit that was possible or, if `wide`, columns such as `protein@2`.

    They hold the imputation model's columns alone, since an analysis of any other would be biased toward zero.
    """
    panel = batch.panel
    spec = panel.spec
    n = len(panel.y)
    variables = {name: panel.variables[name] for name in panel.predictors}
    variables |= {name: each for name, each in panel.auxiliary.items() if not each.is_derived}
    clinical = panel.clinical.variables.values() if panel.clinical else ()
    variables |= {each.name: each for each in clinical if each.name not in slot_keys(panel)}
    drawn = {name: grids for name, grids in batch.study_predictors.items() if name in panel.by_visit}
    split = {at_visit(name, visit) for name in panel.by_visit for visit in panel.visits}
    variables = {name: each for name, each in variables.items() if name not in split}
    variables |= {name: panel.variables[name] for name in panel.by_visit}
    own = {name: batch.values(each) for name, each in variables.items() if each.scope == "participant"}
    ids = {spec.id: panel.participant_ids()} if spec.id else {}
    shape = (n, len(panel.times))
    by_visit = {name: np.broadcast_to(each.values, shape) for name, each in variables.items() if name not in own}
    for place, y in enumerate(batch.y):
        by_visit |= {name: grids[place] for name, grids in drawn.items()}
        columns = ids | {name: cells_of(variables[name], values[place % len(values)]) for name, values in own.items()}
        if wide or not spec.time:
            for name, grid in by_visit.items():
                columns |= {
                    at_visit(name, v): cells_of(variables[name], at) for v, at in zip(panel.visits, grid.T, strict=True)
                }
            yield pd.DataFrame(columns | dict(zip(slot_keys(panel), y.T, strict=True)))
            continue
        who, when = np.nonzero(np.ones(shape, bool) if panel.eligible is None else panel.eligible)
        varying = {spec.time: pd.Categorical.from_codes(when, pd.Index(panel.visits))}
        varying |= {name: cells_of(variables[name], grid[who, when]) for name, grid in by_visit.items()}
        varying |= dict(zip(panel.outcomes, y.reshape(n, -1, shape[1])[who, :, when].T, strict=True))
        yield pd.DataFrame(columns, range(n)).iloc[who].reset_index(drop=True).join(pd.DataFrame(varying))
