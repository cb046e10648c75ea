"""Shifts and tipping points in words."""

import math
from typing import Any

from numpy.typing import ArrayLike

from fimlreport.data.delta_adjustment import Condition, Shift, participant_conditions
from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.blocks import Cells
from fimlreport.display.wording import wording_of
from fimlreport.display.words import Bracketed
from fimlreport.models.rows import MEAN
from fimlreport.notes import listed
from fimlreport.results.sensitivity import Curve

FAR = 100  # residual SDs, past which a tipping point is only called far


def group_text(panel: Panel, shift: Shift) -> str:
    """Name the shifted group, as in 'arm is drug and sex is F'. Return nothing for everyone."""
    return " and ".join(f"{each.variable.name} is {_values_text(panel, each)}" for each in shift.where)


def _values_text(panel: Panel, condition: Condition) -> str:
    """Name a condition's values. A clinical response is held as 0 or 1, whatever the table calls its event."""
    clinical = panel.clinical
    if clinical and clinical.event not in ("", "1") and condition.variable is clinical.variables[clinical.response[-1]]:
        return listed((clinical.event if value else f"not {clinical.event}" for value in condition.values), joiner="or")
    return listed(condition.texts, joiner="or")


def selection_text(panel: Panel) -> str:
    """Say whom the reference-based methods apply to, as 'reason is AE'; nothing for everyone."""
    return group_text(panel, Shift(participant_conditions(panel)))


def shift_title(shift: Shift) -> str:
    """Return a shift's title: 'arm: drug', 'Everyone' or 'Everyone, by genotype'."""
    who = "; ".join(f"{each.variable.name}: {', '.join(each.texts)}" for each in shift.where) or "Everyone"
    return f"{who}, by {shift.by.name}" if shift.by else who


def whose(panel: Panel, shift: Shift, assay: str = "") -> str:
    """Name the shifted values, as in 'the missing values where arm is drug'."""
    kind = wording_of(panel).shifted + (f" of {assay}" if assay else "")
    return f"the {kind} where {group_text(panel, shift)}" if shift.where else f"all {kind}"


def per(panel: Panel, shift: Shift) -> str:
    """Say what a delta is counted for, with a leading space; nothing if it is added once."""
    units = []
    if shift.by:
        unit = f"unit of {words.scaled_name(shift.by.name, shift.by.transform)}"
        units.append(f"{unit} above its mean" if shift.origin else unit)
    if growth := wording_of(panel).delta_growth:
        units.append(growth)
    return f" per {' and '.join(units)}" if units else ""


def sds(in_sd: float) -> str:
    return f"{abs(in_sd):,.{2 if abs(in_sd) < 10 else 0}f}" if abs(in_sd) >= 0.005 else "under 0.01"


def in_sds(in_sd: float) -> str:
    """Give a delta's size, as in '0.38 residual SDs'."""
    size = sds(in_sd)
    return "1 residual SD" if size == "1.00" else f"{size} residual SDs"


def amount(panel: Panel, shift: Shift, delta: float, in_sd: float) -> str:
    """Give a delta in words, as in '2.5 higher (0.38 residual SDs)'."""
    unit = per(panel, shift)
    return f"{_signed(delta)}{unit} ({in_sds(in_sd)}{' on average' if unit else ''})"


def plain_amount(panel: Panel, shift: Shift, delta: float, in_sd: float) -> str:
    """Give a delta with no term of art, as in '2.5 higher than predicted (0.38 times the usual spread)'."""
    unit = per(panel, shift)
    times = "" if sds(in_sd) == "1.00" else f"{sds(in_sd)} times "
    return f"{_signed(delta)}{unit} than predicted ({times}the usual spread{', on average' if unit else ''})"


def _signed(delta: float) -> str:
    typed = f"{abs(delta):,.5g}"
    exact = "e" not in typed and float(typed.replace(",", "")) == abs(delta)
    return f"{typed if exact else words.number(abs(delta))} {'higher' if delta > 0 else 'lower'}"


def curve_label(curve: Curve) -> str:
    """Return a curve's name in a list of them."""
    panel = curve.panel
    row = curve.row
    place = words.place_text(panel, row.outcome, row.time)
    return f"{place}, {words.term_text(panel, row.term)} ({shift_title(curve.shift)})"


def sentences(curve: Curve, deltas: ArrayLike) -> list[str]:
    """Return what a slider says at each delta."""
    panel = curve.panel
    shift = curve.shift
    se = curve.row.se
    said = []
    row: Any
    for row in curve.at(deltas).itertuples():
        where = (
            f"{amount(panel, shift, row.delta, row.delta / curve.row.delta_per_sd)} than" if row.delta else "just as"
        )
        estimate = words.quoted(panel, row, se, test=row.term != MEAN)
        text = f"If {whose(panel, shift)} were {where} the model predicts, the estimate would be {estimate}."
        said.append(text if row.term == MEAN else f"{text} That {_on_zero(row, se)} zero.")
    return said


def _on_zero(row: Any, se: float) -> str:
    margin = max(row.ci_low, -row.ci_high)
    if abs(margin) <= words.EXACTLY * se:
        return "just reaches"
    verb = "excludes" if margin > 0 else "includes"
    return f"only just {verb}" if words.rounds_to_zero(margin, se) else verb


def sentence(curve: Curve, delta: float) -> str:
    return sentences(curve, [delta])[0]


def point_cells(none: str = "none") -> Cells:
    """Return the columns of a table of tipping points."""
    return {
        "Excludes zero": lambda row: "yes" if row.excludes_zero else "no",
        "Tipping point": lambda row: _point(row.delta, row.delta_in_sd, none),
        "Change of sign": lambda row: _point(row.sign_delta, row.sign_delta_in_sd, none),
    }


def _point(delta: float, in_sd: float, none: str) -> str:
    """Return a tipping point in a table: '+2.50 (0.38 SD)'."""
    if math.isnan(delta):
        return none
    return f"over {FAR} SD" if abs(in_sd) > FAR else Bracketed(words.signed(delta), f"{sds(in_sd)} SD")
