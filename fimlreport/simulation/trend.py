"""Under `trend`: each method on simulated studies that have this one's participants, times and ways of stopping."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fimlreport.data.design import Design
from fimlreport.diagnostics.follow_up import time_columns
from fimlreport.engine.arrays import Array, Index, Mask, concatenated
from fimlreport.engine.inference.satterthwaite import Tested
from fimlreport.engine.linalg.batched import orthonormalise
from fimlreport.engine.mixed.draws import Parameters, RowDraws
from fimlreport.engine.mixed.reduction import LongDesign
from fimlreport.engine.regression.logistic import logistic
from fimlreport.errors import InputError
from fimlreport.methods.comparison import focus_rows
from fimlreport.methods.sensitivity.slope_delta import response_to_delta, unseen_time
from fimlreport.methods.trend import own_slope_tests
from fimlreport.models.costs import TOO_LONG
from fimlreport.models.groups import stated_groups
from fimlreport.models.trend.attempts import batch_tests, seconds_per_fit
from fimlreport.models.trend.design import TrendDesign, series_of
from fimlreport.models.trend.model import Trajectories
from fimlreport.notes import listed
from fimlreport.results.estimates import KEYS, Label
from fimlreport.results.simulation import LeftOut, OwnPerformance
from fimlreport.simulation.budget import share_budget
from fimlreport.simulation.mechanisms import happens
from fimlreport.simulation.own_patterns import SLOPE_PRECISION
from fimlreport.simulation.simulated_methods import PLAIN, USUAL
from fimlreport.simulation.simulation_study import DEPARTURE_COLUMNS, sides_of, under_both_assumptions, worst_shortfall
from fimlreport.simulation.simulator import batch_sizes
from fimlreport.spec.groups import Simulation

REPEATS_THE_MODEL = "it only repeats the mixed model, with the noise of its draws"
SECONDS_FOR_OWN_SLOPES = 5e-4  # of one outcome in one study


@dataclass(frozen=True)
class TrendSimulator:
    """Draws everyone's whole course from a fitted model, and then who stops, from a logistic model of the study's."""

    source: Trajectories
    design: Design  # of the study that is simulated, with rows for the visits that were missed
    own: Index  # the places of the study's own rows among those

    @classmethod
    def of(cls, model: Trajectories) -> "TrendSimulator":
        """Draw from the default model, which may be richer than one that the study names."""
        source = model if model.panel.spec.groups_may_differ or model.panel.spec.covariance_by else model.by_default
        series, own = model.series.with_missed_visits()
        design = replace(model.design, panel=replace(model.panel, series=series))
        return cls(source if source.converged else model, design, own)

    @cached_property
    def _trend(self) -> TrendDesign:
        return replace(self.source.attempt.design, design=self.design)

    @cached_property
    def _long(self) -> LongDesign:
        return self._trend.long(self.source.attempt.structure)

    @cached_property
    def _source_rows(self) -> Index:
        """The study's row that each row is, or follows."""
        return np.searchsorted(self.own, np.arange(len(self._long.x)), side="right") - 1

    @cached_property
    def _at_risk(self) -> Mask:
        """The rows that are someone's last only if they stop."""
        series = series_of(self.design)
        return (series.time < self.source.series.stopping_before[series.participant]) & ~series.is_last

    def _standard(self, y: Array) -> Array:
        """Put values (..., K, rows) in the SDs of the study's own, with zero for those that are missing."""
        centre, spread = self._centre_and_spread
        return np.nan_to_num((y - centre) / spread)

    @cached_property
    def _centre_and_spread(self) -> tuple[Array, Array]:
        values = pd.DataFrame(self.source.y.T)
        spread = values.std().to_numpy()
        return values.mean().to_numpy()[:, None], np.where(spread > 0, spread, np.nan)[:, None]

    @cached_property
    def _stopping(self) -> tuple[Array, Array]:
        """Each row's log odds (rows,) of being the last, by its time and predictors, and the slopes (K,) on values."""
        series = series_of(self.design)
        study = self.source.series
        log_odds = np.full(len(series.time), -np.inf)
        at_risk = self._at_risk
        seen = at_risk & np.isin(np.arange(len(at_risk)), self.own)
        stops = study.is_last[self._source_rows[seen]]
        if not stops.any():
            return log_odds, np.zeros(len(series.y))
        who = series.participant[at_risk]
        times = time_columns(series.time[at_risk] - study.entry[who])
        x = orthonormalise(np.hstack([times, self._trend.level.own[who]]))[0] * np.sqrt(len(who))
        x[:, 0] = 1
        columns = np.hstack([x[seen[at_risk]], self._standard(series.y[:, seen]).T])
        fitted = logistic(columns, stops.astype(float), SLOPE_PRECISION).coefficients
        log_odds[at_risk] = x @ fitted[: x.shape[1]]
        return log_odds, fitted[x.shape[1] :]

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Mask]:
        """Return studies (size, K, rows) with NaN where missing, and the rows (size, rows) of those who stopped."""
        long, rows = self._long.take(self._trend.canonical_order)
        measured = ~np.isnan(self.source.y[:, self._source_rows[rows]])
        draws = RowDraws(long, Parameters.fitted(self.source.attempt.fit, size, rng), np.zeros_like(measured))
        values = np.where(measured, draws.values(draws.means, rng), np.nan)
        log_odds, slopes = self._stopping
        leaves = happens(rng, log_odds[rows] + slopes @ self._standard(values)).astype(float)
        values = np.where(long.earlier_sums(leaves)[:, None] > 0, np.nan, values)
        back = np.argsort(rows)
        return values[..., back], long.spread(long.sums(leaves))[:, back] > 0


