"""What goes with being missing: rates by group, standardised differences, odds ratios and Little's test."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fimlreport.data.binning import SMALLEST_CELL, as_groups, indicators
from fimlreport.data.panel import Panel
from fimlreport.data.terms import factors_of
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Mask, diagonal
from fimlreport.engine.covariance import unstructured
from fimlreport.engine.gaussian.solution import fit
from fimlreport.engine.inference.independence import difference_in_means, difference_in_shares
from fimlreport.engine.regression.logistic import logistic
from fimlreport.notes import Note, info, listed
from fimlreport.results.diagnostics import Associations, LittleTest
from fimlreport.results.estimates import interval
from fimlreport.results.thresholds import bonferroni, standing_out

MOST_LEVELS = 30  # a column with more is not broken down
MOST_TESTED_LEVELS = 200
FEWEST_ON_A_SIDE = 3  # complete and incomplete participants, for a test
FEW_COMPLETE = 0.1  # of the participants, under which many outcomes need another comparison
SLOPE_PRECISION = 1 / 2.5**2  # of the weak prior that keeps an odds ratio finite under separation
ODDS_COLUMNS = ["odds_ratio", "ci_low", "ci_high", "p_value"]
MODEL_COLUMNS = ["column", "term", "odds_ratio", "ci_low", "ci_high"]


def associations(panel: Panel) -> Associations:
    """Compare the incomplete participants with the complete ones, or those who lack the most values with the rest."""
    most = _lacking_most(panel)
    incomplete = most if most.any() else ~panel.complete
    tests, model = _observation_model(panel, incomplete)
    differences = _differences(panel, incomplete)
    found = Associations(
        _by_group(panel.as_recorded), differences, tests, model, little_test(panel), (), int(most.sum())
    )
    return replace(found, notes=tuple(_suggestions(panel, found)))


def _lacking_most(panel: Panel) -> Mask:
    """Mark the half or so (n,) who lack the largest share, if many outcomes leave hardly anyone complete."""
    n = len(panel.y)
    if not panel.many_outcomes or panel.complete.sum() >= max(FEW_COMPLETE * n, FEWEST_ON_A_SIDE):
        return np.zeros(n, bool)
    shares = (panel.due & ~panel.within_limits).sum(axis=1) / np.maximum(panel.due.sum(axis=1), 1)
    cuts, counts = np.unique(shares, return_counts=True)
    return np.asarray(shares > cuts[np.abs(counts.cumsum() - n / 2).argmin()])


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


def _differences(panel: Panel, incomplete: Mask) -> pd.DataFrame:
    """Compare each column's mean among incomplete and complete participants, in pooled standard deviations."""
    columns: dict[str, Array] = {}
    for variable in explanatory(panel):
        columns |= indicators(variable, variable.values[:, 0], with_reference=True)
    columns |= dict(zip(panel.slot_names, panel.y.T, strict=True))
    found = []
    for name, values in columns.items():
        whole, partial = (values[side & ~np.isnan(values)] for side in (~incomplete, incomplete))
        if 0 < np.count_nonzero(~incomplete & ~panel.complete & ~np.isnan(values)) < SMALLEST_CELL:
            continue  # less the complete cases' mean, it would describe those few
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


def _compared_columns(panel: Panel) -> list[Variable]:
    """List the predictors, the `explain_by` columns and the outcomes, each with one value for each participant.

    With ordered visits, an outcome counts at its first and at any that everyone has. The model of attendance has the
    others.
    """
    named = (panel.variables[name] for name in dict.fromkeys((*panel.predictors, *panel.spec.explain_by)))
    columns = [replace(each, values=np.broadcast_to(each.values[:, :1], (len(panel.y), 1))) for each in named]
    taken = set()
    for slot in np.flatnonzero(panel.seen.any(axis=0)):
        outcome = panel.slots[slot][0]
        if not (panel.ordered and outcome in taken) or panel.seen[:, slot].all():
            columns.append(Variable(panel.slot_names[slot], panel.y[:, [slot]]))
        taken.add(outcome)
    return columns


