"""A study: its description, its data, and everything that can be asked of it."""

from collections.abc import Callable
from typing import Any, Self

from fimlreport.analysis.study import Analysis
from fimlreport.api.base import BaseStudy
from fimlreport.api.fitted import ChecksView, ComparisonView, FitView, HeadlineView, MissingnessView, WeightingView
from fimlreport.api.imputed import ImputedView
from fimlreport.api.scenarios import ScenariosView
from fimlreport.api.sensitivity import SensitivityView
from fimlreport.api.simulations import BootstrapView, MeasureNextView, OwnPatternsView
from fimlreport.api.views import View
from fimlreport.data.assembly import assemble
from fimlreport.data.loading import load
from fimlreport.data.panel import Panel
from fimlreport.display.contents import STUDY_SECTIONS
from fimlreport.display.sections.brief import joint_fit
from fimlreport.display.words import method_name
from fimlreport.processes import Progress
from fimlreport.report.tables import table_files
from fimlreport.spec import Spec


class Study(BaseStudy):
    """`data` is a DataFrame or a file's path, and the keywords are the study file's keys.

    The data are read and checked at once; bad input raises `fimlreport.InputError`. Each result is worked out when
    it is first asked for, and kept.
    """

    _SECTIONS = STUDY_SECTIONS
    # The table of sections supplies these methods. Naming them here only helps an editor to complete them.
    summary: Callable[[], View[Analysis]]
    participants: Callable[[], View[Analysis]]
    missing_values: Callable[[], View[Analysis]]
    missingness_predictors: Callable[[], View[Analysis]]
    limits: Callable[[], View[Analysis]]
    imputation: Callable[[], View[Analysis]]
    assumptions: Callable[[], View[Analysis]]
    methods: Callable[[], View[Analysis]]

    def __new__(cls, data: object = None, **keys: Any) -> Self:
        """With `screen=True` this gives a `fimlreport.Screen`, which has a model for each feature."""
        if keys.get("screen"):
            from fimlreport.api.screen import Screen

            return Screen(data, **keys)  # type: ignore[return-value]
        return super().__new__(cls)

    def __init__(self, data: object = None, **keys: Any) -> None:
        super().__init__(data, **keys)
        self.analysis = Analysis(assemble(load(self.spec, self._frame)))

    def _analysed(self) -> Analysis:
        return self.analysis

    @property
    def panel(self) -> Panel:
        return self.analysis.panel

    def headline(self) -> HeadlineView:
        """The estimates that a report leads with. Its `estimates` run no other method; shown, it is the summary."""
        _ = self.analysis.methods
        return HeadlineView(self.analysis, *self._parts("summary"))

    def fit(self) -> FitView:
        """The joint model only: the censored one, where there are limits."""
        _ = self.analysis.fiml.estimates
        return FitView(self.analysis, joint_fit)

    def compare(self) -> ComparisonView:
        """Every method, side by side."""
        _ = self.analysis.methods
        return ComparisonView(self.analysis, *self._parts("compare"))

    def missingness(self) -> MissingnessView:
        """What is missing, and what goes with being missing."""
        return MissingnessView(self.analysis, *self._parts("missing_values", "missingness_predictors"))

    def impute(self, m: int | None = None) -> ImputedView:
        """Completed data sets, and the pooling of any analysis over them. `m` overrides the study's."""
        options = Spec.parse({"outcomes": self.spec.outcomes, "imputation": {"m": m}}).imputation
        return ImputedView(self.analysis.imputing(options.m if options else None), *self._parts("imputation"))

    def weighting(self) -> WeightingView:
        """Inverse-probability weighting and its diagnostics; empty if `ipw` does not run."""
        _ = self.analysis.methods
        return WeightingView(self.analysis, *self._parts("weighting"))

    def sensitivity(self) -> SensitivityView:
        """The results if values are not missing at random: delta curves, tipping points, reference-based methods."""
        _ = self.analysis.methods
        return SensitivityView(self.analysis, *self._parts("sensitivity"))

    def own_patterns(self) -> OwnPatternsView:
        """Each method's bias, coverage and power on simulated studies that lose values as this one did."""
        return OwnPatternsView(self.analysis, *self._parts("own_patterns"))

    def measure_next(self) -> MeasureNextView:
        """Which missing assays, if rerun, would narrow the `focus` interval most."""
        return MeasureNextView(self.analysis, *self._parts("measure_next"))

    def bootstrap(self, resamples: int | None = None) -> BootstrapView:
        """Intervals from resampling whole participants. With no `resamples`, only where residuals call for them."""
        options = self.spec.keys().get("simulation", {}) | {"bootstrap": resamples}
        study = self if resamples is None else self.replace(simulation=options)
        return BootstrapView(study.analysis, *self._parts("bootstrap"))

    def checks(self) -> ChecksView:
        """Whether the data can support the model."""
        return ChecksView(self.analysis, *self._parts("checks"))

    def scenarios(self) -> ScenariosView:
        """The study's `scenarios`, side by side."""
        return ScenariosView(self.analysis, lambda keys: self._from_keys(keys, self._frame).analysis)

    def table_files(self) -> dict[str, bytes]:
        """The content of each numeric output file, by its name."""
        return table_files(self.analysis)

    def __repr__(self) -> str:
        panel = self.panel
        visits = f", visits={len(panel.visits)}" if panel.visits else ""
        return (
            f"Study(participants={len(panel.y)}, outcomes={len(panel.outcomes)}{visits},"
            f" predictors={list(panel.predictors)})"
        )


def run_methods(analysis: Analysis, progress: Progress) -> None:
    """One at a time, so that the user sees which is under way."""
    for place, method in enumerate(analysis.methods, 1):
        progress(method_name(method), place / (len(analysis.methods) + 2))
        analysis.attempted(method)
