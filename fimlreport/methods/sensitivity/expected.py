"""The completed data that a delta shifts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from fimlreport.data.schedule import baseline_slots
from fimlreport.engine.arrays import Array
from fimlreport.methods.imputation.completed import Batch
from fimlreport.methods.sensitivity.response import DeltaResponses
from fimlreport.models.protocol import FittedModel

DRAWN_CELLS = 200_000
MOST_PAIRS = 20


@dataclass(frozen=True)
class CompletedData:
    """The data sets over which a curve's terms are averaged."""

    batches: Callable[[], Iterator[Batch]]
    drawn: tuple[str, ...]  # the incomplete predictors that they fill in
    imputed: bool = False  # they are proper imputations, and not a fit's expectations

    def terms(self, responses: DeltaResponses) -> Array:
        """Pool the responses: by Rubin's rules for imputations, and otherwise as for infinitely many of them."""
        return responses.by_rubins_rules() if self.imputed else responses.pooled(1, 1 / len(responses.estimate))


def as_expected(fiml: FittedModel, with_predictors: bool = False) -> CompletedData | None:
    """Complete those whom the fit keeps, or `with_predictors` those who lack none. Return None for a failed fit."""
    if not fiml.converged:
        return None
    if not with_predictors:
        return CompletedData(lambda: expected_data(fiml), fiml.description.modelled)

    def batches() -> Iterator[Batch]:
        for batch in expected_data(fiml):
            yield replace(batch, y=np.where(fiml.panel.known[:, None], batch.y, np.nan), columns={})

    return CompletedData(batches, ())


def expected_data(fiml: FittedModel) -> Iterator[Batch]:
    """Yield the completed data sets over which a curve's terms are averaged, at the fitted parameters.

    The terms are linear in the outcomes, so conditional means are exact. They are not linear in a predictor, so
    one that is modelled is drawn, in pairs either side of its conditional mean.
    """
    modelled = fiml.description.modelled
    panel = fiml.panel
    q = len(panel.slots)
    kept = panel.due & panel.having(name for name in panel.lacking if name not in modelled)[:, None]

    def as_batch(wide: Array) -> Batch:
        columns = {name: wide[..., q + place] for place, name in enumerate(modelled)}
        y = wide[..., :q]
        if columns:
            y = y - wide[..., q : q + len(columns)] @ baseline_slots(panel, modelled)
        return Batch(panel, np.where(kept, y, np.nan), columns)

    means = fiml.conditional_means[None]
    if not modelled:
        yield as_batch(means)
        return
    draws = fiml.conditional_draws(np.random.default_rng(panel.spec.seed))
    for drawn in islice(draws, int(np.clip(DRAWN_CELLS // means.size, 1, MOST_PAIRS))):
        yield as_batch(np.concatenate([drawn[None], 2 * means - drawn]))
