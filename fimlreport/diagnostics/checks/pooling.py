"""Whether a study that names one covariance for everyone would get another answer from the default."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fimlreport.data.panel import slot_name
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.fiml import Fiml
from fimlreport.notes import Note, info, warning
from fimlreport.results.estimates import KEYS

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
