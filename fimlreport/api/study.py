"""`Study` and `Screen`. They share a module because each makes the other: by `screen=True`, and by `feature`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, Unpack

import pandas as pd

from fimlreport.analysis.study import Analysis
from fimlreport.api.base import BaseStudy, StrPath
from fimlreport.api.fitted import ChecksView, ComparisonView, FitView, HeadlineView, MissingnessView, WeightingView
from fimlreport.api.imputed import ImputedView
from fimlreport.api.relations import CorrelationsView, MultiplicityView, PathsView, SubgroupsView
from fimlreport.api.sensitivity import ScenariosView, SensitivityView
from fimlreport.api.signatures import with_keywords
from fimlreport.api.simulations import BootstrapView, MeasureNextView, OwnPatternsView
from fimlreport.api.views import View
from fimlreport.data.assembly import assemble
from fimlreport.data.loading import load
from fimlreport.data.panel import Panel
from fimlreport.display.contents import SCREEN_SECTIONS, STUDY_SECTIONS
from fimlreport.display.sections.comparison import joint_fit
from fimlreport.display.sections.trend.estimates import mixed_fit
from fimlreport.display.words import method_name
from fimlreport.notes import Note
from fimlreport.processes import Progress
from fimlreport.report.tables import table_files
from fimlreport.screening.keys import check_keys
from fimlreport.spec import Spec, overridden
from fimlreport.spec.stages import AFTER_READING

if TYPE_CHECKING:
    from fimlreport.api.keywords import ScreenKeywords, StudyKeywords
    from fimlreport.screening.analysis import Screening


@with_keywords
class Study(BaseStudy):
    """One joint model of a table. `data` is a DataFrame or a file's path, and the keywords are the study file's keys.

    The data are read and checked at once; bad input raises `fimlreport.InputError`. Each result is worked out when
    it is first asked for, and kept.
    """

    _SECTIONS = STUDY_SECTIONS
    # The table of sections supplies these methods. Naming them here only helps an editor to complete them.
    summary: Callable[[], View[Analysis]]
    flow: Callable[[], View[Analysis]]
    missing_in_brief: Callable[[], View[Analysis]]
    every_method: Callable[[], View[Analysis]]
    sliders: Callable[[], View[Analysis]]
    methods_in_brief: Callable[[], View[Analysis]]
    participants: Callable[[], View[Analysis]]
    baseline: Callable[[], View[Analysis]]
    missing_values: Callable[[], View[Analysis]]
    missingness_predictors: Callable[[], View[Analysis]]
    limits: Callable[[], View[Analysis]]
    imputation: Callable[[], View[Analysis]]
    assumptions: Callable[[], View[Analysis]]
    methods: Callable[[], View[Analysis]]

    def __new__(cls, data: object = None, **keys: "Unpack[StudyKeywords]") -> Self:
        """Make a study or, with `screen=True`, a `fimlreport.Screen`, which has a model for each feature."""
        if keys.get("screen"):
            return Screen(data, **keys)  # type: ignore[return-value, misc]
        return super().__new__(cls)

    def __init__(self, data: object = None, **keys: "Unpack[StudyKeywords]") -> None:
        super().__init__(data, **keys)
        self.analysis = Analysis(assemble(load(self.spec, self._frame)))

    def _analysed(self) -> Analysis:
        return self.analysis

    @property
    def panel(self) -> Panel:
        return self.analysis.panel

    def headline(self) -> HeadlineView:
        """Return the estimates that a report leads with, which run no other method. They show as the summary."""
        _ = self.analysis.methods
        return HeadlineView(self.analysis, *self._parts("summary"))

    def fit(self) -> FitView:
        """Return the joint model only: the censored one, where there are limits."""
        _ = self.analysis.fiml.estimates
        return FitView(self.analysis, mixed_fit if self.spec.trend else joint_fit)

    def compare(self) -> ComparisonView:
        """Return every method, side by side."""
        _ = self.analysis.methods
        return ComparisonView(self.analysis, *self._parts("compare"))

    def multiplicity(self) -> MultiplicityView:
        """Return the lead method's `focus` effects, with p-values that allow for their number."""
        return MultiplicityView(self.analysis, *self._parts("multiplicity"))

    def correlations(self) -> CorrelationsView:
        """Return the correlations between outcomes, given the predictors, by each method and within groups."""
        return CorrelationsView(self.analysis, *self._parts("correlations"))

    def paths(self) -> PathsView:
        """Return the slopes and the direct and indirect effects of the study's `paths`, with their tipping points."""
        return PathsView(self.analysis, *self._parts("paths"))

    def subgroups(self) -> SubgroupsView:
        """Return the `focus` effect within the study's `subgroups`, and the tests of their differences."""
        return SubgroupsView(self.analysis, *self._parts("subgroups"))

    def missingness(self) -> MissingnessView:
        """Return what is missing, and what goes with being missing."""
        return MissingnessView(self.analysis, *self._parts("missing_values", "missingness_predictors"))

    def impute(self, m: int | None = None) -> ImputedView:
        """Return completed data sets, and the pooling of any analysis over them. `m` overrides the study's.

        Where each outcome has its own model, these come from one joint model of them all.
        """
        if self.panel.many_outcomes:
            return self.replace(methods=["mi"], primary=None).impute(m)
        options = Spec.parse({"outcomes": self.spec.outcomes, "imputation": {"m": m}}).imputation
        return ImputedView(self.analysis.imputing(options.m if options else None), *self._parts("imputation"))

    def weighting(self) -> WeightingView:
        """Return inverse-probability weighting and its diagnostics; empty if `ipw` does not run."""
        _ = self.analysis.methods
        return WeightingView(self.analysis, *self._parts("weighting"))

    def sensitivity(self) -> SensitivityView:
        """Return the delta curves, tipping points and other results if values are not missing at random."""
        _ = self.analysis.methods
        return SensitivityView(self.analysis, *self._parts("sensitivity"))

    def own_patterns(self) -> OwnPatternsView:
        """Return each method's bias, coverage and power on simulated studies that lose values as this one did."""
        return OwnPatternsView(self.analysis, *self._parts("own_patterns"))

    def measure_next(self) -> MeasureNextView:
        """Return which missing assays, if rerun, would narrow the `focus` interval most."""
        return MeasureNextView(self.analysis, *self._parts("measure_next"))

    def bootstrap(self, resamples: int | None = None) -> BootstrapView:
        """Return intervals from resampling whole participants: by default, only if the residuals call for them."""
        options = self.spec.keys().get("simulation", {}) | {"bootstrap": resamples}
        study = self if resamples is None else self.replace(simulation=options)
        return BootstrapView(study.analysis, *self._parts("bootstrap"))

    def checks(self) -> ChecksView:
        """Return the checks of whether the data can support the model."""
        return ChecksView(self.analysis, *self._parts("checks"))

    def scenarios(self) -> ScenariosView:
        """Return the study's `scenarios`, side by side."""
        return ScenariosView(self.analysis, lambda keys: self._from_keys(keys, self._frame).analysis)

    def table_files(self) -> dict[str, bytes]:
        """Return the content of each numeric output file, by its name."""
        return table_files(self.analysis)

    def __repr__(self) -> str:
        panel = self.panel
        visits = f", visits={len(panel.visits)}" if panel.visits else ""
        if panel.series:
            visits = f", rows={len(panel.series.time)}"
        return (
            f"Study(participants={len(panel.y)}, outcomes={len(panel.outcomes)}{visits},"
            f" predictors={list(panel.predictors)})"
        )


