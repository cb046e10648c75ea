"""The completed data that a delta shifts, and the rulers that a likelihood fit gives for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fimlreport.data.augmented_design import slots_by_name
from fimlreport.data.visits.schedule import baseline_slots
from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.draws.missing_cells import Values
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.sensitivity.response import DeltaResponses
from fimlreport.models.fiml import Fiml

DRAWN_CELLS = 200_000
MOST_PAIRS = 20


@dataclass(frozen=True)
class CompletedData:
    """The data sets over which a curve's terms are averaged."""

    batches: Callable[[], Iterator[Batch]]
    drawn: tuple[str, ...]  # the incomplete predictors that they fill in
    imputed: bool = False  # they are proper imputations, and not a fit's expectations

    def terms(self, responses: DeltaResponses) -> Array:
        """(3, K, c), as `DeltaResponses.pooled`: by Rubin's rules for imputations, and else as for infinitely many."""
        m = len(responses.estimate)
        return responses.pooled(1, (1 + 1 / m) / (m - 1) if self.imputed else 1 / m)


def as_expected(fiml: Fiml, with_predictors: bool = False) -> CompletedData | None:
    """Those whom the fit keeps or, `with_predictors`, those of them who lack none. None if it has no maximum."""
    if not fiml.joint.converged:
        return None
    if not with_predictors:
        return CompletedData(lambda: expected_data(fiml), fiml.modelled)

    def batches() -> Iterator[Batch]:
        for batch in expected_data(fiml):
            yield replace(batch, y=np.where(fiml.panel.known[:, None], batch.y, np.nan), columns={})

    return CompletedData(batches, ())


def expected_data(fiml: Fiml) -> Iterator[Batch]:
    """Completed data sets over which a curve's terms are averaged, at the fitted parameters.

    The terms are linear in the outcomes, so conditional means are exact. They are not linear in a predictor, so
    one that is modelled is drawn, in pairs either side of its conditional mean.
    """
    model = fiml.joint
    panel = fiml.panel
    q = len(fiml.panel.slots)
    kept = panel.due & panel.having(name for name in panel.lacking if name not in fiml.modelled)[:, None]

    def as_batch(wide: Array) -> Batch:
        columns = {name: wide[..., q + place] for place, name in enumerate(fiml.modelled)}
        y = wide[..., :q]
        if columns:
            y = y - wide[..., q : q + len(columns)] @ baseline_slots(panel, fiml.modelled)
        return Batch(panel, np.where(kept, y, np.nan), columns)

    means = model.conditional_means[None]
    if not fiml.modelled:
        yield as_batch(means)
        return
    people = panel.canonical_order
    slots = slots_by_name(model.design)
    cells = np.ix_(people, slots)
    back = np.ix_(np.argsort(people), np.argsort(slots))
    values = Values(np.where(model.used, means[0], np.nan)[cells], np.zeros(model.used.shape), model.group[people], 1)
    covariances = model.covariances[:, slots][:, :, slots]
    rng = np.random.default_rng(panel.spec.seed)
    for _ in range(int(np.clip(DRAWN_CELLS // means.size, 1, MOST_PAIRS))):
        drawn = values.draw(model.means[cells][None], covariances[None], rng)[0][back][None]
        yield as_batch(np.concatenate([drawn, np.where(model.used, drawn, 2 * means - drawn)]))


def residual_sds(fiml: Fiml) -> Array:
    """(q,): of each slot given the predictors, pooled over any groups of `covariance_by`. NaN if it is not fitted."""
    q = len(fiml.panel.slots)
    variances = diagonal(fiml.covariance.to_numpy().reshape(-1, q, q))
    weights = diagonal(fiml.joint.together)[:, :q] * ~np.isnan(variances)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sqrt(np.nansum(weights * variances, axis=0) / weights.sum(axis=0)))
