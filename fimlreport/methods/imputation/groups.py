"""Which participants share a covariance in the imputation model, and the prior on each group's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fimlreport.data.roles.auxiliaries import MOST_LEVELS
from fimlreport.data.variables import Variable
from fimlreport.engine.arrays import Array, Index, diagonal
from fimlreport.engine.draws.parameters import CovariancePrior
from fimlreport.engine.linalg.collinearity import standardiser
from fimlreport.engine.regression.least_squares import LeastSquares
from fimlreport.methods.imputation.model import ImputationModel, is_category
from fimlreport.methods.imputation.regressors import Regressor, State, at_rows

SHARED_DF = 3  # beyond the number of slots, of the prior that pools in part the groups too small to stand alone
RIDGE_DF = 3  # participants that the prior is worth, where the values are too few for Jeffreys's


@dataclass(frozen=True)
class ImputationGroups:
    """The likelihood's covariance groups, with those that several levels of the focus share split by level."""

    fixed: Index  # (n,) each participant's group; -1 for one whose focus is drawn
    family: Index  # (groups,) the likelihood's group that each belongs to
    pool: Index  # (groups,) those with the same number are pooled in part
    focus: Variable | None = None  # if its values make the groups
    highest: Array | None = None  # (groups,) the highest value of the focus in each

    @classmethod
    def of(cls, model: ImputationModel) -> Self:
        start = model.start
        focus = model.panel.focus
        if focus is None or (highest := _highest_values(model, focus)) is None:
            family = np.arange(start.groups.count)
            return cls(start.group, family, _pools(model, family))
        own = focus.values[:, 0]
        fixed = np.where(np.isnan(own), -1, np.searchsorted(highest, own))
        family = np.array([start.group[np.argmax(own == value)] for value in highest])
        return cls(fixed, family, _pools(model, family), focus, highest)

    def take(self, rows: Index) -> Self:
        return replace(self, fixed=self.fixed[rows])

    @property
    def count(self) -> int:
        return len(self.family)

    @property
    def are_pooled(self) -> bool:
        """Whether some groups are pooled in part."""
        return len(np.unique(self.pool)) < self.count

    @property
    def parents(self) -> set[str]:
        """The variable that decides the group, if the chains draw it."""
        return {self.focus.name} if self.focus and self.fixed.min() < 0 else set()

    def _of_values(self, values: Array) -> Index:
        assert self.highest is not None
        return np.searchsorted(self.highest[:-1], values)

    def at(self, values: State, rows: Index) -> Index:
        """Return the current group (B or 1, r) of some participants."""
        return self.after(at_rows(values, self.parents, rows), self.fixed[None, rows])

    def after(self, changed: State, current: Index) -> Index:
        """Return the groups (B or 1, r) once some variables have the `changed` values."""
        return next((self._of_values(changed[name]) for name in self.parents if name in changed), current)

    def indicators(self) -> list[Regressor]:
        """Return a regressor for each group but the first, or the focus itself if it is drawn as a number."""
        if self.focus is None or not self.parents:
            return [Regressor((self.fixed == group).astype(float)) for group in range(1, self.count)]
        levels = [None] if self.focus.levels is None else [int(level) for level in self.focus.distinct[1:]]
        return [Regressor(np.ones(len(self.fixed)), ((self.focus.name, level),)) for level in levels]

    def by_family(self, covariance: Array) -> Array:
        """Average the covariances (B, groups, q, q) within each of the likelihood's groups, by their participants."""
        counts = np.bincount(self.fixed[self.fixed >= 0], minlength=self.count)
        weights = counts * (self.family == np.arange(self.family.max() + 1)[:, None])
        return np.asarray(np.einsum("fg,bgij->bfij", weights / weights.sum(axis=1, keepdims=True).clip(1), covariance))


def _highest_values(model: ImputationModel, focus: Variable) -> Array | None:
    """Return the highest value of the focus in each group, if its values must tell the groups apart.

    Each level is a group. A number keeps the likelihood's bins, which need their edges only if it is drawn.
    """
    is_drawn = any(variable.name == focus.name for variable in model.chained)
    may_differ = model.panel.spec.groups_may_differ and model.is_augmented and focus.scope == "participant"
    if not may_differ or not (model.missing.any() or model.chained) or (np.isnan(focus.values).any() and not is_drawn):
        return None
    if model.start.groups.count == 1 and _has_too_few(model, np.zeros(1, np.intp)):
        return None
    if is_category(focus) and len(focus.distinct) <= MOST_LEVELS:
        return focus.distinct
    if not is_drawn:
        return None
    values, first = np.unique(focus.values[:, 0], return_index=True)
    bins = model.start.group[first[~np.isnan(values)]]
    return np.asarray(focus.distinct[np.append(bins[1:] != bins[:-1], True)])


def _has_too_few(model: ImputationModel, families: Index) -> bool:
    """Say whether some of the likelihood's groups together have too few values for a covariance with no prior."""
    start = model.start
    slots = np.flatnonzero(model.fitted)
    x = model.design.x @ standardiser(model.design.x)
    together = start.together[np.ix_(families, slots, slots)].sum(axis=0)
    fewest = min(diagonal(together).min(), together[together > 0].min(initial=np.inf))
    features = np.count_nonzero(LeastSquares(x[np.isin(start.group, families)]).kept)
    return bool(start.rejected or fewest < features + len(slots) + 2)


def _pools(model: ImputationModel, family: Index) -> Index:
    """Number the pools. Groups that share a covariance in the likelihood, or a slot's regression, form one."""
    return np.zeros_like(family) if model.start.groups.shared else family


def plausible_covariances(model: ImputationModel) -> Array:
    """Return the likelihood's covariances (groups, slots, slots), with a sober guess at each slot that has few values.

    The estimate there may be far too large or too small. Such a slot is uncorrelated, and has the variance of its
    own values, or the median of its outcome's well-measured visits if that is more.
    """
    start = model.start
    visits = len(model.panel.times)
    q = len(model.panel.slots)
    variances = start.group_weights @ diagonal(start.covariances)
    covariances = start.covariances * np.outer(~model.thin, ~model.thin)
    for slot in np.flatnonzero(model.thin):
        same_outcome = np.arange(len(variances)) // visits == slot // visits
        others = same_outcome & model.fitted & ~model.thin & (slot < q)
        own = model.y[start.used[:, slot], slot].var(ddof=1)
        covariances[:, slot, slot] = max(own, np.median(variances[others])) if others.any() else own
    return np.asarray(covariances)


def covariance_prior(model: ImputationModel, groups: ImputationGroups, slots: Index) -> CovariancePrior:
    """Return Jeffreys's prior for a group that stands alone, and a ridge where its values are too few for that.

    The groups of one pool are drawn about a common scale, so that a small one borrows its correlations from the
    others and still keeps its own spread.
    """
    q = len(slots)
    variances = diagonal(plausible_covariances(model))[np.ix_(groups.family, slots)]
    df = np.zeros(groups.count)
    squares = 1e-9 * variances
    pools = []
    for pool in np.unique(groups.pool):
        members = np.flatnonzero(groups.pool == pool)
        if _has_too_few(model, np.unique(groups.family[members])):
            df[members] = q - 1 + RIDGE_DF
            squares[members] = RIDGE_DF * variances[members]
        elif len(members) > 1:
            df[members] = q + SHARED_DF
            pools.append(members)
    return CovariancePrior(df, squares, tuple(pools))
