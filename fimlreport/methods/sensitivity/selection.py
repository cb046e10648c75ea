"""The method `selection`: the log odds of losing a value rise by a fixed amount for each unit of that value.

One outcome is taken at a time: a layer's missing values, or dropout (Diggle and Kenward 1994). Gaps, and the other
outcomes, stay missing at random.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from fimlreport.data.delta_adjustment import options_of, shifted_outcomes
from fimlreport.engine.arrays import Array, concatenated, diagonal
from fimlreport.engine.censored.selection import LossOccasion, Selection
from fimlreport.engine.gaussian.newton import Local
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.history import History
from fimlreport.methods.sensitivity.curves import nearest_root
from fimlreport.methods.sensitivity.selection_scope import losses, shifts_of
from fimlreport.models.fiml import Fiml
from fimlreport.models.inference import Inference
from fimlreport.models.joint import JointModel
from fimlreport.models.rows import MEAN, Rows, focus_terms
from fimlreport.notes import Note, info, listed
from fimlreport.progress import long_work
from fimlreport.results.estimates import KEYS, estimates_table, interval
from fimlreport.results.sensitivity import CurveResult, no_curves, tipping_table

GRID = (-2, -1, 0, 1, 2)  # by default, in log odds for one residual SD
CLOSE = 1e-4  # of a standard error: how near zero an interval's end is at a tipping point


@dataclass(frozen=True)
class SelectionCurve:
    """The fits in which one outcome's losses depend on its values."""

    fiml: Fiml
    outcome: str
    rows: Rows  # those to report
    multiplier: Array  # (n,) of each participant's log odds
    _fits: dict[float, tuple[Local | None, Tested]] = field(default_factory=dict)

    @cached_property
    def spread(self) -> float:
        """The outcome's residual SD."""
        model = self.fiml.model
        own = History(self.fiml.panel).slots(self.outcome)
        return float(np.sqrt(diagonal(model.covariances)[:, own][diagonal(model.together)[:, own] > 0].mean()))

    @property
    def delta_per_sd(self) -> float:
        """The log odds that come to one for each residual SD, on average among those chosen."""
        return float(1 / (self.spread * np.abs(self.multiplier[self.multiplier != 0]).mean()))

    @property
    def grid(self) -> list[float]:
        default = [float(f"{self.delta_per_sd:.2g}") * step for step in GRID]
        return list(dict.fromkeys(options_of(self.fiml.panel).log_odds)) or default

    @cached_property
    def _hazards(self) -> list[LossOccasion]:
        """The occasions on which someone lost a value that the model could have used."""
        model = self.fiml.model
        panel = self.fiml.panel
        hazards = []
        history = History(panel)
        for occasion in losses(panel, self.outcome):
            slots = np.full(len(panel.y), history.slots(self.outcome).start + occasion.visit)
            who = np.flatnonzero(occasion.at_risk & (model.solution.unusable[0, model.group, slots] == 0))
            if occasion.lost[who].any():
                features = history.features(occasion, further=self.multiplier).values[:, who].T
                hazards.append(LossOccasion(who, slots[who], occasion.lost[who], features))
        return hazards

    @cached_property
    def _likelihood(self) -> Selection:
        model = self.fiml.model
        return Selection.of(model.solution, model.ridge, self._hazards, self.multiplier)

    def at(self, log_odds: float) -> Tested:
        """Return the rows' tests at one value of the log odds. A new fit starts from the nearest one so far."""
        if log_odds not in self._fits:
            model = self.fiml.model
            local = None
            if log_odds and self._hazards:
                near = min(self._fits, key=lambda other: abs(other - log_odds), default=0)
                model = replace(model, solution=self._likelihood.fit(log_odds, self._fits[near][0] if near else None))
                local = model.solution.local if model.converged else None
            tested = self._test(model, robust=False)
            factor, most_df = self._robustness
            tested = Tested(tested.estimate, tested.variance * factor, np.minimum(tested.df, most_df))
            self._fits[log_odds] = local, tested
        return self._fits[log_odds][1]

    @cached_property
    def _fitted_rows(self) -> Rows:
        return self.rows.padded(self.fiml.model.design)

    def _test(self, model: JointModel, robust: bool) -> Tested:
        model = model if robust else replace(model, groups=replace(model.groups, strata=None))
        return Inference(model, "observed", self.fiml.panel.spec.degrees_of_freedom).test(self._fitted_rows)

    @cached_property
    def _robustness(self) -> tuple[Array | float, Array | float]:
        """The ratio of FIML's robust variances to the model's own, which holds along the curve, and their df."""
        if not self.fiml.model.groups.robust:
            return 1.0, np.inf
        robust, own = (self._test(self.fiml.model, robust) for robust in (True, False))
        return robust.variance / own.variance, robust.df

    def table(self, grid: Sequence[float]) -> pd.DataFrame:
        panel = self.fiml.panel
        rows = self.rows
        for log_odds in sorted(grid, key=abs):  # each starts from the one before
            self.at(log_odds)
        tested = concatenated([self.at(each) for each in grid])
        return estimates_table(
            panel,
            "selection",
            rows.labels * len(grid),
            estimate=tested.estimate,
            variance=tested.variance,
            df=tested.df,
            n=len(panel.y),
            n_observed=np.tile(rows.observed(panel, panel.seen), len(grid)),
            delta=np.repeat(np.array(grid, float), len(rows.labels)),
        )

    def _ends(self, log_odds: float, row: int) -> Array:
        """Return the interval's two ends and the estimate, in standard errors."""
        tested = self.at(log_odds)
        se = np.sqrt(tested.variance[row])
        low, high, _ = interval(tested.estimate[row], se, tested.df[row], self.fiml.panel.spec.confidence)
        return np.asarray(np.array([low, high, tested.estimate[row]]) / se)

    def tipping_points(self) -> pd.DataFrame:
        """Find each `focus` effect's log odds nearest zero, within the grid, at which its interval meets zero."""
        panel = self.fiml.panel
        table = self.table([0.0])
        rows = focus_rows(panel, table[table["outcome"] == self.outcome]).dropna(subset="estimate")
        lost = sum(int((each.lost & (self.multiplier != 0)).sum()) for each in losses(panel, self.outcome))
        rows = rows.assign(shifted="", delta_per_sd=self.delta_per_sd, residual_sd=self.spread, values_shifted=lost)
        deltas = [[self._crossing(row, ends) for row in rows.index] for ends in ((0, 1), (2,))]
        return tipping_table(rows, *np.array(deltas, float))

    def _crossing(self, row: int, ends: tuple[int, ...]) -> float:
        """Find the log odds nearest zero at which any of these entries of `_ends` changes sign."""

        def root_between(low: float, high: float) -> float:
            crossed = (end for end in ends if self._ends(low, row)[end] * self._ends(high, row)[end] < 0)
            return min((self._root(row, end, low, high) for end in crossed), key=abs, default=np.inf)

        return nearest_root(self.grid, root_between)

    def _root(self, row: int, end: int, old: float, new: float) -> float:
        """Find a root by false position, as Anderson and Björck (1973) quicken it. It is infinite if a fit fails."""
        at_old = self._ends(old, row)[end]
        at_new = self._ends(new, row)[end]
        for _ in range(30):
            between = new - at_new * (new - old) / (at_new - at_old)
            value = self._ends(between, row)[end]
            if not abs(value) > CLOSE:
                return float(between) if np.isfinite(value) else np.inf
            if value * at_new < 0:
                old = new
                at_old = at_new
            else:
                at_old *= 1 - value / at_new if value / at_new < 1 else 0.5
            new = between
            at_new = value
        return np.inf


