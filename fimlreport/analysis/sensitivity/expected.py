"""The data as a likelihood fit expects them, and the rulers that it gives for a delta."""

from collections.abc import Iterator

import numpy as np

from fimlreport.analysis.fiml import Fiml
from fimlreport.analysis.imputation.completed import Batch
from fimlreport.data.visits.schedule import baseline_slots
from fimlreport.engine.arrays import Array, diagonal
from fimlreport.engine.filling import Filler

DRAWN_CELLS, MOST_PAIRS = 200_000, 20


def expected_data(fiml: Fiml) -> Iterator[Batch]:
    """Completed data sets over which a curve's terms are averaged, at the fitted parameters.

    The terms are linear in the outcomes, so conditional means are exact. They are not linear in a predictor, so
    one that is modelled is drawn, in pairs either side of its conditional mean.
    """
    model, panel, q = fiml.joint, fiml.panel, len(fiml.panel.slots)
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
    filler, rng = Filler(np.where(model.used, means[0], np.nan), 1), np.random.default_rng(panel.spec.seed)
    for _ in range(int(np.clip(DRAWN_CELLS // means.size, 1, MOST_PAIRS))):
        drawn = filler.draw(model.means[None], model.covariances, rng)
        yield as_batch(np.concatenate([drawn, np.where(model.used, drawn, 2 * means - drawn)]))


def residual_sds(fiml: Fiml) -> Array:
    """(q,): of each slot given the predictors, pooled over any groups of `covariance_by`. NaN if it is not fitted."""
    q = len(fiml.panel.slots)
    variances = diagonal(fiml.covariance.to_numpy().reshape(-1, q, q))
    weights = diagonal(fiml.joint.together)[:, :q] * ~np.isnan(variances)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sqrt(np.nansum(weights * variances, axis=0) / weights.sum(axis=0)))
