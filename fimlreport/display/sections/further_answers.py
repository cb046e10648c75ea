"""The summary's further answers: the analyses that the study asks for, the other effects, and an association."""

from collections.abc import Iterator

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.sections.association import adjustment_text
from fimlreport.display.sections.headline import (
    complete_cases_text,
    finding_name,
    finding_sentence,
    interval_text,
    null_text,
    point_text,
    seldom_measured,
)
from fimlreport.display.sections.sensitivity import shift_text
from fimlreport.methods.association.estimates import landmark_text
from fimlreport.notes import counted, listed
from fimlreport.record.findings import Alternative, Finding
from fimlreport.record.study import Record

MANY = 20  # effects, from which chance alone is worth stating


def requested_answer(record: Record, finding: Finding) -> str:
    """Give a finding by each further analysis that the study asks for; nothing if it asks for none."""
    panel = record.panel
    said = [_alternative(panel, finding, each) for each in finding.requested]
    if said and len(record.findings) > 1:
        said.insert(0, f"These too are for the {finding_name(panel, finding)}.")
    if scenarios := panel.spec.scenarios:
        said.append(f"A later section has the study's {counted(len(scenarios), 'scenario')}: {listed(scenarios, 4)}.")
    if panel.spec.simulation and panel.spec.simulation.bootstrap:
        said.append("The bootstrap is with the checks of the model.")
    return " ".join(said)


def _alternative(panel: Panel, finding: Finding, alternative: Alternative) -> str:
    estimates = alternative.estimates
    subject = words.method_name(alternative.method)
    verb = "give" if alternative.method in words.PLURAL_METHODS else "gives"
    if not estimates:
        return f"{subject} {verb} no estimate of it."
    if alternative.shift:
        subject = _assumption(panel, alternative)
    null = null_text(finding)
    if len(estimates) == 1:
        relation = f", which {'excludes' if estimates[0].excludes_zero else 'includes'} {null}"
        return f"{subject} {verb} {interval_text(finding, estimates[0])}{'' if finding.kind == 'mean' else relation}."
    ordered = sorted(estimates, key=lambda each: each.estimate)
    text = f"{subject} gives from {point_text(finding, ordered[0])} to {point_text(finding, ordered[-1])}"
    if finding.kind == "mean":
        return f"{text}."
    including = sum(not each.excludes_zero for each in estimates)
    if including in (0, len(estimates)):
        return f"{text}, and each interval {'includes' if including else 'excludes'} {null}."
    return f"{text}; the interval includes {null} at {including} of those {len(estimates)} values."


def _assumption(panel: Panel, alternative: Alternative) -> str:
    """Name a delta adjustment or a selection model with the values that it assumes, as a sentence's subject."""
    shift = alternative.shift
    assert shift is not None
    deltas = [each.delta for each in alternative.estimates]
    values = " to ".join(f"{value:g}".replace("-", "−") for value in sorted({min(deltas), max(deltas)}))
    if alternative.method == "delta":
        return f"A delta of {values}{shift_text.per(panel, shift)} in {shift_text.whose(panel, shift)}"
    among = f" where {shift_text.group_text(panel, shift)}" if shift.where else ""
    return f"The selection model with log odds of {values}{among}"


def other_findings(record: Record) -> str:
    """Say how the findings besides the headline came out; nothing if there are none."""
    others = record.findings[1:]
    said = list(_others(record, others)) if others else []
    if record.not_estimated and not record.is_about_association:
        noun = "further effect" if record.panel.focus else "further mean"
        said.append(f"There is no estimate of {counted(record.not_estimated, noun)}.")
    if record.withheld and not record.is_about_association:
        said.append(f"The report withholds {counted(record.withheld, 'further estimate')}, to protect participants.")
    return " ".join(said)


