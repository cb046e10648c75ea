"""A design whose slots are the outcomes' and then further columns: incomplete predictors, and auxiliaries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fimlreport.data.design import Design, Part
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.covariance import Structure
from fimlreport.engine.covariance.augmented import augmented_covariance


@dataclass(frozen=True)
class AugmentedDesign(Design):
    """A design with added slots. The outcomes keep their model, and every feature has an effect on each added one."""

    added: tuple[str, ...] = ()
    given: int = 0  # the first so many are predictors: a structure describes the outcomes given them

    @classmethod
    def of(cls, design: Design, added: tuple[str, ...], given: int) -> Self:
        return cls(design.panel, design.columns, design.separate, design.redundant, design.own_slopes, added, given)

    @cached_property
    def outcome_design(self) -> Design:
        return Design(self.panel, self.columns, self.separate, self.redundant, self.own_slopes)

    @cached_property
    def x(self) -> Array:
        return self.outcome_design.x

    @property
    def feature_parts(self) -> list[tuple[Part, ...]]:
        return self.outcome_design.feature_parts

    @cached_property
    def owner(self) -> Index:
        return np.concatenate([self.outcome_design.owner, self.width + np.arange(len(self.added))])

    @property
    def size(self) -> int:
        return self.outcome_design.size + len(self.feature_parts) * len(self.added)

    @cached_property
    def ties(self) -> Array | None:
        if (own := self.outcome_design.ties) is None:
            return None
        p, q, count = own.shape
        k = len(self.added)
        ties = np.zeros((p, q + k, self.size))
        ties[:, :q, :count] = own
        ties[:, q:, count:] = np.eye(p * k).reshape(p, k, p * k)
        return ties

    @cached_property
    def ties_visits(self) -> bool:
        return self.outcome_design.ties_visits

    def around(self, structure: Structure) -> Structure:
        return augmented_covariance(structure, len(self.added), self.given)

    def pad_slots(self, values: Array) -> Array:
        """Extend `values` (..., q) with a zero for each added slot."""
        return np.concatenate([values, np.zeros((*values.shape[:-1], len(self.added)))], axis=-1)

    def outcome_part(self, values: Array) -> Array:
        """Keep the outcome design's coefficients of `values` (c, P), which undoes `pad_contrasts`."""
        if self.ties is None:
            by_slot = values.reshape(len(values), self.x.shape[1], -1)
            return by_slot[..., : len(self.panel.slots)].reshape(len(values), -1)
        return values[:, : self.outcome_design.size]

    def pad_contrasts(self, contrasts: Array) -> Array:
        """Turn contrasts (c, P) of the outcome design's coefficients into contrasts of this one's."""
        if self.ties is None:
            return self.pad_slots(contrasts.reshape(len(contrasts), self.x.shape[1], -1)).reshape(len(contrasts), -1)
        return np.pad(contrasts, ((0, 0), (0, self.size - self.outcome_design.size)))


def outcome_design(design: Design) -> Design:
    """Return the design of the outcomes alone."""
    return design.outcome_design if isinstance(design, AugmentedDesign) else design


def slots_by_name(design: Design) -> Index:
    """Return all of a design's slots, (q,), in an order that does not depend on that of the table's columns."""
    return np.argsort(
        [*design.panel.slot_names, *(design.added if isinstance(design, AugmentedDesign) else ())], kind="stable"
    )
