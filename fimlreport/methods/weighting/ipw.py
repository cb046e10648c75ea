"""The method `ipw`: least squares at each slot, with each value weighted by one over its chance of being observed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import ClassVar

import numpy as np
import pandas as pd

from fimlreport.data.design import Design, visit_design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Mask
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.robust import effective_size
from fimlreport.engine.regression.weighting import ObservationStep, by_cluster, doubly_robust, weighted
from fimlreport.methods.history import History, HistoryTerm, LossPoint
from fimlreport.methods.weighting.positivity import EmptyRange, empty_range
from fimlreport.models.registry import unsupported
from fimlreport.models.rows import MEAN, focus_terms, slot_values
from fimlreport.models.within_participants import treatment_rows, with_treatment_rows
from fimlreport.notes import Note, counted, info, listed, warning
from fimlreport.results.estimates import Label, MethodResult, estimates_table
from fimlreport.spec.groups import Weighting

LEAST_LIKELY = 0.05  # the share of participants, from the lowest chance up, who must be represented
FEWEST = 5  # and the least number of them
UNREPRESENTED = 0.25  # they are not if fewer than this many of them were expected to be observed
SLIM = 0.01  # nor may their mean chance be above this: a small study's fitted chances stray far by luck
HEAVIEST = 0.2  # the most of the total weight that one value may carry, where there are over 25
NO_CHANCE = 1e-3


@dataclass(frozen=True)
class OccasionModel:
    """The logistic model of being observed on one occasion, and any range in which nobody is."""

    occasion: LossPoint
    terms: tuple[HistoryTerm, ...]
    step: ObservationStep
    empty: EmptyRange | None


@dataclass(frozen=True)
class Weights:
    """The weights of one slot, from the models of the occasions that lead up to it."""

    due: Mask  # (n,)
    models: tuple[OccasionModel, ...]
    chances: Array  # (n,) for someone who dropped out earlier, their chance of getting past that point
    weights: Array  # (n,) zero where not observed
    cap: float

    @cached_property
    def stabilised(self) -> Array:
        """The observed values' weights, truncated, times the share who are observed."""
        own = np.minimum(self.weights[self.weights > 0], self.cap)
        return np.asarray(own * (len(own) / max(int(self.due.sum()), 1)))

    @property
    def effective(self) -> float:
        """Kish's effective sample size."""
        return float(effective_size(self.stabilised))

    @cached_property
    def failure(self) -> str:
        """A clause that says how positivity fails, or nothing if it holds."""
        if not self.models:
            return ""
        if empty := next((each.empty for each in self.models if each.empty), None):
            return empty.text
        chances = self.chances[self.due]
        count = max(int(LEAST_LIKELY * len(chances)), FEWEST)
        if count < len(chances) and np.partition(chances, count)[:count].sum() < min(UNREPRESENTED, SLIM * count):
            return "some participants had next to no chance of being observed, so no value can stand for theirs"
        if self.stabilised.max(initial=0) > self.stabilised.sum() * max(HEAVIEST, 5 / max(len(self.stabilised), 1)):
            return "a single value would carry over a fifth of the weight"
        return ""


def obstacle(panel: Panel) -> str:
    """Say what the study lacks for weighting, if anything."""
    if reason := unsupported(panel, "weighting"):
        return reason
    named = panel.spec.weighting.predictors if panel.spec.weighting else None
    if len(panel.slots) == 1 and named == panel.outcomes:
        return "something other than the outcome itself to go by; for that, give 'sensitivity: log_odds'"
    if panel.visits and not panel.ordered:
        return "the visits' order: list them as 'visits'"
    if panel.spec.weighting and panel.spec.weighting.doubly_robust:
        due = panel.due.reshape(len(panel.y), -1, len(panel.times)).any(axis=1)
        for variable in (panel.variables[name] for name in panel.predictors):
            if variable.scope == "row" and (np.isnan(variable.values) & due).any():
                return f"{variable.name} at missed visits too, for 'doubly_robust'"
    return ""


