"""A screen with `trend`: each feature's mixed model, and the regression of the participants' own slopes beside it."""

from dataclasses import dataclass

import numpy as np

from fimlreport.data.blocks import has_block_robust_errors
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index, Mask, concatenated, quadratic
from fimlreport.engine.inference.robust_errors import by_clusters
from fimlreport.engine.mixed.fit import fit_mixed
from fimlreport.engine.mixed.inference import Errors, MixedInference
from fimlreport.engine.mixed.reduction import LongDesign
from fimlreport.engine.regression.least_squares import Regressions, Regressors
from fimlreport.models.batch import Arrays
from fimlreport.models.groups import stated_groups
from fimlreport.models.trend.design import TrendDesign
from fimlreport.results.estimates import Label

BATCH = 6000  # participants times layers squared, of the features fitted at once: their arrays then stay in the cache


@dataclass(frozen=True)
class TrendSettings:
    """What every chunk of features needs to know. Like `ChunkSettings`, it holds no names."""

    methods: tuple[str, ...]
    design: LongDesign
    times: Array  # (rows,)
    cells: Index  # (layers, rows) the place of each value among a feature's slots by participants, flattened
    contrasts: Array  # (c, layers, p)
    own_slopes: Regressors  # of the participants who have a row
    is_linear: bool
    reml: bool
    errors: Errors
    blocked = False
    single_slot = False

    @property
    def designs(self) -> tuple[Array, ...]:
        return self.design.x, self.contrasts


def trend_settings(design: Design, methods: tuple[str, ...]) -> tuple[TrendSettings, list[Label], list[Label]]:
    """Return the settings, and the (layer, time, term) of the own slopes' rows and of the mixed model's."""
    panel = design.panel
    spec = panel.spec
    trend = TrendDesign(design, stated_groups(panel))
    series = trend.series

    def reported(labels: list[Label]) -> Mask:
        """A screen is about effects. Means stay only where there is nothing else."""
        return np.array([panel.focus is None or panel.term_named(term).kind != "mean" for _, _, term in labels])

    rows = trend.rows.take(reported(trend.rows.labels))
    terms, contrasts = trend.slope_terms(0)
    chosen = reported(terms.labels)
    names = [term for _, _, term in terms.take(chosen).labels]
    slots = np.arange(len(panel.outcomes))[:, None] * series.visits.max() + series.occasion
    settings = TrendSettings(
        methods=methods,
        design=trend.long(spec.structures[0]),
        times=series.time,
        cells=slots * len(panel.y) + series.participant,
        contrasts=rows.contrasts.reshape(len(rows.labels), len(panel.outcomes), -1),
        own_slopes=Regressors.of(trend.slope.own[trend.present], contrasts[chosen]),
        is_linear=series.is_linear,
        reml=spec.likelihood == "reml",
        errors="sandwich" if has_block_robust_errors(panel) else spec.standard_errors,
    )
    return settings, [(layer, series.headline.label, term) for layer in panel.outcomes for term in names], rows.labels


def fit_trends(settings: TrendSettings, values: Array) -> Arrays:
    """Fit the features' `values` (B, slots, n) by both methods, and return arrays whose keys are 'method.name'."""
    y = values.reshape(len(values), -1).take(settings.cells, axis=1)
    step = max(BATCH // (len(settings.design.group) * y.shape[1] ** 2), 1)
    mixed = concatenated([_mixed_models(settings, y[start : start + step]) for start in range(0, len(y), step)])
    results = {"fiml": vars(mixed), "available_case": _own_slopes(settings, y)}
    return {f"{method}.{name}": array for method, arrays in results.items() for name, array in arrays.items()}


@dataclass(frozen=True)
class MixedRows:
    """The mixed models of B features. A row's variance is `unscaled`, from the design, times `scaled`."""

    estimate: Array  # (B, c)
    unscaled: Array
    scaled: Array  # this is moderated
    df: Array
    count: Array  # the participants who have the row's layer
    n: Array  # (B,) those who have any
    attempt: Array  # (B,) zero, or NaN where there is no maximum
    boundary: Array  # (B,) one where the random effects' covariance is singular


def _mixed_models(settings: TrendSettings, y: Array) -> MixedRows:
    fit = fit_mixed(settings.design, y, settings.reml)
    tested = MixedInference(fit, settings.errors).test(settings.contrasts)
    standard = fit.problem.standard(settings.contrasts)[0]
    # A robust variance has its own few df, so it is moderated whole, as that of the blocks' own estimates would be.
    variance = tested.variance if settings.errors == "sandwich" else quadratic(standard, fit.point.phi)
    with np.errstate(all="ignore"):
        scaled = variance / fit.problem.independent_variance(settings.contrasts)
    scaled = np.where(np.isnan(tested.estimate), np.nan, scaled)
    has_layer = settings.design.sums((~np.isnan(y)).astype(float)) > 0
    return MixedRows(
        estimate=tested.estimate,
        unscaled=tested.variance / scaled,
        scaled=scaled,
        df=tested.df,
        count=has_layer.sum(axis=2, dtype=float)[:, settings.contrasts.any(axis=2).argmax(axis=1)],
        n=has_layer.any(axis=1).sum(axis=1, dtype=float),
        attempt=np.where(fit.converged, 0, np.nan),
        boundary=(fit.converged & fit.at_boundary[:, 0] & (fit.problem.counts > 0).all(axis=1)).astype(float),
    )


def _own_slopes(settings: TrendSettings, y: Array) -> Arrays:
    slopes = settings.design.own_slopes(settings.times, y) * (1 if settings.is_linear else np.nan)
    slopes = slopes.reshape(-1, slopes.shape[2])
    fit = Regressions(settings.own_slopes, slopes)
    by_row = {"estimate": fit.estimates, "unscaled": fit.unscaled}
    for name, values in (("scaled", fit.variance), ("df", fit.df), ("count", fit.count.astype(float))):
        by_row[name] = np.broadcast_to(values[:, None], fit.unscaled.shape)
    if settings.errors == "sandwich" and (block := settings.design.block) is not None:
        variance, by_row["df"] = by_clusters(fit, slopes, block)
        with np.errstate(all="ignore"):
            by_row["scaled"] = variance / fit.unscaled
    return {name: values.reshape(len(y), -1) for name, values in by_row.items()}
