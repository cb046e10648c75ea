"""Figures of the residuals, in bins."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fimlreport.display.figures.canvas import GROUP_COLOURS, MARKERS, MUTED, WIDTH, Canvas, legend_height, styled


@styled
def residual_chart(quantiles: pd.DataFrame, residuals: pd.DataFrame | None, outcomes: Sequence[str]) -> Canvas:
    """Draw a Q-Q plot and, with `residuals`, their mean and spread against the fitted values."""
    top = legend_height(outcomes) + 0.22
    canvas = Canvas(2.3 + top)
    entries = list(zip(outcomes, GROUP_COLOURS, MARKERS, strict=False))
    left = canvas.axes(0.6, 0.5, WIDTH / 2 + 0.1, top)
    left.axline((0, 0), slope=1, color=MUTED, lw=0.8)
    for outcome, colour, marker in entries:
        own = quantiles[quantiles["outcome"] == outcome]
        left.plot(own["normal"], own["residual"], marker=marker, color=colour, markersize=2.5, lw=0.9)
    left.set(title="Q-Q plot", xlabel="Normal quantile", ylabel="Standardised residual")
    if residuals is not None:
        right = canvas.axes(WIDTH / 2 + 0.45, 0.5, top=top)
        for level in (0, 1):
            right.axhline(level, color=MUTED, lw=0.8)
        for outcome, colour, marker in entries:
            bins = residuals[residuals["outcome"] == outcome]
            middle = (np.cumsum(bins["n"]) - bins["n"] / 2) / bins["n"].sum()
            right.plot(middle, bins["mean"], marker=marker, color=colour, markersize=3, lw=0.9)
            right.plot(middle, bins["sd"], marker=marker, color=colour, markersize=3, lw=0.9, ls="--", fillstyle="none")
        right.set(title="Mean, and SD (dashed)", xlabel="Fitted value", xlim=(0, 1))
        right.set_xticks([0.1, 0.9], ["lowest", "highest"])
    canvas.legend(entries)
    return canvas
