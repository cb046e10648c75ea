"""What the engine asks of a covariance structure."""

from abc import ABC, abstractmethod

import numpy as np

from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.linalg.pairs import Pairs


class Structure(ABC):
    """A family of (q, q) covariances with T parameters. Arrays have a leading batch axis."""

    is_entries = False  # the parameters are the matrix's own entries, so there is no chain rule
    is_linear = False  # SAS's parameters enter linearly, so Kenward and Roger's second derivatives vanish

    groups = 1  # with more, each (q, q) below is one for each group: see `by_group`

    def __init__(self, support: Mask, parameters: int, sharing: Index) -> None:
        self.pairs = Pairs(support)
        self.parameters = parameters
        self.sharing = sharing  # (q,) slots with the same label must be in the same unit

    @abstractmethod
    def matrix(self, theta: Array) -> Array:
        """Return the covariances (B, q, q) at the parameters `theta` (B, T)."""

    @abstractmethod
    def jacobian(self, theta: Array) -> Array:
        """Return the covariance's derivatives (B, T, q, q) at the parameters `theta` (B, T)."""

    @abstractmethod
    def start(self, sigma: Array) -> Array:
        """Return parameters (B, T) whose matrix is positive definite and near `sigma` (B, q, q)."""

    @abstractmethod
    def curvature(self, theta: Array, gradient: Array) -> Array:
        """Return the matrix's second derivatives, each times a symmetric `gradient` (B, q, q) and summed, (B, T, T)."""

    def entry_jacobian(self, theta: Array) -> Array | None:
        """Return the derivatives (B, T, E) of every group's distinct entries, or None if those are the parameters."""
        if self.is_entries:
            return None
        return self.pairs.pack(self.jacobian(theta)).reshape(*theta.shape, self.groups * self.pairs.count)

    def units(self, variance: Array, df: Array) -> Array:
        """Return the unit (B, q) to fit each slot in, from the least-squares residual variances and their df."""
        same = self.sharing[:, None] == self.sharing
        pooled = (variance * df) @ same / np.maximum(df @ same, 1e-9)
        return np.sqrt(np.where(pooled > 0, pooled, 1))

    @property
    def has_free_slopes(self) -> bool:
        """Whether each slot's regression on the others has a parameter for every slope."""
        return self.is_entries

    def differs_by_group(self) -> Mask:
        """Mark the slots (q,) whose variance each group must show for itself."""
        return np.full(self.pairs.slots, self.groups > 1)

    def needs_own_variance(self) -> Mask:
        """Mark the slots (q,) whose variance no other slot shows."""
        return np.asarray(np.bincount(self.sharing)[self.sharing] == 1)
