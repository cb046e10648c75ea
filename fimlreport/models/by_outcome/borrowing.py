"""What each outcome's model borrows from the other outcomes, as further columns."""

from functools import cached_property

import numpy as np

from fimlreport.data.binning import quantile_bins
from fimlreport.data.design import Design
from fimlreport.data.variables import mean_filled
from fimlreport.engine.arrays import Array, Index
from fimlreport.engine.factors.selection import Choice, Outcomes
from fimlreport.engine.inference.small_samples import HANDFUL
from fimlreport.models.augmentation import augmented_values

MOST_GROUPS = 4  # of `focus`, in each of which absence may go by other things


class Borrowing:
    """The other outcomes as each outcome's model takes them."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.panel = design.panel
        self._choices: dict[int, Choice] = {}

    def _by_visit(self, values: Array) -> Array:
        return np.moveaxis(values.reshape(len(values), len(self.panel.outcomes), -1), 2, 0)

    @property
    def _groups(self) -> Index:
        """Return each participant's level of `focus`, or their half of a number. Many levels count as one."""
        focus = self.panel.focus
        if focus is None or focus.scope != "participant" or len(focus.levels or ()) > MOST_GROUPS:
            return np.zeros(len(self.panel.y), np.intp)
        if len(focus.distinct) <= MOST_GROUPS:
            return np.searchsorted(focus.distinct, np.nan_to_num(focus.values[:, 0], nan=focus.distinct[0]))
        return quantile_bins(mean_filled(focus.values)[:, 0], 2)

    @cached_property
    def _outcomes(self) -> Outcomes:
        panel = self.panel
        spec = panel.spec
        # A series must mean the same in everyone, so no filled-in predictor is taken out of it.
        lacking = tuple(name for name in panel.lacking if name in panel.predictors)
        y = self._by_visit(augmented_values(panel, lacking, {})[:, : len(panel.slots)])
        changing = (name for name in panel.predictors if panel.variables[name].scope == "row")
        x = self.design.features(without={*panel.lacking, *changing})
        factors = spec.factors if "factor" in spec.covariance and not panel.visits else None
        due = self._by_visit(panel.due.astype(float)) > 0
        under = self._by_visit(panel.under)
        if own := panel.baselines:  # who leaves may go by another outcome's baseline, so that is a visit here
            y = np.concatenate([own.values[None], y + mean_filled(own.values)])
            under = np.concatenate([own.under[None], under])
            due = np.concatenate([np.ones_like(due[:1]), due])
        return Outcomes(y, x, under, due, self._groups, factors)

    def choice(self, place: int) -> Choice:
        """Return the series of one outcome's model. Under `covariance: diagonal` there are none."""
        if place not in self._choices:
            is_diagonal = self.panel.spec.structures[0] == "diagonal"
            self._choices[place] = Choice() if is_diagonal else self._outcomes.choose(place)
        return self._choices[place]

    @property
    def choices(self) -> dict[str, Choice]:
        return {outcome: self.choice(place) for place, outcome in enumerate(self.panel.outcomes)}

    def adopt(self, other: "Borrowing") -> None:
        """Take over the choices that `other` has made for the same values."""
        self._choices = other._choices
        self.factors = other.factors

    @cached_property
    def factors(self) -> int:
        """The number of factors, over all layers. It is zero if no outcome borrows."""
        borrows = any(choice.series for choice in self.choices.values())
        return sum(each.count for each in self._outcomes.factors) if borrows else 0

    def columns(self, place: int) -> dict[str, Array]:
        """Return one outcome's series as columns (n,), with one for each visit at which enough participants have it."""
        least = self.design.x.shape[1] + HANDFUL
        return {
            f"series {number} at visit {visit}": values
            for number, series in enumerate(self.choice(place).series)
            for visit, values in enumerate(series.values.reshape(-1, len(self.panel.y)))
            if np.count_nonzero(~np.isnan(values)) > least
        }
