"""Least squares on completed data, as weights on the values, with the variance that the study calls for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.data.design import Design
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.regression.least_squares import contrast_weights
from fimlreport.engine.regression.robust import ContrastVariance, robust_variance, usual_variance
from fimlreport.models.rows import MEAN, slot_values
from fimlreport.spec import Spec


def spreads_may_differ(spec: Spec) -> bool:
    """Say whether least squares gets robust errors. A study that names its `covariance` gets the usual ones."""
    return not spec.covariance


@dataclass(frozen=True)
class Regression:
    """Least squares of one slot among those eligible at it, for t terms, as weights on their values."""

    rows: Mask  # (n,)
    weights: Array  # (t, eligible); NaN for a term that their predictors do not identify
    basis: Array  # (eligible, rank) orthonormal, with the constant first
    is_mean: Mask  # (t,) such a term is the plain mean, with no predictors
    robust: bool = False  # to unequal spreads
    cluster: Index | None = None  # (eligible,) the variance is then robust to these too

    @cached_property
    def _variances(self) -> list[tuple[Mask, ContrastVariance]]:
        """Return the terms of the regression and those of the plain mean, each with their variance."""
        parts = []
        for terms, basis in ((~self.is_mean, self.basis), (self.is_mean, self.basis[:, :1])):
            if not (terms.any() and len(basis)):
                continue
            weights = self.weights[terms]
            if self.robust or self.cluster is not None:
                parts.append((terms, robust_variance(basis, weights, self.cluster)))
            else:
                parts.append((terms, usual_variance(basis, weights)))
        return parts

    def _by_term(self, compute: Callable[[ContrastVariance], Array], shape: tuple[int, ...] = ()) -> Array:
        found = np.full((*shape, len(self.weights)), np.nan)
        for terms, variance in self._variances:
            found[..., terms] = compute(variance)
        return found

    @cached_property
    def df(self) -> Array:
        """Return each term's residual df, (t,), or Bell and McCaffrey's for a robust variance."""
        return self._by_term(lambda variance: variance.df)

    def covariance(self, first: Array, second: Array) -> Array:
        """Return the covariance (..., t) of each term's estimates from two responses (..., eligible)."""
        shape = np.broadcast_shapes(first.shape, second.shape)[:-1]
        return self._by_term(lambda variance: variance.covariance(first, second), shape)

    def expected_variance(self, variances: Array) -> Array:
        """Return what independent errors of these `variances` (eligible,) would add to each estimated variance (t,)."""
        return self._by_term(lambda variance: variance.expected(variances))

    def scores(self, values: Array, term: int) -> Array:
        """Return one term's scores (..., K), whose products with another slot's sum to the covariance."""
        terms, variance = next(part for part in self._variances if part[0][term])
        return variance.scores(values, int(terms[:term].sum()), self.rows)


def regressions(design: Design, usable: Mask | None = None) -> list[Regression]:
    """Return each slot's regression, for the terms of `slot_rows`, on those who are due or `usable` (n, q)."""
    panel = design.panel
    due = panel.due
    robust = spreads_may_differ(panel.spec)
    values = slot_values(design, due)
    stacked = np.stack(list(values.values()))
    is_mean = np.array([term == MEAN for term in values])
    found: list[Regression] = []
    for slot, rows in enumerate((due if usable is None else usable).T):
        is_alike = slot and (rows == found[-1].rows).all() and (due[:, slot] == due[:, slot - 1]).all()
        if is_alike and not design.has_ties:
            found.append(found[-1])
            continue
        weights, basis = contrast_weights(design.matrix(slot)[rows], stacked[:, slot])
        found.append(Regression(rows, weights, basis, is_mean, robust, panel.clusters_of(rows)))
    return found


def long_matrix(design: Design) -> Array:
    """Return an outcome's design matrix in long form, as (n, visits, columns)."""
    return np.asarray(np.einsum("np,pvc->nvc", design.x, design.loadings(), optimize=True))


def across_visits(panel: Panel, usable: Mask, matrix: Array, contrasts: Array) -> Regression:
    """Return the regression of an outcome's `usable` (n, visits) values on `matrix`, which has a row for each.

    A participant's values are not independent, so the variance is over participants or clusters.
    """
    weights, basis = contrast_weights(matrix, contrasts)
    unit = panel.independent_unit[usable.nonzero()[0]]
    return Regression(usable.ravel(), weights, basis, np.zeros(len(weights), bool), robust=True, cluster=unit)


def stacked_regression(design: Design, usable: Mask) -> Regression:
    """Return the regression that gives a formula's coefficients from an outcome's `usable` (n, visits) values."""
    contrasts = np.eye(len(design.columns) + len(design.redundant), len(design.columns))
    return across_visits(design.panel, usable, long_matrix(design)[usable], contrasts)
