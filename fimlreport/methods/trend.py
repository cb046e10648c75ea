"""The two simple analyses that a mixed model is compared with: completers, and each participant's own slope."""

import numpy as np

from fimlreport.engine.arrays import Array
from fimlreport.engine.mixed.reduction import LongDesign
from fimlreport.engine.regression.least_squares import contrast_weights
from fimlreport.models.regression import Regression, spreads_may_differ
from fimlreport.models.trend.design import TrendDesign
from fimlreport.models.trend.model import Trajectories
from fimlreport.results.estimates import Label, MethodResult, estimates_table


def completers(model: Trajectories) -> MethodResult:
    """Fit the same mixed model to those who did not stop coming."""
    if not model.series.stopped.any():
        return MethodResult(model.estimates.assign(method="complete_case"))
    own = type(model)(model.design, among=model.panel.complete)
    return MethodResult(own.table(own.rows, "complete_case"))


def slopes_regression(model: Trajectories) -> MethodResult:
    """Regress the participants' own slopes on the predictors. A spline's change is not estimable from them."""
    attempt = model.attempt
    labels, (estimate, variance, df, counts) = own_slope_tests(attempt.design, attempt.fit.problem.design, model.y)
    n = counts.astype(np.intp)
    table = estimates_table(
        model.panel, "available_case", labels, estimate=estimate, variance=variance, df=df, n=n, n_observed=n
    )
    return MethodResult(table)


def own_slope_tests(design: TrendDesign, long: LongDesign, y: Array) -> tuple[list[Label], Array]:
    """Return the labels of the slopes' rows, and their estimates, variances, df and counts (4, c) in y (K, rows)."""
    panel = design.design.panel
    series = design.series
    by_outcome = np.full(panel.y.T.shape, np.nan)
    by_outcome[:, design.present] = long.own_slopes(series.time, y)
    labels: list[Label] = []
    numbers = []
    for place, outcome in enumerate(panel.outcomes):
        terms, contrasts = design.slope_terms(place)
        slopes = by_outcome[place]
        used = ~np.isnan(slopes) & series.is_linear
        labels += [(outcome, series.headline.label, term) for _, _, term in terms.labels]
        found = np.full((4, len(contrasts)), np.nan)
        found[3] = used.sum()
        if used.sum() > 1:
            weights, basis = contrast_weights(design.slope.own[used], contrasts)
            weights[terms.is_mean] = 1 / used.sum()
            block = None if panel.block is None else panel.block[used]
            regression = Regression(used, weights, basis, terms.is_mean, spreads_may_differ(panel.spec), block)
            with np.errstate(all="ignore"):
                variance = regression.covariance(slopes[used], slopes[used])
                found[:3] = np.where(variance > 0, [weights @ slopes[used], variance, regression.df], np.nan)
        numbers.append(found)
    return labels, np.hstack(numbers)
