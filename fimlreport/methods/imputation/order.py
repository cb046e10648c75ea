"""One order of participants, slots and features, so that the draws do not depend on the table's or the study file's."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fimlreport.data.curves import BasisColumn
from fimlreport.data.design import Design, Part
from fimlreport.engine.arrays import Index
from fimlreport.methods.imputation.model import ImputationModel
from fimlreport.models.augmentation import fit_augmented
from fimlreport.models.joint import JointModel


def _key(parts: tuple[Part, ...]) -> list[tuple[str, float]]:
    places = ((name, level.place if isinstance(level, BasisColumn) else level) for name, level in parts)
    return sorted((name, -1 if place is None else place) for name, place in places)


def _sorting(keys: list[Any]) -> Index:
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.intp)


def feature_order(design: Design) -> Index:
    """Return the features' places, sorted by their variables' names. The intercept stays first."""
    return _sorting([_key(parts) for parts in design.feature_parts])


@dataclass(frozen=True)
class CanonicalOrder:
    """The order in which the chains take things. Each array lists places in the imputation model."""

    rows: Index
    outcomes: Index
    slots: Index  # the outcomes' slots, then the predictors', then the further columns'
    features: Index

    @classmethod
    def of(cls, model: ImputationModel) -> Self:
        panel = model.panel
        design = model.design
        outcomes = _sorting(list(panel.outcomes))
        if panel.spec.known_covariance:  # the matrix gives the outcomes an order of their own
            outcomes = np.arange(len(panel.outcomes))
        own = panel.slots_by_outcome[outcomes].ravel()
        added = _sorting([(place >= design.given, name) for place, name in enumerate(design.added)])
        return cls(panel.canonical_order, outcomes, np.concatenate([own, len(own) + added]), feature_order(design))

    def sorted_fit(self, model: ImputationModel) -> JointModel:
        """Return the model's start with its slots in this order, and its features in that of their names.

        A large-sample draw goes through Cholesky factors, so the order of the parameters decides its value.
        """
        design = model.asked
        start = model.start
        columns = tuple(design.columns[place] for place in _sorting([_key(each.parts) for each in design.columns]))
        if columns == design.columns and (self.slots == np.arange(len(self.slots))).all():
            return start
        panel = design.panel
        own = self.slots[: len(panel.slots)]
        panel = replace(
            panel,
            y=panel.y[:, own],
            outcomes=tuple(panel.outcomes[place] for place in self.outcomes),
            transforms=tuple(panel.transforms[place] for place in self.outcomes),
            scales=tuple(panel.scales[place] for place in self.outcomes) if panel.scales else (),
            censored=panel.censored and panel.censored.apply(lambda cells: cells[:, own]),
        )
        added = tuple(design.added[slot - len(own)] for slot in self.slots[len(own) :])
        y = np.where(start.used, model.y, np.nan)[:, self.slots]
        return fit_augmented(replace(design, panel=panel, columns=columns, added=added), y)
