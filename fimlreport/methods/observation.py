"""What goes with being missing: rates by group, standardised differences, odds ratios and Little's test."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fimlreport.data.binning import SMALLEST_CELL, as_groups, indicators
from fimlreport.data.panel import Panel
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.covariance import unstructured
from fimlreport.engine.gaussian.solution import fit
from fimlreport.engine.regression.logistic import logistic
from fimlreport.notes import Note, info, listed
from fimlreport.results.diagnostics import Associations, LittleTest
from fimlreport.results.estimates import interval

MOST_LEVELS = 30  # a column with more is not broken down
SLOPE_PRECISION = 1 / 2.5**2  # of the weak prior that keeps an odds ratio finite under separation
ODDS_COLUMNS = ["odds_ratio", "ci_low", "ci_high", "p_value"]


def associations(panel: Panel) -> Associations:
    model = _observation_model(panel)
    return Associations(
        _by_group(panel), _differences(panel), model, little_test(panel), tuple(_suggestions(panel, model))
    )


def explanatory(panel: Panel) -> list[Variable]:
    """List the predictors and `explain_by` columns that tell participants apart."""
    variables = (panel.variables[name] for name in dict.fromkeys((*panel.predictors, *panel.spec.explain_by)))
    return [
        variable for variable in variables if variable.scope != "visit" and len(variable.levels or ()) <= MOST_LEVELS
    ]


def carried_forward(values: Array) -> Array:
    """Fill each gap of `values` (n, visits) with the last value before it."""
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(values.shape[1])), axis=1)
    return np.take_along_axis(values, latest, axis=1)


def _by_group(panel: Panel) -> pd.DataFrame:
    """Tabulate the share missing by level. At a missed visit, a column that changes counts as last recorded."""
    shape = (len(panel.y), len(panel.outcomes), -1)
    across = 1 if panel.visits else 2  # there is a column for each visit, or else for each outcome
    names = panel.visits or panel.outcomes
    due = panel.due.reshape(shape).sum(axis=across)
    lacking = panel.unmeasured.reshape(shape).sum(axis=across)
    found = []
    for variable in explanatory(panel):
        groups, levels = as_groups(variable)
        groups = np.nan_to_num(carried_forward(groups), nan=len(levels))
        for place, level in enumerate((*levels, "(not recorded)")):
            if (inside := groups == place).any():
                possible = (due * inside).sum(axis=0)
                lost = (lacking * inside).sum(axis=0)
                shares = lost / np.where(possible > 0, possible, np.nan)
                found.append(
                    [variable.name, level, inside.any(axis=1).sum(), lost.sum() / max(possible.sum(), 1), *shares]
                )
    return pd.DataFrame(found, columns=["column", "level", "participants", "share_missing", *names])


def _differences(panel: Panel) -> pd.DataFrame:
    """Compare each column's mean among incomplete and complete participants, in pooled standard deviations."""
    columns: dict[str, Array] = {}
    for variable in explanatory(panel):
        columns |= indicators(variable, variable.values[:, 0], with_reference=True)
    columns |= dict(zip(panel.slot_names, panel.y.T, strict=True))
    found = []
    for name, values in columns.items():
        whole, partial = (values[side & ~np.isnan(values)] for side in (panel.complete, ~panel.complete))
        if min(len(whole), len(partial)) >= SMALLEST_CELL and (pooled := whole.var(ddof=1) + partial.var(ddof=1)):
            found.append([name, whole.mean(), partial.mean(), (partial.mean() - whole.mean()) / np.sqrt(pooled / 2)])
    return pd.DataFrame(found, columns=["variable", "complete", "incomplete", "standardised_difference"])


def odds_ratios(x: Array, event: Array, confidence: float, first: int = 1) -> Array:
    """Fit a logistic regression with a weak prior, and return ODDS_COLUMNS for each column from `first` on."""
    fitted = logistic(x, event, SLOPE_PRECISION)
    slopes = fitted.coefficients[first:]
    errors = np.sqrt(diagonal(fitted.covariance)[first:])
    low, high, p_value = interval(slopes, errors, np.full(len(slopes), np.inf), confidence)
    return np.column_stack([np.exp(slopes), np.exp(low), np.exp(high), p_value])


def _observation_model(panel: Panel) -> pd.DataFrame:
    """Regress being incomplete on the columns and outcomes that nearly everyone has. Numbers count in SDs."""
    candidates = [
        *explanatory(panel),
        *(Variable(name, panel.y[:, [slot]]) for slot, name in enumerate(panel.slot_names)),
    ]
    labels = []
    columns = [np.ones(len(panel.y))]
    events = int(min(panel.complete.sum(), (~panel.complete).sum()))
    for variable in candidates:
        for term, values in indicators(variable, variable.values[:, 0], with_reference=False).items():
            known = ~np.isnan(values)
            enough = known.all() if variable.name in panel.slot_names else known.mean() > 0.9
            if enough and (spread := values[known].std()) and len(columns) <= events / 3:
                columns.append(np.nan_to_num(values - values[known].mean()) / (1 if variable.levels else spread))
                labels.append((variable.name, term if variable.levels else f"{term} (per SD)"))
    table = pd.DataFrame(labels, columns=["column", "term"])
    ratios = None
    if labels:
        ratios = odds_ratios(np.column_stack(columns), (~panel.complete).astype(float), panel.spec.confidence)
    return table.join(pd.DataFrame(ratios, columns=ODDS_COLUMNS, dtype=float))


def _suggestions(panel: Panel, model: pd.DataFrame) -> Iterator[Note]:
    outside = model[~model["column"].isin([*panel.predictors, *panel.slot_names])]
    if len(telling := outside.loc[outside["p_value"] < 0.05 / max(len(outside), 1), "column"].unique()):
        advice = "If it also goes with the outcomes, the model should hold it."
        yield info(
            "predicts_missingness",
            f"Being incomplete goes with {listed(telling)}, which the model leaves out. {advice}",
        )


def little_test(panel: Panel) -> LittleTest | None:
    """Test that the outcomes' means are the same in every pattern (Little 1988). Return None if there is no test."""
    slots = len(panel.slots)
    if panel.complete[panel.analysed].all() or panel.analysed.sum() <= slots or panel.eligible is not None:
        return None
    solution = fit(panel.y[None], np.ones((1, len(panel.y), 1)), unstructured(slots), reml=False)
    data = solution.problem.data
    present = data.counts > 0
    df = int((~data.missing[present]).sum() - (solution.unusable == 0).sum())
    if not solution.converged[0] or df < 1:
        return None
    totals = np.zeros(data.missing.shape)  # n W (the pattern's mean residual)
    np.add.at(totals, data.owner[0], data.x[0] * solution.point.scores[0])
    statistic = float((((totals @ solution.point.sigma[0]) * totals).sum(axis=1)[present] / data.counts[present]).sum())
    return LittleTest(statistic, df, float(chdtrc(df, statistic)))