def _observation_model(panel: Panel, is_incomplete: Mask) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Relate being incomplete to each column on its own, among those who have it. Return the tests and odds ratios.

    One model of all columns could not hold them all in a small study, and its tests fail where one level has all of
    the loss. Both tables begin with the clearest column, so the order in which the study names them has no say.
    """
    tests = []
    ratios = {}
    for variable in _compared_columns(panel):
        known = ~np.isnan(variable.values[:, 0])
        values = variable.values[known, 0]
        incomplete = is_incomplete[known]
        obstacle = _why_untestable(variable, values, incomplete)
        p_value = np.nan if obstacle else _p_value(variable, values, incomplete)
        tests.append((variable.name, len(values), p_value, obstacle))
        if not obstacle and len(variable.levels or ()) <= MOST_LEVELS:
            ratios[variable.name] = _odds_rows(variable, values, incomplete, panel.spec.confidence)
    table = pd.DataFrame(tests, columns=["column", "participants", "p_value", "untested_because"])
    table = table.sort_values(["p_value", "column"], ignore_index=True)
    rows = [row for name in table["column"] for row in ratios.get(name, ())]
    return table.assign(p_adjusted=bonferroni(table["p_value"])), pd.DataFrame(rows, columns=MODEL_COLUMNS)


def _why_untestable(variable: Variable, values: Array, incomplete: Mask) -> str:
    """Say what a column has that keeps its known `values` from being tested; nothing if they can be."""
    if incomplete.sum() < FEWEST_ON_A_SIDE:
        return "too few values among the incomplete participants"
    if (~incomplete).sum() < FEWEST_ON_A_SIDE:
        return "too few values among the complete cases"
    if not np.ptp(values):
        return "only one group to describe" if variable.levels else "the same value for everyone"
    if variable.levels and len(np.unique(values)) > min(MOST_TESTED_LEVELS, len(values) / 2):
        return "too many levels"
    return ""


def _p_value(variable: Variable, values: Array, incomplete: Mask) -> float:
    """Test one column. A number with few values may be a code, as of a batch, so it is also tested as a category."""
    distinct, groups = np.unique(values, return_inverse=True)
    if variable.levels or len(distinct) == 2:
        return difference_in_shares(groups, incomplete)
    trend = difference_in_means(values, incomplete)
    if len(distinct) > min(MOST_LEVELS, len(values) / SMALLEST_CELL):
        return trend
    return min(2 * trend, 2 * difference_in_shares(groups, incomplete), 1)


def _odds_rows(variable: Variable, values: Array, incomplete: Mask, confidence: float) -> list[tuple[object, ...]]:
    """Return rows of `MODEL_COLUMNS`: for one SD of a number, or for each level against the first that anyone has."""
    if variable.levels is None:
        columns = {f"{variable.name} (per SD)": (values - values.mean()) / values.std()}
    else:
        factors = factors_of(variable)
        columns = {factors[int(place)].label: (values == place).astype(float) for place in np.unique(values)[1:]}
    x = np.column_stack([np.ones(len(values)), *columns.values()])
    ratios = odds_ratios(x, incomplete.astype(float), confidence)
    return [(variable.name, term, *numbers[:3]) for term, numbers in zip(columns, ratios, strict=True)]


def _suggestions(panel: Panel, found: Associations) -> Iterator[Note]:
    held = {*panel.predictors, *panel.slot_names, *(each.column for each in panel.auxiliary.values())}
    if outside := sorted(set(standing_out(found.tests)["column"]) - held):
        advice = "If it also goes with the outcomes, the model should hold it."
        yield info(
            "predicts_missingness",
            f"{found.state.capitalize()} goes with {listed(outside)}, which the model leaves out. {advice}",
        )


def little_test(panel: Panel) -> LittleTest | None:
    """Test that the outcomes' means are the same in every pattern (Little 1988). Return None if there is no test."""
    slots = len(panel.slots)
    if panel.complete[panel.analysed].all() or panel.analysed.sum() <= slots or panel.eligible is not None:
        return None
    if panel.many_outcomes:  # the test needs the covariance of them all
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
