"""Power and sample size for a future study."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from fimlreport.api.signatures import with_keywords
from fimlreport.api.study import Study
from fimlreport.api.views import Displayable
from fimlreport.display.blocks import Block
from fimlreport.display.sections.power import plan, trend_plan
from fimlreport.planning.power import PowerAnalysis
from fimlreport.planning.trend import TrendPower
from fimlreport.spec.options import validated
from fimlreport.spec.planning import PlanOptions

if TYPE_CHECKING:
    from fimlreport.api.keywords import PlanKeywords


@with_keywords
class Plan(Displayable):
    """The power or the size of a future study. A `pilot` study supplies the covariance."""

    def __init__(self, pilot: Study | None = None, **keys: "Unpack[PlanKeywords]") -> None:
        options = validated(PlanOptions, keys)
        self._planned: PowerAnalysis | TrendPower
        if pilot is None:
            self._planned = PowerAnalysis.of(options)
        elif pilot.panel.series:
            self._planned = TrendPower.from_pilot(options, pilot.panel, pilot.analysis.side_by_side)
        else:
            self._planned = PowerAnalysis.from_pilot(
                options, pilot.analysis.simulations.required_target("A plan from this pilot")
            )
        self.participants: int = self._planned.participants
        self.power: float = self._planned.power_at(self.participants)

    def blocks(self) -> Iterator[Block]:
        return trend_plan(self._planned) if isinstance(self._planned, TrendPower) else plan(self._planned)

    @property
    def methods(self) -> pd.DataFrame:
        """Return the power with `participants`, and the participants needed, under each analysis."""
        return self._planned.methods

    @property
    def subsets(self) -> pd.DataFrame:
        """Return the participants, expensive assays and cost for each share that gets the expensive layer."""
        return pd.DataFrame() if isinstance(self._planned, TrendPower) else self._planned.subsets

    @property
    def simulated(self) -> "pd.Series[float] | None":
        """Return FIML's `power` and `power_mcse` on simulated studies of this plan."""
        return None if isinstance(self._planned, TrendPower) else self._planned.simulated
