"""A study's scenarios, side by side."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from fimlreport.analysis.scenarios import Analyse, scenario_analyses, scenario_estimates
from fimlreport.analysis.study import Analysis
from fimlreport.api.views import View
from fimlreport.disclosure.study import shown
from fimlreport.display.blocks import Block
from fimlreport.display.sections.scenarios import side_by_side_scenarios


class ScenariosView(View[Analysis]):
    """The `focus` effects under each scenario. `analyse` gives the analysis of any keys."""

    def __init__(self, analysis: Analysis, analyse: Analyse) -> None:
        super().__init__(analysis, self._section)
        self._analyse = analyse

    def _section(self, own: Analysis) -> Iterator[Block]:
        return side_by_side_scenarios(own, {name: shown(each) for name, each in self._analyses.items()})

    @cached_property
    def _analyses(self) -> dict[str, Analysis]:
        return scenario_analyses(self._analysis, self._analyse)

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the `focus` effects of every scenario, by every method."""
        return scenario_estimates(self._analyses)
