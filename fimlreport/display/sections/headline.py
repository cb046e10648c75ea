"""The summary's first two answers: what the effect is, and whether the missing data changed it."""

from collections.abc import Iterator
from typing import Literal

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.effects import UNMOVED
from fimlreport.display.sections.association import association_text, model_columns_text
from fimlreport.display.wording import wording_of
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.notes import counted, listed
from fimlreport.record.counts import Counts
from fimlreport.record.findings import Estimate, Finding, clearness
from fimlreport.record.study import Record

ComparisonCase = Literal["nothing_missing", "set_aside", "no_comparison", "nothing_to_borrow", "limits", "compared"]
SPELT_OUT = {
    "fiml": "full-information maximum likelihood (FIML)",
    "fiml_auxiliary": "full-information maximum likelihood (FIML) with auxiliaries",
    "censored": "censored full-information maximum likelihood (FIML)",
}


def finding_name(panel: Panel, finding: Finding) -> str:
    """Name what a finding estimates, without an article."""
    if finding.kind == "association":
        return association_text(panel, finding.lead.term)
    return wording_of(panel).effect_name(finding.lead.label)


def is_ratio(finding: Finding) -> bool:
    """Say whether a finding is quoted as an odds or hazard ratio."""
    return finding.kind == "association" and finding.lead.ratio > 0


def null_text(finding: Finding) -> str:
    """Name the value that stands for no effect."""
    return "1" if is_ratio(finding) else "zero"


def point_text(finding: Finding, estimate: Estimate) -> str:
    """Format one of a finding's estimates, as precisely as its lead estimate."""
    return words.ratio_number(estimate.ratio) if is_ratio(finding) else words.number(estimate.estimate, finding.lead.se)


def interval_text(finding: Finding, estimate: Estimate) -> str:
    """Format one of a finding's estimates with its interval."""
    if is_ratio(finding):
        return words.ratio_text(estimate.ratio, estimate.ratio_ci_low, estimate.ratio_ci_high)
    return words.estimate_text(estimate, finding.lead.se)


def quoted(panel: Panel, finding: Finding, test: bool = False) -> str:
    """Give the lead estimate with its interval, as in '0.47 (95% CI 0.10 to 0.84)'. With `test` it has its p-value."""
    row = finding.lead
    if not is_ratio(finding):
        return words.quoted(panel, row, test=test)
    value, low, high = words.ratios(row.ratio, row.ratio_ci_low, row.ratio_ci_high)
    p = f"; {words.p_phrase(row.p_value)}" if test else ""
    return f"{value} ({words.level_text(panel)} CI {low} to {high}{p})"


def as_ratio(panel: Panel, finding: Finding) -> str:
    """Give a finding on a log scale back-transformed, as in ', a ratio of 1.4'; or nothing for any other."""
    if is_ratio(finding) or not finding.lead.ratio > 0:
        return ""
    kind = "ratio" if finding.has_null or panel.spec.baseline else "geometric mean"
    return f", a {kind} of {words.back_transformed(finding.lead)}"


def is_among_eligible(panel: Panel, finding: Finding) -> bool:
    """Say whether a finding describes only those who were still eligible at its visit."""
    return panel.eligible is not None and finding.kind != "association" and not finding.over_time


def finding_sentence(panel: Panel, finding: Finding) -> str:
    """State a finding's lead estimate, with its interval and, for an effect, its p-value and direction."""
    what = finding_name(panel, finding)
    if is_among_eligible(panel, finding):
        what += f", among those {eligibility_text(panel)},"
    text = f"The {what} is {quoted(panel, finding, test=finding.has_null)}{as_ratio(panel, finding)}"
    return f"{text}{_direction(panel, finding)}." if finding.has_null else f"{text}."


def eligibility_text(panel: Panel) -> str:
    """Say whom an estimate at one visit describes, as words that follow 'those'."""
    return "who were still eligible then" if panel.spec.eligible_until else "who had not had the event by then"


def _direction(panel: Panel, finding: Finding) -> str:
    row = finding.lead
    focus = panel.focus
    if not row.excludes_zero:
        return ", so its direction is uncertain"
    if focus is None or finding.kind == "association":
        return ""
    way = "higher" if row.estimate > 0 else "lower"
    if focus.levels is None and panel.term_named(row.term).main_effect_of(focus.name):
        return f": {way} with higher {focus.name}"
    level = panel.focus_level(row.term)
    return "" if level is None else f": {way} where {focus.name} is {level}"


