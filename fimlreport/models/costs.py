"""The budget for work that nobody asked for, and what a fit costs.

Costs come from the study's shape and never from a clock, so that reruns agree on every machine. They are in seconds
of the machine in docs/performance.md.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fimlreport.data.design import Design
from fimlreport.engine.gaussian.likelihood import exact_term_work
from fimlreport.engine.gaussian.patterns import compressed_rows
from fimlreport.models.groups import Grouping
from fimlreport.models.joint import JointModel

BUDGET = 2.0  # the most that any analysis may cost, unless it is asked for
OVERHEAD = 0.003  # of a step that is taken for one study alone
TOO_LONG = "it would take too long for a default"


@dataclass(frozen=True)
class FitSize:
    """All that the cost of a joint model's fit depends on."""

    participants: int
    rows: int  # that stand for them, once each large pattern is compressed
    values: int
    slots: int
    features: int
    coefficients: int
    groups: int
    entries: int  # of one group's covariance
    is_structured: bool
    scarcity: float = 0  # the columns, for each participant who has the rarest pair of slots

    @classmethod
    def of(cls, model: JointModel) -> Self:
        solution = model.solution
        _, n, q = solution.y.shape
        _, rows, p = solution.problem.data.x.shape
        return cls(
            participants=n,
            rows=rows,
            values=int(model.used.sum()),
            slots=q,
            features=p,
            coefficients=solution.point.beta.shape[1],
            groups=model.groups.count,
            entries=solution.point.pairs.count,
            is_structured=not solution.structure.is_entries,
            scarcity=(q + p) / solution.together[solution.together > 0].min(),
        )

    @classmethod
    def foreseen(cls, design: Design) -> Self:
        """Return the size of the design's default fit, without making that fit."""
        panel = design.panel
        grouping = Grouping(design)
        groups = grouping.separate(panel.y[None])[0] or grouping.fallback
        design = design.with_own_slopes(groups.slopes)
        n, q = panel.y.shape
        p = len(design.feature_parts)
        return cls(
            participants=n,
            rows=compressed_rows(np.isnan(panel.y), groups.index, p),
            values=int(panel.seen.sum()),
            slots=q,
            features=p,
            coefficients=design.size,
            groups=groups.count,
            entries=q * (q + 1) // 2,
            is_structured=bool(groups.shared) or panel.spec.structures[0] != "unstructured",
        )

    @property
    def seconds(self) -> float:
        """The time to fit one study of a batch. The weights were fitted to timings of twenty shapes."""
        q = self.slots
        p = self.features
        entries = self.groups * self.entries
        work = 7e5 + 20 * self.participants * (q + p) + self.rows * (160 * q + 25 * p**2 + (p * q) ** 2)
        work += 100 * entries**2 + entries * self.entries**2 / 20 + self.coefficients**3 / 5
        work += exact_term_work(self.rows, entries, q, self.coefficients, self.values) / 20
        if self.is_structured:
            return 1.5e-9 * work
        # Where few have a pair of slots, fits take more steps, and some go on to a ridge prior.
        return 1e-9 * (work + 100 * min(self.scarcity, 0.6) ** 3 * (work + 2 * self.rows * self.entries**2))

    @property
    def seconds_with_blocks(self) -> float:
        """The time to fit one study with a random intercept for each block."""
        per_participant = self.slots * (self.slots + self.coefficients) * (self.coefficients + self.entries)
        return 0.01 + 2e-4 * self.entries + 5e-8 * self.participants * per_participant