@with_keywords
class Screen(BaseStudy):
    """A study of many features. `data` is a DataFrame or a file's path, and the keywords are the study file's keys.

    Four more say where it runs, and change no number: `jobs` (processes), `scheduler` (a Dask address), `checkpoints`
    (a folder of finished chunks to resume from) and `progress` (a function of a text and the share done).
    """

    _RUNNING = ("jobs", "scheduler", "checkpoints", "progress")
    _SECTIONS = SCREEN_SECTIONS
    summary: Callable[[], View["Screening"]]
    top_features: Callable[[], View["Screening"]]
    one_group_only: Callable[[], View["Screening"]]
    layer_relations: Callable[[], View["Screening"]]
    compare: Callable[[], View["Screening"]]
    missingness: Callable[[], View["Screening"]]
    borrowing: Callable[[], View["Screening"]]
    sample_checks: Callable[[], View["Screening"]]
    flow: Callable[[], View["Screening"]]
    baseline: Callable[[], View["Screening"]]
    participants: Callable[[], View["Screening"]]
    assumptions: Callable[[], View["Screening"]]
    methods: Callable[[], View["Screening"]]

    def __init__(
        self,
        data: object = None,
        *,
        jobs: int = 1,
        scheduler: str | None = None,
        checkpoints: StrPath | None = None,
        progress: Progress | None = None,
        **keys: "Unpack[ScreenKeywords]",
    ) -> None:
        # These are imported here so that an ordinary study does not wait for them.
        from fimlreport.data.screen.panel import assemble_features
        from fimlreport.screening.analysis import Screening
        from fimlreport.screening.chunks import Workers
        from fimlreport.screening.fits import ScreenFits

        keys["screen"] = True
        super().__init__(data, jobs=jobs, scheduler=scheduler, checkpoints=checkpoints, progress=progress, **keys)
        workers = Workers(**self._running)
        check_keys(self.spec)
        self.screening = Screening(ScreenFits(assemble_features(load(self.spec, self._frame)), workers))

    def _analysed(self) -> "Screening":
        return self.screening

    @property
    def estimates(self) -> pd.DataFrame:
        """Return every method's rows: the table in estimates.csv."""
        return self.screening.estimates

    @property
    def features(self) -> pd.DataFrame:
        """Return each feature's status, and its joint test of `focus` across layers and visits."""
        return self.screening.statuses

    @property
    def hits(self) -> pd.DataFrame:
        """Return the lead method's hits, each with the delta that would overturn it."""
        return self.screening.hits

    @property
    def all_hits(self) -> pd.DataFrame:
        """Return what any method finds: the table in hits.csv, whose column `hit` marks the lead method's."""
        return self.screening.all_hits

    @property
    def samples(self) -> pd.DataFrame:
        """Return each sample's level, share detected, place on the map and any finding. It names the samples."""
        return self.screening.samples.drop(columns=["participant", "visit", "pc1_share", "pc2_share"])

    def private_remarks(self) -> list[str]:
        """Return a line that names each sample that should be checked. No file holds these."""
        from fimlreport.screening.samples import named_findings

        return named_findings(self.screening.samples)

    @property
    def relations(self) -> pd.DataFrame:
        """Return each linked feature's correlations between layers, and its `paths`: the table in relations.csv."""
        return self.screening.relations

    @property
    def presence(self) -> pd.DataFrame:
        """Return tests of whether a feature is detected more often at one level of `focus` than at the reference."""
        return self.screening.detection.presence

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.screening.notes

    def next_samples(self) -> pd.DataFrame:
        """Return the samples that lack each layer, in the order in which to send them for it. It names them."""
        from fimlreport.screening.borrowed.next_samples import next_samples

        return next_samples(self.screening.fits)

    def impute(self, layer: str, m: int = 20) -> Iterator[pd.DataFrame]:
        """Yield m completed copies of a layer that borrows, as samples by features, on the scale that was analysed.

        Analyse each and pool the results. Their average, or one of them, would claim too much.
        """
        from fimlreport.screening.borrowed.imputations import completed_layers

        return completed_layers(self.screening.fits, layer, m)

    def feature(self, name: str, **changes: Any) -> Study:
        """Return one feature as an ordinary study, by its name, its label or a column's name, with any keys changed.

        It has the screen's normalised values, with no precision weights and no moderation. It names the screen's one
        covariance for everyone; `covariance=None` gives a study's default instead.
        """
        from fimlreport.data.screen.feature_study import feature_keys

        keys = feature_keys(self.screening.features, name)
        is_normalised = isinstance(keys.get("data"), pd.DataFrame)
        if self._frame is not None and not is_normalised:
            keys["data"] = self._frame
        if is_normalised or not changes.keys() <= AFTER_READING - {"sensitivity", "weighting", "scenarios"}:
            return Study(**overridden(keys, changes))  # the tables must be read anew
        study = object.__new__(Study)  # the tables are read already, and may take minutes to read again
        BaseStudy.__init__(study, **overridden(keys, changes))
        study.analysis = Analysis(assemble(replace(self.screening.panel.dataset, spec=study.spec)))
        return study

    def table_files(self) -> dict[str, bytes]:
        """Return the content of each numeric output file, by its name."""
        from fimlreport.report.screen_tables import screen_files

        return screen_files(self.screening)

    def __repr__(self) -> str:
        panel = self.screening.panel
        visits = f", visits={len(panel.visits)}" if panel.visits else ""
        return (
            f"Screen(features={len(self.screening.features.columns)}, participants={len(panel.y)},"
            f" layers={list(panel.outcomes)}{visits}, predictors={list(panel.predictors)})"
        )


def run_methods(analysis: Analysis, progress: Progress) -> None:
    """Run the methods one at a time, so that the user sees which is under way."""
    for place, method in enumerate(analysis.methods, 1):
        progress(method_name(method), place / (len(analysis.methods) + 2))
        analysis.attempted(method)