def selection(fiml: Fiml) -> CurveResult:
    """Fit a curve for each incomplete outcome. A single curve reports every outcome's rows, and several their own."""
    panel = fiml.panel
    used = fiml.model.used.any(axis=0).reshape(len(panel.outcomes), -1) & fiml.model.converged
    lost = [
        outcome
        for outcome, chosen, fitted in zip(panel.outcomes, shifted_outcomes(panel), used, strict=True)
        if chosen and any(fitted[each.visit] for each in losses(panel, outcome))
    ]
    rows = fiml.rows if options_of(panel).log_odds else fiml.rows.at_visits(panel, (*focus_terms(panel), MEAN))
    owners = np.array([label[0] for label in rows.labels], object)
    tables = []
    points = []
    curves = list(product(lost, shifts_of(panel)))
    with long_work() as progress:
        for place, (outcome, shift) in enumerate(curves):
            progress(f"Selection model {place + 1} of {len(curves)}", place / len(curves))
            multiplier = np.broadcast_to(shift.factor()[0, :, 0], len(panel.y))
            if multiplier.any():
                curve = SelectionCurve(fiml, outcome, rows.take((owners == outcome) | (len(lost) == 1)), multiplier)
                tables.append(curve.table(curve.grid).assign(shifted=shift.label))
                points.append(curve.tipping_points().assign(shifted=shift.label))
    if not tables:
        what = "dropout" if panel.visits else "missing value"
        return replace(no_curves(), notes=(info("no_selection", f"The selection model has no {what} to act on."),))
    table = pd.concat(tables, ignore_index=True)
    return CurveResult(table, tuple(_notes(fiml, table)), tipping_points=pd.concat(points, ignore_index=True))


def _notes(fiml: Fiml, table: pd.DataFrame) -> Iterator[Note]:
    if fiml.panel.auxiliary:
        yield info("selection_auxiliary", "The selection model leaves out the auxiliaries: at zero it is plain FIML.")
    empty = table["estimate"].isna()
    failed = table[empty & ~empty.groupby([table[key] for key in KEYS]).transform("all")]
    if len(failed):
        values = listed(f"{value:g}" for value in failed["delta"].unique())
        yield info("selection_failed", f"The selection model has no regular maximum at log odds of {values}.")
