"""The covariance that a fit uses, beside the other structures and beside the default's separate groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fimlreport.data.panel import slot_name
from fimlreport.errors import InputError
from fimlreport.methods.comparison import focus_rows
from fimlreport.models.covariance import FAMILIES, TIMED
from fimlreport.models.fiml import Fiml
from fimlreport.models.groups import stated_groups
from fimlreport.models.joint import JointModel, fit_structure
from fimlreport.notes import Note, info, warning
from fimlreport.results.estimates import KEYS

BY_GROUP = "unstructured_by_group"
COMPARED_WORK = 1e9  # rows times pairs squared; past it, other structures are not fitted for comparison
COMPARED_CELLS = 2000  # of the participants with three or more censored values; likewise


def compare_structures(model: JointModel) -> pd.DataFrame:
    """Rank each covariance structure that applies by AIC, with its BIC, on the values that `model` uses."""
    panel = model.design.panel
    point = model.solution.point
    names = ["unstructured", "diagonal"]
    if len(panel.visits) > 1:
        names += [*(family + kind for family in FAMILIES for kind in ("", "_heterogeneous")), *TIMED]
    elif len(panel.slots) > 3:
        names.append("factor")
    affordable = point.problem.data.x.shape[1] * point.pairs.count**2 < COMPARED_WORK
    affordable &= panel.beyond[panel.beyond.sum(axis=1) > 2].size < COMPARED_CELLS
    y = np.where(model.used, panel.y, np.nan)
    found = []
    # Naming a structure gives one for everyone, so those are what the default's groups are set beside.
    stated = stated_groups(panel)
    used = model.structure if model.groups.count == stated.count else BY_GROUP
    compared = dict.fromkeys([used, *names] if affordable else [used])

    def fitted(name: str) -> JointModel | None:
        if name != used:
            return None if name in model.rejected else fit_structure(model.design, y, stated, name, point.reml)
        if model.groups.slopes and affordable:  # restricted likelihoods compare only under the same means
            return fit_structure(model.design, y, replace(model.groups, slopes=()), model.structure, point.reml)
        return model

    for name in compared if len(panel.slots) > 1 and model.structure != "known" else ():
        try:
            other = fitted(name)
        except InputError:
            continue  # it needs an order or times that the visits do not have
        comparable = other is not None and (other.used == model.used).all()
        found.append({"structure": name, "used": name == used} | (other.criteria if other and comparable else {}))
    table = pd.DataFrame(found, columns=["structure", "used", "parameters", "loglik", "aic", "bic"])
    return table.sort_values("aic", kind="stable", ignore_index=True)


MOVED = 0.5  # standard errors, from which a change in an estimate is worth telling
WIDER = 1.25  # and likewise the ratio of two standard errors
BEYOND_CHANCE = 3  # times the SD that the change would have if the groups were alike


def pooling_notes(fiml: Fiml) -> Iterator[Note]:
    """Tell of the `focus` effect that the default would change most. It is a warning if that is beyond chance."""
    panel = fiml.panel
    spec = fiml.panel.spec
    focus = panel.focus
    if not spec.covariance or spec.covariance_by or spec.known_covariance or not focus or focus.scope != "participant":
        return
    dataset = replace(panel.dataset, spec=spec.model_copy(update={"covariance": (), "factors": 1}))
    default = replace(fiml, design=replace(fiml.design, panel=replace(panel, dataset=dataset)))
    other = default.estimates.set_index(KEYS)[["estimate", "se"]].add_prefix("default_")
    rows = focus_rows(panel, fiml.estimates).join(other, on=KEYS).dropna(subset=["estimate", "default_estimate"])
    shift = (rows["default_estimate"] - rows["estimate"]).abs() / rows["se"]
    ratio = rows["default_se"] / rows["se"]
    separate = default.joint.groups.count > 1
    if separate and (shift > MOVED).any():
        row = rows.iloc[int(shift.argmax())]
        change = f"move {row['term']} for {slot_name(row['outcome'], row['time'], spec.time)}"
        change += f" by {shift.max():.1f} standard errors"
        by_chance = np.sqrt(np.maximum(ratio**2 - 1, MOVED**2))
        level = warning if (shift > BEYOND_CHANCE * by_chance).any() else info
    elif (ratio > WIDER).any():
        row = rows.iloc[int(ratio.argmax())]
        change = f"make the standard error of {row['term']} for {slot_name(row['outcome'], row['time'], spec.time)}"
        change += f" {ratio.max() - 1:.0%} larger"
        level = info
    else:
        return
    how = "Separate covariances by" if separate else "Allowing the spread to differ with"
    yield level(
        "separate_covariances",
        f"The study names 'covariance', which gives everyone the same one. {how} {focus.name}, as by default, would "
        f"{change}.",
    )
