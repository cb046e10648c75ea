"""Which losses the selection model acts on, and whether a study can run it and afford to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fimlreport.data.delta_adjustment import Shift, options_of, planned_shifts, shifted_outcomes
from fimlreport.data.design import model_design
from fimlreport.data.panel import Panel
from fimlreport.methods.history import History, LossPoint
from fimlreport.models.costs import BUDGET, OVERHEAD, FitSize
from fimlreport.models.registry import unsupported
from fimlreport.notes import Note, info

SHARE = 1 / 4  # of the budget, up to which the method runs unasked. It is small, since even `fit` waits for it.
FITS = 5  # for each curve: four on the grid, and about one to find a tipping point
MOST_WORK = 5e11  # of `work`, up to which it runs at all


def losses(panel: Panel, outcome: str) -> list[LossPoint]:
    """List the occasions on which losing the outcome may depend on its value."""
    found = History(panel, ()).occasions(outcome, np.ones(len(panel.y), bool))
    seen = panel.seen
    first = panel.outcomes.index(outcome) * len(panel.times)
    return [
        replace(each, at_risk=each.at_risk & (each.lost | seen[:, first + each.visit]))
        for each in found
        if each.dropout or not panel.visits
    ]


def work(panel: Panel) -> float:
    """Estimate the arithmetic of one step of one fit to each incomplete outcome."""
    incomplete = panel.unmeasured.any(axis=0).reshape(len(panel.outcomes), -1).any(axis=1).sum()
    slots = len(panel.slots)
    return float(incomplete * (len(panel.y) + 4000) * ((slots * (slots + 1) / 2) ** 2 + 2000))


def seconds(panel: Panel) -> float:
    """Estimate the time of all the curves. It is zero if no outcome has a loss to act on."""
    outcomes = zip(panel.outcomes, shifted_outcomes(panel), strict=True)
    lost = [sum(int(each.lost.sum()) for each in losses(panel, name)) for name, chosen in outcomes if chosen]
    if not any(lost):
        return 0
    size = FitSize.foreseen(model_design(panel))
    hazards = 1.5e-7 * size.participants * (size.slots + size.features)
    # A participant who lost the value keeps a row of their own.
    sizes = (replace(size, rows=min(size.rows + count, size.participants)) for count in lost if count)
    return FITS * len(shifts_of(panel)) * sum(2 * OVERHEAD + hazards + 2 * each.seconds for each in sizes)


def obstacle(panel: Panel) -> str:
    """Say what the study lacks for a selection model, if anything."""
    if reason := unsupported(panel, "selection"):
        return reason
    if panel.visits and not panel.ordered:
        return "the visits' order: list them as 'visits'"
    if work(panel) > MOST_WORK:
        return "a smaller study: choose fewer outcomes"
    options = options_of(panel)
    if options.kind == "gap":
        return "dropout to act on, and 'sensitivity: kind' is gap"
    if any(variable.scope != "participant" for shift in shifts_of(panel) for variable in shift.variables):
        return "'sensitivity: where' and 'by' to stay the same across a participant's visits"
    return ""


def unasked(panel: Panel) -> bool:
    """Say whether the method runs under default `methods`."""
    if options_of(panel).log_odds:
        return True
    if "binary" in panel.scales:  # the model tilts a normal distribution, which a binary value is far from
        return False
    return not obstacle(panel) and 0 < seconds(panel) <= SHARE * BUDGET


def size_notes(panel: Panel) -> Iterator[Note]:
    """Say so if the study's size is a reason that default `methods` leave the model out."""
    if "binary" in panel.scales or panel.many_outcomes:
        return
    if work(panel) > MOST_WORK and panel.unmeasured.any():
        yield info("no_selection", "The selection model is left out: the study is too large. Choose fewer outcomes.")
    elif not obstacle(panel) and seconds(panel) > SHARE * BUDGET:
        advice = "'sensitivity: {log_odds: [-1, 0, 1]}' runs it."
        yield info("no_selection", f"The selection model is left out to save time in a study this large. {advice}")


def shifts_of(panel: Panel) -> list[Shift]:
    """Say whose log odds depend on the value: everyone's, unless the study gives `where` or `by`."""
    return planned_shifts(panel) if options_of(panel).columns else [Shift()]