def trend_performance(model: Trajectories, options: Simulation, run: Sequence[str]) -> OwnPerformance | LeftOut:
    """Simulate the methods that the study has `run`, and return their performance under both assumptions."""
    panel = model.panel
    able = [name for name in PLAIN if name != "available_case" or model.series.is_linear]
    if others := [name for name in options.methods if name not in able]:
        raise InputError(f"With this 'trend', 'simulation' cannot try {others[0]}; it takes {listed(able, 3, 'or')}.")
    methods: tuple[str, ...] = options.methods or tuple(able)
    seconds = 2 * seconds_per_fit(model.series) + SECONDS_FOR_OWN_SLOPES * len(panel.outcomes)
    if not (replicates := options.replicates or share_budget({methods: seconds}, USUAL).get(methods[0])):
        return LeftOut(f"{TOO_LONG}; 'simulation: {{replicates: 200}}' runs it")
    simulator = TrendSimulator.of(model)
    shown = focus_rows(panel, model.estimates).dropna(subset="estimate")[KEYS]
    targets = shown.merge(simulator.source.estimates).dropna(subset="estimate")
    if not len(targets):
        return LeftOut("the mixed model gives no estimate to build on")
    labels: list[Label] = list(targets[KEYS].itertuples(index=False, name=None))
    rng = np.random.default_rng(panel.spec.seed)
    found = {name: list[Tested]() for name in methods}
    for size in batch_sizes(replicates, 10 * len(model.series.time), len(panel.outcomes) ** 2):
        y, stopped = simulator.draw(size, rng)
        for name in methods:
            values = np.where(stopped[:, None], np.nan, y) if name == "complete_case" else y
            test = _own_slopes if name == "available_case" else batch_tests
            found[name].append(test(simulator.design, values, labels))
    tested = {name: concatenated(parts) for name, parts in found.items()}
    truth = targets["estimate"].to_numpy()
    table = under_both_assumptions(panel, labels, tested, truth, _departures(model, labels, truth, options.departure))
    leading = worst_shortfall(table, model.method, panel) or labels[int(targets["p_value"].argmin())]
    untried = {"mi": REPEATS_THE_MODEL} if "mi" in run else {}
    return OwnPerformance(table, leading, replicates, untried, None, 0)


def _own_slopes(design: Design, y: Array, labels: Sequence[Label]) -> Tested:
    trend = TrendDesign(design, stated_groups(design.panel))
    long = trend.long("random_slopes")
    found = []
    for values in y:
        own, numbers = own_slope_tests(trend, long, values)
        found.append(numbers[:3, [own.index(label) for label in labels]])
    return Tested(*np.stack(found, axis=1))


def _departures(model: Trajectories, labels: Sequence[Label], truth: Array, departure: float) -> pd.DataFrame:
    """Change the slope of those who stopped, so that their unseen values move by `departure` SDs on average.

    As at planned visits, that is done in the group that matters most, and in the direction that weakens the effect.
    """
    design = model.attempt.design
    unseen = unseen_time(model.series)
    found = []
    for (outcome, _, term), value in zip(labels, truth, strict=True):
        place = model.panel.outcomes.index(outcome)
        terms, contrasts = design.slope_terms(place)
        weights = design.slope.weights(contrasts)[0][[label[2] for label in terms.labels].index(term)]
        slopes = {}
        for name, side in sides_of(model.panel, term).items():
            own = unseen * side[:, 0]
            delta = 2 * own.sum() / (own @ own) * model.residual_sds[place] if own.any() else 0
            slopes[name] = delta * weights @ (response_to_delta(model.series) * side[:, 0])
        name = max(slopes, key=lambda name: abs(slopes[name]))
        shift = -departure if slopes[name] * value > 0 else departure
        found.append((name, shift, value + shift * slopes[name]))
    return pd.DataFrame(found, columns=DEPARTURE_COLUMNS)
