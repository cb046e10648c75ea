"""What `Study.sensitivity` and `Study.scenarios` return: the results under other assumptions."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from fimlreport.analysis.scenarios import Analyse, scenario_analyses, scenario_estimates
from fimlreport.analysis.study import Analysis
from fimlreport.api.views import View
from fimlreport.disclosure.boundary import scrubbed, shown
from fimlreport.display.blocks import Block
from fimlreport.display.sections.scenarios import side_by_side_scenarios
from fimlreport.display.sections.sensitivity.tipping_points import leading_curves
from fimlreport.errors import InputError
from fimlreport.models.rows import focus_terms
from fimlreport.notes import listed
from fimlreport.results.estimates import KEYS
from fimlreport.results.sensitivity import Curve, Curves
from fimlreport.spec.options import as_text


class SensitivityView(View[Analysis]):
    """The results if values are not missing at random."""

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the table in sensitivity.csv."""
        return self._analysis.sensitivity_table

    @property
    def tipping_points(self) -> pd.DataFrame:
        """Return a row for each `focus` effect and shift. `delta` and `sign_delta` are NaN with no crossing."""
        return self._analysis.tipping_points

    @property
    def reference_based(self) -> pd.DataFrame:
        """Return the rows of estimates.csv from jump to reference and its kin."""
        rows = self._analysis.estimates
        return rows[rows["method"].isin(self._analysis.sensitivity.reference_methods)]

    @property
    def curves(self) -> Curves:
        """Return the curves of the `focus` effects. Each can be read at any delta, without a refit."""
        return self._analysis.sensitivity.delta.focus_curves

    def curve(
        self, outcome: str | None = None, time: object = None, term: str | None = None, shifted: str | None = None
    ) -> Curve:
        """Return the one curve that fits.

        With no argument, the one that the summary leads with. `term` may be any term.
        """
        if (outcome, time, term, shifted) == (None,) * 4 and (leading := leading_curves(self._analysis)):
            return leading[0]
        curves = self._analysis.sensitivity.delta.curves
        if term is None:
            curves = curves.take(curves.table["term"].isin(focus_terms(curves.panel)))
        for key, value in zip([*KEYS, "shifted"], (outcome, time, term, shifted), strict=True):
            choices = list(dict.fromkeys(curves.table[key]))
            if not (as_text(value) in choices if value is not None else len(choices) == 1):
                raise InputError(f"Give {key} as one of {listed(map(repr, choices), 12, 'or')}.")
            curves = curves if value is None else curves.take(curves.table[key] == as_text(value))
        return curves[0]

    def map(self, curve: Curve | None = None, points: int = 41) -> pd.DataFrame:
        """Return a curve's effect on a square grid of deltas for the two groups that it compares."""
        if (surface := self._analysis.sensitivity.delta.two_group_map(curve or self.curve())) is None:
            raise InputError("A map needs an effect that compares two groups of 'focus', each with values to shift.")
        return surface.grid(points)


class ScenariosView(View[Analysis]):
    """The `focus` effects under each scenario. `analyse` gives the analysis of any keys."""

    def __init__(self, analysis: Analysis, analyse: Analyse) -> None:
        super().__init__(analysis, self._section)
        self._analyse = analyse

    def _section(self, own: Analysis) -> Iterator[Block]:
        scenarios = {scrubbed(self._analysis, name): shown(each) for name, each in self._analyses.items()}
        return side_by_side_scenarios(own, scenarios)

    @cached_property
    def _analyses(self) -> dict[str, Analysis]:
        return scenario_analyses(self._analysis, self._analyse)

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the `focus` effects of every scenario, by every method."""
        return scenario_estimates(self._analyses)
