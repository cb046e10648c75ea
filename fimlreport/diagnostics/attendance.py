"""Gaps and dropout across ordered visits."""

import numpy as np
import pandas as pd

from fimlreport.data.binning import SMALLEST_CELL, as_groups, bin_means, group_means, indicators, quantile_bins
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Index, Mask
from fimlreport.methods.observation import ODDS_COLUMNS, carried_forward, explanatory, odds_ratios
from fimlreport.results.diagnostics import Attendance

CLASSES = ("complete", "gap", "dropout", "gap_and_dropout", "none_observed")
MOST_GROUPS = 8


def expected(panel: Panel) -> Mask:
    """Return a mask (n, visits) of where the participant was eligible, and the visit took place for someone."""
    return np.asarray(panel.due[:, : len(panel.visits)] & panel.attended.any(axis=0))


def classify(panel: Panel) -> Index:
    """Return each participant's place in `CLASSES`."""
    missed = expected(panel) & ~panel.attended
    gap = (missed & panel.still_in).any(axis=1)
    dropout = (missed & ~panel.still_in).any(axis=1)
    cases = {
        "none_observed": ~panel.attended.any(axis=1),
        "gap_and_dropout": gap & dropout,
        "dropout": dropout,
        "gap": gap,
    }
    return np.select(list(cases.values()), [CLASSES.index(name) for name in cases], CLASSES.index("complete"))


def groups_of(panel: Panel) -> dict[str, Mask]:
    """Return the participants at each level of `focus` if it is theirs and has few, or else everyone as one group."""
    if panel.focus is not None and panel.focus.scope == "participant":
        groups, names = as_groups(panel.focus)
        if 1 < len(names) <= MOST_GROUPS:
            return {name: groups[:, 0] == place for place, name in enumerate(names)}
    return {"all": np.ones(len(panel.y), bool)}


def attendance(panel: Panel) -> Attendance | None:
    """Summarise gaps and dropout, or return None if the study has no visits in a known order."""
    if not (panel.visits and panel.ordered):
        return None
    classes = classify(panel)
    groups = groups_of(panel)
    due = expected(panel)
    later = panel.still_in
    counts = {name: np.bincount(classes[inside], minlength=len(CLASSES)) for name, inside in groups.items()}
    retention = [
        (name, time, due[inside, v].sum(), panel.attended[inside, v].sum(), later[inside, v].sum())
        for name, inside in groups.items()
        for v, time in enumerate(panel.visits)
        if due[inside, v].any()
    ]
    return Attendance(
        pd.DataFrame(
            {"all": np.bincount(classes, minlength=len(CLASSES))} | counts, index=pd.Index(CLASSES, name="pattern")
        ),
        pd.DataFrame(retention, columns=["group", "time", "eligible", "attended", "still_in"]),
        _by_class(panel, classes),
        _baseline(panel, classes),
        *_by_last_value(panel),
    )


def _by_class(panel: Panel, classes: Index) -> pd.DataFrame:
    found = []
    means = np.column_stack([group_means(values, classes, len(CLASSES)) for values in panel.y.T])
    for place, pattern in enumerate(CLASSES):
        for (outcome, time), column, mean in zip(panel.slots, panel.y[classes == place].T, means[place], strict=True):
            if len(values := column[~np.isnan(column)]) >= SMALLEST_CELL:
                found.append((outcome, pattern, time, len(values), mean, values.std(ddof=1) / np.sqrt(len(values))))
    return pd.DataFrame(found, columns=["outcome", "pattern", "time", "n", "mean", "se"])


def _baseline(panel: Panel, classes: Index) -> pd.DataFrame:
    columns = {panel.slot_names[slot]: panel.y[:, slot] for slot in range(0, len(panel.slots), len(panel.visits))}
    for variable in explanatory(panel):
        columns |= indicators(variable, variable.values[:, 0], with_reference=True)
    means = {name: group_means(values, classes, len(CLASSES)) for name, values in columns.items()}
    return pd.DataFrame(means, CLASSES).dropna(how="all").T.rename_axis("variable")


def _by_last_value(panel: Panel) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Relate the chance of missing the next visit to the last value seen, in bins and as an odds ratio."""
    at_risk = panel.attended[:, :-1] & expected(panel)[:, 1:]
    missed = ~panel.attended[:, 1:]
    binned = []
    odds = []
    for outcome, values in zip(panel.outcomes, np.split(panel.y, len(panel.outcomes), axis=1), strict=True):
        last = carried_forward(values)[:, :-1]
        cells = at_risk & ~np.isnan(last)
        before = last[cells]
        event = missed[cells].astype(float)
        visit = np.nonzero(cells)[1]
        if min(event.sum(), (1 - event).sum()) < SMALLEST_CELL or not before.std():
            continue
        bins = quantile_bins(before, 5)
        for centre, count, share in zip(
            bin_means(bins, before), np.bincount(bins), bin_means(bins, event), strict=True
        ):
            if count >= SMALLEST_CELL:
                binned.append((outcome, centre, count, share, np.sqrt(share * (1 - share) / count)))
        x = np.column_stack(
            [np.ones(len(event)), visit[:, None] == np.unique(visit)[1:], (before - before.mean()) / before.std()]
        )
        odds.append((outcome, *odds_ratios(x, event, panel.spec.confidence, first=-1)[0]))
    return (
        pd.DataFrame(binned, columns=["outcome", "last_value", "visits", "share_missed", "se"]),
        pd.DataFrame(odds, columns=["outcome", *ODDS_COLUMNS]),
    )
