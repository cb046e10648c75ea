"""The simulations and the choice of further assays for one study, each worked out when it is first asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.diagnostics.residuals import far_from_normal
from fimlreport.errors import InputError
from fimlreport.methods.registry import METHODS
from fimlreport.models.blocked.model import Blocked, without_blocks
from fimlreport.models.costs import BUDGET, TOO_LONG
from fimlreport.models.mixed import MixedModel
from fimlreport.models.protocol import FittedModel
from fimlreport.models.registry import Use, unsupported
from fimlreport.models.trend.model import Trajectories
from fimlreport.planning.next_assays import AssayRanking, check_costs
from fimlreport.results.diagnostics import Checks
from fimlreport.results.simulation import Bootstrap, LeftOut, NextAssays, OwnPerformance
from fimlreport.simulation import bootstrap
from fimlreport.simulation.simulated_methods import check_methods
from fimlreport.simulation.simulation_study import own_performance
from fimlreport.simulation.targets import Target
from fimlreport.simulation.trend import trend_performance
from fimlreport.spec.groups import MeasureNext, Simulation

SLOW_BOOTSTRAP = f"{TOO_LONG}; 'simulation: {{bootstrap: 500}}' runs it"


@dataclass(frozen=True)
class Simulations:
    """What is built on a study's fitted model. A part that is left out comes with any reason worth giving."""

    model: FittedModel  # the fullest likelihood fit
    methods: Sequence[str]  # those that the study runs
    lead: Callable[[], str]  # this and the model checks take work, so they are asked for only when they matter
    checks: Callable[[], Checks]

    @property
    def panel(self) -> Panel:
        return self.model.panel

    @property
    def options(self) -> Simulation:
        return self.panel.spec.simulation or Simulation()

    @cached_property
    def _fitted(self) -> Target:
        return Target.of(without_blocks(self.model))

    def target(self, use: Use) -> Target | LeftOut:
        """Return the fit and its estimable `focus` effects, if the model supports this use."""
        if reason := unsupported(self.panel, use):
            return LeftOut(reason)
        return self._fitted if len(self._fitted.estimates) else LeftOut("the joint model gives no estimate to build on")

    def required_target(self, what: str) -> Target:
        """Return the fit that stands for a future study, or refuse `what` was to be done with it."""
        if isinstance(target := self.target("planning"), LeftOut):
            raise InputError(f"{what} is not possible: {target.reason}.")
        return target

    def check_keys(self) -> None:
        """Refuse at once, without doing the work, what the simulations or the ranking of assays would refuse."""
        tries_methods = self.options.methods and self.options.replicates != 0
        is_joint = not isinstance(self.model, Trajectories)
        if tries_methods and is_joint and isinstance(target := self.target("simulation"), Target):
            check_methods(target.model.design, self.options.methods)
        if (options := self.panel.spec.measure_next) and isinstance(self._ranking, AssayRanking):
            check_costs(self.panel, options)
            self._ranking.target.leading(options.outcome, options.term)

    @property
    def _nothing_missing(self) -> bool:
        return not self.panel.unmeasured.any()

    @cached_property
    def own_patterns(self) -> OwnPerformance | LeftOut:
        """How each method performs on simulated studies that lose values as this one does."""
        asked = self.options.replicates
        loses_values = not self._nothing_missing or self.panel.beyond_limits
        if asked == 0 or not (asked or loses_values):
            return LeftOut("")
        run = [name for name in self.methods if not METHODS[name].departs]
        if isinstance(self.model, Trajectories) and not unsupported(self.panel, "simulation"):
            return trend_performance(self.model, self.options, run)
        if isinstance(target := self.target("simulation"), LeftOut):
            return target
        return own_performance(target, self.options, run, self.lead(), self._blocked)

    @property
    def _blocked(self) -> Blocked | None:
        """The model with blocks, if simulated studies can be drawn from it. It holds no auxiliaries."""
        model = self.model
        return model if isinstance(model, Blocked) and model.converged and not self.panel.auxiliary else None

    @property
    def _is_far_from_normal(self) -> bool:
        return not unsupported(self.panel, "checks") and bool(far_from_normal(self.checks().shape))

    @cached_property
    def bootstrap(self) -> Bootstrap | LeftOut:
        """The bootstrap, if it is asked for or the residuals are far from normal."""
        asked = self.options.bootstrap
        if asked == 0 or not (asked or self._is_far_from_normal):
            return LeftOut("")
        if isinstance(self.model, MixedModel) and not unsupported(self.panel, "bootstrap"):
            return bootstrap.bootstrap_one_by_one(self.model, asked) if asked else LeftOut(SLOW_BOOTSTRAP)
        if isinstance(target := self.target("bootstrap"), LeftOut):
            return target if asked else LeftOut("")
        if resamples := asked or bootstrap.affordable(target):
            return bootstrap.bootstrap(target, resamples)
        return LeftOut(SLOW_BOOTSTRAP)

    @cached_property
    def _ranking(self) -> AssayRanking | LeftOut:
        if self._nothing_missing:
            return LeftOut("")
        if isinstance(target := self.target("next_assays"), LeftOut):
            return target
        ranking = AssayRanking(target, self.panel.spec.measure_next or MeasureNext())
        return ranking if ranking.kinds else LeftOut("the joint model could use none of the missing values")

    @cached_property
    def ranked(self) -> NextAssays:
        """The missing assays in order of their worth, however long that takes."""
        if isinstance(self._ranking, LeftOut):
            raise InputError(f"There are no assays to rank: {self._ranking.reason or 'no value is missing'}.")
        return self._ranking.ranked()

    @property
    def next_assays(self) -> NextAssays | LeftOut:
        """The ranking for a report, which has it if it is asked for or is quick."""
        if isinstance(self._ranking, LeftOut):
            return LeftOut("") if self.panel.spec.measure_next is None else self._ranking
        if self.panel.spec.measure_next is None and self._ranking.seconds > BUDGET:
            return LeftOut(f"{TOO_LONG}; 'measure_next: {{}}' runs it")
        return self.ranked

    def assay_list(self) -> pd.DataFrame:
        """Return the ranking with participants' ids, which no report holds. `se_ratio` stands where a round ends."""
        ranking = self.ranked.ranking
        curve = self.ranked.curve
        ids = pd.Series(self.panel.participant_ids()).iloc[ranking["participant"]].to_numpy()
        table = ranking.assign(rank=ranking.index + 1, id=ids, total_cost=ranking["cost"].cumsum())
        table["se_ratio"] = table["rank"].map(curve[curve["order"] == "ranked"].set_index("assays")["se_ratio"])
        costs = ["cost", "total_cost"] if self.ranked.priced else []
        time = ["time"] if self.panel.visits else []
        return table[["rank", "id", "assay", *time, *costs, "se_ratio"]]
