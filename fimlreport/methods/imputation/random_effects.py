"""Random intercepts, so that values drawn in one cluster are as alike as the observed ones are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from scipy.sparse import csc_array

from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.draws.parameters import Features, conjugate_draws
from fimlreport.engine.linalg.batched import cholesky, invert
from fimlreport.methods.imputation.regressors import Regressor, accepted

PRIOR_SHARE = 0.1  # of a participant's variance: the prior's sum of squares, which is worth one cluster
PROPOSALS = 3


@dataclass(frozen=True)
class RandomEffects:
    """One intercept for each cluster in each of a regression's k responses. Arrays lead with the chains."""

    label: Index  # (n,) each participant's cluster
    between: Index  # the regressors that are constant within clusters, the intercept first
    x: Array  # (clusters, between) their values
    features: Features  # the same, as a draw takes them
    variances: Array  # (k,) of one participant's responses, roughly
    effects: Array  # (B, clusters, k)
    covariance: Array  # (B, k, k)

    @classmethod
    def of(cls, label: Index, regressors: Sequence[Regressor], variances: Array, size: int) -> Self:
        first = np.unique(label, return_index=True)[1]
        constant = [not each.parts and np.array_equal(each.known, each.known[first][label]) for each in regressors]
        between = np.flatnonzero(constant)
        x = np.column_stack([regressors[place].known[first] for place in between.tolist()])
        effects = np.zeros((size, len(first), len(variances)))
        return cls(
            label, between, x, Features(x[None]), variances, effects, np.tile(np.diag(variances / 2), (size, 1, 1))
        )

    def take(self, chains: Index) -> Self:
        return replace(self, effects=self.effects[chains], covariance=self.covariance[chains])

    def at(self, rows: Index) -> Array:
        """Return some participants' intercepts (B, r, k)."""
        return self.effects.take(self.label[rows], axis=1)

    def sums(self, values: Array, rows: Index, group: Index | int = 0, groups: int = 1) -> Array:
        """Sum `values` (B, r, k) of some participants by cluster and `group` (B or 1, r): (B, clusters, groups k)."""
        cells = np.atleast_2d(self.label[rows] * groups + group)
        count = len(self.x) * groups
        places = (cells + count * np.arange(len(values))[:, None]).ravel()
        total = csc_array(
            (np.ones(len(places)), places, np.arange(len(places) + 1)), (count * len(values), len(places))
        )
        return np.asarray(total @ values.reshape(len(places), -1)).reshape(len(values), len(self.x), -1)

    def drawn_from_normal(
        self, residuals: Array, rows: Index, group: Index, covariance: Array, rng: np.random.Generator
    ) -> Self:
        """Draw the intercepts given `residuals` (B, r, k) that still hold them, each of its `group`'s `covariance`."""
        size, groups, k, _ = covariance.shape
        precisions = invert(covariance.reshape(-1, k, k))[0].reshape(covariance.shape)
        score = self.sums(residuals, rows, group, groups) @ precisions.reshape(size, -1, k)
        # Clusters with the same number from each group have the same posterior covariance.
        counts = self.sums(np.ones((*group.shape, 1)), rows, group, groups)
        first, kind = _distinct_rows(np.hstack(list(counts)))
        precision = (counts[:, first] @ precisions.reshape(size, groups, -1)).reshape(size, -1, k, k)
        precision += invert(self.covariance)[0][:, None]
        roots = np.linalg.inv(cholesky(precision.reshape(-1, k, k))[0]).reshape(precision.shape).take(kind, axis=1)
        whitened = np.einsum("bcij,bcj->bci", roots, score)
        whitened += rng.standard_normal(whitened.shape)
        return replace(self, effects=np.einsum("bcij,bci->bcj", roots, whitened))

    def drawn_by_metropolis(
        self, log_likelihood: Callable[[Array], Array], rows: Index, rng: np.random.Generator
    ) -> Self:
        """Move the intercepts by a random walk. `log_likelihood` takes those of the `rows`, (B, r, k), to (B, r)."""
        prior = invert(self.covariance)[0]
        information = np.bincount(self.label[rows], minlength=len(self.x))[:, None] / self.variances
        steps = 2 / np.sqrt(len(self.variances) * (information + prior.diagonal(axis1=1, axis2=2)[:, None]))

        def log_posterior(effects: Array) -> Array:
            by_cluster = self.sums(log_likelihood(effects.take(self.label[rows], axis=1))[..., None], rows)
            return np.asarray(by_cluster[..., 0] - np.vecdot(effects @ prior, effects) / 2)

        effects = self.effects
        current = log_posterior(effects)
        for _ in range(PROPOSALS):
            proposal = effects + steps * rng.standard_normal(effects.shape)
            proposed = log_posterior(proposal)
            taken = accepted(proposed - current, rng)
            effects = np.where(taken[..., None], proposal, effects)
            current = np.where(taken, proposed, current)
        return replace(self, effects=effects)

    def recentred(self, rng: np.random.Generator) -> tuple[Self, Array]:
        """Draw the covariance, and the part of the intercepts that passes to the coefficients `between` (B, b, k).

        Without that exchange, a chain with large clusters would hardly move those coefficients (Yu and Meng 2011).
        """
        shift, covariance = conjugate_draws(
            self.features, self.effects, len(self.variances), PRIOR_SHARE * self.variances, rng
        )
        return replace(self, effects=self.effects - self.x @ shift, covariance=covariance), shift


def _distinct_rows(table: Array) -> tuple[Index, Index]:
    """Return a place of each distinct row, and each row's number among those. `np.unique` is slow to do so."""
    order = np.lexsort(table.T)
    is_new = np.append(True, np.diff(table[order], axis=0).any(axis=1))
    kind = np.empty_like(order)
    kind[order] = np.cumsum(is_new) - 1
    return order[is_new], kind


def total_intercepts(random_effects: Sequence[RandomEffects], rows: Index) -> Array:
    """Return the sum (B, r, k) of some participants' intercepts, or a zero that broadcasts if there are none."""
    return reduce(np.add, (each.at(rows) for each in random_effects)) if random_effects else np.zeros((1, 1, 1))
