"""What `Study.correlations`, `paths`, `subgroups` and `multiplicity` return."""

from collections.abc import Callable

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.api.views import View
from fimlreport.errors import InputError
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.sensitivity.analyses import stacked
from fimlreport.notes import listed
from fimlreport.relations.study import Relations, no_relations
from fimlreport.relations.subgroups import TEST_COLUMNS
from fimlreport.results.sensitivity import no_curves
from fimlreport.spec.options import as_text


def _by_each_method(relations: Relations, rows: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
    return stacked([rows(method) for method in relations.methods] or [no_relations()])


class CorrelationsView(View[Analysis]):
    """The correlations between outcomes, given the predictors."""

    @property
    def estimates(self) -> pd.DataFrame:
        """Return each method's correlations among everyone, as in relations.csv."""
        relations = self._analysis.relations
        return _by_each_method(relations, relations.correlations)

    @property
    def by_group(self) -> pd.DataFrame:
        """Return the correlations within each group, and their differences from the first group's."""
        relations = self._analysis.relations
        return _by_each_method(relations, relations.by_group)

    def matrix(self, time: object = None) -> pd.DataFrame:
        """Return the lead method's correlations as a matrix: at the last visit, or at this visit or change."""
        relations = self._analysis.relations
        if not relations.methods:
            raise InputError(f"The study has no correlations: {relations.obstacle('available_case')}.")
        rows = relations.correlations(relations.lead)
        label = relations.panel.times[-1] if time is None else as_text(time)
        if label not in set(rows["time"]):
            raise InputError(
                f"There are no correlations at '{label}'. The times are {listed(rows['time'].unique(), 12)}."
            )
        return relations.as_matrix(rows[rows["time"] == label])


class PathsView(View[Analysis]):
    """The slopes, direct effects and indirect effects of the study's `paths`."""

    @property
    def estimates(self) -> pd.DataFrame:
        """Return each method's rows, as in relations.csv."""
        relations = self._analysis.relations
        return _by_each_method(relations, relations.path_estimates)

    @property
    def sensitivity(self) -> pd.DataFrame:
        """Return the lead method's rows along each delta curve, as in sensitivity.csv."""
        return stacked([curve.estimates for curve in self._analysis.relations.curves] or [no_curves().estimates])

    @property
    def tipping_points(self) -> pd.DataFrame:
        """Return a row for each term and shift. `delta` and `sign_delta` are NaN with no crossing within 10 SDs."""
        curves = self._analysis.relations.curves
        return stacked([curve.tipping_points for curve in curves] or [no_curves().tipping_points])


class SubgroupsView(View[Analysis]):
    """The `focus` effect within the levels of each column of `subgroups`."""

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the table in subgroups.csv."""
        return self._analysis.subgroup_table

    @property
    def tests(self) -> pd.DataFrame:
        """Return each method's F tests that an effect is the same in all of a column's levels."""
        return stacked(
            [each.tests for each in self._analysis.subgroups.values()] or [pd.DataFrame(columns=TEST_COLUMNS)]
        )


class MultiplicityView(View[Analysis]):
    """The `focus` effects, with p-values that allow for their number."""

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the lead method's `focus` rows, with `p_adjusted` unless `multiplicity` is none."""
        return focus_rows(self._analysis.panel, self._analysis.lead_estimates)
