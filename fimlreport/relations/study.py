"""A study's correlations and paths, by each method that can give them. Each is worked out when it is first needed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.panel import Panel
from fimlreport.data.paths import OutcomePath, outcome_paths, path_terms
from fimlreport.data.terms import ReportedTerm
from fimlreport.engine.relations.paths import PathCoefficients
from fimlreport.methods.fits import Fits
from fimlreport.methods.registry import LEAD_ORDER, LIKELIHOODS
from fimlreport.methods.sensitivity.analyses import stacked
from fimlreport.models.fiml import Fiml, as_joint
from fimlreport.models.registry import unsupported
from fimlreport.relations.estimators import (
    ByImputations,
    ByLeastSquares,
    ByLikelihood,
    Counted,
    Estimator,
    level_rows,
    pooled_rows,
)
from fimlreport.relations.likelihood import FittedCovariance
from fimlreport.relations.occasions import Levels, Occasion, at_visits, compared_levels, with_changes
from fimlreport.relations.path_curves import PathCurve, path_curves
from fimlreport.relations.samples import Samples
from fimlreport.relations.tables import PathRows, path_table
from fimlreport.results.estimates import KEYS

LEAST_SQUARES = ("complete_case", "available_case")
RELATING = (*LEAST_SQUARES, "fiml", "fiml_auxiliary", "mi", "censored")
FIXED_COVARIANCES = ("diagonal", "known")


@dataclass(frozen=True)
class Relations:
    """The relations between a study's outcomes."""

    fits: Fits
    asked: tuple[str, ...]  # all the methods that the study runs
    primary: Callable[[], str]
    estimates_of: Callable[[str], pd.DataFrame | None]  # a method's rows, or None if it fails
    _tables: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict, init=False, repr=False)
    _estimators: dict[str, Estimator] = field(default_factory=dict, init=False, repr=False)

    @property
    def panel(self) -> Panel:
        return self.fits.panel

    @cached_property
    def paths(self) -> list[OutcomePath]:
        return outcome_paths(self.panel)

    @cached_property
    def levels(self) -> Levels | None:
        return compared_levels(self.panel)

    @cached_property
    def terms(self) -> dict[str, ReportedTerm]:
        """Every term that the tables can have, by its label."""
        terms = list(path_terms(self.panel))
        for name in self.panel.outcomes:
            terms.append(ReportedTerm("correlation", name=name))
            for factor in self.levels.factors if self.levels else ():
                terms.append(ReportedTerm("correlation", name=name, within=factor))
                terms.append(ReportedTerm("correlation", (factor,), name=name))
        return {term.label: term for term in terms}

    def likelihood(self, method: str) -> Fiml:
        return as_joint(self.fits.model_behind(method))

    def obstacle(self, method: str) -> str:
        """Return a clause that says why a method gives no relations, or nothing if it gives them."""
        if len(self.panel.outcomes) < 2:
            return "it has only one outcome"
        if reason := unsupported(self.panel, "relations"):
            return reason
        if method not in RELATING:
            return "it analyses one outcome at a time"
        if method in LEAST_SQUARES:
            return ""
        if method in LIKELIHOODS and (reason := unsupported(self.panel, "fitted_relations")):
            return reason
        if self.estimates_of(method) is None or (method == "mi" and not self.fits.mi.model.start.converged):
            return "it could not be worked out"
        if self.likelihood(method).joint.structure in FIXED_COVARIANCES:
            return "the study's 'covariance' fixes how the outcomes relate"
        return ""

    @cached_property
    def methods(self) -> tuple[str, ...]:
        """The study's methods that give relations or, if none does, least squares."""
        own = tuple(method for method in self.asked if method in RELATING and not self.obstacle(method))
        return own or tuple(method for method in LEAST_SQUARES if not self.obstacle(method))

    @cached_property
    def lead(self) -> str:
        """The method that leads the study or, if that gives no relations, the fullest that does."""
        return next(method for method in (self.primary(), *LEAD_ORDER) if method in self.methods)

    def estimator(self, method: str) -> Estimator:
        if method not in self._estimators:
            self._estimators[method] = self._estimator(method)
        return self._estimators[method]

    def _estimator(self, method: str) -> Estimator:
        panel = self.panel
        if method in LEAST_SQUARES:
            design = self.fits.measured
            is_complete = method == "complete_case"
            among = panel.complete if is_complete else panel.known
            counted = Counted(panel, panel.within_limits & among[:, None])
            return ByLeastSquares(Samples.observed(design, among), counted, compares_levels=not is_complete)
        if method == "mi":
            return ByImputations(self.fits.mi.imputations, Counted(panel, panel.as_recorded.seen, len(panel.y)))
        fiml = self.likelihood(method)
        used = fiml.joint.used[:, : len(panel.slots)]
        analysed = np.asarray(used.any(axis=1))
        counted = Counted(panel, used, int(analysed.sum()))
        if self.levels and panel.spec.groups_may_differ and _lacks_nothing(fiml):
            # The fit is then least squares, with one covariance, and the groups' own are in its residuals.
            return ByLeastSquares(Samples.observed(fiml.design, analysed, spreads_differ=True), counted)
        return ByLikelihood(FittedCovariance.of(fiml), counted)

    def _table(self, kind: str, method: str, rows: Callable[[Estimator], Iterable[pd.DataFrame]]) -> pd.DataFrame:
        """Return one kind of rows of a method, which are none after a numerical failure."""
        if (kind, method) not in self._tables:
            found = self.fits.attempt(f"The {kind} by {method}", lambda: list(rows(self.estimator(method))))
            self._tables[kind, method] = stacked(found or [no_relations()])
        return self._tables[kind, method]

    def correlations(self, method: str) -> pd.DataFrame:
        """Return a method's correlations among everyone, at each visit and between changes."""
        occasions = with_changes(self.panel)
        return self._table("correlations", method, lambda own: (pooled_rows(method, own, each) for each in occasions))

    def as_matrix(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Lay out one method's correlations at one time, with the outcomes down and across."""
        outcomes = pd.Index(self.panel.outcomes)
        later = outcomes.get_indexer(pd.Index(rows["outcome"]))
        earlier = outcomes.get_indexer(pd.Index([self.terms[label].name for label in rows["term"]]))
        matrix = np.eye(len(outcomes))
        matrix[later, earlier] = matrix[earlier, later] = rows["estimate"]
        return pd.DataFrame(matrix, outcomes, outcomes)

    def by_group(self, method: str) -> pd.DataFrame:
        """Return a method's correlations within each of the `levels`, and their differences from the first."""

        def rows(estimator: Estimator) -> Iterable[pd.DataFrame]:
            for occasion in with_changes(self.panel) if self.levels else ():
                assert self.levels is not None
                yield from level_rows(method, estimator, occasion, self.levels)

        return self._table("correlations in each group", method, rows)

    def path_estimates(self, method: str) -> pd.DataFrame:
        """Return a method's slopes, direct effects and indirect effects at each visit."""

        def rows(estimator: Estimator) -> Iterable[pd.DataFrame]:
            for path in self.paths:
                for occasion in at_visits(self.panel):
                    together = estimator.counted.with_path(occasion, path)
                    found = PathRows.of(self._coefficients(method, occasion, path))
                    labels = path.labels(occasion.time.label)
                    yield path_table(self.panel, method, labels, found, estimator.counted.n or together, together)

        return self._table("paths", method, rows)

    def _coefficients(self, method: str, occasion: Occasion, path: OutcomePath) -> PathCoefficients:
        found = self.estimator(method).path(occasion, path)
        if found is None:
            return PathCoefficients.unknown(len(path.mediators), len(path.effects))
        if method != "mi":
            return found
        # An effect that imputation itself leaves empty is one that only imputed values would identify.
        totals = self.fits.mi.estimates.set_index(KEYS)["estimate"]
        outcomes = (*path.mediators, path.outcome)
        known = [[totals[name, occasion.time.label, term] for name in outcomes] for term in path.effect_labels]
        return found.with_effects(np.array([not np.isnan(each).any() for each in known], bool))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of relations.csv."""
        kinds = (self.correlations, self.by_group, self.path_estimates)
        return stacked([kind(method) for kind in kinds for method in self.methods] or [no_relations()])

    @cached_property
    def curves(self) -> list[PathCurve]:
        """The lead method's paths as functions of delta, if that method runs."""
        applies = self.paths and self.methods and "delta" in self.asked and self.panel.unmeasured.any()
        if not applies or unsupported(self.panel, "imputation") or self.obstacle("mi"):
            return []

        def curves() -> list[PathCurve]:
            samples = Samples.imputed(self.fits.mi.imputations)
            sds = self.fits.fullest.residual_sds
            counted = self.estimator(self.lead).counted
            return [
                curve
                for path in self.paths
                for occasion in at_visits(self.panel)
                for curve in path_curves(
                    samples, occasion, path, self._coefficients(self.lead, occasion, path), counted, sds
                )
            ]

        return self.fits.attempt("Delta in the paths", curves) or []


def no_relations() -> pd.DataFrame:
    numbers = ["estimate", "se", "df", "ci_low", "ci_high", "p_value", "n", "n_observed"]
    return pd.DataFrame(columns=["method", *KEYS, *numbers])


def _lacks_nothing(fiml: Fiml) -> bool:
    """Say whether everyone in the fit has every one of its values, and none is beyond a limit."""
    model = fiml.joint
    used = model.used[:, : len(fiml.panel.slots)]
    is_whole = used[model.used.any(axis=1)].all() and not fiml.modelled and not fiml.panel.beyond_limits
    return bool(is_whole and model.groups.count == 1)