def what_effect(record: Record) -> str:
    """Answer what the leading effect on the outcomes is, whom it describes, and where it comes from."""
    if not record.outcomes:
        return "There is no estimate to show. The warnings say why."
    finding = record.outcomes[0]
    return " ".join([finding_sentence(record.panel, finding), *_context(record, finding), source_sentence(record)])


def _context(record: Record, finding: Finding) -> Iterator[str]:
    """Say why this finding leads, and how few were measured for it, where a reader could assume otherwise."""
    panel = record.panel
    lead = finding.lead
    count = len(record.outcomes)
    if finding.kind == "effect" and count > 1:
        if lead is min((each.lead for each in record.outcomes), key=clearness):
            yield f"It is the {'clearer' if count == 2 else 'clearest'} of {count} effects."
        else:
            yield f"Of {count} effects, it is the clearest that has missing values."
        if (adjusted := record.procedures.multiplicity) and lead.excludes_zero:
            number = "their number" if adjusted.count == count else f"all {adjusted.count:,} effects at all visits"
            yield f"Allowing for {number}, {words.p_phrase(lead.p_adjusted)}."
    if panel.ordered and lead.time in panel.visits[:-1]:
        yield "No later visit has an estimate of it to show."
    if panel.eligible is not None:
        place = words.place_text(panel, lead.outcome, lead.time)
        yield f"Of those {counted(finding.due, 'participant')}, {finding.measured:,} had {place} measured."
    else:
        yield from seldom_measured(panel, finding)


def seldom_measured(panel: Panel, finding: Finding) -> Iterator[str]:
    """Yield a sentence if most participants lack a finding's outcome, since its estimate then leans on the model."""
    if finding.kind != "association" and finding.measured < finding.due / 2:
        place = words.place_text(panel, finding.lead.outcome, finding.lead.time)
        yield f"Only {finding.measured:,} of {counted(finding.due, 'participant')} had {place} measured."


def source_sentence(record: Record) -> str:
    """Say what the estimate is adjusted for, which method gives it, and whom that keeps."""
    panel = record.panel
    counts = record.counts
    lead = record.procedures.lead
    others = [name for name in panel.adjusted_for if panel.variables[name].scope != "visit"]
    others += ["the outcome's own baseline"] if panel.baselines else []
    adjusted = words.adjusted_text(others)
    text = f"The estimate {adjusted}comes from {SPELT_OUT.get(lead) or words.method_name(lead, True)}"
    if panel.spec.primary:
        return f"{text}, which the study names as its primary method."
    if counts.kept_though_lacking:
        who = counted(counts.kept_though_lacking, "participant")
        return f"{text}, which keeps {who} whose {listed(counts.lacking, 4, joiner='or')} is missing."
    if lead == "mi" and panel.by_visit:
        return f"{text}, which keeps the visits at which {listed(panel.by_visit, 4, joiner='or')} is missing."
    if record.procedures.association_explains_loss:
        return f"{text}, because who lacks a value goes with columns of the association, which FIML does not use."
    if binary := record.procedures.binary_lost_by_numbers:
        names = listed(binary, 3, joiner="or")
        return f"{text}, which suits two-valued columns better than FIML, as who lacks {names} goes with other values."
    if lead in (*LIKELIHOODS, "mi") and (counts.kept_with_gaps or counts.kept_by_auxiliaries):
        return f"{text}, which keeps those who lack some values."
    return f"{text}."


def comparison_case(counts: Counts, finding: Finding) -> ComparisonCase:
    """Say what can be told of whether the missing data changed a finding."""
    if finding.measured == finding.due and not (counts.has_gaps and finding.kind != "association"):
        return "set_aside" if counts.set_aside_lacking else "nothing_missing"
    other = finding.comparison
    same = finding.gap < UNMOVED
    stands_in = other is not None and other.method == "available_case" and finding.lead.method != "complete_case"
    if other is None or (stands_in and (same or finding.over_time)):
        return "no_comparison"
    if same and not counts.keeps_incomplete:
        return "nothing_to_borrow"
    if any(each.method == "fiml" and each.gap_to(other) < UNMOVED for each in finding.shortcuts):
        return "limits"
    return "compared"


