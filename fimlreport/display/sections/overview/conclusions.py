"""One-line conclusions on a finding: what it is, whether the missing data changed it, and what would overturn it."""

import math

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.sections.headline import (
    as_ratio,
    comparison_case,
    eligibility_text,
    finding_name,
    interval_text,
    is_among_eligible,
    point_text,
    quoted,
    seldom_measured,
)
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.display.sections.sensitivity.tipping_points import shifts_groups_alike, why_no_shift
from fimlreport.display.wording import wording_of
from fimlreport.methods.sensitivity.association import SEARCHED_SDS
from fimlreport.notes import counted
from fimlreport.record.counts import Counts
from fimlreport.record.findings import Estimate, Finding, TippingPoint
from fimlreport.record.study import Record

CHANGED = "Did the missing data change it?"
HOW_WRONG = "How wrong would the assumptions have to be?"
SLIGHT = 0.5  # residual SDs, under which a shift is 'a little'
LARGE = 1.5  # and from which it is 'a lot'
DAYS_IN_YEAR = 365.25


def conclusions(record: Record, finding: Finding) -> list[tuple[str, str]]:
    """Return the three questions, each with its answer."""
    count = len(record.findings)
    kind = wording_of(record.panel).mean if finding.kind == "mean" else finding.kind
    question = f"Of {count:,} {kind}s, what is the leading one?" if count > 1 else f"What is the {kind}?"
    return [
        (question, what_it_is(record, finding)),
        (CHANGED, whether_changed(record, finding)),
        (HOW_WRONG, how_wrong(record, finding)),
    ]


def what_it_is(record: Record, finding: Finding) -> str:
    """State a finding's direction and size, and whatever a reader would otherwise wrongly assume of it."""
    panel = record.panel
    row = finding.lead
    size = quoted(panel, finding) + _per_time(panel, row)
    if not finding.over_time:
        size += as_ratio(panel, finding)
    if is_among_eligible(panel, finding):
        size += f", among those {eligibility_text(panel)}"
    if direction := _direction(panel, finding):
        said = [f"{direction}: {size}."]
    elif finding.has_null and not row.excludes_zero:
        said = [f"Not clear: the {finding_name(panel, finding)} is {size}."]
    else:
        said = [f"The {finding_name(panel, finding)} is {size}."]
    if may_be_chance(record, finding) and (adjusted := record.procedures.multiplicity):
        said.append(f"Among {adjusted.count:,} estimates, that may be chance.")
    return " ".join([*said, *seldom_measured(panel, finding)])


def may_be_chance(record: Record, finding: Finding) -> bool:
    """Say whether one of several effects is clear on its own, but not once their number is allowed for."""
    row = finding.lead
    is_one_of_several = finding.kind == "effect" and len(record.findings) > 1
    return is_one_of_several and row.excludes_zero and row.p_adjusted >= 1 - record.panel.spec.confidence


def _per_time(panel: Panel, row: Estimate) -> str:
    """Give a slope's unit, with a leading space. A slope per day is too small to picture, so it comes per year too."""
    unit = wording_of(panel).unit
    if not unit or words.time_unit(panel) != "day":
        return unit
    return f"{unit}, or {words.number(row.estimate * DAYS_IN_YEAR, row.se * DAYS_IN_YEAR)} per year"


def _direction(panel: Panel, finding: Finding) -> str:
    """Say which way a clear effect goes, as in 'Higher protein where arm is drug than where ...', or nothing."""
    row = finding.lead
    focus = panel.focus
    if finding.kind != "effect" or focus is None or not row.excludes_zero:
        return ""
    place = words.place_text(panel, words.outcome_text(panel, row.outcome), row.time).removeprefix("the ")
    way = "Higher" if row.estimate > 0 else "Lower"
    if "change in " in place and (finding.over_time or panel.spec.baseline):  # 'lower change' reads as a smaller one
        way = "More positive" if row.estimate > 0 else "More negative"
    if focus.levels is None:
        is_slope = panel.term_named(row.term).main_effect_of(focus.name)
        return f"{way} {place} {words.term_text(panel, row.term)}" if is_slope else ""
    level = panel.focus_level(row.term)
    return "" if level is None else f"{way} {place} where {focus.name} is {level} than where it is {focus.levels[0]}"


