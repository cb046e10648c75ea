"""What each layer borrowed, and whether the samples that lack it differ in the layers that they have."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fimlreport.data.binning import FEWEST
from fimlreport.engine.arrays import Array, Index, Mask
from fimlreport.engine.borrowing.kernel import SHARES
from fimlreport.engine.borrowing.scores import COMPARED, component_tests
from fimlreport.engine.features.moderation import simes
from fimlreport.models.rows import focus_terms
from fimlreport.notes import Note, info, listed, warning
from fimlreport.screening.borrowing.kernels import Lending
from fimlreport.screening.fits import NEEDS, ScreenFits
from fimlreport.screening.keys import BORROWED

TELLING = 0.05  # the p-value, over all of a screen's comparisons, that earns a note
BORROWING = ["layer", "time", "run", "lacking", "lenders", "explained", "worth", "worth_high", "moved"]
DIFFERENCES = ["layer", "time", "lender", "lacking", "having", "size", "p_value", "p_by_focus"]


def borrowing_table(fits: ScreenFits) -> pd.DataFrame:
    """Return a row for each slot that borrows, with its `lenders`' weights and the share of variance `explained`.

    `worth` is how many more samples would have narrowed the median feature's interval as much, and `worth_high` that at
    the top tenth. `moved` is the median shift of an estimate, in SEs. All three are against available cases or, where
    the layer has one, against its detection curve or censored fit.
    """
    rows = []
    for slot, kernel in fits.kernels.items():
        place = fits.panel.slots[slot]
        grid = fits.grids[BORROWED]
        worth = []
        moved = []
        for label in (label for label in grid.labels if label[:2] == place and label[2] in focus_terms(fits.panel)):
            base = fits.grids[fits.base(label) if fits.base(label) != "fiml" else "available_case"]
            new, old = grid.labels.index(label), base.labels.index(label)
            variance = base.tested.variance[:, old]
            worth.append(grid.n_observed[:, new] * (variance / grid.tested.variance[:, new] - 1))
            moved.append(np.abs(grid.tested.estimate[:, new] - base.tested.estimate[:, old]) / np.sqrt(variance))
        rows.append(
            (
                *place,
                int(fits.panel.seen[:, slot].sum()),
                int((kernel.reach & ~fits.panel.seen[:, slot]).sum()),
                fits.lending.weights(slot),
                float(kernel.kernel.prior @ SHARES),
                *pd.Series(np.ravel(worth)).quantile([0.5, 0.9]),
                pd.Series(np.ravel(moved)).median(),
            )
        )
    return pd.DataFrame(rows, columns=BORROWING)


def differences_table(lending: Lending) -> pd.DataFrame:
    """Compare those who lack each slot with those who have it, on the leading components of each other layer.

    `p_value` asks whether they differ at all, given the predictors, and `p_by_focus` whether that difference changes
    with `focus`, which is what biases its effect. Each is Simes's combination over the components. `size` is the
    largest difference at any level of `focus`, in SDs of its component.
    """
    panel = lending.panel
    rows = []
    for slot, (layer, time) in enumerate(panel.slots):
        visit = panel.times.index(time)
        lacks = ~panel.seen[:, slot]
        for lender in lending.other_layers(slot):
            counts = [int((lender.has & side).sum()) for side in (lacks, ~lacks)]
            if min(counts) < FEWEST:
                continue
            scores = lending.scores(lender).values[lender.has, :COMPARED].T
            x = lending.models[slot].regressors.x[lender.has]
            groups = lending.features.focus_groups()[lender.has, visit]
            if len(scores):
                rows.append((layer, time, lender.name, *counts, *_compared(scores, x, lacks[lender.has], groups)))
    return pd.DataFrame(rows, columns=DIFFERENCES)


def _compared(scores: Array, x: Array, lacks: Mask, groups: Index) -> tuple[float, float, float]:
    """Return the size and the two p-values of `differences_table`, for scores (k, n)."""
    by_group = lacks[:, None] & (groups[:, None] == np.unique(groups))

    at_all, by_focus = (
        float(simes(component_tests(scores.T, null, by_group.astype(float))[None])[0])
        for null in (x, np.column_stack([x, lacks]))
    )
    sizes = [
        np.abs(scores[:, lacks & own].mean(axis=1) - scores[:, ~lacks & own].mean(axis=1)) / scores.std(axis=1)
        for own in (groups == level for level in np.unique(groups))
        if min((lacks & own).sum(), (~lacks & own).sum()) >= FEWEST
    ]
    return float(np.max(sizes)) if sizes else np.nan, at_all, by_focus


def telling(differences: pd.DataFrame, column: str) -> pd.DataFrame:
    """Keep the comparisons whose p-value in `column` stands out, allowing for how many there are."""
    return differences[differences[column] < TELLING / max(len(differences), 1)]


def unused_auxiliary_notes(fits: ScreenFits) -> Iterator[Note]:
    if fits.spec.auxiliary and not fits.kernels:
        yield warning("unused_auxiliary", f"'auxiliary' is not used, since {BORROWED} needs {NEEDS[BORROWED]}.")


def selection_notes(fits: ScreenFits, differences: pd.DataFrame) -> Iterator[Note]:
    """Yield a note on each layer that the levels of `focus` lack for different kinds of sample."""
    focus = fits.panel.focus
    for layer, own in telling(differences, "p_by_focus").groupby("layer", sort=False) if focus else ():
        assert focus is not None
        text = (
            f"Which samples lack {layer} goes with their {listed(dict.fromkeys(own['lender']))}, and differently by"
            f" {focus.name}. That can give false hits to any analysis of {layer} alone"
        )
        if any(fits.panel.slots[slot][0] == layer for slot in fits.kernels):
            yield info("selected_samples", f"{text}; the main results correct for it.")
        elif BORROWED in fits.settings.methods:
            yield warning("selected_samples", f"{text}, and this screen cannot correct for it.")
        else:
            yield warning("selected_samples", f"{text}. Add {BORROWED} to 'methods' to correct for it.")
