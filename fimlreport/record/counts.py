"""The counts that a report quotes. Each has one definition, which is here."""

from dataclasses import dataclass

import numpy as np

from fimlreport.analysis.study import Analysis
from fimlreport.data.limits import assayed_cells
from fimlreport.data.panel import SetAside


@dataclass(frozen=True)
class Counts:
    """A study's participants and values. Every count after `set_aside` is of those who were not set aside.

    A value is one outcome at one visit. It is planned if its participant was still eligible then and anyone has it.
    """

    read: int  # participants in the table
    set_aside: tuple[SetAside, ...]
    included: int  # participants who were not set aside
    with_outcome: int  # those who have at least one value
    analysed: int  # those of them whom the lead method uses
    complete: int  # those who have every predictor, and every planned value within its limits
    kept_with_gaps: int  # those who are analysed though they lack a planned value
    kept_by_auxiliaries: int  # those with no value, who count in the lead method through their auxiliaries
    lacking: dict[str, int]  # those who lack each incomplete predictor
    lacking_any: int  # those who lack any of them
    kept_though_lacking: int  # those of them who are analysed
    lacking_at_visits: tuple[str, ...]  # the predictors that change between visits, and that some measured visit lacks
    planned_values: int
    measured_values: int  # with those beyond a limit
    has_values_set_aside: bool  # some that were measured count as missing, because no method can use them
    under_limit: int
    over_limit: int
    values_of_complete_cases: int
    never_measured: tuple[str, ...]  # the outcomes, each at a visit if there are visits, that nobody has
    visits: dict[str, int]  # the number at which anyone has each outcome; empty with no time
    stopped: int  # in a study with `trend`, those who stopped coming

    @property
    def missing_values(self) -> int:
        return self.planned_values - self.measured_values

    @property
    def share_missing(self) -> float:
        return self.missing_values / self.planned_values

    @property
    def set_aside_lacking(self) -> tuple[SetAside, ...]:
        """The participants who were set aside because they lack a predictor."""
        return tuple(part for part in self.set_aside if part.lack_predictor and part.participants)

    @property
    def has_gaps(self) -> bool:
        """Whether any included participant lacks a value or a predictor."""
        return bool(self.missing_values or self.lacking or self.lacking_at_visits or self.stopped)

    @property
    def keeps_incomplete(self) -> bool:
        """Whether the lead method uses anyone besides the complete cases."""
        return self.analysed + self.kept_by_auxiliaries > self.complete


def counts_of(analysis: Analysis) -> Counts:
    """Count the study's participants and values."""
    panel = analysis.panel
    recorded = panel.as_recorded
    analysed = analysis.analysed
    under = assayed_cells(recorded)[0]
    held = recorded.seen.any(axis=0).reshape(len(panel.outcomes), -1).sum(axis=1)
    return Counts(
        read=panel.participants_read,
        set_aside=panel.set_aside,
        included=len(panel.y),
        with_outcome=int(recorded.seen.any(axis=1).sum()),
        analysed=int(analysed.sum()),
        complete=int(panel.complete.sum()),
        kept_with_gaps=int((analysed & recorded.unmeasured.any(axis=1)).sum()),
        kept_by_auxiliaries=int(panel.auxiliary_only.sum()) if analysis.primary == "fiml_auxiliary" else 0,
        lacking={name: int(gaps.sum()) for name, gaps in panel.lacking.items()},
        lacking_any=int((~panel.known).sum()),
        kept_though_lacking=int((analysed & ~panel.known).sum()),
        lacking_at_visits=tuple(part.subject for part in panel.set_aside if part.lack_predictor and part.values),
        planned_values=int(recorded.due.sum()),
        measured_values=int(recorded.seen.sum()),
        has_values_set_aside=panel.has_values_set_aside,
        under_limit=int(np.count_nonzero(under > 0)),
        over_limit=int(np.count_nonzero(under < 0)),
        values_of_complete_cases=int(panel.seen[panel.complete].sum()),
        never_measured=tuple(panel.slot_names[slot] for slot in np.flatnonzero(~recorded.seen.any(axis=0))),
        visits=dict(zip(panel.outcomes, held.tolist(), strict=True)) if panel.visits else {},
        stopped=int(panel.series.stopped.sum()) if panel.series else 0,
    )