def change_word(counts: Counts, finding: Finding) -> str:
    """Answer in a word or two whether the missing data changed a finding."""
    case = comparison_case(counts, finding)
    if case != "compared":
        return "No" if case == "nothing_missing" else "Cannot tell"
    assert finding.comparison is not None
    flips = finding.has_null and finding.lead.excludes_zero != finding.comparison.excludes_zero
    return words.change_answer(finding.gap, flips).removesuffix(".")


def whether_changed(record: Record, finding: Finding) -> str:
    """Answer whether the missing data changed a finding, with the estimate that it is compared to."""
    panel = record.panel
    other = finding.comparison
    match comparison_case(record.counts, finding):
        case "nothing_missing":
            why = wording_of(panel).nothing_missing
        case "set_aside":
            return f"Cannot tell. {words.unused_sentence(panel)}"
        case "no_comparison":
            why = "too few participants are complete to compare it with"
            if finding.complete_cases_withheld:
                why = "the estimate to compare it with is withheld, to protect participants"
            elif finding.lead.method == "complete_case":
                why = "no other method gives an estimate"
        case "nothing_to_borrow":
            why = "the model has nothing on the incomplete participants to go by"
        case "limits":
            why = "their part cannot be told from that of the assay's limits"
        case "compared":
            assert other is not None
            why = f"{_source(panel, finding, other)} {interval_text(finding, other)}"
    return f"{change_word(record.counts, finding)}: {why}. {words.unused_sentence(panel)}".rstrip()


def _source(panel: Panel, finding: Finding, other: Estimate) -> str:
    """Say who or what gives the estimate that a finding is compared to, with the verb."""
    count = finding.measured if finding.kind == "association" else other.n_observed
    verb = "gives" if count == 1 else "give"
    who = f"{count:,} of those" if is_among_eligible(panel, finding) else counted(count, "participant")
    if other.method == "complete_case":
        return f"alone, the {who} with {wording_of(panel).complete_data} {verb}"
    if other.method == "available_case":
        return f"{'' if finding.lead.method == 'complete_case' else 'alone, '}the {who} with this value {verb}"
    return f"with the incomplete participants, {words.method_name(other.method, True)} gives"


def _degree(point: TippingPoint) -> str:
    return "A little" if point.distance < SLIGHT else "A fair amount" if point.distance < LARGE else "A lot"


def how_wrong(record: Record, finding: Finding) -> str:
    """Answer how far the missing values would have to be from their predictions to change the conclusion."""
    panel = record.panel
    if not finding.tipping_points:
        if record.counts.set_aside_lacking:
            return why_no_shift(record, finding) or "That was not examined for those who were set aside."
        return why_no_shift(record, finding) or "That does not arise: no value that it needs is missing."
    if not finding.has_null and (lower := finding.one_sd_lower) and lower.shift:
        moved = lower.estimates[0]
        size = shift_text.plain_amount(panel, lower.shift, moved.delta, 1)
        return f"It would be {point_text(finding, moved)} if {shift_text.whose(panel, lower.shift)} were {size}."
    point = finding.tipping_points[0]
    whose = shift_text.whose(panel, point.shift, point.assay)
    is_clear = finding.lead.excludes_zero
    if point.distance > shift_text.FAR:
        was_searched = finding.kind == "association" and math.isnan(point.delta)
        reach = f"of up to {SEARCHED_SDS} times the usual spread" if was_searched else "within reach"
        text = f"no shift {reach} in {whose} makes it {'unclear' if is_clear else 'clear'}."
    else:
        size = shift_text.plain_amount(panel, point.shift, point.delta, point.delta_in_sd)
        text = f"it would {'be unclear' if is_clear else 'become clear'} if {whose} were {size}."
    if shifts_groups_alike(panel, finding):
        return f"{words.capitalised(text)} A shift in one group alone may tip it far sooner."
    return f"{_degree(point)}: {text}"


def firmness(record: Record, finding: Finding) -> str:
    """Say in a table's cell how large a shift of the missing values would make a finding's interval reach no effect."""
    if not finding.lead.excludes_zero:
        return "Not clear"
    shift = _shift_needed(record.counts, finding)
    return f"{shift}; may be chance" if may_be_chance(record, finding) else shift


def _shift_needed(counts: Counts, finding: Finding) -> str:
    if not finding.tipping_points:
        is_whole = finding.measured == finding.due and not counts.lacking and not finding.over_time
        return "None missing" if is_whole else "Not examined"
    point = finding.tipping_points[0]
    if point.distance > shift_text.FAR:
        return "No shift tips it"
    return f"Tips at {shift_text.sds(point.delta_in_sd)} SD"
