"""The key `paths`: the outcomes that are regressed on others, and the terms that relations between outcomes have."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.data.terms import ReportedTerm
from fimlreport.engine.arrays import Index
from fimlreport.errors import InputError, nearest
from fimlreport.notes import listed

MOST_MEDIATORS = 20  # of one outcome


@dataclass(frozen=True)
class OutcomePath:
    """One outcome's regression on its mediators, which are other outcomes, and on the predictors."""

    outcome: str
    mediators: tuple[str, ...]
    columns: Index  # their places among the outcomes: the mediators', then the outcome's
    effects: tuple[ReportedTerm, ...]  # those of `focus` and its contrasts, each of which is split in two

    @property
    def effect_labels(self) -> tuple[str, ...]:
        return tuple(effect.label for effect in self.effects)

    @property
    def terms(self) -> list[ReportedTerm]:
        """The slopes, then the direct effects, then the indirect ones."""
        slopes = [ReportedTerm("slope", name=name) for name in self.mediators]
        direct = [ReportedTerm("direct", effect.factors, name=effect.name) for effect in self.effects]
        indirect = [ReportedTerm("indirect", effect.factors, name=effect.name) for effect in self.effects]
        return [*slopes, *direct, *indirect]

    def labels(self, time: str) -> list[tuple[str, str, str]]:
        return [(self.outcome, time, term.label) for term in self.terms]


def outcome_paths(panel: Panel) -> list[OutcomePath]:
    """Return the study's `paths`, and refuse any that it cannot have."""
    paths = []
    for outcome, mediators in panel.spec.paths.items():
        for name in (*mediators, outcome):
            if name not in panel.outcomes and panel.spec.screen:
                raise InputError(f"'paths' has '{name}', which is no layer. A screen's are {listed(panel.outcomes)}.")
            if name not in panel.outcomes:
                raise InputError(
                    f"'paths' has '{name}', which is not in 'outcomes'. A path joins outcomes, so that those who lack"
                    f" one still count.{nearest(name, panel.outcomes)}"
                )
        if len(mediators) > MOST_MEDIATORS:
            raise InputError(f"'paths: {outcome}' has {len(mediators)} mediators, and the limit is {MOST_MEDIATORS}.")
        columns = np.array([panel.outcomes.index(name) for name in (*mediators, outcome)])
        paths.append(OutcomePath(outcome, mediators, columns, panel.effects_and_contrasts))
    return paths


def path_terms(panel: Panel) -> Iterator[ReportedTerm]:
    for path in outcome_paths(panel):
        yield from path.terms
