"""What `Study.headline`, `fit`, `compare`, `missingness`, `checks` and `weighting` return."""

from collections.abc import Sequence

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.api.views import View
from fimlreport.diagnostics.follow_up import FollowUp
from fimlreport.engine.inference.f_tests import JointTest
from fimlreport.errors import InputError
from fimlreport.methods.weighting.checks import WeightChecks, weight_checks
from fimlreport.methods.weighting.ipw import Ipw, obstacle
from fimlreport.models.protocol import Weights
from fimlreport.notes import Note, distinct
from fimlreport.results.diagnostics import Amounts, Associations, Attendance, Checks, LittleTest


class HeadlineView(View[Analysis]):
    """The estimates that a report leads with."""

    @property
    def method(self) -> str:
        return self._analysis.primary

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the lead method's rows, with the columns of estimates.csv, then its rows of the `association`."""
        return self._analysis.headline


class FitView(View[Analysis]):
    """The joint model."""

    @property
    def estimates(self) -> pd.DataFrame:
        return self._analysis.fiml.estimates

    @property
    def loglik(self) -> float:
        """Return the log-likelihood, restricted under REML, or NaN for a ridge prior, a failure or many outcomes."""
        return float(self._analysis.fiml.facts["loglik"])

    @property
    def converged(self) -> bool:
        return self._analysis.fiml.converged

    @property
    def structure(self) -> str:
        """Return the covariance structure that was used."""
        return str(self._analysis.fiml.facts["covariance"])

    @property
    def covariance(self) -> pd.DataFrame:
        """Return the residual covariance, averaged over any groups that the default tells apart.

        It is NaN where it is not identified.
        """
        return self._analysis.fiml.covariance

    @property
    def covariance_by_group(self) -> pd.DataFrame:
        """Return the residual covariance of each group that has its own, one under the other."""
        return self._analysis.fiml.covariance_by_group

    @property
    def tests(self) -> pd.DataFrame:
        """Return joint F tests of the `focus` effect."""
        return self._analysis.fiml.tests

    @property
    def notes(self) -> tuple[Note, ...]:
        return distinct([*self._analysis.data_notes, *self._analysis.fiml.notes])

    def contrast(self, weights: Weights, name: str = "contrast") -> pd.DataFrame:
        """Return a weighted sum of rows of `estimates`, each named (outcome, term) or (outcome, time, term)."""
        return self._analysis.fiml.contrast(weights, name)

    def joint_test(self, contrasts: Sequence[Weights]) -> JointTest | None:
        """Return an F test that all of these contrasts are zero, or None if the data identify none of them."""
        return self._analysis.fiml.joint_test(contrasts)


class MissingnessView(View[Analysis]):
    """What is missing, and what goes with being missing."""

    @property
    def amounts(self) -> Amounts:
        return self._analysis.missingness.amounts

    @property
    def associations(self) -> Associations:
        return self._analysis.missingness.associations

    @property
    def candidates(self) -> pd.DataFrame:
        """Return the table's other columns, ranked as auxiliaries."""
        return self._analysis.candidates

    @property
    def attendance(self) -> Attendance | None:
        """Return the gaps and dropout, or None unless the study has ordered visits."""
        return self._analysis.missingness.attendance

    @property
    def follow_up(self) -> FollowUp:
        """Return, for a study with `trend`, who stops coming and what goes with the time between visits."""
        return self._analysis.follow_up

    @property
    def patterns(self) -> pd.DataFrame:
        """Return the commonest patterns: true where measured, indexed by their participants."""
        return self.amounts.patterns

    @property
    def little_test(self) -> LittleTest | None:
        return self.associations.little_test


class ChecksView(View[Analysis]):
    """The checks of whether the data can support the model."""

    @property
    def tables(self) -> Checks:
        return self._analysis.checks

    @property
    def structures(self) -> pd.DataFrame:
        """Return covariance structures by AIC and BIC."""
        return self._analysis.structures


class WeightingView(View[Analysis]):
    """Inverse-probability weighting and its diagnostics."""

    def _ran(self) -> Ipw:
        if Ipw.method not in self._analysis.methods:
            reason = obstacle(self._analysis.panel) or "a missing value, and a place in 'methods'"
            raise InputError(f"This study is not weighted: ipw needs {reason}.")
        return self._analysis.ipw

    @property
    def estimates(self) -> pd.DataFrame:
        return self._ran().estimates

    @property
    def tables(self) -> WeightChecks:
        """Return the effective sample and positivity, the weights' spread, and balance."""
        return weight_checks(self._ran())


class ComparisonView(View[Analysis]):
    """Every method, side by side."""

    @property
    def estimates(self) -> pd.DataFrame:
        """Return every method's rows: the table in estimates.csv."""
        return self._analysis.table

    @property
    def gains(self) -> pd.DataFrame:
        """Return the primary method's `focus` effects against complete and available cases."""
        return self._analysis.gains

    @property
    def notes(self) -> tuple[Note, ...]:
        return self._analysis.notes
