"""Turn values that were completed under missing at random into values under a reference-based assumption.

Order the slots in time, and let L be the covariance's Cholesky factor. Completed values are mean + L z, and the
entries of z after dropout are independent of all that came before: standard normal in an imputation, and zero in
a conditional mean. So they serve for any assumption. With its mean and the reference arm's L, solve for the entries
of z that give the values before dropout, keep the later ones, and multiply out. Gaps stay as they were completed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fimlreport.data.augmented_design import AugmentedDesign
from fimlreport.data.delta_adjustment import reference_value, selected_at_dropout
from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.linalg.batched import cholesky
from fimlreport.methods.sensitivity.assumptions import Assumption
from fimlreport.models.joint import JointModel


@dataclass(frozen=True)
class Leavers:
    """Those outside the reference arm who drop out, and whom `where` selects. The rest stay missing at random.

    The model's slots are the outcomes', then any added columns.
    """

    model: JointModel

    @property
    def panel(self) -> Panel:
        return self.model.design.panel

    @cached_property
    def in_reference(self) -> Mask:
        assert self.panel.focus is not None
        return np.asarray(self.panel.focus.values[:, 0] == reference_value(self.panel))

    @cached_property
    def dropped_out(self) -> Mask:
        """Who (n,) outside the reference arm dropped out, whether or not they are selected."""
        gone = np.tile(~self.panel.still_in, len(self.panel.outcomes)) & self.panel.due
        return np.asarray(gone.any(axis=1) & ~self.in_reference)

    @cached_property
    def rows(self) -> Index:
        return np.flatnonzero(self.dropped_out & selected_at_dropout(self.panel))

    @cached_property
    def _gone(self) -> Mask:
        return ~self.panel.still_in[self.rows]

    @cached_property
    def _order(self) -> Index:
        """The slots in time: the added columns, which count as known before dropout, and then visit by visit."""
        q = len(self.panel.slots)
        by_visit = np.arange(q).reshape(len(self.panel.outcomes), -1).T.ravel()
        return np.concatenate([np.arange(q, self.model.used.shape[1]), by_visit])

    @cached_property
    def _latest_fitted(self) -> Index:
        """The latest visit (outcomes, visits), up to each one, at which its outcome is fitted."""
        fitted = np.reshape(self.model.used[:, : len(self.panel.slots)].any(axis=0), (len(self.panel.outcomes), -1))
        return np.maximum.accumulate(fitted * np.arange(fitted.shape[1]), axis=1)

    def _features(self, drawn: dict[str, Array], size: int) -> tuple[Array, Array]:
        """Return the leavers' own features (B or 1, leavers, p), and those they would have in the reference arm."""
        design = self.model.design
        focus = self.panel.focus
        assert focus is not None
        if not drawn:
            return design.x[None, self.rows], self._as_reference[None]
        arm = {focus.name: np.full((size, len(design.x)), reference_value(self.panel))}
        return design.features_with(drawn)[:, self.rows], design.features_with(drawn | arm)[:, self.rows]

    @cached_property
    def _as_reference(self) -> Array:
        assert self.panel.focus is not None
        return self.model.design.features({self.panel.focus.name: reference_value(self.panel)})[self.rows]

    def _effect(self, difference: Array, covariance: Array) -> Array:
        """Return the arm's effect (B, leavers, outcomes, visits) at equal predictors, from the means' `difference`."""
        q = len(self.panel.slots)
        design = self.model.design
        effect = difference[..., :q]
        if isinstance(design, AugmentedDesign) and design.given:
            given = slice(q, q + design.given)
            slopes = np.linalg.solve(covariance[:, :, given, given], covariance[:, :, given, :q])
            effect = effect - (difference[..., None, given] @ slopes[:, self.model.group[self.rows]])[..., 0, :]
        effect = effect.reshape(*effect.shape[:2], len(self.panel.outcomes), -1)
        return np.take_along_axis(effect, self._latest_fitted[None, None], axis=3)

    def reimpute(
        self, assumption: Assumption, values: Array, mean: Array, covariance: Array, drawn: dict[str, Array]
    ) -> None:
        """Change the completed `values` (B, n, slots) in place, so that they follow the assumption after dropout.

        `mean` is (B, p, slots), `covariance` is (B, groups, slots, slots), and `drawn` holds the imputed categories (B,
        n).
        """
        if not len(self.rows):
            return
        panel = self.panel
        order = self._order
        q = len(self.panel.slots)
        own, reference = self._features(drawn, len(values))
        effect = self._effect((own - reference) @ mean, covariance)
        expected = own @ mean
        assumed = expected.copy()
        assumed[..., :q] += (assumption(effect, self._gone[:, None]) - effect).reshape(len(values), -1, q)
        after = np.pad(np.tile(self._gone, len(panel.outcomes)), ((0, 0), (0, len(order) - q)))[:, order]
        groups = self.model.group[self.rows]
        back = np.argsort(order)
        by_arm = panel.focus is not None and panel.spec.covariance_by in (None, panel.focus.name)
        for group in np.unique(groups):
            copied = self.model.group[self.in_reference][0] if by_arm else group
            who = groups == group
            factor, new = (cholesky(covariance[:, g][:, order][:, :, order])[0] for g in (group, copied))
            y, before, centre = (each[:, who][..., order] for each in (values[:, self.rows], expected, assumed))
            z = np.where(after[who], (y - before) @ np.linalg.inv(factor).mT, (y - centre) @ np.linalg.inv(new).mT)
            values[:, self.rows[who]] = np.where(after[who], centre + z @ new.mT, y)[..., back]
