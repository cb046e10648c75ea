"""The summary's first two answers: what the effect is, and whether the missing data changed it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fimlreport.analysis.lead import association_explains_loss
from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.effects import effect_text, label_of, row_of_largest
from fimlreport.models.rows import MEAN
from fimlreport.notes import counted, listed

UNMOVED = 1e-4  # standard errors, under which two estimates are the same
MANY = 20  # effects, from which chance alone is worth stating


def headline_rows(analysis: Analysis) -> pd.DataFrame:
    """Return the rows of `Analysis.gains` that the summary is about: each effect at its last estimable visit."""
    gains = analysis.gains
    if not (analysis.panel.visits and analysis.panel.ordered):
        return gains
    ranked = gains.sort_values("estimate", key=pd.Series.notna, kind="stable")
    return ranked.drop_duplicates(["outcome", "term"], keep="last").sort_index()


def kept_by_auxiliaries(analysis: Analysis) -> int:
    return int(analysis.panel.auxiliary_only.sum()) if analysis.primary == "fiml_auxiliary" else 0


def keeps_more(analysis: Analysis) -> bool:
    """Return whether the primary method has anyone besides the complete cases."""
    return bool((analysis.analysed & ~analysis.panel.complete).any() or kept_by_auxiliaries(analysis))


def _at_last_visit(panel: Panel) -> bool:
    return len(panel.visits) > 1 and panel.ordered


def _moves(rows: pd.DataFrame, other: str = "complete") -> "pd.Series[float]":
    """Return how far another method is from the primary one, in the latter's standard errors.

    A few complete cases have so large a standard error that, in theirs, an estimate of twice the size looks near.
    """
    return (rows["estimate"] - rows[f"{other}_estimate"]).abs() / rows["se"]


def chosen_rows(rows: pd.DataFrame, most: int) -> tuple[pd.DataFrame, str]:
    """Return at most `most` of these rows of `Analysis.gains`, and a sentence on which, with a leading space."""
    if len(known := rows.dropna(subset="estimate")) <= most:
        return (rows if len(rows) <= most else known), ""
    for other in ("complete", "available"):
        if (moves := _moves(known, other)).max() > UNMOVED:
            rank = -moves
            which = f"where {other} cases differ most"
            break
    else:
        rank = known["p_value"]
        which = "with the smallest p"
    return known.loc[rank.sort_values().index[:most].sort_values()], f" These are the {most} of {len(known)} {which}."


def excludes_zero(rows: pd.DataFrame, prefix: str = "") -> "pd.Series[bool]":
    return (rows[f"{prefix}ci_low"] > 0) | (rows[f"{prefix}ci_high"] < 0)


def finding(panel: Panel, row: Any) -> str:
    """Return one estimate as a sentence, without its first article."""
    what = effect_text(panel, label_of(row))
    if panel.eligible is not None:
        who = "still eligible then" if panel.spec.eligible_until else "who had not had the event by then"
        what += f", among the {panel.eligible[:, panel.visits.index(row.time)].sum():,} {who},"
    text = f"{what} is {words.number(row.estimate, row.se)} ({words.level_text(panel)} CI"
    text += f" {words.span(row.ci_low, row.ci_high, row.se)}"
    is_mean = row.term == MEAN or panel.focus is None
    text += ")" if is_mean else f"; {words.p_phrase(row.p_value)})"
    if getattr(row, "ratio", np.nan) > 0:
        kind = "geometric mean" if is_mean and not panel.spec.baseline else "ratio"
        text += f", a {kind} of {words.ratios(row.ratio, row.ratio_ci_low, row.ratio_ci_high)[0]}"
    return text + ("." if is_mean else f"{_direction(panel, row)}.")


def _direction(panel: Panel, row: Any) -> str:
    focus = panel.focus
    way = "higher" if row.estimate > 0 else "lower"
    if row.ci_low <= 0 <= row.ci_high:
        return ", so its direction is uncertain"
    if focus and focus.levels is None and panel.term_named(row.term).main_effect_of(focus.name):
        return f": {way} with higher {focus.name}"
    if focus is None or (level := panel.focus_level(row.term)) is None:
        return ""
    return f": {way} where {focus.name} is {level}"


def _thin(panel: Panel, rows: pd.DataFrame) -> Iterator[str]:
    """Yield a sentence on each value that most participants lack, since its estimate leans on the model."""
    for slot in dict.fromkeys(zip(rows["outcome"], rows["time"], strict=True)):
        seen, due = (int(cells[:, panel.slots.index(slot)].sum()) for cells in (panel.seen, panel.due))
        if seen < due / 2:
            yield f"Only {seen:,} of {counted(due, 'participant')} had {words.place_text(panel, *slot)} measured."


def _source(analysis: Analysis) -> str:
    """Say what the estimates are adjusted for, which method gives them, and why that one."""
    panel = analysis.panel
    method = words.method_name(analysis.primary, True)
    adjusted = f"are adjusted for {listed(panel.adjusted_for, 4)}, and " if panel.adjusted_for else ""
    text = f"Estimates {adjusted}come from {method.replace('FIML', 'full-information maximum likelihood (FIML)')}"
    if panel.spec.primary:
        return f"{text}, which the study names as its primary method."
    if analysis.primary == "mi" and (lacking := int((analysis.analysed & ~panel.known).sum())):
        who = counted(lacking, "participant")
        return f"{text}, which keeps the {who} whose {listed(panel.lacking, 4, joiner='or')} is missing."
    if analysis.primary == "mi" and panel.by_visit:
        return f"{text}, which keeps the visits at which {listed(panel.by_visit, 4, joiner='or')} is missing."
    if analysis.primary == "mi" and association_explains_loss(analysis.design):
        return f"{text}, because who lacks a value goes with columns of the association, which FIML does not use."
    if ("FIML" in method or analysis.primary == "mi") and keeps_more(analysis):
        return f"{text}, which keeps those who lack some values."
    return f"{text}."


def what_effect(analysis: Analysis, rows: pd.DataFrame) -> str:
    """Answer what the effect is, from the headline rows that have an estimate."""
    if not len(rows):
        return "The data do not identify it. The warnings below say why."
    panel = analysis.panel
    how = _source(analysis)
    if lacking := len(headline_rows(analysis)) - len(rows):
        how += f" There is no estimate of {counted(lacking, 'further effect' if panel.focus else 'further mean')}."
    if len(rows) <= 2:
        return " ".join([*(f"The {finding(panel, row)}" for row in rows.itertuples()), *_thin(panel, rows), how])
    if panel.focus is None or (rows["term"] == MEAN).all():
        lead = row_of_largest(rows, -rows["n_observed"])
        which = "That outcome is the least often measured; the" if rows["n_observed"].nunique() > 1 else "The"
        return f"The {finding(panel, lead)} {which} table below has others. {how}"
    clear = int(excludes_zero(rows).sum())
    clearest = rows.iloc[np.lexsort([-(rows["estimate"] / rows["se"]).abs(), rows["p_value"]])[:1]]
    lead = next(clearest.itertuples())
    how = " ".join([*_thin(panel, clearest), how])
    count = "All" if clear == len(rows) else f"{clear or 'Not one'} of the"
    last = " at the last visit" if _at_last_visit(panel) else ""
    chance = "no allowance is made for their number"
    if len(rows) >= MANY:
        chance = f"chance alone would give about {len(rows) * (1 - panel.spec.confidence):.0f}"
    clearly = f" ({chance}). Most clearly" if clear else ". Nearest to that"
    return (
        f"{count} {len(rows)} effects of {panel.focus.name}{last} {'has' if clear <= 1 else 'have'} a"
        f" {words.level_text(panel)} interval that excludes zero{clearly}, the {finding(panel, lead)} {how}"
    )


def what_changed(analysis: Analysis, rows: pd.DataFrame) -> str:
    """Answer whether the missing data changed the headline, by comparing it with complete cases."""
    panel = analysis.panel
    method = words.method_name(analysis.primary, True)
    complete = int(panel.complete.sum())
    both = rows.dropna(subset="shift")
    if not (panel.unmeasured.any() or panel.lacking):
        return "No: no value is missing."
    every = words.every_value(panel)
    who = f"{counted(complete, 'participant')} with {every} (the complete cases)"
    if not len(both):
        few = f"the {who} cannot estimate it at all" if complete else f"nobody has {every}"
        return _against_available(analysis, rows, few)
    moves = _moves(both)
    if moves.max() < UNMOVED:
        same_errors = ((both["se_ratio"] - 1).abs() < 0.005).all()
        if same_errors or not keeps_more(analysis):  # there was nothing to borrow
            return f"{words.method_name(analysis.primary)} cannot tell: its estimates are just those of the {who}."
        return f"No: the {who} give the same estimates as {method}."
    moved = row_of_largest(both, moves)
    theirs = words.number(moved.complete_estimate, moved.se)
    flips = (excludes_zero(both) != excludes_zero(both, "complete_")) & (both["term"] != MEAN)
    answer = _change_answer(moves, rows, bool(flips.any()))
    if len(both) == 1:
        interval = words.span(moved.complete_ci_low, moved.complete_ci_high, moved.se)
        which = f" for the {effect_text(panel, label_of(moved))}" if len(rows) > 1 else ""
        text = f"{answer} On their own, the {who} give {theirs} ({interval}){which}."
    else:
        text = (
            f"{answer} {'At the last visit, the' if _at_last_visit(panel) else 'The'} gap is widest for the"
            f" {effect_text(panel, label_of(moved))}, where the {who} give"
        )
        text += f" {theirs} in place of {words.number(moved.estimate, moved.se)}."
    return text if moved.term == MEAN else f"{text} {_on_zero(both, method)}"


def _against_available(analysis: Analysis, rows: pd.DataFrame, few: str) -> str:
    """Return the answer where complete cases give no estimate; `few` says why."""
    moves = _moves(rows, "available").dropna()
    method = words.method_name(analysis.primary, True)
    if not len(moves) or moves.max() < UNMOVED:
        return f"There is nothing to compare {method} with, because {few}."
    moved = row_of_largest(rows, moves)
    which = f" for the {effect_text(analysis.panel, label_of(moved))}, where the gap is widest" if len(rows) > 1 else ""
    return (
        f"{_change_answer(moves, rows)} Because {few}, the comparison is with each value taken on its own, from all"
        f" who have it (the available cases). That gives {words.number(moved.available_estimate, moved.se)} in place"
        f" of {words.number(moved.estimate, moved.se)}{which}."
    )


def _change_answer(moves: "pd.Series[float]", rows: pd.DataFrame, flips: bool = False) -> str:
    far = int((moves >= words.FAR_APART).sum())
    if far in (0, len(moves)):
        return words.change_answer(moves.max(), flips)
    kind = "means" if (rows["term"] == MEAN).all() else "effects"
    if len(moves) < len(rows):
        kind += " that both methods estimate"
    return f"Yes, for {far} of the {len(moves)} {kind}."


def _on_zero(rows: pd.DataFrame, method: str) -> str:
    """Say whether the two methods' intervals exclude zero for the same effects."""
    ours = excludes_zero(rows)
    theirs = excludes_zero(rows, "complete_")
    if len(rows) == 1:
        alike = "like" if ours.equals(theirs) else "unlike"
        return f"That interval {'excludes' if theirs.all() else 'includes'} zero, {alike} that of {method}."
    alone = {method: int((ours & ~theirs).sum()), "complete cases": int((theirs & ~ours).sum())}
    parts = [
        f"For {counted(count, 'effect')}, only the interval from {name} excludes zero."
        for name, count in alone.items()
        if count
    ]
    return " ".join(parts) or "The two methods agree on which intervals exclude zero."
