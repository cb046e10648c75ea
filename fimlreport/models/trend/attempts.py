"""Fit one study, or many simulated ones, with the first choice of groups and random effects that suits each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.data.blocks import has_block_robust_errors
from fimlreport.data.design import Design
from fimlreport.data.series import Series
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.mixed.fit import MixedFit, fit_mixed
from fimlreport.engine.mixed.inference import Errors, MixedInference
from fimlreport.models.groups import Grouping, Groups
from fimlreport.models.rows import Rows
from fimlreport.models.trend.design import TrendDesign, series_of
from fimlreport.results.estimates import Label

FEWEST_SINGULAR = 50  # participants in each group; with fewer, a singular separate fit's intervals are too wide


@dataclass(frozen=True)
class TrendFit:
    """The fit of B data sets with one choice of groups and of random effects."""

    design: TrendDesign
    structure: str
    fit: MixedFit

    @property
    def is_regular(self) -> Mask:
        """Whether each fit (B,) has a maximum that can stand."""
        panel = self.design.design.panel
        sizes = np.bincount(self.fit.problem.design.group)
        can_be_robust = panel.spec.groups_may_differ and panel.block is None
        if can_be_robust and len(sizes) > 1 and sizes.min() < FEWEST_SINGULAR:
            return np.asarray(self.fit.converged & ~self.fit.at_boundary.any(axis=1))
        return self.fit.converged

    @property
    def errors(self) -> Errors:
        """Robust errors replace the default where groups share a covariance, and for a spline, as people bend too."""
        panel = self.design.design.panel
        spec = panel.spec
        if has_block_robust_errors(panel):
            return "sandwich"
        is_robust = self.design.groups.robust or (spec.groups_may_differ and not self.design.series.is_linear)
        is_default = spec.standard_errors == "observed" and panel.block is None
        return "sandwich" if is_robust and is_default else spec.standard_errors

    @cached_property
    def inference(self) -> MixedInference:
        groups = self.design.groups
        strata = groups.index if groups.strata is None else groups.strata
        return MixedInference(self.fit, self.errors, strata[self.design.present])

    def by_outcome(self, rows: Rows) -> Array:
        """Return the rows' contrasts as the engine takes them, (c, K, p)."""
        return rows.contrasts.reshape(len(rows.labels), self.design.design.width, -1)

    def test(self, rows: Rows) -> Tested:
        """Return the estimates, variances and df of these rows, each (B, c)."""
        tested = self.inference.test(self.by_outcome(rows))
        variance = tested.variance
        if rows.is_mean.any() or self.design.groups.slopes:
            variance = variance + [self.design.sampling_variance(rows, each) for each in self.fit.coefficients]
        is_normal = self.design.design.panel.spec.degrees_of_freedom == "normal"
        return Tested(tested.estimate, variance, tested.df + np.inf if is_normal else tested.df)


def attempts(design: Design, y: Array) -> Iterator[tuple[Index, TrendFit]]:
    """Yield each attempt on the data sets y (B, K, rows), with its members. A data set's last is the one to keep."""
    spec = design.panel.spec
    grouping = Grouping(design, is_incomplete=True)
    separate = _separate_groups(grouping, y)
    waiting = np.ones(len(y), bool)
    for structure in spec.structures:
        for groups in (*dict.fromkeys(filter(None, separate)), grouping.fallback):
            members = np.flatnonzero(waiting & [groups in (own, grouping.fallback) for own in separate])
            if len(members):
                trend = TrendDesign(design, groups)
                fit = fit_mixed(trend.long(structure), y[members], spec.likelihood == "reml")
                attempt = TrendFit(trend, structure, fit)
                waiting[members[attempt.is_regular]] = False
                yield members, attempt


def _separate_groups(grouping: Grouping, y: Array) -> list[Groups | None]:
    """Return the groups of `focus`, for each data set in which they can support a covariance each.

    A line and the error about it take three values. So the rule for visits is applied to everyone's first three.
    """
    panel = grouping.panel
    if not panel.spec.groups_may_differ or panel.focus is None:
        return [None] * len(y)
    series = series_of(grouping.design)
    seen = ~np.isnan(y)
    before = np.cumsum(seen, axis=2) - seen
    rank = before - before[..., np.arange(len(series.time)) - series.occasion]
    member, outcome, row = cells = np.nonzero(seen & (rank < 3))
    firsts = np.full((len(y), len(panel.y), y.shape[1], 3), np.nan)
    firsts[member, series.participant[row], outcome, rank[cells]] = y[cells]
    found = grouping.separate(firsts.reshape(len(y), len(panel.y), -1))
    return [None if groups is None or groups.shared else groups for groups in found]


def batch_tests(design: Design, y: Array, labels: Sequence[Label]) -> Tested:
    """Test the rows with these `labels` in each data set of y (B, K, rows), as a study would. Each array is (B, c)."""
    found = np.full((3, len(y), len(labels)), np.nan)
    for members, attempt in attempts(design, y):
        rows = attempt.design.rows
        rows = rows.take(np.array([each in labels for each in rows.labels]))
        tested = attempt.test(rows)
        places = [labels.index(each) for each in rows.labels]
        found[:, members[:, None], places] = tested.estimate, tested.variance, tested.df
    return Tested(*found)


def seconds_per_fit(series: Series) -> float:
    """Estimate the time of one fit in a batch, from the study's shape and not a clock, so that reruns agree."""
    outcomes, rows = series.y.shape
    return float((2e-4 + 4e-6 * len(series.until)) * outcomes**3 + 5e-7 * rows * outcomes * series.trend.spline)
