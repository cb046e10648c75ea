"""A crossover's treatment effects by least squares within participants, for the methods that have no covariance."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Mask
from fimlreport.models.regression import Regression, across_visits, long_matrix
from fimlreport.models.rows import Rows, focus_terms, model_rows


def treatment_rows(design: Design) -> Rows:
    """Return the rows of the `focus` effects that a likelihood fit has, outcome by outcome."""
    panel = design.panel
    rows = model_rows(design)
    terms = focus_terms(panel)
    own = [np.array([label[0] == outcome and label[2] in terms for label in rows.labels]) for outcome in panel.outcomes]
    return sum(map(rows.take, own[1:]), rows.take(own[0]))


def _centred(values: Array, usable: Mask) -> Array:
    """Take each participant's own mean from the `usable` (n, visits) of `values` (B, n, visits), giving (B, cells)."""
    values = np.where(usable, values, 0)
    return np.asarray(
        (values - values.sum(axis=2, keepdims=True) / np.maximum(usable.sum(axis=1), 1)[:, None])[:, usable]
    )


@dataclass(frozen=True)
class WithinParticipants:
    """One outcome's regression on the design and an intercept for each participant (Senn 2002, chapter 5).

    The variance is robust to any covariance of a participant's values. With two periods and two treatments, this is
    the t test of the period differences, with unequal variances.
    """

    usable: Mask  # (n, visits) the values of those who have two or more
    regression: Regression

    @classmethod
    def of(cls, design: Design, usable: Mask, contrasts: Array) -> Self:
        """Set up the regression of the `usable` (n, visits) values, for contrasts (c, columns)."""
        usable = usable & (usable.sum(axis=1) > 1)[:, None]
        columns = long_matrix(design).transpose(2, 0, 1)
        x = _centred(columns, usable).T
        x[np.abs(x) < 1e-10 * np.abs(columns).max(axis=(1, 2))] = 0  # rounding, in a participant's own column
        x[:, 0] = 1
        return cls(usable, across_visits(design.panel, usable, x, contrasts))

    def test(self, y: Array) -> Array:
        """Return the estimates, variances and df (3, B, c) in each data set of y (B, n, visits)."""
        regression = self.regression
        if not self.usable.any():
            return np.full((3, len(y), len(regression.weights)), np.nan)
        values = _centred(y, self.usable)
        found = values @ regression.weights.T, regression.covariance(values, values), regression.df
        return np.array(np.broadcast_arrays(*found))


def within_effects(design: Design, rows: Rows, usable: Mask, y: Array) -> Array:
    """Return the estimates, variances and df (3, B, c) of `treatment_rows`, from the `usable` (n, q) of y (B, n, q)."""
    count = len(design.panel.outcomes)
    contrasts = np.split(rows.contrasts.reshape(len(rows.labels), -1, count).sum(axis=2), count)
    by_outcome = zip(np.split(usable, count, axis=1), contrasts, np.split(y, count, axis=2), strict=True)
    return np.concatenate(
        [WithinParticipants.of(design, cells, own).test(values) for cells, own, values in by_outcome], axis=2
    )


def with_treatment_rows(table: pd.DataFrame, effects: pd.DataFrame) -> pd.DataFrame:
    """Return a method's table with these `effects` in place of its comparisons of participants at each period."""
    return pd.concat([effects, table[~table["term"].isin(effects["term"])]], ignore_index=True)