def what_changed(record: Record, finding: Finding) -> str:
    """Answer whether the missing data changed a finding."""
    counts = record.counts
    unused = words.unused_sentence(record.panel)
    case = comparison_case(counts, finding)
    if case == "set_aside":
        return f"That is not known. {unused}"
    if case != "nothing_missing":
        return f"{_compared(record, finding, case)} {unused}".rstrip()
    if finding.kind == "association":
        return f"No: all {finding.due:,} participants in that model have every column of it."
    due = "" if record.panel.eligible is None else " that was due"
    unless = f", apart from {listed(counts.never_measured, 2)}, which nobody has" if counts.never_measured else ""
    return f"No: no value{due} is missing{unless}."


def _compared(record: Record, finding: Finding, case: ComparisonCase) -> str:
    """Compare a finding's lead estimate with that of complete cases, or of what stands in for them."""
    lead = finding.lead
    other = finding.comparison
    method = words.method_name(lead.method, True)
    if other is None or case == "no_comparison":
        why = "no other method gives an estimate" if lead.method == "complete_case" else _too_few(record, finding)
        if finding.complete_cases_withheld:
            return f"This report cannot say: {why}."
        return f"That is not known: there is nothing to compare {method} with, because {why}."
    source = _whose_estimate(record, finding, other)
    verb = "give" if other.method in words.PLURAL_METHODS and other.n_observed != 1 else "gives"
    if case == "nothing_to_borrow":
        return f"{words.method_name(lead.method)} cannot tell: the estimate is just that of {source}."
    if case == "limits":
        return (
            f"That cannot be told apart from the limits: {source} {verb} {interval_text(finding, other)}, just as"
            " treating the values beyond a limit as missing does."
        )
    flips = finding.kind != "mean" and lead.excludes_zero != other.excludes_zero
    said = [words.change_answer(finding.gap, flips)]
    if "complete_case" not in (lead.method, other.method) and lead.method != "available_case":
        said.append(f"{words.capitalised(_too_few(record, finding))}.")
    which = f" for the {finding_name(record.panel, finding)}" if len(record.findings) > 1 else ""
    said.append(f"{words.capitalised(source)} {verb} {interval_text(finding, other)}{which}.")
    if finding.kind != "mean":
        relation = f"{'excludes' if other.excludes_zero else 'includes'} {null_text(finding)}"
        said.append(f"That interval {relation}, {'unlike' if flips else 'like'} that of {method}.")
    if finding.censored and finding.gap >= words.NEAR:
        said.append("Part of that gap may come from the limits.")
    return " ".join(said)


def _whose_estimate(record: Record, finding: Finding, estimate: Estimate) -> str:
    """Name the participants, or else the method, that an estimate comes from."""
    if estimate.method == "complete_case":
        return f"the {complete_cases_text(record.panel, finding, estimate)}"
    if estimate.method != "available_case":
        return words.method_name(estimate.method, True)
    had = words.place_text(record.panel, estimate.outcome, estimate.time)
    if record.counts.lacking or record.counts.lacking_at_visits:
        had += " and every predictor"
    return f"the {counted(estimate.n_observed, 'participant')} with {had} (the available cases)"


def complete_cases_text(panel: Panel, finding: Finding, estimate: Estimate) -> str:
    """Say who gives a complete-case estimate, as in '128 participants with every value (the complete cases)'."""
    if finding.kind == "association":
        return model_columns_text(finding.measured)
    who = counted(estimate.n_observed, "participant")
    if panel.eligible is not None:
        return f"{who} {eligibility_text(panel)} and had {wording_of(panel).every_value} (the complete cases)"
    return f"{who} with {wording_of(panel).every_value} (the complete cases)"


def _too_few(record: Record, finding: Finding) -> str:
    """Say why complete cases give no estimate of a finding."""
    if finding.kind == "association":
        return f"the {model_columns_text(finding.measured)} cannot estimate it"
    if finding.complete_cases_withheld:
        return "the complete cases' estimate is withheld, as it would give away the values of one or two participants"
    every = wording_of(record.panel).every_value
    if not record.counts.complete:
        return f"nobody has {every}"
    return f"the {counted(record.counts.complete, 'participant')} with {every} cannot estimate it"
