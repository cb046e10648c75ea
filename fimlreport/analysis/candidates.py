"""The main table's other columns, ranked as auxiliaries: one helps if it predicts both a value and its absence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.analysis.binning import indicators
from fimlreport.analysis.observation import carried_forward
from fimlreport.data.censored import limit_columns
from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.data.variables import Interpreter, Variable
from fimlreport.engine.arrays import Array
from fimlreport.engine.linalg import generalised_inverse
from fimlreport.engine.posterior import standardiser
from fimlreport.errors import InputError

MOST_COLUMNS, MOST_SLOTS, MOST_PARTICIPANTS = 100, 12, 5000  # that are looked at
MOST_LEVELS, FEWEST = 10, 20
COLUMNS = ["column", "slot", "with_value", "with_absence", "recorded_when_missing", "score"]


def _unused(panel: Panel) -> Iterator[Variable]:
    dataset, spec = panel.dataset, panel.spec
    taken = {spec.id, spec.sample, spec.time, spec.eligible_until, spec.cluster, *spec.subset, *limit_columns(spec)}
    taken |= {
        *panel.outcomes,
        *panel.predictors,
        *(name.rsplit("@", 1)[0] for name in panel.auxiliary),
        *panel.auxiliary,
    }
    for entries in spec.visit_columns.values():
        taken |= set(dataset.matching(entries, "visit_columns"))
    names = [name for name in dict.fromkeys(dataset.tables[0].header) if name in dataset.columns and name not in taken]
    for name in names[:MOST_COLUMNS] if panel.layout else ():
        assert panel.layout is not None
        try:
            variable = Interpreter(dataset, panel.layout).covariate(name, "auxiliary")
        except InputError:
            continue  # the study does not use this column, so its faults are no reason to refuse
        if variable.scope != "visit" and len(variable.levels or ()) <= MOST_LEVELS:
            yield variable


def _correlation(x: Array, columns: Array, target: Array) -> float:
    """The multiple correlation of `target` with `columns`, given x, less what chance alone would give."""
    rows = ~np.isnan(columns.sum(axis=1) + target)
    if rows.sum() < max(FEWEST, 2 * (x.shape[1] + columns.shape[1])):
        return np.nan
    whole = np.column_stack([x[rows], columns[rows], target[rows]])
    whole = whole @ standardiser(whole)
    gram, left = whole.T @ whole, []
    for size in (x.shape[1], len(gram) - 1):
        inverse, kept = generalised_inverse(gram[:size, :size], np.array(1e-10 * len(whole)))
        left.append((gram[-1, -1] - gram[-1, :size] @ inverse @ gram[-1, :size]) / (len(whole) - kept.sum()))
    return float(np.sqrt(np.clip(1 - left[1] / left[0], 0, 1))) if left[0] > 1e-10 else 0.0


def candidates(design: Design) -> pd.DataFrame:
    """Each column at the slot where it scores best. The score is the geometric mean of its two correlations.

    A column that changes between visits counts as it was last recorded.
    """
    panel, found = design.panel, []
    lacking, chosen = panel.due & ~panel.seen, slice(None, None, -(-len(panel.y) // MOST_PARTICIPANTS))
    slots = [slot for slot in np.argsort(-lacking.sum(axis=0), kind="stable")[:MOST_SLOTS] if lacking[:, slot].any()]
    x, skipped = design.x[chosen], len(panel.layout.visits) - len(panel.visits) if panel.layout else 0
    for variable in _unused(panel) if slots else ():
        values = carried_forward(variable.values[panel.origin])[chosen]
        for slot in slots:
            own = values[:, min(skipped + slot % len(panel.times), values.shape[1] - 1)]
            columns = np.column_stack([0 * own, *indicators(variable, own, with_reference=False).values()])
            absent = np.where(panel.due[chosen, slot], lacking[chosen, slot], np.nan)
            value, absence = (_correlation(x, columns, target) for target in (panel.y[chosen, slot], absent))
            recorded = (~np.isnan(own[absent == 1])).sum() / max((absent == 1).sum(), 1)
            found.append((variable.name, panel.slot_names[slot], value, absence, recorded, np.sqrt(value * absence)))
    table = pd.DataFrame(found, columns=COLUMNS).dropna()
    ranked = table.sort_values(["score", "with_value"], ascending=False, kind="stable")
    return ranked.drop_duplicates("column", ignore_index=True)
