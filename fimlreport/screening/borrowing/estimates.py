"""The rows of `fiml_auxiliary`: those of the method that would lead without it, corrected."""

from collections.abc import Mapping

import numpy as np

from fimlreport.data.panel import Panel
from fimlreport.engine.arrays import Array
from fimlreport.engine.inference.satterthwaite import Tested, as_fraction
from fimlreport.models.batch import Arrays
from fimlreport.models.rows import visit_weights
from fimlreport.results.estimates import Label
from fimlreport.screening.tables import EstimateGrid


def slot_weights(panel: Panel) -> dict[tuple[str, str], Array]:
    """Return the slots' weights (q,) in each layer and time that has rows: a visit, a change or an average."""
    weights = dict(zip(panel.slots, np.eye(len(panel.slots)), strict=True))
    return weights | visit_weights(panel) if len(panel.visits) > 1 else weights


def borrowed_grid(
    panel: Panel, terms: list[str], bases: Mapping[Label, EstimateGrid], alone: EstimateGrid, found: Arrays
) -> EstimateGrid:
    """Correct each row of its grid in `bases`, by what the chunks `found` for the slots' `terms`.

    The corrections' variances are moderated by the same factor as those of the available cases, `alone`. A row that
    spans visits moves with them, and gains their doubt but claims none of their precision, which is on the safe side.
    """
    weights = slot_weights(panel)
    shape = found["before"].shape
    moderated = alone.tested.variance[:, : shape[1] * shape[2]].reshape(shape)
    with np.errstate(all="ignore"):
        factor = np.nan_to_num(moderated / found["before"], nan=0, posinf=0)
    rows = []
    for label, base in bases.items():
        place = base.labels.index(label)
        mix = weights[label[:2]]
        own = {name: values[:, :, terms.index(label[2])] for name, values in found.items()}
        scale = factor[:, :, terms.index(label[2])]
        variance = base.tested.variance[:, place]
        usable = (scale > 0) & (own["before"] > 0)
        doubt = (own["doubt"] * scale) @ mix**2
        corrected = variance + doubt
        if np.count_nonzero(mix) == 1:
            least = np.minimum((own["after"] * scale) @ mix**2, variance)
            corrected = np.maximum(variance - (own["explained"] * scale) @ mix**2, least) + doubt
        fraction = 1 - (1 - base.fraction[:, place]) * variance / corrected
        estimate = base.tested.estimate[:, place] + np.where(usable, own["shift"], 0) @ mix
        counts = (base.n[:, place], base.n_observed[:, place])
        rows.append((estimate, corrected, base.tested.df[:, place], *counts, as_fraction(fraction)))
    estimate, variance, df, n, observed, fraction = np.stack(rows, axis=2)
    return EstimateGrid(list(bases), Tested(estimate, variance, df), n, observed, fraction)
