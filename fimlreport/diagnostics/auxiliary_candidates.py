"""The main table's other columns, ranked as auxiliaries: one helps if it predicts both a value and its absence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.binning import indicators
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.roles.censored import limit_columns
from fimlreport.data.roles.reader import VariableReader
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.errors import InputError

MOST_RANKED = 100  # that are looked at, as are the slots and participants below
MOST_SLOTS = 12
MOST_PARTICIPANTS = 5000
MOST_LEVELS = 10
FEWEST = 20
TWIN = 0.99  # the correlation from which a column is taken to restate an outcome
COLUMNS = ["column", "slot", "with_value", "with_absence", "recorded_when_missing", "score"]


def _unused_names(panel: Panel) -> list[str]:
    """List by name the main table's columns that have no role in the study."""
    dataset = panel.dataset
    spec = panel.spec
    taken = {spec.id, spec.sample, spec.time, spec.eligible_until, spec.related_by, *spec.subset, *limit_columns(spec)}
    taken |= {*panel.outcomes, *panel.predictors, *(each.column for each in panel.auxiliary.values())}
    for entries in spec.visit_columns.values():
        taken |= set(dataset.matching(entries, "visit_columns"))
    return sorted({name for name in dataset.tables[0].header if name in dataset.columns} - taken)


def unranked_columns(panel: Panel, ranked: pd.DataFrame) -> list[str]:
    """List the columns with no role that `candidates` has not ranked."""
    return sorted(set(_unused_names(panel)).difference(ranked["column"]))


def _unused(panel: Panel) -> Iterator[Variable]:
    """Yield the columns with no role that could be auxiliaries."""
    if panel.layout is None:
        return
    for name in _unused_names(panel)[:MOST_RANKED]:
        try:
            variable = VariableReader(panel.dataset, panel.layout).covariate(name, "auxiliary")
        except InputError:
            continue  # the study does not use this column, so its faults are no reason to refuse
        if variable.scope != "visit" and len(variable.levels or ()) <= MOST_LEVELS:
            yield variable


def _correlation(x: Array, columns: Array, target: Array) -> float:
    """Return the multiple correlation of `target` with `columns`, given x, less what chance alone would give."""
    rows = ~np.isnan(columns.sum(axis=1) + target)
    if rows.sum() < max(FEWEST, 2 * (x.shape[1] + columns.shape[1])):
        return np.nan
    whole = np.column_stack([x[rows], columns[rows], target[rows]])
    whole = whole @ standardiser(whole)
    without, given = (_residual_variance(whole[:, :size], whole[:, -1:]) for size in (x.shape[1], -1))
    if without <= 1e-10:
        return 0.0
    explained = round(1 - given / without, 12)  # rounding error must not break a tie between slots
    return float(np.sqrt(np.clip(explained, 0, 1)))


def _residual_variance(x: Array, y: Array) -> float:
    fit = LeastSquares(x)
    return float(((y - x @ fit.solve(y)) ** 2).sum() / (len(y) - fit.kept.sum()))


def _scores(variable: Variable, x: Array, values: Array, y: Array, absent: Array) -> tuple[float, float, float] | None:
    """Return the correlations with one slot's values y (n,) and with their absence, and the share then on record.

    `values` (n, visits) end at the slot's visit. Where the column goes missing with the slot, the visit before stands
    in for everyone: were it to stand in for the absent alone, its age would pass for a sign of absence. The result is
    None if the column only restates the outcome.
    """

    def correlation(own: Array, target: Array) -> float:
        return _correlation(x, np.column_stack([0 * own, *indicators(variable, own, False).values()]), target)

    def recorded(own: Array) -> float:
        return float((~np.isnan(own[absent == 1])).sum() / max((absent == 1).sum(), 1))

    own = values[:, -1]
    if recorded(own) < 0.5:
        if correlation(own, y) > TWIN:
            return None
        own = values[:, -2:][:, 0]
    return correlation(own, y), correlation(own, absent), recorded(own)


def candidates(design: Design) -> pd.DataFrame:
    """Rank the columns, each at the slot where it scores best: the geometric mean of its two correlations."""
    panel = design.panel
    found = []
    lacking = panel.unmeasured
    chosen = slice(None, None, -(-len(panel.y) // MOST_PARTICIPANTS))
    slots = [
        slot for slot in np.lexsort([panel.slot_names, -lacking.sum(axis=0)])[:MOST_SLOTS] if lacking[:, slot].any()
    ]
    x = design.x[chosen]
    skipped = len(panel.layout.visits) - len(panel.visits) if panel.layout else 0
    for variable in _unused(panel) if slots else ():
        values = variable.values[panel.origin][chosen]
        rows = []
        for slot in slots:
            absent = np.where(panel.due[chosen, slot], lacking[chosen, slot], np.nan)
            so_far = values[:, : skipped + slot % len(panel.times) + 1]
            if (scores := _scores(variable, x, so_far, panel.y[chosen, slot], absent)) is None:
                break
            rows.append((variable.name, panel.slot_names[slot], *scores, np.sqrt(scores[0] * scores[1])))
        else:
            found += rows
    table = pd.DataFrame(found, columns=COLUMNS).dropna()
    ranked = table.sort_values(["score", "with_value"], ascending=False, kind="stable")
    return ranked.drop_duplicates("column", ignore_index=True)
