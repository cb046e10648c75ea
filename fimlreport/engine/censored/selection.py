"""The selection model: logit P(a value is lost) = w' alpha + log_odds * the value, with `log_odds` held fixed.

A participant has at most one such lost value, so the likelihood needs G(s) = log E expit(s + c z) for standard
normal z. Its derivatives by s give both z's cumulants and the derivatives by alpha.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, log_expit

from fimlreport.engine.arrays import Array, Index, Mask, outer
from fimlreport.engine.censored.latent import Latent, LatentPoint, Nuisance
from fimlreport.engine.censored.latent_rows import ConditionedBlock, blocks_of, keeping_apart
from fimlreport.engine.censored.truncated import Cumulants
from fimlreport.engine.gaussian.newton import Local
from fimlreport.engine.gaussian.solution import Solution

PRIOR = 1e-4  # the precision of each alpha, which keeps it finite where a few losses are told apart exactly
STEEPEST = 50  # log odds for one conditional SD, past which the quadrature's step shrinks no further


@dataclass(frozen=True)
class LossOccasion:
    """One occasion on which r participants could lose a value."""

    who: Index  # (r,)
    slots: Index  # (r,) the value's
    lost: Mask  # (r,)
    features: Array  # (r, a) of order one, with the constant first


@dataclass(frozen=True)
class Tilted(Cumulants):
    """The cumulants of z given that the value was lost."""

    steepness: Array  # (r,) c
    derivatives: Array  # (4, r) of G


def tilted(centre: Array, steepness: Array) -> Tilted:
    """Integrate expit(centre + c z) over z by the trapezoid rule, whose error falls as exp(-2 pi^2 / (c step))."""
    steepest = min(float(np.abs(steepness).max(initial=0)), STEEPEST)
    step = min(0.8, 0.9 / max(steepest, 1e-9))
    z = np.arange(-6.4, 6.4 + min(steepest, 8), step)
    chance = expit(np.maximum(centre[:, None] + np.abs(steepness)[:, None] * z, -600))
    density = np.exp(-z * z / 2)
    powers = []
    power = chance
    for _ in range(5):
        powers.append(power @ density)
        power = power * chance
    # Each derivative of expit is a polynomial in it.
    polynomials = np.array([[1, -1, 0, 0, 0], [1, -3, 2, 0, 0], [1, -7, 12, -6, 0], [1, -15, 50, -60, 24]])
    m1, m2, m3, m4 = polynomials @ powers / powers[0]
    g2 = m2 - m1 * m1
    g3 = m3 - m1 * (3 * m2 - 2 * m1 * m1)
    g4 = m4 - 4 * m3 * m1 - 3 * m2 * m2 + m1 * m1 * (12 * m2 - 6 * m1 * m1)
    log_mass = np.log(powers[0] / density.sum())
    variance = 1 + steepness**2 * g2
    return Tilted(log_mass, (steepness * m1)[:, None], variance[:, None, None], steepness, np.array([m1, g2, g3, g4]))


@dataclass(frozen=True)
class Selection(Latent):
    """The selection likelihood. A lost value's stand-in is its mean in `start`, the fit under missing at random."""

    start: Solution
    features: Array  # (r, A) of those who lost a value
    values: Array  # (r,) their stand-ins, times their multipliers
    units: Array  # (r,) their slots' units, likewise
    kept: list[tuple[slice, Array, Array]]  # each hazard's place in alpha, and its other features and values
    log_odds: float = 0

    @classmethod
    def of(cls, start: Solution, ridge: float, hazards: Sequence[LossOccasion], multiplier: Array) -> Self:
        """Set up the model. `multiplier` (n,) scales each one's log odds, and must lie in the features' span."""
        y = start.y[0].copy()
        means = start.x[0] @ start.mean_matrix[0]
        edges = np.cumsum([0, *(hazard.features.shape[1] for hazard in hazards)])
        sign = np.zeros(y.shape)
        values = np.zeros(len(y))
        kept = []
        for hazard, first, last in zip(hazards, edges, edges[1:], strict=False):
            cells = (hazard.who, hazard.slots)
            lost = hazard.lost
            y[cells] = np.where(lost, means[cells], y[cells])
            sign[cells] = lost
            centred = (y[cells] - y[cells].mean()) * multiplier[hazard.who]
            values[hazard.who[lost]] = centred[lost]
            kept.append((slice(first, last), hazard.features[~lost], centred[~lost]))
        apart = sign.sum(axis=1) > 0
        order = np.argsort(np.concatenate([hazard.who[hazard.lost] for hazard in hazards]))
        features = block_diag(*(hazard.features[hazard.lost] for hazard in hazards))[order]
        problem = keeping_apart(start, y, apart, ridge)
        blocks = blocks_of(sign[apart])
        units = (sign @ start.problem.scale[0] * multiplier)[apart]
        return cls(problem, start.structure, start.point.reml, blocks, start, features, values[apart], units, kept)

    def cumulants(self, view: ConditionedBlock, alpha: Array) -> Tilted:
        steepness = self.log_odds * self.units * view.root[:, 0, 0]
        return tilted(self.features @ alpha + self.log_odds * self.values - steepness * view.stand_in[:, 0], steepness)

    def higher(self, view: ConditionedBlock, found: Cumulants, rows: slice) -> tuple[Array, Array]:
        assert isinstance(found, Tilted)
        c = found.steepness[rows]
        _, _, g3, g4 = found.derivatives[:, rows]
        return (c**3 * g3)[:, None, None], (c**4 * g4)[:, None, None]

    def nuisance(self, views: list[ConditionedBlock], found: list[Cumulants], alpha: Array) -> Nuisance:
        (view,) = views
        (lost,) = found
        assert isinstance(lost, Tilted)
        curved = self.features * -lost.derivatives[1, :, None]
        loglik = -PRIOR * alpha @ alpha / 2
        gradient = lost.derivatives[0] @ self.features - PRIOR * alpha
        information = self.features.T @ curved + PRIOR * np.eye(len(alpha))
        for place, features, values in self.kept:
            linear = features @ alpha[place] + self.log_odds * values
            chance = expit(linear)
            loglik += log_expit(-linear).sum()
            gradient[place] -= chance @ features
            information[place, place] += (features.T * (chance * (1 - chance))) @ features
        by_mean = outer(self.problem.data.x[0, : len(curved)], view.slopes[:, 0] * lost.steepness[:, None])
        crossed = self.problem.reduce((by_mean.T @ curved)[None])[0]
        return Nuisance(float(loglik), gradient, np.asarray(np.linalg.inv(information), float), crossed)

    def nuisance_slopes(self, point: LatentPoint) -> Array:
        (view,) = point.views
        (lost,) = point.found
        assert isinstance(lost, Tilted)
        along = view.slopes[:, 0] * lost.steepness[:, None]
        _, g2, g3, _ = lost.derivatives[..., None]
        by_entry = point.pairs.bilinear(along, g2 * point.scores[0, : len(along)] + g3 * along / 2)
        return -self.features.T @ self.problem.data.groups.placed(by_entry, view.block.rows)

    def fit(self, log_odds: float, near: Local | None = None) -> Solution:
        """Fit at `log_odds` for each of the caller's units, starting from another fit's `local` if one is `near`."""
        if near is not None and isinstance(near.point, LatentPoint):
            first = (near.theta, near.point.beta, near.point.alpha)
        else:
            first = (self.start.local.theta, np.zeros_like(self.start.point.beta), np.zeros(self.features.shape[1]))
        with np.errstate(all="ignore"):
            local, converged = replace(self, log_odds=log_odds).maximise(*first)
        return replace(self.start, local=local, converged=np.array([converged]))
