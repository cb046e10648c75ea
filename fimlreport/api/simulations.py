"""What `Study.own_patterns`, `Study.measure_next` and `Study.bootstrap` return."""

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.api.views import View
from fimlreport.errors import InputError
from fimlreport.results.simulation import LeftOut


class OwnPatternsView(View[Analysis]):
    """Each method's performance on simulated studies like this one."""

    @property
    def performance(self) -> pd.DataFrame:
        """Return each method's bias, coverage and power, missing at random and under the departure."""
        if isinstance(found := self._analysis.simulations.own_patterns, LeftOut):
            raise InputError(f"Nothing was simulated: {found.reason or 'give simulation: replicates'}.")
        return found.table


class BootstrapView(View[Analysis]):
    """Intervals from resampling whole participants."""

    _if_empty = "The residuals do not call for a bootstrap. To run one anyway, give the resamples: bootstrap(1000)."

    @property
    def estimates(self) -> pd.DataFrame:
        """Return the `focus` effects, with the bootstrap's standard error and percentile interval."""
        if isinstance(found := self._analysis.simulations.bootstrap, LeftOut):
            raise InputError(f"There is no bootstrap: {found.reason or 'give a number of resamples'}.")
        return found.table


class MeasureNextView(View[Analysis]):
    """The missing assays, ranked by how much each would narrow the interval."""

    @property
    def curve(self) -> pd.DataFrame:
        """Return the standard error's ratio to today's against the assays rerun, best first and in a random order."""
        return self._analysis.simulations.ranked.curve

    @property
    def assays(self) -> pd.DataFrame:
        """Return the missing assays, best first, with participants' ids."""
        return self._analysis.simulations.assay_list()