@dataclass(frozen=True)
class Ipw:
    """A study's weights and weighted estimates, each worked out when it is first needed."""

    method: ClassVar[str] = "ipw"
    design: Design

    @property
    def panel(self) -> Panel:
        return self.design.panel

    @cached_property
    def options(self) -> Weighting:
        return self.panel.spec.weighting or Weighting()

    @cached_property
    def due(self) -> Mask:
        """The values (n, q) that the method represents."""
        return self.panel.due & self.panel.known[:, None] if self.panel.lacking else self.panel.due

    @cached_property
    def slots(self) -> list[Weights]:
        """Each slot's weights. A chance is the product of those of passing each earlier dropout and its own visit."""
        panel = self.panel
        history = History(self.panel, self.options.predictors)
        found = list[Weights]()
        fitted = dict[int, OccasionModel]()
        occasions = list[LossPoint]()
        for slot, (outcome, _) in enumerate(panel.slots):
            visit = slot % len(panel.times)
            due = np.ascontiguousarray(self.due[:, slot])
            # Each visit describes those eligible at it, so their chances of reaching it are modelled apart.
            if not visit or panel.eligible is not None:
                among = panel.known if panel.eligible is None else due
                fitted = {}
                occasions = history.occasions(outcome, among, by_attendance=True)
            chain = []
            seen = due & panel.seen[:, slot]
            for place, each in enumerate(occasions if seen.any() else ()):
                if each.visit == visit or (each.dropout and each.visit < visit):
                    if place not in fitted:
                        fitted[place] = self._occasion_model(history, each)
                    chain.append(fitted[place])
            chances = np.maximum(np.prod([np.ones(len(due)), *(each.step.chances for each in chain)], axis=0), 1e-100)
            weights = seen / chances
            quantile = self.options.truncate
            cap = float(np.quantile(weights[seen], quantile)) if quantile and chain else np.inf
            found.append(Weights(due, tuple(chain), chances, weights, cap))
        return found

    def _occasion_model(self, history: History, occasion: LossPoint) -> OccasionModel:
        features = history.features(occasion)
        step = ObservationStep.fit(occasion.at_risk, ~occasion.lost, features.values)
        columns = {name: values for each in self._searched for name, values in each.recorded_before(occasion).items()}
        empty = empty_range(columns, occasion.at_risk, occasion.lost, self.panel.focus)
        return OccasionModel(occasion, features.terms, step, empty)

    @cached_property
    def _searched(self) -> list[History]:
        """The columns to search for an empty range. One that the weights leave out can break positivity too."""
        choices = dict.fromkeys([None, self.options.predictors])
        return [History(self.panel, named, with_reference=True) for named in choices]

    @cached_property
    def _outcome_history(self) -> History:
        named = self.options.predictors if self.options.outcome_predictors is None else self.options.outcome_predictors
        return History(self.panel, None if named is None else tuple(dict.fromkeys((*self.panel.predictors, *named))))

    def _test(self, slot: int, x: Array, contrasts: Array) -> tuple[Array, Array]:
        """Test some contrasts of one slot's weighted regression.

        Return their estimates, variances and df (3, t), and each participant's influence on them (t, n).
        """
        own = self.slots[slot]
        y = np.nan_to_num(self.panel.y[:, slot])
        steps = [each.step for each in own.models]
        if self.options.doubly_robust:
            histories = [self._outcome_history.features(each.occasion, whole=True).values for each in own.models]
            found = doubly_robust(x, y, contrasts, own.due, steps, histories)
        else:
            found = weighted(x, y, contrasts, own.weights, steps, own.cap)
        variance = np.vecdot(found.influence, found.influence)
        df = found.df
        if self.panel.cluster is not None:
            variance, df = by_cluster(found, x, contrasts, np.minimum(own.weights, own.cap), self.panel.cluster)
        elif self.panel.spec.degrees_of_freedom == "normal":
            df = np.full_like(df, np.inf)
        return np.array([found.estimate, variance, df]), found.influence

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The rows of estimates.csv. The term `mean` is the weighted mean."""
        panel = self.panel
        design = visit_design(self.design)
        values = slot_values(design, None if self.due.all() else self.due)
        stacked = np.stack(list(values.values()), axis=1)
        is_mean = np.array([term == MEAN for term in values])
        numbers = np.full((3, len(panel.slots), len(values)), np.nan)
        influences: dict[Label, Array] = {}
        x = None
        for slot, own in enumerate(self.slots):
            if own.failure or not own.weights.any():
                continue
            if x is None or design.ties is not None:
                matrix = np.asfortranarray(design.matrix(slot))
                standard = standardiser(matrix)
                x = standard.T @ matrix.T
                constant = ~standard.any(axis=0)  # such a column keeps its place, as a direction that is not identified
                standard[0, constant] = -matrix[0, constant]
                standard[constant, constant] = 1
            numbers[:, slot, is_mean] = self._test(slot, x[:1], np.ones((1, 1)))[0]
            if not is_mean.all():
                numbers[:, slot, ~is_mean], influence = self._test(slot, x, stacked[slot, ~is_mean] @ standard)
                for term, moves in zip(compress(values, ~is_mean), influence, strict=True):
                    if panel.crossover and term in focus_terms(panel):
                        influences[*panel.slots[slot], term] = moves
        estimate, variance, df = numbers.reshape(3, -1)
        tested = Tested.where(~np.isnan(estimate) & (df > 0), estimate, variance, df)
        table = estimates_table(
            panel,
            self.method,
            [(outcome, time, term) for outcome, time in panel.slots for term in values],
            estimate=tested.estimate,
            variance=tested.variance,
            df=tested.df,
            n=np.repeat([np.count_nonzero(own.due) for own in self.slots], len(values)),
            n_observed=np.repeat([np.count_nonzero(own.weights) for own in self.slots], len(values)),
        )
        return with_treatment_rows(table, self._over_periods(table, influences)) if panel.crossover else table

    def _over_periods(self, table: pd.DataFrame, influences: dict[Label, Array]) -> pd.DataFrame:
        """Average a crossover's treatment effects over the periods that compare the treatments.

        Each participant's influences are summed, so whatever they bring to every period cancels.
        """
        panel = self.panel
        rows = treatment_rows(self.design)
        rows = rows.take(np.array([time != "" for _, time, _ in rows.labels]))
        unit = panel.independent_unit
        numbers = np.full((3, len(rows.labels)), np.nan)
        for place, (outcome, _, term) in enumerate(rows.labels):
            own = table[(table["outcome"] == outcome) & (table["term"] == term)].dropna(subset="estimate")
            if len(own) > 1:
                moves = np.mean([influences[outcome, time, term] for time in own["time"]], axis=0)
                numbers[:, place] = own["estimate"].mean(), (np.bincount(unit, moves) ** 2).sum(), own["df"].min()
        estimate, variance, df = numbers
        counts = rows.observed(panel, panel.seen & self.due)
        n = int(self.due.any(axis=1).sum())
        return estimates_table(
            panel, self.method, rows.labels, estimate=estimate, variance=variance, df=df, n=n, n_observed=counts
        )

    @property
    def result(self) -> MethodResult:
        facts = {"doubly_robust": self.options.doubly_robust, "positivity": not any(own.failure for own in self.slots)}
        return MethodResult(self.estimates, tuple(self._notes()), facts)

    def _notes(self) -> Iterator[Note]:
        panel = self.panel
        level = warning if panel.spec.weighting or panel.spec.methods else info
        for failure in dict.fromkeys(filter(None, (own.failure for own in self.slots))):
            names = (name for name, own in zip(panel.slot_names, self.slots, strict=True) if own.failure == failure)
            yield level("positivity", f"Weighting gives no estimate for {listed(names)}. Positivity fails: {failure}.")
        gaps = (each.occasion for own in self.slots for each in own.models if not each.occasion.dropout)
        history = History(panel, self.options.predictors)
        lacked = {name for gap in gaps for name in history.unrecorded(gap)} if self.options.predictors else set()
        if lacked:
            yield warning(
                "ipw_unrecorded",
                f"Weighting needs {listed(sorted(lacked))} at missed visits, and some lack it. An earlier value stands"
                " in, which corrects only in part for its effect on attending.",
            )
        for name, own in zip(panel.slot_names, self.slots, strict=True):
            hopeless = int((own.chances[own.due] < NO_CHANCE).sum())
            if not own.failure and hopeless >= FEWEST:
                who = counted(hopeless, "participant")
                yield level("positivity", f"Weighting cannot represent {who} who had no chance of having {name}.")
        if lacking := int((~panel.known).sum()):
            message = f"Weighting leaves out {counted(lacking, 'participant')} who lack a predictor."
            yield info("ipw_predictors", message)
        if self.design.ties_visits and not panel.crossover:
            yield info("ipw_each_visit", "Weighting analyses each visit on its own, whatever the formula shares.")
