"""The simulations and the choice of further assays for one study, each worked out when it is first asked for."""

from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from fimlreport.diagnostics.residuals import far_from_normal
from fimlreport.errors import InputError
from fimlreport.methods.registry import METHODS
from fimlreport.planning.next_assays import AssayRanking
from fimlreport.results.simulation import Bootstrap, LeftOut, NextAssays, OwnPerformance
from fimlreport.simulation import bootstrap
from fimlreport.simulation.budget import BUDGET
from fimlreport.simulation.simulation_study import own_performance
from fimlreport.simulation.targets import Target, obstacle
from fimlreport.spec.groups import MeasureNext, Simulation

if TYPE_CHECKING:
    from fimlreport.analysis.study import Analysis


class Simulations:
    def __init__(self, analysis: "Analysis") -> None:
        self._analysis = analysis
        self.panel = analysis.panel
        self.options = self.panel.spec.simulation or Simulation()

    @cached_property
    def _fitted(self) -> Target:
        return Target.of(self._analysis.fullest)

    def target(self, clusters: bool = False, limits: bool = False) -> Target | LeftOut:
        if reason := obstacle(self._analysis.fullest, clusters, limits):
            return LeftOut(reason)
        return self._fitted if len(self._fitted.estimates) else LeftOut("the joint model gives no estimate to build on")

    def required_target(self, what: str) -> Target:
        if isinstance(target := self.target(), LeftOut):
            raise InputError(f"{what} is not possible: {target.reason}.")
        return target

    @property
    def _nothing_missing(self) -> bool:
        return not self.panel.unmeasured.any()

    @cached_property
    def own_patterns(self) -> OwnPerformance | LeftOut:
        if self.options.replicates == 0 or (
            self._nothing_missing and not (self.options.replicates or self.panel.beyond_limits)
        ):
            return LeftOut("")
        if isinstance(target := self.target(clusters=True, limits=True), LeftOut):
            return target
        run = [name for name in self._analysis.methods if not METHODS[name].departs]
        return own_performance(target, self.options, run, self._analysis.primary)

    @cached_property
    def bootstrap(self) -> Bootstrap | LeftOut:
        asked = self.options.bootstrap
        if asked == 0 or not (asked or far_from_normal(self._analysis.checks.shape)):
            return LeftOut("")
        if isinstance(target := self.target(clusters=True), LeftOut):
            return target if asked else LeftOut("")
        if resamples := asked or bootstrap.affordable(target):
            return bootstrap.bootstrap(target, resamples)
        return LeftOut("it would take too long for a default; 'simulation: {bootstrap: 500}' runs it")

    @cached_property
    def _ranking(self) -> AssayRanking | LeftOut:
        if self._nothing_missing:
            return LeftOut("")
        if isinstance(target := self.target(), LeftOut):
            return target
        ranking = AssayRanking(target, self.panel.spec.measure_next or MeasureNext())
        return ranking if ranking.kinds else LeftOut("the joint model could use none of the missing values")

    @cached_property
    def ranked(self) -> NextAssays:
        """Whatever it costs."""
        if isinstance(self._ranking, LeftOut):
            raise InputError(f"There are no assays to rank: {self._ranking.reason or 'no value is missing'}.")
        return self._ranking.ranked()

    @property
    def next_assays(self) -> NextAssays | LeftOut:
        if isinstance(self._ranking, LeftOut):
            return LeftOut("") if self.panel.spec.measure_next is None else self._ranking
        if self.panel.spec.measure_next is None and self._ranking.seconds > BUDGET:
            return LeftOut("it would take too long for a default; 'measure_next: {}' runs it")
        return self.ranked

    def assay_list(self) -> pd.DataFrame:
        """The ranking with participants' ids, which no report holds. `se_ratio` stands where a round ends."""
        ranking = self.ranked.ranking
        curve = self.ranked.curve
        ids = pd.Series(self.panel.participant_ids()).iloc[ranking["participant"]].to_numpy()
        table = ranking.assign(rank=ranking.index + 1, id=ids, total_cost=ranking["cost"].cumsum())
        table["se_ratio"] = table["rank"].map(curve[curve["order"] == "ranked"].set_index("assays")["se_ratio"])
        costs = ["cost", "total_cost"] if self.ranked.priced else []
        return table[["rank", "id", "assay", *["time"] * bool(self.panel.visits), *costs, "se_ratio"]]
