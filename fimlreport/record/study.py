"""The whole record of one study."""

from dataclasses import dataclass

from fimlreport.analysis.study import Analysis
from fimlreport.data.panel import Panel
from fimlreport.record.association import association_findings
from fimlreport.record.counts import Counts, counts_of
from fimlreport.record.findings import Finding
from fimlreport.record.outcomes import headline_rows, outcome_findings
from fimlreport.record.procedures import Procedures, procedures_of
from fimlreport.record.relations import RelationFindings, relation_findings
from fimlreport.results.estimates import KEYS


@dataclass(frozen=True)
class Record:
    """What ran and what it found. Text that is written from this takes no count and no estimate from elsewhere."""

    panel: Panel  # for the names of things, and the study's keys
    counts: Counts
    procedures: Procedures
    outcomes: tuple[Finding, ...]  # each `focus` effect or mean that has an estimate, the leading one first
    not_estimated: int  # the number of those that have none
    withheld: int  # and of those that have one which a shared report cannot show
    association: tuple[Finding, ...]
    relations: RelationFindings

    @property
    def is_about_association(self) -> bool:
        """Whether the association is the study's question, as it is where there is no `focus`."""
        return bool(self.association) and self.panel.focus is None

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings on the study's question."""
        return self.association if self.is_about_association else self.outcomes

    @property
    def headline(self) -> Finding | None:
        """The one finding that all of the summary's answers are about."""
        return next(iter(self.findings), None)

    @property
    def behind_headline(self) -> tuple[int, int]:
        """The numbers who are analysed and complete. An association has its own, as it may keep those with no assay."""
        if self.is_about_association:
            return int(self.association[0].lead.n), self.association[0].measured
        return self.counts.analysed, self.counts.complete


def record_of(analysis: Analysis) -> Record:
    """Run the study's methods, and return its record. Several sections are written from it, so it is kept."""
    if "record" not in analysis.cache:
        analysis.cache["record"] = _record(analysis)
    record: Record = analysis.cache["record"]
    return record


def _record(analysis: Analysis) -> Record:
    outcomes = outcome_findings(analysis)
    rows = headline_rows(analysis)
    lead = rows[KEYS].merge(analysis.estimates_of(analysis.primary))
    withheld = int(lead["withheld"].sum()) if "withheld" in lead else 0
    return Record(
        analysis.panel,
        counts_of(analysis),
        procedures_of(analysis),
        outcomes,
        len(rows) - len(outcomes) - withheld,
        withheld,
        association_findings(analysis),
        relation_findings(analysis, outcomes[0].lead.label if outcomes else None),
    )
