"""A simulated study as a table, with the keys that describe it."""

from typing import Any

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array

KEPT = (
    *("focus", "contrasts", "covariance", "factors", "covariance_by", "likelihood", "standard_errors"),
    *("degrees_of_freedom", "confidence", "imputation", "seed"),
)


def as_table(panel: Panel, y: Array) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return a table of the panel's predictors and the values y (n, q), on the analysed scale, and its keys."""
    spec = panel.spec
    n = len(y)
    visits = len(panel.times)
    keys = {key: value for key, value in spec.keys().items() if key in KEPT}
    columns: dict[str, Any] = {spec.id or "id": np.repeat([f"SIM{number:03}" for number in range(1, n + 1)], visits)}
    keys |= {"id": spec.id or "id", "outcomes": list(panel.outcomes), "categorical": {}}
    if spec.time:
        columns[spec.time] = np.tile(panel.visits, n)
        keys["time"] = spec.time
        if spec.windows:
            columns[spec.time] = np.tile(panel.visit_times or (), n)
            keys["windows"] = {visit: list(spec.windows[visit]) for visit in panel.visits}
        elif panel.ordered:
            keys["visits"] = list(panel.visits)
    for name in dict.fromkeys([*panel.predictors, *filter(None, [spec.covariance_by])]):
        variable = panel.variables[name]
        values = columns[name] = np.broadcast_to(variable.values, (n, visits)).ravel()
        if variable.levels:
            columns[name] = np.array([*variable.levels, None])[np.nan_to_num(values, nan=-1).astype(int)]
            keys["categorical"][name] = list(variable.levels)
    if panel.formula:
        keys["formula"] = (
            " + ".join(":".join(_in_formula(panel.variables_with_time[name]) for name in term) for term in panel.terms)
            or "1"
        )
    else:
        keys["predictors"] = list(panel.predictors)
    return pd.DataFrame(columns | dict(zip(panel.outcomes, _by_visit(y, visits).T, strict=True))), keys


def as_screen_table(panel: Panel, y: Array) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return a table of features y (features, n, q), in columns such as `outcome.F1`, and its keys."""
    table, keys = as_table(panel, y[0])
    names = [f"{outcome}.F{number}" for outcome in panel.outcomes for number in range(1, len(y) + 1)]
    values = _by_visit(y, len(panel.times)).transpose(1, 2, 0).reshape(len(table), -1)
    table = pd.concat([table.drop(columns=list(panel.outcomes)), pd.DataFrame(values, columns=names)], axis=1)
    return table, keys | {"outcomes": [f"{outcome}.*" for outcome in panel.outcomes]}


def _by_visit(y: Array, visits: int) -> Array:
    """Reshape (..., n, outcomes x visits) to (..., n x visits, outcomes)."""
    return y.reshape(*y.shape[:-1], -1, visits).swapaxes(-1, -2).reshape(*y.shape[:-2], y.shape[-2] * visits, -1)


def _in_formula(variable: Variable) -> str:
    name = f"`{variable.name}`"
    return variable.curve.call.text(name) if variable.curve else name
