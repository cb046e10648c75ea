"""The findings on how a study's outcomes relate, on its `paths` and on its `subgroups`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.data.paths import OutcomePath
from fimlreport.disclosure.relations import ShownRelations, shown_subgroups
from fimlreport.record.findings import Estimate, clearness, rows_at
from fimlreport.relations.subgroups import SubgroupAnalysis
from fimlreport.results.estimates import Label


@dataclass(frozen=True)
class CorrelationFinding:
    """The strongest correlation by the lead method, at the last visit that has one."""

    lead: Estimate
    other: str  # the outcome that `lead.outcome` is correlated with
    count: int  # of the pairs that have an estimate then
    comparison: Estimate | None  # by complete cases or, if they give none, by those who have the pair


@dataclass(frozen=True)
class PathFinding:
    """One path by the lead method, at the last visit that has it, for the effect whose indirect part is clearest."""

    path: OutcomePath
    slopes: tuple[Estimate, ...]
    effect: str = ""  # its label in the estimates; none if the study has no effect, or none can be split
    direct: Estimate | None = None
    indirect: Estimate | None = None


@dataclass(frozen=True)
class SubgroupFinding:
    """One effect within the levels of one column, by the lead method."""

    column: str
    label: Label  # of the effect in the estimates
    within: tuple[tuple[str, Estimate], ...]  # each level that has an estimate
    not_shown: tuple[str, ...]  # the other levels
    p_value: float  # of the test that the estimates are the same
    left_out: int  # the participants who lack the column


@dataclass(frozen=True)
class RelationFindings:
    """What ran, and the findings that the summary quotes."""

    methods: tuple[str, ...] = ()  # that give correlations and paths
    lead: str = ""
    correlation: CorrelationFinding | None = None  # only where the study leads with it
    paths: tuple[PathFinding, ...] = ()
    subgroups: tuple[SubgroupFinding, ...] = ()


def relation_findings(analysis: Analysis, headline: Label | None) -> RelationFindings:
    """Return the findings. Those on subgroups are about the `headline` effect."""
    panel = analysis.panel
    subgroups: tuple[SubgroupFinding, ...] = ()
    if headline:
        analyses = shown_subgroups(analysis).values()
        subgroups = tuple(subgroup_finding(each, analysis.primary, headline, len(panel.y)) for each in analyses)
    relations = analysis.relations
    if not relations.methods:
        return RelationFindings(subgroups=subgroups)
    shown = ShownRelations.of(analysis)
    leads = not (panel.predictors or panel.clinical)
    correlation = correlation_finding(shown) if leads else None
    return RelationFindings(relations.methods, relations.lead, correlation, tuple(path_findings(shown)), subgroups)


def at_last_visit(panel: Panel, rows: pd.DataFrame) -> pd.DataFrame:
    """Select the rows at the last visit at which any has an estimate."""
    times = set(rows.loc[rows["estimate"].notna(), "time"])
    return rows[rows["time"] == next((time for time in reversed(panel.times) if time in times), None)]


def correlation_finding(shown: ShownRelations) -> CorrelationFinding | None:
    relations = shown.relations
    rows = at_last_visit(shown.panel, shown.correlations(relations.lead)).dropna(subset="estimate")
    if not len(rows):
        return None
    (lead,) = Estimate.all_in(rows.loc[[rows["estimate"].abs().idxmax()]])
    others = (method for method in ("complete_case", "available_case") if method != relations.lead)
    comparisons = (
        each for method in others for each in Estimate.all_in(rows_at(shown.correlations(method), lead.label))
    )
    return CorrelationFinding(lead, relations.terms[lead.term].name, len(rows), next(comparisons, None))


def path_findings(shown: ShownRelations) -> Iterator[PathFinding]:
    """Yield a finding for each path, which has no slopes if the path has no estimate to show."""
    relations = shown.relations
    for path in relations.paths:
        rows = shown.path_estimates(relations.lead)
        estimates = Estimate.all_in(at_last_visit(shown.panel, rows[rows["outcome"] == path.outcome]))
        found = {each.term: each for each in estimates}
        slopes = tuple(each for each in estimates if relations.terms[each.term].kind == "slope")
        labels = [term.label for term in path.terms[len(path.mediators) :]]
        parts = zip(path.effect_labels, labels[: len(path.effects)], labels[len(path.effects) :], strict=True)
        split = [(effect, found[a], found[b]) for effect, a, b in parts if a in found and b in found]
        if split:
            yield PathFinding(path, slopes, *min(split, key=lambda each: clearness(each[2])))
        else:
            yield PathFinding(path, slopes)


def subgroup_finding(subgroups: SubgroupAnalysis, method: str, label: Label, participants: int) -> SubgroupFinding:
    """Return one effect by one method, out of a study of so many `participants`."""
    panel = subgroups.panel
    rows = subgroups.table[subgroups.table["method"] == method]
    within = tuple(
        (term.within.level or "", estimate)
        for terms in subgroups.terms
        if terms.effect.label == label[2]
        for term in terms.within
        if term.within
        for estimate in Estimate.all_in(rows_at(rows, (*label[:2], term.label)))
    )
    tests = rows_at(subgroups.tests[subgroups.tests["method"] == method], label)["p_value"]
    not_shown = tuple(level for level in panel.variables[panel.subgroup].levels or () if level not in dict(within))
    p_value = next(iter(tests), math.nan)
    return SubgroupFinding(panel.subgroup, label, within, not_shown, p_value, participants - len(panel.y))
