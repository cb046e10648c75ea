"""Notes on what the data do not identify, or barely do."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel, slot_name
from fimlreport.engine.arrays import diagonal
from fimlreport.engine.gaussian.solution import Unusable
from fimlreport.models.joint import JointModel
from fimlreport.notes import Note, counted, info, listed, warning

RARELY = 10  # participants with both of a pair
FEW_DF = 5
WHY_UNUSABLE = {
    Unusable.EMPTY: "nobody has a value",
    Unusable.CONSTANT: "every value is the same",
    Unusable.TOO_FEW: "there are no more values than coefficients",
    Unusable.EXACT: "the predictors give the values exactly",
}


def support_notes(model: JointModel, estimates: pd.DataFrame) -> list[Note]:
    """Return the notes that say why any of the `estimates` are missing, or weak."""
    notes = [*_unusable(model), *_all_censored(model), *_empty_levels(model), *_pairs(model), *_thin_slots(model)]
    panel = model.design.panel
    lost = estimates[estimates["estimate"].isna()]
    unknown = np.flatnonzero(~model.design.predictors_known()[: len(panel.slots)] & panel.seen.any(axis=0))
    if len(unknown):
        names = listed(name for name in panel.predictors if panel.variables[name].scope == "row")
        message = (
            f"Everyone's mean is not estimable at a visit where some lack {names}. Adjusted means there take it as"
        )
        notes.append(info("mean_needs_predictors", f"{message} it is among those who came."))
        slots = {panel.slots[slot] for slot in unknown}
        lost = lost[[row.term != "mean" or (row.outcome, row.time) not in slots for row in lost.itertuples()]]
    explained = (
        model.design.redundant
        or model.dependent
        or any(n.code in ("unusable", "empty_level", "all_censored") for n in notes)
    )
    if len(lost) and model.converged and not explained:
        what = f"{listed(lost['term'].unique())} for {listed(_places(panel, lost))}"
        why = "Those who have the outcome do not tell the predictors apart"
        if panel.spec.cluster or panel.spec.standard_errors == "sandwich":
            why += f", or one {panel.spec.cluster or 'participant'} alone determines it, which leaves no sandwich error"
        notes.append(warning("not_estimable", f"Not estimable: {what}. {why}."))
    return [*notes, *_nothing_to_borrow(model)]


def _places(panel: Panel, rows: pd.DataFrame) -> list[str]:
    """Name each outcome in `rows`, with its visits unless the rows are at all of them, or at none."""
    places = []
    for outcome, times in rows.groupby("outcome", sort=False)["time"]:
        visits = [visit for visit in panel.visits if visit in set(times)]
        if 0 < len(visits) < len(panel.visits):
            places += [slot_name(str(outcome), visit, panel.spec.time) for visit in visits]
        else:
            places.append(str(outcome))
    return places


def _unusable(model: JointModel) -> Iterator[Note]:
    panel = model.design.panel
    reasons = model.solution.unusable[0, :, : len(panel.slots)].copy()
    reasons[:, [slots[0] for slots in model.dependent]] = Unusable.NO
    for reason, why in WHY_UNUSABLE.items():
        places = (reasons == reason) & ~panel.beyond.any(axis=0)  # `_all_censored` speaks of those with limits
        names = [panel.slot_names[slot] for slot in np.flatnonzero(places.all(axis=0))]
        in_some = places & ~places.all(axis=0)
        if reason == Unusable.EMPTY and not panel.spec.covariance_by:
            in_some[:] = False  # `_empty_levels` speaks of those
        for group, slot in np.argwhere(in_some):
            names.append(f"{panel.slot_names[slot]} where {model.groups.by} is {model.group_names[group]}")
        if names:
            rest = "The joint model is fitted to the rest." if model.used.any() else "Nothing is left to fit."
            yield warning("unusable", f"Left out, because {why}: {listed(names, 20)}. {rest}")


def _all_censored(model: JointModel) -> Iterator[Note]:
    panel = model.design.panel
    idle = panel.beyond & ~model.used[:, : len(panel.slots)] & panel.known[:, None]
    if idle.any():
        where = listed(panel.slot_names[slot] for slot in np.flatnonzero(idle.any(axis=0)))
        yield warning(
            "all_censored",
            f"Too few values of {where} are within the limits, in all or in some group, to say how far beyond them the "
            "rest lie. Estimates that depend on that are not estimable.",
        )


def _empty_levels(model: JointModel) -> Iterator[Note]:
    panel = model.design.panel
    used = model.used[:, : len(panel.slots)] | panel.beyond
    for variable in (panel.variables[name] for name in panel.predictors):
        if variable.levels is None or variable.scope == "visit":
            continue
        if len(variable.levels) == 1:
            yield warning(
                "one_level", f"{variable.name} is {variable.levels[0]} for everyone, so it has no effect to estimate."
            )
        values = np.tile(variable.values, len(panel.outcomes)) if variable.scope == "row" else variable.values
        lacking = defaultdict(list)
        for place, level in enumerate(variable.levels):
            slots = tuple(np.flatnonzero(used.any(axis=0) & ~(used & (values == place)).any(axis=0)))
            if slots:
                lacking[slots].append(level)
        for slots, levels in lacking.items():
            where = listed((panel.slot_names[slot] for slot in slots), joiner="or")
            cost = (
                "That is the reference, so comparisons with it"
                if variable.levels[0] in levels
                else "Effects that need them"
            )
            who = f"Nobody whose {variable.name} is {listed(levels, joiner='or')}"
            yield warning("empty_level", f"{who} has a usable value of {where}. {cost} are not estimable.")


def thin_pairs(model: JointModel) -> pd.DataFrame:
    """List the pairs of slots that few participants have together, though more have each, the thinnest first."""
    together = model.together
    names = np.array(model.design.panel.slot_names, object)
    if not model.design.panel.spec.covariance_by:
        together = together.sum(axis=0, keepdims=True)
    alone = np.minimum(diagonal(together)[:, :, None], diagonal(together)[:, None])
    thin = (together < RARELY) & (2 * together < alone)
    first, second = np.nonzero(np.triu(thin.any(axis=0)))
    counts = np.where(thin, together, np.inf).min(axis=0)[first, second].astype(int)
    frame = pd.DataFrame({"first": names[first], "second": names[second], "together": counts})
    return frame.sort_values("together", kind="stable", ignore_index=True)


def _pairs(model: JointModel) -> Iterator[Note]:
    if model.structure != "unstructured" or len(model.design.panel.slots) == 1:
        return
    pairs = thin_pairs(model)
    never, rare = pairs[pairs["together"] == 0], pairs[pairs["together"] > 0]
    if len(never):
        names = listed((f"{a} with {b}" for a, b in zip(never["first"], never["second"], strict=True)), 4)
        cost = (
            "Such a covariance is not estimable, and neither of the pair informs the other. The effects are unharmed."
        )
        yield warning("never_together", f"Never measured in the same participant: {names}. {cost}")
    if len(rare):
        names = listed((f"{a} with {b} ({counted(n, 'participant')})" for a, b, n in rare.itertuples(index=False)), 4)
        yield warning("rarely_together", f"Rarely measured together: {names}. Such a covariance is poorly known.")


def _thin_slots(model: JointModel) -> Iterator[Note]:
    panel = model.design.panel
    counts = model.used.sum(axis=0)
    df = model.solution.problem.residual_df[0, : len(counts)]
    if len(thin := np.flatnonzero((counts > 0) & (df < FEW_DF))):
        names = listed(f"{panel.slot_names[slot]} ({counted(counts[slot], 'value')})" for slot in thin)
        yield warning(
            "few_values",
            f"Only a handful of values beyond the number of coefficients: {names}. These estimates are weak.",
        )


def _nothing_to_borrow(model: JointModel) -> Iterator[Note]:
    seen = model.used[model.used.any(axis=1)][:, model.used.any(axis=0)]
    if (
        not seen.size
        or model.design.ties_visits
        or (model.groups.count > 1 and model.design.x.shape[1] > model.groups.count)
        or model.design.panel.complete.all()
        or model.design.panel.beyond_limits
    ):
        return
    if seen.all() or model.structure == "diagonal":
        why = "nobody has one value while lacking another" if seen.all() else "the covariance is diagonal"
        advice = "A column that predicts the missing values, given as 'auxiliary', would let FIML gain."
        yield info(
            "nothing_to_borrow", f"FIML equals least squares on the available rows here, because {why}. {advice}"
        )
