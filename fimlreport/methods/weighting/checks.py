"""Whether the weights can be trusted: their spread, the effective sample, and the balance that they bring."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel, slot_name
from fimlreport.methods.weighting.ipw import Ipw, OccasionModel

EDGES = (0, 0.5, 0.8, 1.25, 2, 4, 8, np.inf)  # of the stabilised weights' bins
UNLIKELY = 0.05


@dataclass(frozen=True)
class WeightChecks:
    """Tables that describe the weights. None of them holds one participant's weight."""

    slots: pd.DataFrame  # each weighted slot: planned, observed, effective, share_unlikely, truncated, positivity
    spread: pd.DataFrame  # slot, low, high, values
    balance: pd.DataFrame  # model, term, at_risk, lost, odds_ratio, before, after


def weight_checks(ipw: Ipw) -> WeightChecks:
    """Summarise each weighted slot's weights, and the balance that each model of being observed brings."""
    slots = []
    spread = list[tuple[object, ...]]()
    models = dict[str, OccasionModel]()
    for name, own in zip(ipw.panel.slot_names, ipw.slots, strict=True):
        if own.models:
            counts = (own.due.sum(), len(own.stabilised), own.effective)
            unlikely = (own.chances[own.due] < UNLIKELY).mean()
            slots.append((name, *counts, unlikely, (own.weights > own.cap).sum(), not own.failure))
            spread += zip([name] * len(EDGES), EDGES, EDGES[1:], np.histogram(own.stabilised, EDGES)[0], strict=False)
            models |= {_model_name(ipw.panel, each): each for each in own.models}
    return WeightChecks(
        pd.DataFrame(
            slots, columns=["slot", "planned", "observed", "effective", "share_unlikely", "truncated", "positivity"]
        ),
        pd.DataFrame(spread, columns=["slot", "low", "high", "values"]),
        pd.DataFrame(
            [(name, *row) for name, each in models.items() for row in _balance(each)],
            columns=["model", "term", "at_risk", "lost", "odds_ratio", "before", "after"],
        ),
    )


def _model_name(panel: Panel, model: OccasionModel) -> str:
    place = slot_name(model.occasion.outcome, panel.times[model.occasion.visit], panel.spec.time)
    return f"{place}, {'dropout' if model.occasion.dropout else 'gap'}" if panel.visits else place


def _balance(model: OccasionModel) -> list[tuple[object, ...]]:
    """List each term's mean among those who pass, before and after weighting, in SDs from that of all at risk."""
    step = model.step
    passed = step.at_risk & step.passed
    before, after = (
        step.features[1:] @ weights / weights.sum() for weights in (passed, passed / step.chances.clip(1e-100))
    )
    counts = (model.occasion.at_risk.sum(), model.occasion.lost.sum())
    numbers = zip(model.terms, np.exp(step.coefficients[1:].clip(-50, 50)), before, after, strict=True)
    return [(term.name, *counts, *rest) for term, *rest in numbers]
