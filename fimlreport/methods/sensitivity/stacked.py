"""How rows that span visits respond to a delta: a formula's coefficients, averages, and changes between visits.

Their analysis is least squares on an outcome's visits stacked, with a sandwich variance over participants. A row
weighs the values by w, and a participant's score is the sum of w times their residuals.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from fimlreport.data.delta_adjustment import Shift, at_slot
from fimlreport.data.design import Design
from fimlreport.engine.arrays import Array, Index, Mask, concatenated, sums_by
from fimlreport.engine.linalg.batched import scaled_inverse
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.sensitivity.response import DeltaResponses
from fimlreport.models.rows import Rows, model_rows
from fimlreport.results.estimates import Label


def respond_stacked(
    design: Design, labels: Sequence[Label], batches: Iterable[Batch], shifts: Sequence[Shift], steps: Array
) -> DeltaResponses:
    """Return every data set's responses to the shifts, for these `labels`, in the order of `model_labels`."""
    panel = design.panel
    parts = []
    cluster = panel.independent_unit
    units = len(np.unique(cluster))
    outcome = np.array([panel.outcomes.index(label[0]) for label in labels])
    wanted = set(labels)
    designs = {own: design.of_outcomes(own) for own in np.unique(outcome).tolist()}
    rows = {own: model_rows(each) for own, each in designs.items()}
    rows = {own: each.take(np.array([label in wanted for label in each.labels])) for own, each in rows.items()}
    for batch in batches:
        drawn = batch.predictors
        features = (each.x for each in batch.designs(design))
        for place, (x, y) in enumerate(zip(features, batch.y, strict=True)):
            factors = [shift.factor({name: each[[place]] for name, each in drawn.items()}) for shift in shifts]
            estimate = np.zeros(len(outcome))
            terms = np.zeros((3, len(shifts), len(outcome)))
            for own, own_design in designs.items():
                slots = panel.slots_by_outcome[own]
                chosen = outcome == own
                stack = _Stack(own_design, x, ~np.isnan(y[:, slots]), rows[own], cluster)
                estimate[chosen], base = stack.analyse(y[:, slots])
                for k, factor in enumerate(factors):
                    slope, scores = stack.analyse(np.column_stack([at_slot(factor, steps, s)[0] for s in slots]))
                    terms[:, k, chosen] = slope, np.vecdot(base, scores), np.vecdot(scores, scores)
            terms[1:] *= units / max(units - 1, 1)
            parts.append(DeltaResponses(estimate[None], *terms[:, None]))
    return concatenated(parts)


class _Stack:
    """One outcome's `usable` (n, visits) values, regressed on the design of that outcome alone."""

    def __init__(self, design: Design, x: Array, usable: Mask, rows: Rows, cluster: Index) -> None:
        self._x = x
        self._usable = usable
        self._cluster = cluster
        self._is_mean = rows.is_mean
        self._by_visit = rows.slots[rows.is_mean] / np.maximum(usable.sum(axis=0), 1)
        # (visits, p, P): a visit's row of the design matrix is the features times this.
        self._ties = np.einsum("pvc,vo->vpco", design.loadings(), np.eye(design.width)[design.owner])
        self._ties = self._ties.reshape(*self._ties.shape[:2], -1)
        gram = sum(ties.T @ (x[who].T @ x[who]) @ ties for ties, who in zip(self._ties, usable.T, strict=True))
        self._inverse, _ = scaled_inverse(np.asarray(gram), 1e-12)
        self._contrasts = rows.contrasts

    def analyse(self, values: Array) -> tuple[Array, Array]:
        """Return the rows' estimates (c,) from `values` (n, visits), and each cluster's scores (c, clusters)."""
        x = self._x
        ties = self._ties
        values = np.where(self._usable, values, 0)
        beta = self._inverse @ np.einsum("vpk,pv->k", ties, x.T @ values)
        residuals = self._usable * (values - x @ (ties @ beta).T)
        weights = ties @ (self._inverse @ self._contrasts.T)
        estimates = self._contrasts @ beta
        scores = np.asarray(sum((x @ each) * own[:, None] for each, own in zip(weights, residuals.T, strict=True))).T
        # A `mean` is a plain average, whose variance includes the sampling of the predictors.
        centred = self._usable * (values - values.sum(axis=0) / np.maximum(self._usable.sum(axis=0), 1))
        scores[self._is_mean] = self._by_visit @ centred.T
        return estimates, sums_by(self._cluster, scores)
