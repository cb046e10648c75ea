"""Correlations, paths and subgroups in words: for the summary, their own sections and the methods paragraph."""

import math
from collections.abc import Iterator

from fimlreport.data.panel import Panel
from fimlreport.display import words
from fimlreport.display.effects import effect_text
from fimlreport.methods.registry import LIKELIHOODS
from fimlreport.notes import counted, listed
from fimlreport.record.procedures import Multiplicity
from fimlreport.record.relations import CorrelationFinding, PathFinding, SubgroupFinding
from fimlreport.record.study import Record
from fimlreport.relations.likelihood import is_distribution_free

HUNDREDTHS = 0.1  # as a standard error, this gives a correlation two decimals
ADJUSTMENTS = {"holm": "Holm's method", "max_t": "the max-t method"}


def time_text(panel: Panel, time: str) -> str:
    """Say when, to follow a name: ' at month 6', ', change from 0 to 6'; or nothing with no visits."""
    when = panel.time_named(time)
    if when.kind == "change":
        return f", change from {when.visits[0]} to {when.visits[1]}"
    return f" at {words.visit_text(panel, time)}" if time else ""


def pair_text(panel: Panel, finding: CorrelationFinding) -> str:
    names = (finding.other, finding.lead.outcome)
    return listed(name if name in panel.events else words.outcome_text(panel, name) for name in names)


def correlation_answer(panel: Panel, finding: CorrelationFinding | None) -> str:
    """State the strongest correlation, who was measured for it, and what the participants with all values give."""
    if finding is None:
        return ""
    lead = finding.lead
    like = min(HUNDREDTHS, 10 * lead.se)
    pair = pair_text(panel, finding)
    given = f", given {listed(panel.predictors, 4)}," if panel.predictors else ""
    said = [
        f"The correlation of {pair}{time_text(panel, lead.time)}{given} is {words.quoted(panel, lead, like)}, by"
        f" {words.method_name(lead.method, True)}; {counted(int(lead.n_observed), 'participant')} had both measured."
    ]
    if finding.count > 1:
        said.append(f"It is the strongest of {finding.count:,} pairs, and its interval makes no allowance for that.")
    if (other := finding.comparison) and other.n_observed < lead.n:
        who = f"The {counted(int(other.n_observed), 'complete case')}"
        if other.method != "complete_case":
            who = f"The {counted(int(other.n_observed), 'participant')} with both, taken alone,"
        said.append(f"{who} give {words.estimate_text(other, like)}.")
    return " ".join(said)


def path_answer(panel: Panel, finding: PathFinding) -> str:
    """State how an effect splits into its indirect and direct parts or, with no effect, the outcome's slopes."""
    path = finding.path
    mediators = listed(path.mediators, 4)
    if not finding.slopes:
        return f"There is no estimate to show of how {path.outcome} goes with {mediators}."
    time = finding.slopes[0].time
    if finding.direct is None or finding.indirect is None:
        slopes = (
            f"{words.quoted(panel, row)} per unit of {name}"
            for name, row in zip(path.mediators, finding.slopes, strict=False)
        )
        return (
            f"In its regression on {mediators}{time_text(panel, time)}, {path.outcome} differs by {listed(slopes, 3)}."
        )
    total = words.number(finding.direct.estimate + finding.indirect.estimate, finding.direct.se)
    text = (
        f"The {effect_text(panel, (path.outcome, time, finding.effect))} is {total}. Of that,"
        f" {words.quoted(panel, finding.indirect, finding.direct.se)} is indirect, going with {mediators}, and"
        f" {words.quoted(panel, finding.direct)} is direct."
    )
    if len(path.effects) > 1:
        text += f" Of {len(path.effects)} effects, this has the clearest indirect part."
    return text


def paths_answer(record: Record) -> str:
    findings = record.relations.paths
    said = [path_answer(record.panel, finding) for finding in findings[:3]]
    if any(finding.indirect for finding in findings[:3]):
        said.append("Reading those as causes needs assumptions that the data cannot check; a later section lists them.")
    return " ".join(said)


def subgroup_answer(panel: Panel, finding: SubgroupFinding) -> str:
    """State an effect within each level of one column, and the test of their difference."""
    if not finding.within:
        return f"There is no estimate to show by {finding.column}: its levels have too few participants."
    like = min(row.se for _, row in finding.within)
    each = (f"{words.estimate_text(row, like)} for {level}" for level, row in finding.within)
    test = "no test of a difference can be shown"
    if not math.isnan(finding.p_value):
        test = f"the test of a difference gives {words.p_phrase(finding.p_value)}"
    text = f"By {finding.column}, it is {listed(each, 4)}; {test}."
    if finding.not_shown:
        text += (
            f" That leaves out {listed(finding.not_shown, 4)}, with too few participants for an estimate to be shown."
        )
    return text


def subgroups_answer(record: Record) -> str:
    findings = record.relations.subgroups
    if not findings:
        return ""
    said = [subgroup_answer(record.panel, finding) for finding in findings]
    if len(record.findings) > 1:
        said.insert(0, f"This is for the {effect_text(record.panel, findings[0].label)}.")
    if len(findings) > 1:
        said.append(f"No allowance is made for there being {len(findings)} such tests.")
    return " ".join(said)


def methods_sentences(record: Record) -> Iterator[str]:
    """Yield the methods paragraph's sentences on correlations, paths and subgroups."""
    panel = record.panel
    relations = record.relations
    if relations.lead:
        given = ", given the predictors," if panel.predictors else ""
        source = {"mi": "in each imputed data set", "complete_case": "among the complete cases"}.get(relations.lead)
        source = (
            "from the fitted covariance" if relations.lead in LIKELIHOODS else source or "among those with each pair"
        )
        errors = ", from sandwich standard errors" if is_distribution_free(panel) else ""
        yield f"Correlations between outcomes{given} were estimated {source}, with intervals on Fisher's scale{errors}."
    if paths := [finding.path for finding in relations.paths if finding.slopes]:
        regressions = listed((f"{path.outcome} on {listed(path.mediators)}" for path in paths), 4)
        yield f"From the same source we regressed {regressions}{', with the predictors' if panel.predictors else ''}."
    if any(finding.indirect for finding in relations.paths):
        yield (
            "The indirect effect was the total effect less the direct one, and had a likelihood-based interval for a"
            " product of normal estimates (Cheung 2007)."
        )
    if relations.subgroups and panel.focus:
        columns = listed(finding.column for finding in relations.subgroups)
        turn = ", in turn," if len(relations.subgroups) > 1 else ""
        yield f"For subgroups, the model gained {columns}{turn} with its interaction with {panel.focus.name}."
    for finding in relations.subgroups:
        if finding.left_out:
            yield f"That left out {counted(finding.left_out, 'participant')} whose {finding.column} was missing."


def multiplicity_sentence(adjusted: Multiplicity | None) -> str:
    """Say what was adjusted for multiple comparisons."""
    if adjusted is None:
        return "Intervals and p-values were not adjusted for multiple comparisons."
    source = {"holm": "Holm 1979", "max_t": "Westfall and Young 1993"}[adjusted.method]
    return (
        f"Adjusted p-values allowed for the {adjusted.count:,} effects, by {ADJUSTMENTS[adjusted.method]} ({source});"
        " intervals and other p-values were not adjusted for multiple comparisons."
    )
