"""Which losses the selection model acts on, and whether a study can run it and afford to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fimlreport.data.delta_adjustment import Shift, options_of, planned_shifts
from fimlreport.data.panel import Panel
from fimlreport.methods.history import History, Occasion
from fimlreport.models.registry import unsupported
from fimlreport.notes import Note, info

QUICK_WORK = 1e8  # of `work`, up to which the method runs unasked
MOST_WORK = 5e11  # and up to which it runs at all


def losses(panel: Panel, outcome: str) -> list[Occasion]:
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
    return work(panel) <= QUICK_WORK and any(losses(panel, outcome) for outcome in panel.outcomes)


def size_notes(panel: Panel) -> Iterator[Note]:
    """Say so if the study's size is a reason that default `methods` leave the model out."""
    if "binary" in panel.scales or panel.many_outcomes:
        return
    if work(panel) > MOST_WORK and panel.unmeasured.any():
        yield info("no_selection", "The selection model is left out: the study is too large. Choose fewer outcomes.")
    elif work(panel) > QUICK_WORK and not obstacle(panel) and any(losses(panel, name) for name in panel.outcomes):
        advice = "Give 'sensitivity: log_odds' to run it."
        yield info("no_selection", f"The selection model is left out to save time in a study this large. {advice}")


def shifts_of(panel: Panel) -> list[Shift]:
    """Say whose log odds depend on the value: everyone's, unless the study gives `where` or `by`."""
    return planned_shifts(panel) if options_of(panel).columns else [Shift()]