def _others(record: Record, others: tuple[Finding, ...]) -> Iterator[str]:
    panel = record.panel
    if len(others) == 1:
        yield finding_sentence(panel, others[0])
    elif others[0].kind == "mean":
        yield f"There are {len(others)} more; see the table below."
    else:
        yield _count_of_clear(record, others)
    scarcest = min(others, key=lambda each: (each.measured / max(each.due, 1), each.lead.label))
    if scarcest.measured < record.findings[0].measured:
        yield from seldom_measured(panel, scarcest)
    if changed := [each for each in others if each.gap >= words.FAR_APART]:
        most = max(changed, key=lambda each: each.gap)
        assert most.comparison is not None
        which = "it" if len(others) == 1 else f"the {finding_name(panel, most)}"
        if len(changed) > 1:
            which = f"{len(changed)} of them, and most for {which}"
        yield (
            f"The treatment of missing data matters for {which}: {point_text(most, most.comparison)} by"
            f" {words.method_name(most.comparison.method, True)}, in place of {point_text(most, most.lead)}."
        )
    clear = [each for each in others if each.kind != "mean" and each.lead.excludes_zero and each.tipping_points]
    weakest = min(clear, key=lambda each: each.tipping_points[0].distance, default=None)
    if weakest and (distance := weakest.tipping_points[0].distance) <= shift_text.FAR:
        size = f"a shift of {shift_text.in_sds(distance)}"
        if len(others) == 1:
            yield f"Its interval would include {null_text(weakest)} after {size}."
        else:
            yield f"The most easily overturned of them is the {finding_name(panel, weakest)}, by {size}."


def _count_of_clear(record: Record, others: tuple[Finding, ...]) -> str:
    panel = record.panel
    clear = sum(each.lead.excludes_zero for each in others)
    text = f"Of the {len(others)} others"
    if len(panel.visits) > 1 and panel.ordered and all(each.lead.time in panel.visits for each in others):
        at_last = all(each.lead.time == panel.visits[-1] for each in others)
        last = words.visit_text(panel, panel.visits[-1])
        text += f" at {last}" if at_last else ", each at its last visit with an estimate"
    count = {0: "none", len(others): "all"}.get(clear, clear)
    text += f", {count} {'has' if clear <= 1 else 'have'} a {words.level_text(panel)} interval that"
    text += f" excludes {null_text(others[0])}"
    if clear and (adjusted := record.procedures.multiplicity) and not record.is_about_association:
        left = sum(each.lead.p_adjusted < 1 - panel.spec.confidence for each in others)
        staying = f"{left or 'none'} of those {'stays' if left <= 1 else 'stay'}"
        if clear == 1:
            staying = "it stays" if left else "it does not stay"
        return f"{text}; {staying} clear of zero after allowing for all {adjusted.count:,} effects."
    if len(others) >= MANY:
        return f"{text} (chance alone would give about {len(others) * (1 - panel.spec.confidence):.0f})."
    return f"{text} (no allowance is made for their number)." if clear else f"{text}."


def association_answer(record: Record) -> str:
    """Give the clearest term of the clinical association. Unless it is the headline, compare the methods too."""
    panel = record.panel
    if (clinical := panel.clinical) is None:
        return ""
    if not record.association:
        return "There is no estimate of the association to show. The warnings say why."
    finding = record.association[0]
    lead = finding.lead
    said = [finding_sentence(panel, finding)]
    if len(record.association) > 1:
        said.append(f"It is the clearest of {len(record.association)} terms.")
    source = words.method_name(lead.method, True)
    if lead.method == "complete_case" or finding.measured == finding.due:
        source = f"the {complete_cases_text(panel, finding, lead)}"
    said.append(f"The estimate {adjustment_text(clinical, lead.term)}comes from {source}.")
    if (other := finding.comparison) and finding.measured < finding.due and not record.is_about_association:
        if other.method == "complete_case":
            said.append(f"The {complete_cases_text(panel, finding, other)} give {interval_text(finding, other)}.")
        else:
            said.append(f"{words.method_name(other.method)} gives {interval_text(finding, other)}.")
    if clinical.left_out:
        said.append(landmark_text(clinical))
    return " ".join(said)
